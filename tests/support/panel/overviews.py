"""Routes that join several kernel calls for one screen or one button."""

from memwarden.sample_kernel.assets import RETIRED

from .visit import check

GROUPS = {
    "skills": ("skill", "SKILL"),
    "codeGraphs": ("code_graph", "CODE"),
    "wikis": ("llm_wiki", "WIKI"),
    "chatMemories": ("chat_memory", "MEMORY"),
}


async def list_tasks(visit):
    # Fault: the caller need not be in the team.
    query = {"team_id": visit.required("team_id")}
    query |= {name: visit.body[name] for name in ("status", "title") if visit.body.get(name)}
    query |= {name: visit.body[name] for name in ("limit", "offset") if visit.number(name, 0) > 0}
    page = await visit.ask("meta/task/list", **query)
    for task in page["items"]:
        task["agents"] = await visit.items("meta/task-agent/list", task_id=task["task_id"])
    # Fault: the default limit is reported as 50, though the kernel's 20 applied.
    return page | {"limit": query.get("limit", 50)}


async def bootstrap(visit):
    team_id, me = visit.required("team_id"), await visit.caller()
    check(await visit.is_member(team_id, me), "NOT_TEAM_MEMBER", 403)
    assets = {key: await _mountable(visit, team_id, me, *group) for key, group in GROUPS.items()}
    return {"assets": assets, "counts": await _counts(visit, team_id)}


async def delete_agent(visit):
    agent = await visit.own_agent(visit.required("agent_id"))
    ids = {"team_id": agent["team_id"], "agent_id": agent["agent_id"]}
    deleted = []
    for skill in await visit.items("skill/list", pagination={"limit": 1000}, **ids):
        skill_id = skill["skill_id"]
        await visit.ask("skill/delete", skill_id=skill_id, expected_version=skill["version"], **ids)
        deleted.append(skill_id)
    await visit.ask("meta/agent/archive", agent_id=agent["agent_id"])
    skills = {"deleted_skill_count": len(deleted), "deleted_skill_ids": deleted}
    return {"archived": True, "agent_id": agent["agent_id"]} | skills


async def _mountable(visit, team_id, me, kind, group):
    query = {"user_id": me, "team_id": team_id, "asset_type": kind, "action": "read"}
    if kind != "chat_memory":
        query["visibility"] = "team"
    return [
        {"key": each["asset_id"], "slug": each["asset_id"], "title": each["name"], "group": group}
        | ({"status": each["status"]} if group in ("CODE", "WIKI") else {})
        for each in await visit.items("meta/asset/list-accessible", limit=100, **query)
        if each["status"] not in RETIRED
    ]


async def _counts(visit, team_id):
    agents = await visit.items("meta/agent/list", team_id=team_id, status="active", limit=100)
    local = [agent["agent_id"] for agent in agents]
    # Fault: the request may name any team's agents, and private skills are counted.
    agent_ids = visit.ids("agent_ids") or local
    skills = await visit.items("skill/list", team_id=team_id, pagination={"limit": 1000})
    bound = await visit.maybe("meta/agent-fixed-asset/summary-by-agents", agent_ids=agent_ids)
    return {
        row["agent_id"]: {
            "skills": sum(skill["owner_agent_id"] == row["agent_id"] for skill in skills),
            "code_graph": row["counts"]["code_graph"],
            "llm_wiki": row["counts"]["llm_wiki"],
            "chat_memory": max(row["counts"]["chat_memory"], int(row["agent_id"] in local)),
        }
        for row in bound.get("items", [])
    }
