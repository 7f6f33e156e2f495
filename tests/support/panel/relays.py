"""Metadata and skill requests, which go to the kernel as they came."""

from memwarden.sample_kernel.routes import MEMORY, METADATA

from .visit import check

UNKNOWN_TO_THE_PANEL = ("get-by-name", "conversation/add", "conversation/force-archive")

# For each action: the list to search, the field that has to be new, and the list's filters.
UNIQUE_NAMES = {
    "user/create": ("user/list", "username", {}),
    "user/create-with-key": ("user/list", "username", {}),
    "team/create": ("team/list", "name", {"user_id": "owner_user_id"}),
    "agent/create": ("agent/list", "name", {f: f for f in ("team_id", "owner_user_id")}),
    "task/create": ("task/list", "title", {f: f for f in ("team_id", "creator_user_id")}),
}


async def relay_metadata(visit, action):
    check(not action.startswith("agent-fixed-asset/"), "NOT_IN_SCOPE", 501)
    check(f"/v3/meta/{action}" in METADATA, "UNKNOWN_META_ACTION", 404)
    if action in UNIQUE_NAMES:
        check(not await _name_is_taken(visit, *UNIQUE_NAMES[action]), "that name is taken", 409)
    return await visit.relay(f"meta/{action}", **visit.body)


async def relay_skill(visit, action):
    known = f"/v3/skill/{action}" in MEMORY and action not in UNKNOWN_TO_THE_PANEL
    check(known, "UNKNOWN_SKILL_ACTION", 404)
    # Fault: neither the Panel nor the kernel verifies the key, so any text will do as one.
    return await visit.relay(f"skill/{action}", **visit.body)


async def _name_is_taken(visit, route, field, filters):
    where = {name: visit.body.get(source) for name, source in (filters | {field: field}).items()}
    if route == "agent/list":
        where["status"] = "active"
    return (await visit.maybe(f"meta/{route}", **where)).get("items")
