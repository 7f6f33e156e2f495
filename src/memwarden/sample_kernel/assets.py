"""Assets: the records that say who owns a memory and who may see it. No memory route reads that."""

from typing import Literal

from .access import require_creator, require_owner
from .call import Call, Name, Names, filters
from .failure import Failure
from .store import Instance, Row, created_now, timestamp

AssetType = Literal["skill", "llm_wiki", "code_graph", "chat_memory"]
Visibility = Literal["private", "team", "restricted", "agent", "task"]
# Automatic assets are "active", which no request may name.
Status = Literal["draft", "candidate", "approved", "deprecated", "archived", "failed"]

RETIRED = ("archived", "deprecated", "failed")
NOTES = ("description", "source_ref", "content_ref", "expires_at")
EDITABLE = {
    "name": str,
    "visibility": Visibility,
    "status": Status,
    "confidence": float,
    "metadata_json": str,
    **dict.fromkeys(NOTES, str),
}
DEFAULTS = {
    "visibility": "team",
    "status": "draft",
    "version": 1,
    "usage_count": 0,
    "metadata_json": "{}",
    **dict.fromkeys((*NOTES, "confidence", "last_used_at")),
}


def insert_asset(db: Instance, fields: Row) -> Row:
    return db.assets.put(DEFAULTS | fields | created_now())


def remove_asset(db: Instance, asset_id: str) -> None:
    db.assets.remove_where(asset_id=asset_id)
    db.bindings.remove_where(asset_id=asset_id)
    db.grants.remove_where(asset_id=asset_id)


def count_use(db: Instance, asset: Row) -> None:
    db.assets.put(asset | {"usage_count": asset["usage_count"] + 1, "last_used_at": timestamp()})


def create_asset(
    call: Call,
    asset_id: Name,
    team_id: Name,
    asset_type: AssetType,
    name: Name,
    owner_user_id: Name,
    source_type: Name,
) -> Row:
    fields = {"asset_id": asset_id, "team_id": team_id, "owner_user_id": owner_user_id}
    fields |= {"asset_type": asset_type, "name": name, "source_type": source_type}
    fields |= call.optional(EDITABLE)
    require_creator(call, fields)
    # Fault: any unused id will do, even one that names another team's agent.
    if call.db.assets.get(asset_id):
        raise Failure(500, "internal_error")
    return insert_asset(call.db, fields)


def get_asset(call: Call, asset_id: Name) -> Row:
    # Fault: any user may read any asset record, here and in the list, private ones included.
    return call.db.assets.need(asset_id)


def list_assets(call: Call, team_id: Name, owner_user_id: str = "") -> Row:
    where = call.optional({"asset_type": AssetType, "status": Status, "visibility": Visibility})
    where |= filters(team_id=team_id, owner_user_id=owner_user_id)
    return call.page(call.db.assets.find(**where))


def update_asset(call: Call, asset_id: Name) -> Row:
    changes = call.optional(EDITABLE | {"version": int})
    # Fault: making an asset private leaves other people's bindings to it in place.
    return call.db.assets.update(require_owner(call, call.db.assets.need(asset_id)), changes)


def touch_asset(call: Call, asset_id: Name) -> Row:
    count_use(call.db, require_owner(call, call.db.assets.need(asset_id)))
    return {"ok": True}


def delete_assets(call: Call, asset_ids: Names) -> Row:
    for asset in filter(None, map(call.db.assets.get, asset_ids)):
        require_owner(call, asset)
    for asset_id in asset_ids:
        # Fault: the memory stays readable, and its id is free for anyone to take.
        remove_asset(call.db, asset_id)
    return {"deleted_ids": asset_ids, "failed": []}
