"""The routes of users, teams, agents, tasks, assets, bindings and grants."""

from conformance.surface.call import Kind, under

private, read, write, admin = (
    under("/v3/meta/", kind) for kind in (Kind.PRIVATE, Kind.READ, Kind.WRITE, Kind.ADMIN)
)
TEAM, USER, AGENT = {"team_id": "$team"}, {"user_id": "$user"}, {"agent_id": "$agent"}
TASK, OWNER, MEMORY = {"task_id": "$task"}, {"owner_user_id": "$user"}, {"asset_id": "$memory"}
ALL, PAGE, NOTES = {"limit": 100}, {"limit": 2, "offset": 1}, {"metadata_json": '{"键": 1}'}


def binding(asset: str, kind: str = "chat_memory", **more: object) -> dict[str, object]:
    return {"asset_id": asset, "asset_type": kind, "created_by": "$user", **more}


READS = [
    read("auth/verify", user_key="$key"),
    read("instance-quota/get"),
    read("config/user/get", **USER, module="asset_type"),
    read("user/get", **USER),
    read("user/get", user_key="$key"),
    read("user/list", **TEAM),
    read("team/get", **TEAM),
    private("team/get", team_id="$spare_team"),
    read("team/list", **USER),
    read("team/list", user_key="$key", limit=1, offset=1),
    read("team-member/list", **TEAM),
    read("team-member/get", **TEAM, **USER),
    read("agent/get", **AGENT),
    read("agent/list", **TEAM, **ALL),
    read("agent/list", **OWNER, status="active", **PAGE),
    read("task/get", **TASK),
    read("task/list", **TEAM),
    read("task/list", creator_user_id="$user", status="running"),
    read("task-agent/list", **TASK),
    read("participation-log/list", **TEAM),
    read("participation-log/list", **TEAM, **TASK, **AGENT, **USER, dedupe=True),
    private("asset/get", **MEMORY),
    private("asset/get", asset_id="$restricted_memory"),
    private("asset/get", asset_id="$task_memory"),
    read("asset/get", asset_id="$team_memory"),
    read("asset/list", **TEAM, **ALL),
    read("asset/list", **TEAM, **OWNER, **PAGE),
    read("asset/list", **TEAM, asset_type="chat_memory", visibility="private", **ALL),
    read("asset/list-accessible", **USER, **ALL),
    read("asset/list-accessible", **USER, **TEAM, visibility=["restricted", "task"]),
    private("agent-fixed-asset/list", **AGENT),
    private("agent-fixed-asset/list-with-detail", **AGENT),
    read("agent-fixed-asset/summary-by-agents", agent_ids=["$agent"]),
    private("acl/list", asset_id="$restricted_memory"),
    read("acl/check", **USER, **MEMORY, action="read"),
]

WRITES = [
    write("config/user/set", **USER, module="asset_type", params={"skill.enabled": "0"}),
    write("team/create", name="green", **OWNER, description="说明", **NOTES),
    admin("team/update", **TEAM, name="crimson", **NOTES),
    admin("team-member/add", **TEAM, user_id="newcomer", role="reviewer"),
    admin("team-member/remove", **TEAM, user_id="leaver"),
    write("agent/create", **TEAM, **OWNER, name="new", prompt="Be brief", visibility="team"),
    write("agent/update", **AGENT, name="renamed", description="d", prompt="Be kind", **NOTES),
    write(
        "task/create",
        **TEAM,
        creator_user_id="$user",
        title="new",
        source_type="github",
        risk_level="low",
        linked_agents=[AGENT | {"role_in_task": "lead"}],
    ),
    write("task/update", **TASK, title="retitled", auto_assign_floating_assets=True, **NOTES),
    write("task-agent/link", **TASK, agent_id="$team_agent", role_in_task="second"),
    admin("participation-log/append", **TEAM, **TASK, **AGENT, **USER, source="run", **NOTES),
    write("task-agent/unlink", **TASK, **AGENT),
    write("task/archive", **TASK),
    write("task/delete", task_ids=["$spare_task"]),
    write(
        "asset/create",
        asset_id="new-of-$user",
        **TEAM,
        **OWNER,
        asset_type="llm_wiki",
        name="new",
        source_type="manual",
        visibility="team",
        confidence=0.5,
    ),
    write("asset/update", asset_id="$task_memory", visibility="team", status="approved"),
    write("asset/touch-usage", **MEMORY),
    write(
        "agent-fixed-asset/set",
        **AGENT,
        bindings=[binding("$memory", priority=9), binding("$team_memory")],
    ),
    write(
        "acl/grant",
        asset_id="$restricted_memory",
        subject_type="team_role",
        subject_id="member",
        permission="read",
        granted_by="$user",
    ),
    write("acl/revoke", id="$grant"),
    write("asset/delete", asset_ids=["$loose_asset"]),
    write("agent/archive", agent_id="$archived_agent"),
    write("agent/delete", agent_ids=["$deleted_agent"]),
    write("team/delete", team_ids=["$spare_team"]),
]

CALLS = READS + WRITES
