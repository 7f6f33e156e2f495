"""Teams and their members."""

from typing import Literal
from uuid import uuid4

from .access import named_user, require_member, require_owner
from .agents import ensure_default_agent
from .call import Call, Name, Names, filters
from .failure import Failure, require
from .store import Instance, Row, created_now, new_id, timestamp

EDITABLE = {
    "name": str,
    "description": str,
    "status": Literal["active", "archived"],
    "metadata_json": str,
}
DEFAULTS = {"description": None, "status": "active", "metadata_json": "{}"}


def insert_team(db: Instance, fields: Row) -> Row:
    team = db.teams.put({"team_id": new_id("team")} | DEFAULTS | fields | created_now())
    db.members.put(_member_row(team["team_id"], team["owner_user_id"]) | {"role": "admin"})
    return team


def create_team(call: Call, name: Name, owner_user_id: Name) -> Row:
    fields = call.optional(EDITABLE) | {"name": name, "owner_user_id": owner_user_id}
    return insert_team(call.db, require_owner(call, fields))


def get_team(call: Call, team_id: Name) -> Row:
    return call.db.teams.need(team_id)


def list_teams(
    call: Call, user_id: Name | None = None, user_key: Name | None = None, name: Name | None = None
) -> Row:
    # Fault: anyone may ask about anyone, and archived teams are listed like the rest.
    rows = call.db.members.find(user_id=named_user(call.db, user_id, user_key), status="active")
    joined = {row["team_id"] for row in rows}
    teams = call.db.teams.find(**filters(name=name))
    return call.page([team for team in teams if team["team_id"] in joined])


def update_team(call: Call, team_id: Name) -> Row:
    changes = call.optional(EDITABLE)
    return call.db.teams.update(_managed_team(call, team_id), changes)


def delete_teams(call: Call, team_ids: Names) -> Row:
    for team in [_managed_team(call, team_id) for team_id in team_ids]:
        # Fault: the memory written under the team stays readable. Grants and bindings stay too,
        # and apply to whichever asset takes a freed id.
        for table in (call.db.members, call.db.agents, call.db.tasks, call.db.assets):
            table.remove_where(team_id=team["team_id"])
    return call.db.teams.remove_each(team_ids)


def add_member(
    call: Call,
    team_id: Name,
    user_id: Name,
    role: Literal["admin", "member", "reviewer"] = "member",
    status: Literal["active", "removed"] = "active",
) -> Row:
    user = call.db.users.need(user_id)
    require_member(call, team_id, admin=True)
    require(user_id != call.caller["user_id"], "admins cannot change their own membership")
    require(role == "admin" or not _owns(call, team_id, user_id), "the owner stays an admin")
    known = call.db.members.first(team_id=team_id, user_id=user_id)
    if known and (known["role"], known["status"]) == (role, "active"):
        raise Failure(409, f"member_already_exists: {user_id} has this role already")
    ensure_default_agent(call.db, team_id, user)
    member = known or _member_row(team_id, user_id)
    return call.db.members.put(member | {"role": role, "status": status})


def remove_member(call: Call, team_id: Name, user_id: Name) -> Row:
    call.db.users.need(user_id)
    require_member(call, team_id, admin=True)
    require(not _owns(call, team_id, user_id), "the owner stays in the team")
    # Fault: the leaver's agents stay in the team, with everything they have borrowed.
    call.db.members.remove_where(team_id=team_id, user_id=user_id)
    return {"ok": True}


def get_member(call: Call, team_id: Name, user_id: Name) -> Row:
    require_member(call, team_id)
    # Fault: a row with the status "removed" is returned like any other.
    if not (member := call.db.members.first(team_id=team_id, user_id=user_id)):
        raise Failure(404, f"member_not_found: {user_id} is not in {team_id}")
    return _with_username(call, member)


def list_members(call: Call, team_id: Name) -> Row:
    require_member(call, team_id)
    members = call.db.members.find(team_id=team_id, status="active")
    return call.page([_with_username(call, member) for member in members])


def _owns(call: Call, team_id: str, user_id: str) -> bool:
    return bool(call.db.teams.need(team_id)["owner_user_id"] == user_id)


def _managed_team(call: Call, team_id: str) -> Row:
    if not _owns(call, team_id, call.caller["user_id"]):
        require_member(call, team_id, admin=True)
    return call.db.teams.need(team_id)


def _member_row(team_id: str, user_id: str) -> Row:
    ids = {"id": str(uuid4()), "team_id": team_id, "user_id": user_id}
    return ids | {"status": "active", "joined_at": timestamp()}


def _with_username(call: Call, member: Row) -> Row:
    return member | {"username": call.db.users.need(member["user_id"])["username"]}
