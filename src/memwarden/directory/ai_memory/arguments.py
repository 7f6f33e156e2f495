"""Reads a call's arguments: its text fields, and the projects that they name."""

from typing import Any

from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.names import PROJECT, Name
from memwarden.directory.interface import HookCall
from memwarden.policy.model import Action, Ref, Resource
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id


async def project_if_readable(
    directory: ProjectDirectory, call: HookCall, name: Name | None
) -> Resource | None:
    if name is None or name.tenant not in ("", call.actor.tenant) or not is_id(str(name)):
        return None
    found = await directory.find(Ref(PROJECT, str(name)))
    is_allowed = found and not found.is_draft and (await call.decide(Action.READ, found)).allowed
    return found if is_allowed else None


async def require_project(
    directory: ProjectDirectory, call: HookCall, action: Action, ref: Ref
) -> Resource:
    """For a project that the profile's tables cannot point at."""
    ref = Ref(PROJECT, str(await directory.resolve(ref)))
    await call.require(action, ref)
    await call.require(Action.READ, ref)  # so that a reply which is replayed is judged again
    found = await directory.find(ref)
    assert found, "nothing is allowed on a missing resource"  # noqa: S101
    return found


def text_at(fields: Any, key: str) -> str | None:
    value = fields.get(key) if type(fields) is dict else None
    if value is not None and type(value) is not str:
        raise Refusal(Reason.BAD_FIELD, f"{key} must be one string")
    return value or None
