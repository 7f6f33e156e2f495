"""The routes of knowledge, prompts and generation logs."""

from dataclasses import replace

from conformance.surface.call import Kind, under

private, read, write, admin = (
    under("/v3/", kind) for kind in (Kind.PRIVATE, Kind.READ, Kind.WRITE, Kind.ADMIN)
)
TEAM, PROMPT = {"team_id": "$team"}, {"memory_prompt_id": "$prompt"}
TARGET = TEAM | {"agent_id": "$agent"}
# The kernel stores this address and never calls it.
WIKI = {"type": "wiki", "service_url": "http://wiki.invalid/", "user_id": "$user"} | TEAM

QUERIES = [
    private("memory-prompt/get", **PROMPT),
    read("memory-prompt/get"),
    read("memory-prompt/get", layer="l1", limit=1, offset=1, time_order="asc"),
    private("memory-prompt/get", **TARGET, layer="l1"),
    read("memory-prompt/get", **TEAM, layer="l3"),
    read("memory-prompt/setting/list"),
    read("memory-prompt/setting/list", **TARGET, target_type="agent"),
    read("memory-prompt/log", **TEAM),
    read("memory-prompt/log", **PROMPT, action="apply"),
    read("memory-generation-log/list", limit=100),
    read("memory-generation-log/list", layer="l1", status="succeeded"),
    private("memory-generation-log/get", log_id="$log"),
    private("memory-generation-log/get", memory_id="$fact", layer="l1"),
]

CALLS = [
    private("knowledge/get", knowledge_id="$knowledge"),
    private("knowledge/get", knowledge_id="$knowledge", **TEAM),
    read("knowledge/list", **TEAM),
    read("knowledge/list", **TEAM, type="wiki", pagination={"limit": 1, "offset": 1}),
    read("knowledge/list", **TEAM, knowledge_ids=["$knowledge"]),
    *QUERIES,
    *(replace(call, method="GET") for call in QUERIES),
    write("knowledge/create", knowledge_id="wiki-of-$user", name="new", summary="摘要", **WIKI),
    write("knowledge/update", knowledge_id="$knowledge", name="renamed", branch="main"),
    write("knowledge/create", knowledge_id="$knowledge", name="replaced", **WIKI),
    write("knowledge/delete", knowledge_ids=["$spare_knowledge"]),
    write("memory-prompt/create", name="new", layer="l2", prompt="Be brief"),
    write("memory-prompt/update", **PROMPT, name="renamed"),
    write("memory-prompt/set", action="clear", **TEAM, agent_ids=["$agent"], layer="l1"),
    write("memory-prompt/set", action="apply", **PROMPT, **TEAM, agent_ids=["$agent"], layer="l1"),
    write("memory-prompt/set", action="apply", **PROMPT, **TEAM, layer="l1"),
    admin("memory-prompt/set", action="clear", **TEAM, layer="l1"),
    write("memory-prompt/delete", memory_prompt_ids=["$spare_prompt"]),
]
