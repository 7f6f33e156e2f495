"""Chat-memory assets, which the Panel calls blocks."""

import secrets
from datetime import datetime

from memwarden.sample_kernel.assets import RETIRED

from .visit import check, memory_id, present


async def list_shared(visit):
    # Fault: the caller need not be in the team.
    assets = await _memories(visit, team_id=visit.required("team_id"), visibility="team")
    return _listed([_block(asset) for asset in assets])


async def list_mine(visit):
    team_id = visit.required("team_id")
    assets = await _memories(visit, team_id=team_id, owner_user_id=await visit.caller())
    return _listed([_block(asset, scope=_scope(asset)) for asset in assets])


async def list_my_agents(visit):
    team_id, blocks = visit.required("team_id"), []
    for agent in await visit.agents_of(await visit.caller(), team_id):
        block_id = memory_id(team_id, agent["agent_id"])
        asset = await visit.maybe("meta/asset/get", asset_id=block_id)
        scope = "team" if asset.get("visibility") == "team" else "private"
        shown = agent | {"asset_id": block_id, "updated_at": asset.get("updated_at")}
        blocks.append(_block(shown, scope=scope, agent_id=agent["agent_id"]))
    return _listed(blocks)


async def list_bound(visit):
    agent_id = (await visit.own_agent(visit.required("agent_id")))["agent_id"]
    # Fault: blocks that have since been made private are listed too.
    bound = await visit.items(
        "meta/agent-fixed-asset/list-with-detail", agent_id=agent_id, limit=100
    )
    assets = [await visit.block(b["asset_id"]) for b in bound if b["asset_type"] == "chat_memory"]
    return _listed([_block(asset, scope=_scope(asset), agent_id=agent_id) for asset in assets])


async def create(visit):
    team_id, title = visit.required("team_id"), visit.text("title")
    check(0 < len(title) <= 200, "INVALID_TITLE")
    asset = await visit.ask(
        "meta/asset/create",
        asset_id=f"mem-{secrets.token_hex(6)}",
        team_id=team_id,
        asset_type="chat_memory",
        name=title,
        owner_user_id=await visit.caller(),
        source_type="uploaded",
        visibility="private" if visit.body.get("scope") == "private" else "team",
        **present(description=visit.text("description") or None),
    )
    return _block(asset, scope=_scope(asset))


async def change_scope(visit):
    block_id, scope = visit.required("block_id"), visit.body.get("scope")
    check(scope in ("team", "private"), "INVALID_SCOPE")
    await visit.block(block_id)
    await visit.ask("meta/asset/update", asset_id=block_id, visibility=scope)
    return {"updated": True, "id": block_id, "scope": scope}


async def _memories(visit, **where):
    assets = await visit.items("meta/asset/list", asset_type="chat_memory", **where)
    return [asset for asset in assets if asset["status"] not in RETIRED]


def _block(asset, **extra):
    updated = asset["updated_at"]
    return {
        "id": asset["asset_id"],
        "title": asset["name"],
        "summary": "not counted",
        "uploaded_by_user_id": asset["owner_user_id"],
        "updated_at_ms": round(datetime.fromisoformat(updated).timestamp() * 1000)
        if updated
        else 0,
        "layer_counts": dict.fromkeys(("L0_messages", "L1", "L2", "L3"), 0),
        **extra,
    }


def _scope(asset):
    return "private" if asset["visibility"] == "private" else "team"


def _listed(blocks):
    return {"items": blocks, "total": len(blocks)}
