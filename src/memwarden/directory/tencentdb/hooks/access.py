"""Questions about access. The gateway answers them, since its rules are the ones that hold."""

from typing import Any, Literal

from msgspec import Struct

from memwarden.directory.interface import HookCall
from memwarden.directory.tencentdb.api import unreadable_reply
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.hooks.envelope import answer, body_as
from memwarden.policy.model import Action, Ref, Relation
from memwarden.profiles.reply import Parsed

Permission = Literal["read", "use", "assign", "write", "delete", "share"]
Visibility = Literal["private", "team", "restricted", "agent", "task"]

_ACTIONS = {
    "read": Action.READ,
    "use": Action.READ,
    "assign": Action.BIND,
    "write": Action.WRITE,
    "delete": Action.DELETE,
    "share": Action.SHARE,
}
_RETIRED = ("archived", "deprecated", "failed")


class _Check(Struct):
    asset_id: str
    action: Permission


class _Listing(Struct):
    action: Permission = "read"
    team_id: str = ""
    asset_type: Literal["skill", "llm_wiki", "code_graph", "chat_memory"] | None = None
    visibility: Visibility | list[Visibility] = []


class _Verification(Struct):
    user_key: str


async def check_access(directory: KernelDirectory, call: HookCall) -> Parsed:
    """A refusal gets the reason that the kernel would give for it."""
    check = body_as(call, _Check)
    action = _ACTIONS[check.action]
    asset = await directory.find(Ref("asset", check.asset_id)) if check.asset_id else None
    decision = await call.decide(action, asset)
    if decision.allowed:
        reason = decision.reason.lower()
    elif asset is None:
        reason = "asset_not_available"
    elif not await directory.holds(Relation.MEMBER, asset):
        reason = "not_team_member"
    elif action is Action.READ or not (await call.decide(Action.READ, asset)).allowed:
        reason = "visibility_restricted"
    else:
        reason = "no_permission"
    return answer(call, allowed=decision.allowed, reason=reason)


async def list_accessible(directory: KernelDirectory, call: HookCall) -> Parsed:
    """The kernel's own list lacks what is granted, so it is made from the teams' assets."""
    wanted = body_as(call, _Listing)
    visibilities = [wanted.visibility] if isinstance(wanted.visibility, str) else wanted.visibility
    narrowed = {"asset_type": wanted.asset_type} if wanted.asset_type else {}
    items = []
    for team in await directory.relations.teams():
        if wanted.team_id not in ("", team):
            continue
        listed = directory.lookups.api.walk(
            "/v3/meta/asset/list", dict[str, Any], team_id=team, **narrowed
        )
        async for item in listed:
            asset = await directory.describe("asset", item)
            if (
                item["status"] not in _RETIRED
                and (not visibilities or item["visibility"] in visibilities)
                and (await call.decide(_ACTIONS[wanted.action], asset)).allowed
            ):
                items.append(item)
    items.sort(key=lambda item: str(item.get("created_at")), reverse=True)
    return answer(call, items=items, total=len(items), limit=0, offset=0)


async def verify_key(directory: KernelDirectory, call: HookCall) -> Parsed:
    """Only the caller's own key is valid: nobody tests another's."""
    key, actor = body_as(call, _Verification).user_key, call.actor
    if (actor.key and actor.key.value == key) or await directory.users.identify(key) == actor.user:
        return await answer_with_own_user(directory, call)
    return answer(call, valid=False, user=None)


async def answer_with_own_user(directory: KernelDirectory, call: HookCall) -> Parsed:
    user = await directory.users.record_of(call.actor)
    if user.get("user_id") != call.actor.user:
        raise unreadable_reply("/v3/meta/user/get")
    return answer(call, valid=True, user=user)
