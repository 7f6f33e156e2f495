"""The Panel's own routes, and those that it passes on to the kernel."""

from dataclasses import replace

from conformance.surface import meta_calls, skill_calls
from conformance.surface.call import PANEL, Call, Kind, under
from conformance.world import SCENARIO, said

private, read, write = (
    under(f"{PANEL}chat-memory/", kind) for kind in (Kind.PRIVATE, Kind.READ, Kind.WRITE)
)
knowledge = under(f"{PANEL}knowledge/", Kind.WRITE)
TEAM, BLOCK = {"team_id": "$team"}, {"block_id": "$memory"}
AGENT = TEAM | {"agent_id": "$agent"}
NOT_PASSED_ON = ("agent-fixed-asset/", "skill/get-by-name", "skill/conversation/")
OVERVIEW = Call(Kind.READ, f"{PANEL}agent-overview/bootstrap", TEAM | {"agent_ids": ["$agent"]})


def _passed_on(calls: list[Call]) -> list[Call]:
    kept = (call for call in calls if not any(part in call.path for part in NOT_PASSED_ON))
    return [replace(call, path=call.path.replace("/v3/", PANEL)) for call in kept]


CALLS = [
    Call(Kind.READ, "/", method="GET"),
    Call(Kind.READ, f"{PANEL}meta/instances", method="GET"),
    *(private("layer", **BLOCK, layer=layer) for layer in ("L0", "L1", "L2", "L3")),
    private("layer", **BLOCK, layer="L0", limit=1, offset=1),
    private("layer", **BLOCK, layer="L0", before_ts="2999-01-01T00:00:00.000Z"),
    private("layer", **BLOCK, layer="L1", time_end="2020-01-01T00:00:00.000Z"),
    private("layer", **BLOCK, layer="l1", limit=500, time_start="2020-01-01T08:00:00+08:00"),
    private("layer", **BLOCK, layer="L2", path=SCENARIO),
    private("layer", **BLOCK, layer="L2", path="absent.md"),
    read("layer", block_id="$team_memory", layer="L0"),
    *(
        private("layer", block_id=f"${visibility}_memory", layer="L3")
        for visibility in ("restricted", "agent", "task")
    ),
    read("layer", block_id="$team_memory", layer="L3"),
    read("layer", block_id="$loose_asset", layer="L0"),
    private("search", **BLOCK, layer="L0", query="locker", limit=2),
    private("search", **BLOCK, layer="L1", query="locker", type="episodic"),
    private("agent-fixed", agent_id="$agent"),
    *(read(path, **TEAM) for path in ("team-assets", "my-agents", "mine")),
    Call(Kind.READ, f"{PANEL}task/list-with-agents", TEAM | {"limit": 10}),
    OVERVIEW,
    Call(Kind.PRIVATE, f"{PANEL}knowledge/agent-fixed", {"agent_id": "$agent"}),
    knowledge("allocate", **AGENT, knowledge_id="$unbound_wiki"),
    knowledge("unbind", agent_id="$agent", knowledge_id="$bound_wiki"),
    knowledge("set-visibility", knowledge_id="$bound_wiki", visibility="team"),
    write("import", **AGENT, session_id="imported", messages=[said("hello", "assistant")]),
    write("layer-update", **BLOCK, layer="L1", id="$fact", content="corrected"),
    write("layer-update", **BLOCK, layer="L2", id=SCENARIO, content="Rewritten", summary="new"),
    write("layer-update", **BLOCK, layer="L3", content="Rewritten"),
    write("layer-delete", **BLOCK, layer="L0", message_ids=["$message"]),
    write("layer-delete", **BLOCK, layer="L0", session_ids=["imported"]),
    write("layer-delete", **BLOCK, layer="L1", ids=["$fact"]),
    write("create", **TEAM, title="new", scope="team", description="说明"),
    write("allocate", **AGENT, block_id="$agent_memory"),
    write("unbind", **AGENT, block_id="$agent_memory"),
    write("set-agent-fixed", **AGENT, block_ids=["$memory", "$agent_memory"]),
    write("patch-scope", block_id="$agent_memory", scope="team"),
    write("clear", memory_ids=["$memory"]),
    *_passed_on(meta_calls.CALLS),
]

SKILL_CALLS = [
    OVERVIEW,
    *_passed_on(skill_calls.CALLS),
    Call(Kind.WRITE, f"{PANEL}agent/delete-cascade", {"agent_id": "$agent"}),
]
