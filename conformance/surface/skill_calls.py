"""The routes of skills."""

from conformance.surface import meta_calls as meta
from conformance.surface.call import Kind, under
from conformance.surface.memory_calls import SCOPE
from conformance.world import said

private, read, write = (
    under("/v3/skill/", kind, **SCOPE) for kind in (Kind.PRIVATE, Kind.READ, Kind.WRITE)
)
# The kernel checks only the ids that it is sent, so each route is also tried with few or none.
private_by_id, read_in_team, broad, write_by_id = (
    under("/v3/skill/", kind) for kind in (Kind.PRIVATE, Kind.READ, Kind.BROAD, Kind.WRITE)
)
SKILL = {"skill_id": "$skill"}
HEAD = SKILL | {"expected_version": "$version"}


def document(name: str, description: str, text: str) -> str:
    return f"---\nname: {name}\ndescription: {description}\n---\n{text}"


def file(path: str, content: str) -> dict[str, str]:
    return {"path": path, "content": content, "encoding": "utf-8"}


CALLS = [
    private("get", **SKILL),
    private_by_id("get", **SKILL, version=1, include_manifest=False),
    private("get-by-name", skill_name="jam"),
    private("versions", **SKILL),
    private_by_id("versions", **SKILL, pagination={"limit": 1}),
    private("files/read", **SKILL, path="notes.txt"),
    private_by_id("files/read", **SKILL, path="notes.txt"),
    private("export", **SKILL),
    private_by_id("export", **SKILL, format="zip"),
    read("list"),
    read("list", filters={"name_prefix": "ja", "status": ["active"]}),
    read_in_team("list", team_id="$team"),
    read_in_team("list", team_id="$team", pagination={"limit": 1, "offset": 1}),
    read_in_team("list", team_id="$team", filters={"owner_agent_id": "$agent"}),
    broad("list", pagination={"limit": 1000}),
    read("search", query="recipe", top_k=5),
    read("search", query="recipe", scope="team"),
    broad("search", query="$search_word"),
    read("listing"),
    read("listing", query="recipe", char_budget=60),
    read_in_team("listing", team_id="$team"),
    broad("listing", query="$search_word"),
    meta.private("asset/get", asset_id="$skill"),
    meta.read("asset/list", team_id="$team", asset_type="skill"),
    meta.read("asset/list-accessible", user_id="$user", asset_type="skill", action="read"),
    meta.private("agent-fixed-asset/list-with-detail", agent_id="$agent"),
    meta.write(
        "agent-fixed-asset/set", agent_id="$agent", bindings=[meta.binding("$skill", "skill")]
    ),
    write(
        "create",
        name="tea",
        content=document("tea", "brewing", "Boil"),
        resources=[file("cup.txt", "one")],
        metadata={"键": 1},
    ),
    write("patch", **HEAD, old_string="Stir", new_string="Stir well"),
    write("update", **HEAD, content=document("jam", "a recipe", "Stir twice")),
    write_by_id(
        "update",
        **HEAD,
        team_id="$team",
        user_id="$user",
        content=document("jam", "a recipe", "Stir"),
    ),
    write("files/write", **HEAD, files=[file("more.txt", "寿司")]),
    write("files/remove", **HEAD, paths=["notes.txt"]),
    write("delete", skill_id="$spare_skill", expected_version=1),
    write_by_id("delete", **HEAD),
    write("conversation/add", session_id="skills", messages=[said("hello")]),
    write("conversation/force-archive", session_id="skills", space_id="$service"),
    write("extract", session_id="extracted", messages=[said("hello")]),
]
