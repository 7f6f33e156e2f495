"""Prompts that steer extraction. Fault: they have no owner, so anyone may change any of them."""

from typing import Annotated
from uuid import uuid4

from msgspec import Meta

from .call import Call, Limit, Name, Offset, filters
from .failure import Failure
from .prompt_settings import NEEDS_TEAM, Ids, assign, effective_prompt, need_prompt
from .scope import loose_scope
from .store import Row, now_ms, pick
from .strict import Layer, Order, check, window

Title = Annotated[str, Meta(min_length=1, max_length=100)]
Text = Annotated[str, Meta(min_length=1, max_length=10_000)]

MAX_PROMPTS = 500


def create_prompt(call: Call, name: Title, layer: Layer, prompt: Text) -> Row:
    if len(call.db.prompts.find()) >= MAX_PROMPTS:
        raise Failure(409, f"PROMPT_LIMIT_EXCEEDED: an instance holds {MAX_PROMPTS} prompts")
    row = {
        "memory_prompt_id": f"mp-{uuid4()}",
        "name": name,
        "layer": layer,
        "prompt": prompt,
        "version": 1,
        "status": "active",
        # No body may hold a user id here, so this is the header's.
        **dict.fromkeys(("created_by", "updated_by"), loose_scope(call).user_id),
        **dict.fromkeys(("created_at_ms", "updated_at_ms"), now_ms()),
    }
    return pick(call.db.prompts.put(row), "memory_prompt_id", "version", "created_at_ms")


def get_prompts(
    call: Call,
    memory_prompt_id: Name | None = None,
    team_id: Name | None = None,
    agent_id: Name | None = None,
    layer: Layer | None = None,
    limit: Limit = 20,
    offset: Offset = 0,
    time_order: Order = "desc",
) -> Row:
    """One prompt by id, the one in effect for a team or agent, or else a list."""
    check(team_id or not agent_id, NEEDS_TEAM)
    check(layer or not team_id, "layer: say which layer's prompt is wanted")
    check(not (memory_prompt_id and team_id), "memory_prompt_id: name a prompt or a team, not both")
    if memory_prompt_id:
        return need_prompt(call.db, memory_prompt_id)
    if team_id and layer:
        return effective_prompt(call.db, layer, team_id, agent_id)
    rows = call.db.prompts.find(**filters(layer=layer))
    rows.sort(key=lambda row: -row["updated_at_ms"])
    return window(rows, limit, offset, time_order)


def update_prompt(
    call: Call, memory_prompt_id: Name, name: Title | None = None, prompt: Text | None = None
) -> Row:
    changes = filters(name=name, prompt=prompt)
    check(changes, "request: send a name or a prompt")
    row = need_prompt(call.db, memory_prompt_id)
    if row | changes != row:
        stamps = {"updated_by": loose_scope(call).user_id, "updated_at_ms": now_ms()}
        row = call.db.prompts.put(row | changes | stamps | {"version": row["version"] + 1})
    return pick(row, "memory_prompt_id", "version", "updated_at_ms")


def delete_prompts(call: Call, memory_prompt_ids: Ids) -> Row:
    ids = list(dict.fromkeys(memory_prompt_ids))
    call.db.prompts.remove([need_prompt(call.db, prompt_id) for prompt_id in ids])
    cleared = dict.fromkeys(("instance", "team", "agent"), 0)
    for setting in call.db.prompt_settings.find():
        if setting["memory_prompt_id"] in ids:
            cleared[setting["target_type"]] += assign(call, setting, None, "prompt_deleted")
    return {"deleted_prompt_ids": ids, "cleared_settings": cleared}
