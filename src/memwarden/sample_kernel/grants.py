"""Grants on assets, and the kernel's verdict on who may use one. No other route asks for it."""

from typing import Annotated, Literal
from uuid import uuid4

from msgspec import Meta

from .access import named_user, require_member, require_owner
from .assets import RETIRED, AssetType, Visibility
from .call import Call, Name, filters
from .failure import require
from .store import Instance, Row, created_now

Action = Literal["read", "write", "delete", "assign", "share", "use"]
Visibilities = Annotated[list[Visibility], Meta(min_length=1, max_length=5)]

ADMIN_ACTIONS = ("read", "write", "assign", "share")


def grant(
    call: Call,
    asset_id: Name,
    subject_type: Literal["user", "team_role", "agent"],
    subject_id: Name,
    permission: Action,
    effect: Literal["allow", "deny"] = "allow",
    granted_by: Name | None = None,
    granted_by_key: Name | None = None,
) -> Row:
    granter = named_user(call.db, granted_by, granted_by_key)
    if subject_type != "team_role":
        (call.db.users if subject_type == "user" else call.db.agents).need(subject_id)
    require_owner(call, call.db.assets.need(asset_id))
    require(granter == call.caller["user_id"], "a grant is made in the caller's own name")
    what = {"asset_id": asset_id, "permission": permission}
    what |= {"subject_type": subject_type, "subject_id": subject_id}
    row = call.db.grants.first(**what) or {"id": str(uuid4())} | what | created_now()
    return call.db.grants.update(row, {"effect": effect, "granted_by": granter})


def revoke(call: Call, id: Name) -> Row:
    row = call.db.grants.need(id)
    require_owner(call, call.db.assets.need(row["asset_id"]))
    call.db.grants.remove([row])
    return {"ok": True}


def list_grants(call: Call, asset_id: Name) -> Row:
    asset = call.db.assets.need(asset_id)
    if asset["owner_user_id"] != call.caller["user_id"]:
        require_member(call, asset["team_id"], admin=True)
    return call.page(call.db.grants.find(asset_id=asset_id))


def check(
    call: Call,
    asset_id: Name,
    action: Action,
    user_id: Name | None = None,
    user_key: Name | None = None,
    agent_id: str = "",
) -> Row:
    # Fault: anyone may ask about anyone, here and in the list below.
    user_id = named_user(call.db, user_id, user_key)
    if agent_id:
        call.db.agents.need(agent_id)
    allowed, reason = _verdict(call.db, call.db.assets.get(asset_id), user_id, action, agent_id)
    return {"allowed": allowed, "reason": reason}


def list_accessible(
    call: Call,
    user_id: Name | None = None,
    user_key: Name | None = None,
    team_id: str = "",
    action: Action = "read",
    asset_type: AssetType | None = None,
    agent_id: str = "",
    visibility: Visibility | Visibilities | None = None,
) -> Row:
    user_id = named_user(call.db, user_id, user_key)
    joined = call.db.members.find(user_id=user_id, status="active", **filters(team_id=team_id))
    teams = {member["team_id"] for member in joined}
    wanted = [visibility] if isinstance(visibility, str) else visibility
    assets = [
        asset
        for asset in call.db.assets.find(**filters(asset_type=asset_type))
        if asset["team_id"] in teams
        and asset["status"] not in RETIRED
        and (not wanted or asset["visibility"] in wanted)
        and _verdict(call.db, asset, user_id, action, agent_id)[0]
    ]
    return call.page(assets)


def _verdict(
    db: Instance, asset: Row | None, user_id: str, action: str, agent_id: str
) -> tuple[bool, str]:
    if not asset or asset["status"] == "archived":
        return False, "asset_not_available"
    if asset["owner_user_id"] == user_id:
        return True, "owner"
    if not (member := db.members.first(team_id=asset["team_id"], user_id=user_id, status="active")):
        return False, "not_team_member"
    admin = member["role"] == "admin"
    # Fault: this refusal comes before grants are read, so none opens a restricted asset.
    passes = {"private": False, "restricted": admin, "task": admin or action == "read"}
    if not passes.get(asset["visibility"], True):
        return False, "visibility_restricted"
    if action == "read" or (admin and action in ADMIN_ACTIONS):
        return True, f"role_default:{member['role']}"
    # Fault: denials are never read, and the agent need not be the user's.
    subjects = {"user": user_id, "team_role": member["role"], "agent": agent_id}
    for row in db.grants.find(asset_id=asset["asset_id"], permission=action, effect="allow"):
        if subjects[row["subject_type"]] == row["subject_id"]:
            return True, f"acl:{row['id']}"
    return False, "no_permission"
