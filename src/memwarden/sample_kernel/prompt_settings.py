"""Which prompt an agent, a team or the whole instance uses, and the history of that."""

import hashlib
from typing import Annotated, Literal
from uuid import uuid4

from msgspec import Meta

from .call import Call, Limit, Name, Offset, filters
from .failure import Failure
from .scope import loose_scope
from .store import Instance, Row, now_ms, pick
from .strict import Layer, Moment, Order, check, period, window

Ids = Annotated[list[Name], Meta(min_length=1, max_length=100)]

TARGET = ("target_type", "team_id", "agent_id", "layer")
NEEDS_TEAM = "team_id: an agent is named together with its team"


def need_prompt(db: Instance, prompt_id: str) -> Row:
    if not (prompt := db.prompts.get(prompt_id)):
        raise Failure(404, "MEMORY_PROMPT_NOT_FOUND")
    return prompt


def effective_prompt(db: Instance, layer: str, team_id: str | None, agent_id: str | None) -> Row:
    for ids in ((team_id, agent_id), (team_id, None), (None, None)):
        if setting := db.prompt_settings.get(_target(layer, *ids)["setting_id"]):
            prompt = db.prompts.need(setting["memory_prompt_id"])
            found = pick(prompt, "memory_prompt_id", "prompt", "layer", "version")
            return found | {"source": setting["target_type"]}
    builtin = {"memory_prompt_id": f"builtin:{layer}", "prompt": "", "layer": layer}
    return builtin | {"version": 1, "source": "system"}


def assign(call: Call, target: Row, prompt_id: str | None, reason: str = "explicit") -> bool:
    """Give a target a prompt, or none, and say whether that changed anything."""
    old = call.db.prompt_settings.get(target["setting_id"])
    before = old["memory_prompt_id"] if old else None
    if before == prompt_id:
        return False
    operator, now = loose_scope(call).user_id, now_ms()
    call.db.prompt_settings.remove([old] if old else [])
    if prompt_id:
        setting = {"memory_prompt_id": prompt_id, "updated_by": operator, "updated_at_ms": now}
        call.db.prompt_settings.put(target | setting)
    change = {
        "setting_log_id": f"mpsl-{uuid4()}",
        "action": "clear" if not prompt_id else "replace" if before else "apply",
        "reason": reason,
        "before_memory_prompt_id": before,
        "after_memory_prompt_id": prompt_id,
        "operator_id": operator,
        "operated_at_ms": now,
    }
    call.db.prompt_changes.put(pick(target, *TARGET) | change)
    return True


def set_prompt(
    call: Call,
    action: Literal["apply", "clear"],
    layer: Layer,
    memory_prompt_id: Name | None = None,
    team_id: Name | None = None,
    agent_ids: Ids | None = None,
) -> Row:
    check(team_id or not agent_ids, NEEDS_TEAM)
    check(memory_prompt_id or action == "clear", "memory_prompt_id: name the prompt to apply")
    prompt_id = memory_prompt_id if action == "apply" else None
    if prompt_id:
        check(need_prompt(call.db, prompt_id)["layer"] == layer, "PROMPT_LAYER_MISMATCH")
    # Fault: any team and agent will do, and with no team the whole instance is the target.
    targets = [_target(layer, team_id, agent_id) for agent_id in agent_ids or [""]]
    return {"affected": sum(assign(call, target, prompt_id) for target in targets)}


def list_settings(
    call: Call,
    memory_prompt_id: Name | None = None,
    target_type: Literal["instance", "team", "agent"] | None = None,
    team_id: Name | None = None,
    agent_id: Name | None = None,
    layer: Layer | None = None,
    limit: Limit = 20,
    offset: Offset = 0,
    time_order: Order = "desc",
) -> Row:
    check(team_id or not agent_id, NEEDS_TEAM)
    check(target_type != "instance" or not team_id, "target_type: the instance has no team")
    check(target_type != "team" or not agent_id, "agent_id: a team's setting has no agent")
    where = filters(target_type=target_type, team_id=team_id, agent_id=agent_id, layer=layer)
    rows = call.db.prompt_settings.find(**where, **filters(memory_prompt_id=memory_prompt_id))
    return window(rows, limit, offset, time_order)


def list_changes(
    call: Call,
    memory_prompt_id: Name | None = None,
    team_id: Name | None = None,
    agent_id: Name | None = None,
    action: Literal["apply", "replace", "clear"] | None = None,
    start_time: Moment | None = None,
    end_time: Moment | None = None,
    limit: Limit = 20,
    offset: Offset = 0,
    time_order: Order = "desc",
) -> Row:
    check(team_id or not agent_id, NEEDS_TEAM)
    check(team_id or memory_prompt_id, "request: name a prompt or a team")
    covered = period(start_time, end_time)
    where = filters(team_id=team_id, agent_id=agent_id, action=action)
    rows = [
        row
        for row in call.db.prompt_changes.find(**where)
        if row["operated_at_ms"] in covered
        and memory_prompt_id
        in (None, row["before_memory_prompt_id"], row["after_memory_prompt_id"])
    ]
    return window(rows, limit, offset, time_order)


def _target(layer: str, team_id: str | None, agent_id: str | None) -> Row:
    kind = "agent" if agent_id else "team" if team_id else "instance"
    names = "\0".join(filter(None, (team_id, agent_id))).encode(errors="replace")
    digest = f"{hashlib.sha256(names).hexdigest()[:32]}:" if names else ""
    ids = {"setting_id": f"mps:{kind[0]}:{digest}{layer}", "target_type": kind}
    return ids | {"team_id": team_id, "agent_id": agent_id or None, "layer": layer}
