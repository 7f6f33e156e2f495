"""Binding other agents' blocks to one's own. Fault: each route keeps only the first 20 bindings."""

from .visit import check, memory_id

MAX_BORROWED = 2
LIST = "meta/agent-fixed-asset/list"


async def allocate(visit):
    block_id, agent_id, team_id = map(visit.required, ("block_id", "agent_id", "team_id"))
    asset = await _block_in_team(visit, block_id, team_id)
    agent = await visit.own_agent(agent_id, team_id)
    _check_shared(asset, agent)
    own = memory_id(team_id, agent_id)
    check(block_id != own, "an agent does not borrow its own memory")
    bindings = await visit.items(LIST, agent_id=agent_id)
    check(all(each["asset_id"] != block_id for each in bindings), "borrowed already", 409)
    check(sum(_is_borrowed(each, own) for each in bindings) < MAX_BORROWED, "IMPORT_LIMIT_EXCEEDED")
    await _bind(visit, agent, bindings, block_id)
    return {"allocated": True, "agent_id": agent_id, "block_id": block_id}


async def replace_borrowed(visit):
    agent_id, team_id = map(visit.required, ("agent_id", "team_id"))
    own = memory_id(team_id, agent_id)
    wanted = [block_id for block_id in visit.ids("block_ids") if block_id != own]
    check(len(wanted) <= MAX_BORROWED, "IMPORT_LIMIT_EXCEEDED")
    agent = await visit.own_agent(agent_id, team_id)
    for block_id in wanted:
        _check_shared(await _block_in_team(visit, block_id, team_id), agent)
    bindings = await visit.items(LIST, agent_id=agent_id)
    await _bind(visit, agent, [each for each in bindings if not _is_borrowed(each, own)], *wanted)
    return {"updated": True, "agent_id": agent_id, "block_ids": [own, *wanted]}


async def unbind(visit):
    block_id, agent_id, team_id = map(visit.required, ("block_id", "agent_id", "team_id"))
    check(block_id != memory_id(team_id, agent_id), "CANNOT_UNBIND_SELF_CHAT_MEMORY")
    agent = await visit.own_agent(agent_id, team_id)
    await visit.block(block_id)
    bindings = await visit.items(LIST, agent_id=agent_id)
    check(any(each["asset_id"] == block_id for each in bindings), "BINDING_NOT_FOUND", 404)
    # The kernel would refuse a set that held a binding to a block since made private.
    live = await visit.items(f"{LIST}-with-detail", agent_id=agent_id, apply_visibility_filter=True)
    await _bind(visit, agent, [each for each in live if each["asset_id"] != block_id])
    return {"unbound": True, "agent_id": agent_id, "block_id": block_id}


async def _block_in_team(visit, block_id, team_id):
    asset = await visit.block(block_id)
    check(asset["team_id"] == team_id, "TEAM_MISMATCH")
    return asset


def _check_shared(asset, agent):
    own = asset["owner_user_id"] == agent["owner_user_id"]
    check(own or asset["visibility"] == "team", "ASSET_NOT_SHARED", 403)


def _is_borrowed(binding, own):
    return binding["asset_type"] == "chat_memory" and binding["asset_id"] != own


async def _bind(visit, agent, kept, *block_ids):
    added = [{"asset_id": block_id, "asset_type": "chat_memory"} for block_id in block_ids]
    bindings = [{"created_by": agent["owner_user_id"]} | each for each in kept + added]
    await visit.ask("meta/agent-fixed-asset/set", agent_id=agent["agent_id"], bindings=bindings)
