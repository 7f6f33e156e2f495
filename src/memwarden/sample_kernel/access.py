"""Who is calling a metadata route, and what they may touch. Memory routes use none of this."""

from .call import Call, comparable
from .failure import Failure, require
from .store import Instance, Row, timestamp


def user_with_key(db: Instance, key_value: str) -> Row | None:
    key, now = db.keys.first(key_value=key_value), timestamp()
    if key is None or (key["expires_at"] and comparable(key["expires_at"]) <= now):
        return None
    db.keys.put(key | {"last_used_at": now})
    return db.users.get(key["user_id"])


def named_user(db: Instance, user_id: str | None, user_key: str | None) -> str:
    """The id of a user whom a request names either by id or by key."""
    if user_id:
        return user_id
    if not user_key:
        raise Failure(400, "(root): name a user by id or by key")
    if not (user := user_with_key(db, user_key)):
        raise Failure(404, "user_not_found: nobody holds that key")
    return str(user["user_id"])


def is_system_admin(user: Row) -> bool:
    return bool(user["user_type"] == "system_admin")


def require_owner(call: Call, resource: Row) -> Row:
    require(resource["owner_user_id"] == call.caller["user_id"], "only the owner may do this")
    return resource


def require_member(call: Call, team_id: str, *, admin: bool = False) -> Row:
    found = call.db.members.find(team_id=team_id, user_id=call.caller["user_id"], status="active")
    require(found, "only the team's members may do this")
    require(not admin or found[0]["role"] == "admin", "only the team's admins may do this")
    return found[0]


def require_creator(call: Call, resource: Row) -> None:
    """An agent or asset is created by its owner, in a team that the owner belongs to."""
    call.db.teams.need(resource["team_id"])
    require_member(call, resource["team_id"])
    require_owner(call, resource)
