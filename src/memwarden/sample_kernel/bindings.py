"""Bindings of assets to agents, which is how one agent borrows another's memory."""

from typing import Annotated, Literal, NotRequired, TypedDict, get_args
from uuid import uuid4

from msgspec import Meta

from .access import require_owner
from .assets import RETIRED, AssetType, count_use
from .call import Call, Name, filters
from .failure import Failure
from .store import Instance, Row, pick, timestamp

AGENT_DETAILS = ("agent_id", "team_id", "owner_user_id", "prompt", "visibility", "status")
ASSET_DETAILS = ("asset_id", "asset_type", "name", "description", "status", "visibility")


class Binding(TypedDict):
    asset_id: Name
    asset_type: AssetType
    created_by: Name
    injection_mode: NotRequired[Literal["direct", "summary", "tool", "reference"]]
    priority: NotRequired[int]


def insert_binding(db: Instance, agent: Row, fields: Row) -> None:
    binding = {"id": str(uuid4()), "agent_id": agent["agent_id"], "created_at": timestamp()}
    db.bindings.put(binding | {"injection_mode": "summary", "priority": 50} | fields)


def set_bindings(call: Call, agent_id: Name, bindings: list[Binding]) -> Row:
    # Fault: there is no limit on borrowing, and the owner need not be in the team any more.
    agent = require_owner(call, call.db.agents.need(agent_id))
    asset_ids = [binding["asset_id"] for binding in bindings]
    for asset_id in asset_ids:
        if not _may_bind(agent, call.db.assets.need(asset_id)):
            raise Failure(409, f"asset_not_bindable: {asset_id} is closed to {agent_id}")
    if len(set(asset_ids)) < len(asset_ids):
        raise Failure(500, "internal_error")
    call.db.bindings.remove_where(agent_id=agent_id)
    for binding in bindings:
        insert_binding(call.db, agent, dict(binding))
    return {"ok": True}


def list_bindings(call: Call, agent_id: Name) -> Row:
    rows = call.db.bindings.find(agent_id=agent_id)
    return call.page(sorted(rows, key=lambda row: -row["priority"]))


def list_bound_assets(
    call: Call, agent_id: Name, apply_visibility_filter: bool = False, touch_usage: bool = False
) -> Row:
    agent = call.db.agents.need(agent_id)
    page = list_bindings(call, agent_id)
    # Fault: the page is cut before it is filtered, so a short page is not the last.
    items = [
        pick(asset, *ASSET_DETAILS, "created_at") | pick(binding, "injection_mode", "priority")
        for binding in page["items"]
        if (asset := call.db.assets.get(binding["asset_id"]))
        and asset["status"] not in RETIRED
        and (not apply_visibility_filter or _may_bind(agent, asset))
    ]
    if touch_usage:
        # Fault: unlike asset/touch-usage, this is open to anyone.
        for item in items:
            count_use(call.db, call.db.assets.need(item["asset_id"]))
    return page | {"agent": pick(agent, *AGENT_DETAILS), "items": items}


def count_bindings(
    call: Call,
    agent_ids: Annotated[list[Name], Meta(min_length=1, max_length=100)],
    asset_id: Name | None = None,
) -> Row:
    items = []
    for agent_id in dict.fromkeys(agent_ids):
        rows = call.db.bindings.find(**filters(agent_id=agent_id, asset_id=asset_id))
        kinds = [row["asset_type"] for row in rows]
        counts = {kind: kinds.count(kind) for kind in get_args(AssetType)}
        items.append({"agent_id": agent_id, "counts": counts, "total": len(rows)})
    return {"items": items, "total": len(items)}


def _may_bind(agent: Row, asset: Row) -> bool:
    own = asset["owner_user_id"] == agent["owner_user_id"]
    open_to_agent = ("team", "agent", "private") if own else ("team", "agent")
    return asset["team_id"] == agent["team_id"] and asset["visibility"] in open_to_agent
