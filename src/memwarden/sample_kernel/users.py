"""Users and their keys: the only things over which a system admin has extra rights."""

import secrets
from typing import Annotated, Literal

from msgspec import Meta

from .access import is_system_admin, named_user, require_member, user_with_key
from .agents import ensure_default_agent
from .call import Call, Instant, Name, Names, comparable, filters
from .failure import Failure, require
from .store import Instance, Row, new_id, omit, pick, timestamp
from .teams import insert_team

KeyName = Annotated[str, Meta(min_length=1, max_length=128)]
UserIds = Annotated[list[Name], Meta(max_length=100)]

MAX_KEYS = 20
KEY_PREFIX = "sk-mem-"
PROFILE = {
    "auth_provider": "local",
    "status": "active",
    **dict.fromkeys(("raw_profile_json", "metadata_json"), "{}"),
    **dict.fromkeys(("password", "display_name", "email")),
}


def init_admin(call: Call, username: Name, user_key: Name | None = None) -> Row:
    # Fault: the bearer alone makes an admin in any service id that has no users yet.
    if call.db.users.find():
        raise Failure(409, "already_initialized: this instance has its first user")
    user = _insert_user(call.db, new_id("usr"), username, "system_admin")
    key = _insert_key(call.db, user, is_default=True, **filters(key_value=user_key))
    about = {"name": "default-team", "description": "The team that an instance starts with."}
    team = insert_team(call.db, about | {"owner_user_id": user["user_id"]})
    ensure_default_agent(call.db, team["team_id"], user)
    return {"user_id": user["user_id"], "user_key": key["key_value"]}


def verify_key(call: Call, user_key: Name) -> Row:
    user = user_with_key(call.db, user_key)
    return {"valid": user is not None, "user": user}


def create_user(call: Call, username: Name, user_id: Name | None = None) -> Row:
    require(is_system_admin(call.caller), "only the system admin creates users")
    if user_id and call.db.users.get(user_id):
        raise Failure(500, "internal_error")
    return _enrol(call.db, user_id or new_id("usr"), username)


def create_user_with_key(call: Call, username: Name, user_key: Name) -> Row:
    require(is_system_admin(call.caller), "only the system admin creates users")
    if call.db.keys.first(key_value=user_key):
        raise Failure(409, "duplicate_user_key: somebody holds that key")
    return _enrol(call.db, new_id("usr"), username, key_value=user_key)


def get_user(call: Call, user_id: Name | None = None, user_key: Name | None = None) -> Row:
    user_id = named_user(call.db, user_id, user_key)
    if not _manages(call, user_id):
        raise Failure(404, f"user_not_found: nothing has the id {user_id}")
    return call.db.users.need(user_id)


def list_users(
    call: Call,
    team_id: Name | None = None,
    user_ids: UserIds | None = None,
    username: Name | None = None,
) -> Row:
    if not is_system_admin(call.caller):
        if not team_id:
            raise Failure(400, "missing_team_id: only the system admin lists every user")
        if require_member(call, team_id)["role"] != "admin":
            if user_ids or username:
                raise Failure(400, "filter_not_allowed: only admins filter this list")
            return call.page([call.caller])
    users = call.db.users.find(**filters(username=username))
    if team_id:
        members = {row["user_id"] for row in call.db.members.find(team_id=team_id, status="active")}
        users = [user for user in users if user["user_id"] in members]
    page = call.page([user for user in users if not user_ids or user["user_id"] in user_ids])
    # The system admin is hidden from everyone else, yet counted.
    shown = [user for user in page["items"] if user == call.caller or not is_system_admin(user)]
    return page | {"items": shown}


def list_instance_users(call: Call, user_ids: UserIds | None = None) -> Row:
    statuses, kinds = Literal["active", "inactive", "invited"], Literal["normal", "system_admin"]
    where = call.optional({"status": statuses, "user_type": kinds})
    users = [
        PROFILE | user | {"external_id": user["user_id"], "updated_at": user["created_at"]}
        for user in call.db.users.find()
        if not user_ids or user["user_id"] in user_ids
    ]
    return call.page([user for user in users if where.items() <= user.items()])


def delete_users(call: Call, user_ids: Names) -> Row:
    require(is_system_admin(call.caller), "only the system admin deletes users")
    if call.caller["user_id"] in user_ids:
        raise Failure(409, "last_system_admin: an instance keeps its admin")
    for user_id in user_ids:
        # Fault: the user's agents and assets stay, for whoever is given this id next.
        call.db.keys.remove_where(user_id=user_id)
        call.db.members.remove_where(user_id=user_id)
        call.db.grants.remove_where(subject_type="user", subject_id=user_id)
    return call.db.users.remove_each(user_ids)


def create_key(
    call: Call,
    user_id: Name | None = None,
    name: KeyName | None = None,
    expires_at: Instant | None = None,
) -> Row:
    if expires_at:
        comparable(expires_at)  # Refuses a date such as 30 February before it is stored.
    user, keys = _keyring(call, user_id)
    # Fault: expired keys count until someone revokes them.
    if len(keys) >= MAX_KEYS:
        raise Failure(409, f"key_limit_exceeded: a user may hold {MAX_KEYS} keys")
    key = _insert_key(call.db, user, name=name, expires_at=expires_at)
    return _masked(key) | pick(key, "key_value")


def list_keys(call: Call, user_id: Name | None = None) -> Row:
    _, keys = _keyring(call, user_id)
    return call.page([_masked(key) for key in keys])


def get_key(call: Call, key_id: Name) -> Row:
    key = call.db.keys.need(key_id)
    _keyring(call, key["user_id"])
    return _masked(key)


def update_key(call: Call, key_id: Name) -> Row:
    # Fault: a key's holder may lift its expiry, even with that very key.
    lifted = call.body.get("expires_at", "") is None
    changes = call.optional({"name": KeyName} | ({} if lifted else {"expires_at": Instant}))
    if lifted:
        changes["expires_at"] = None
    elif "expires_at" in changes:
        comparable(changes["expires_at"])
    key = call.db.keys.need(key_id)
    _keyring(call, key["user_id"])
    return _masked(call.db.keys.put(key | changes))


def revoke_key(call: Call, key_id: Name) -> Row:
    key = call.db.keys.need(key_id)
    _, keys = _keyring(call, key["user_id"])
    keys.remove(key)
    if not keys:
        raise Failure(409, "last_key_cannot_revoke: a user keeps at least one key")
    call.db.keys.remove([key])
    if key["is_default"]:
        call.db.keys.put(keys[-1] | {"is_default": True})
    return {"ok": True}


def _manages(call: Call, user_id: str) -> bool:
    return is_system_admin(call.caller) or call.caller["user_id"] == user_id


def _keyring(call: Call, user_id: str | None) -> tuple[Row, list[Row]]:
    user_id = user_id or str(call.caller["user_id"])
    require(_manages(call, user_id), "these keys are someone else's")
    return call.db.users.need(user_id), call.db.keys.find(user_id=user_id)


def _enrol(db: Instance, user_id: str, username: str, **key_fields: object) -> Row:
    user = _insert_user(db, user_id, username, "normal")
    key = _insert_key(db, user, is_default=True, **key_fields)
    return omit(user, "username") | {"default_user_key": key["key_value"]}


def _insert_user(db: Instance, user_id: str, username: str, user_type: str) -> Row:
    user = {"user_id": user_id, "username": username, "user_type": user_type}
    return db.users.put(user | {"created_at": timestamp()})


def _insert_key(db: Instance, user: Row, **fields: object) -> Row:
    key = {
        "key_id": new_id("uky"),
        "key_value": KEY_PREFIX + secrets.token_urlsafe(24),
        "user_id": user["user_id"],
        "status": "active",
        "is_default": False,
        "created_at": timestamp(),
    }
    unset = dict.fromkeys(("name", "last_used_at", "expires_at", "revoked_at"))
    return db.keys.put(key | unset | fields)


def _masked(key: Row) -> Row:
    prefix = KEY_PREFIX if key["key_value"].startswith(KEY_PREFIX) else ""
    tail = key["key_value"].removeprefix(prefix)[-4:]
    return omit(key, "key_value") | {"key_prefix": f"{prefix}****{tail}"}
