"""Wikis and code graphs, as far as they are records in the kernel."""

SHOWN = ("asset_type", "name", "description", "status", "visibility")


async def list_bound(visit):
    """Fault: the agent's owner is shown what has since been made private."""
    agent = {"agent_id": visit.required("agent_id")}
    await visit.own_agent(**agent)
    items = [
        {"knowledge_id": each["asset_id"]} | {key: each.get(key) for key in SHOWN} | agent
        for each in await visit.items("meta/agent-fixed-asset/list-with-detail", **agent)
        if each["asset_type"] in ("llm_wiki", "code_graph")
    ]
    return {"items": items, "total": len(items)}


async def set_visibility(visit):
    change = {"asset_id": visit.required("knowledge_id"), "visibility": visit.text("visibility")}
    return await visit.relay("meta/asset/update", **change)
