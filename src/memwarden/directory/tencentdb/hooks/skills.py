"""Skill routes whose replies cannot be filtered, redone from those whose replies can."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from memwarden.directory.interface import HookCall
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.hooks.envelope import answer, body_as, data_of
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal

_LISTED = 20
_NOT_FOUND = 40401
_OPEN, _CLOSE, _CUT = "<available_skills>\n", "\n</available_skills>", "\n... [truncated]"
_ROOM_FOR_ENDING = 32

Name = Annotated[str, Meta(min_length=1)]


class _ByName(Struct):
    team_id: Name
    agent_id: Name
    skill_name: Name


class _Listing(Struct):
    query: str = ""
    char_budget: Annotated[int, Meta(ge=0, le=64_000)] = 8000


async def get_skill_by_name(_: KernelDirectory, call: HookCall) -> Parsed:
    """The kernel's own errors would tell which names another's agent has."""
    name = body_as(call, _ByName).skill_name
    scope = _only(call, "team_id", "agent_id")
    listed = await call.subrequest(
        "/v3/skill/list", scope | {"filters": {"name_prefix": name}, "pagination": {"limit": 1000}}
    )
    if not listed.succeeded:
        return listed
    for skill in data_of(listed)["items"]:
        if skill.get("name") == name:
            options = _only(call, "version", "include_content", "include_manifest")
            return await call.subrequest("/v3/skill/get", options | {"skill_id": skill["skill_id"]})
    raise Refusal(Reason.NOT_FOUND, code="SKILL_NOT_FOUND", number=_NOT_FOUND)


async def render_listing(_: KernelDirectory, call: HookCall) -> Parsed:
    listing = body_as(call, _Listing)
    scope = _only(call, "team_id", "agent_id", "user_id")
    if query := listing.query.strip():
        found = await call.subrequest(
            "/v3/skill/search", scope | {"query": query, "top_k": _LISTED}
        )
    else:
        found = await call.subrequest("/v3/skill/list", scope | {"pagination": {"limit": _LISTED}})
    if not found.succeeded:
        return found
    skills = data_of(found)["items"]
    lines = [f"- {skill.get('name')}: {skill.get('description')}" for skill in skills]
    text = _OPEN + "\n".join(lines or ["(none)"]) + _CLOSE
    if len(text) > listing.char_budget:
        text = text[: max(0, listing.char_budget - _ROOM_FOR_ENDING)] + _CUT + _CLOSE
    return answer(
        call,
        mode="search" if query or len(skills) == _LISTED else "full",
        listing=text,
        hits=[{key: skill.get(key) for key in ("skill_id", "version", "name")} for skill in skills],
    )


def _only(call: HookCall, *keys: str) -> dict[str, Any]:
    return {key: call.body[key] for key in keys if key in call.body}
