"""Conversations handed in for skills to be drawn from. With no language model, none ever is."""

import secrets
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from .call import Call, Name
from .store import Row, now_ms

Part = Annotated[str, Meta(pattern=r"^[^|]+$")]


class Message(TypedDict):
    role: Literal["user", "assistant", "tool_call", "tool_result", "system"]
    content: str


Messages = Annotated[list[Message], Meta(min_length=1, max_length=500)]


def buffer_messages(
    call: Call, user_id: Part, team_id: Part, agent_id: Part, session_id: Part, messages: Messages
) -> Row:
    call.optional({"space_id": Part})
    call.db.skill_buffers.put({"folder": _folder(user_id, team_id, agent_id, session_id)})
    return {"status": "ok"}


def archive_buffer(
    call: Call, space_id: Name, user_id: Name, team_id: Name, agent_id: Name, session_id: Name
) -> Row:
    folder = _folder(user_id, team_id, agent_id, session_id)
    if not call.db.skill_buffers.remove_where(folder=folder):
        return {"status": "empty", "message": "this session has nothing waiting"}
    return {"status": "archived"} | _receipt(folder)


def extract(
    call: Call,
    user_id: Part,
    team_id: Part,
    agent_id: Part,
    messages: Messages,
    session_id: Part | None = None,
) -> Row:
    call.optional({"space_id": Part})
    session_id = session_id or f"sx-{secrets.token_hex(4)}"
    return {"ok": True} | _receipt(_folder(user_id, team_id, agent_id, session_id))


def _folder(*ids: str) -> str:
    # Fault: the ids become a path as they are, slashes included.
    return "/".join(("skill_buffer", *ids))


def _receipt(folder: str) -> Row:
    now = now_ms()
    return {
        "task_id": f"skill-extract-task-{secrets.token_hex(4)}",
        "archived_at_ms": now,
        "archive_key": f"{folder}/data-{now}.jsonl",
    }
