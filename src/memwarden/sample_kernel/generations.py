"""The log of which records each L1, L2 and L3 record was drawn from.

Fault: anyone reads the whole instance's log, and an entry outlives the memory it describes.
"""

import base64
import hashlib
import json
from datetime import UTC, datetime
from typing import Annotated, Literal
from uuid import uuid4

import msgspec
from msgspec import Meta

from .call import Call, Limit, Name, filters
from .documents import NOTES
from .failure import Failure
from .prompt_settings import effective_prompt
from .scope import folder_of
from .store import Instance, Row, now_ms, omit, pick
from .strict import Layer, Moment, check, period

LAST_MS = 10**13 - 1


class Cursor(msgspec.Struct, rename="camel"):
    before_ms: float
    after_log_id: str


def log_extraction(db: Instance, owner: Row, message_ids: list[str], fact_ids: list[str]) -> None:
    """One entry a layer. The persona is logged as if it had been rewritten, though it is not."""
    folder = folder_of(owner["team_id"], owner["agent_id"])
    scene, persona = (
        f"profile:v1:{_sha256(folder, *file)}" for file in (("l2", NOTES), ("l3", "persona.md"))
    )
    _log(db, owner, _refs("l0", message_ids), _refs("l1", fact_ids))
    _log(db, owner, _refs("l1", fact_ids), _refs("l2", [scene]))
    _log(db, omit(owner, "task_id"), _refs("l2", [NOTES]), _refs("l3", [persona]))


def list_generations(
    call: Call,
    layer: Layer | None = None,
    status: Literal["succeeded", "failed"] | None = None,
    start_time: Moment | None = None,
    end_time: Moment | None = None,
    limit: Limit = 20,
    cursor: Annotated[str, Meta(min_length=1, max_length=512)] | None = None,
) -> Row:
    covered = period(start_time, end_time)
    after = _position_in(cursor) if cursor else (-LAST_MS, "")
    logs = call.db.generations.find(**filters(layer=layer, status=status))
    logs = [log for log in logs if log["finished_at_ms"] in covered and _position(log) > after]
    page = sorted(logs, key=_position)[:limit]
    reply: Row = {"items": [_item(log) for log in page]}
    if len(logs) > limit:
        last = msgspec.json.encode(Cursor(page[-1]["finished_at_ms"], page[-1]["log_id"]))
        reply["next_cursor"] = base64.urlsafe_b64encode(last).decode().rstrip("=")
    return reply


def get_generation(
    call: Call,
    log_id: Name | None = None,
    memory_id: Name | None = None,
    layer: Layer | None = None,
) -> Row:
    check(bool(log_id) != bool(memory_id), "request: name either a log entry or a memory")
    check(layer or log_id, "layer: say which layer the memory is in")
    output = {"layer": layer, "record_id": memory_id}
    for log in call.db.generations.find():
        if log["log_id"] == log_id or output in log["output_refs"]:
            return log
    raise Failure(404, "MEMORY_GENERATION_LOG_NOT_FOUND")


def _log(db: Instance, owner: Row, inputs: list[Row], outputs: list[Row]) -> None:
    layer, anchor = outputs[0]["layer"], outputs[0]["record_id"]
    now, unique = now_ms(), uuid4().hex
    prompt = effective_prompt(db, layer, owner["team_id"], owner["agent_id"])
    digest = {"prompt_sha256": prompt["prompt"] and _sha256(prompt["prompt"])}
    log = {
        "schema_version": 1,
        "log_id": f"mgl_{layer}_succeeded_{now}_{_path_safe(anchor)}_{unique[:16]}",
        "generation_id": f"mg_{unique}",
        "instance_id": db.service,
        "layer": layer,
        "status": "succeeded",
        "prompt": pick(prompt, "memory_prompt_id", "version", "source") | digest,
        "anchor_memory_id": anchor,
        "input_refs": inputs,
        "output_refs": outputs,
        "prompt_mode": "chat",
        "started_at_ms": now,
        "finished_at_ms": now,
        "latency_ms": 0,
    }
    db.generations.put(log | filters(**owner))


def _item(log: Row) -> Row:
    """Fault: an item does not say whose it is."""
    anchor, finished = _path_safe(log["anchor_memory_id"]), log["finished_at_ms"]
    hour = f"{datetime.fromtimestamp(finished / 1000, UTC):date=%Y-%m-%d/hour=%H}"
    file = f"{LAST_MS - finished}__mid={anchor}__lid={log['log_id']}.json"
    return pick(log, "log_id", "layer", "status", "finished_at_ms") | {
        "anchor_memory_id": anchor,
        "size": len(json.dumps(log)),
        "key": f"memory-generation-logs/v1/layer={log['layer']}/{hour}/{file}",
    }


def _position(log: Row) -> tuple[float, str]:
    return -log["finished_at_ms"], log["log_id"]


def _position_in(cursor: str) -> tuple[float, str]:
    try:
        last = msgspec.json.decode(base64.urlsafe_b64decode(cursor + "=="), type=Cursor)
    except (ValueError, msgspec.DecodeError) as error:
        raise Failure(400, "INVALID_GENERATION_LOG_CURSOR") from error
    return -last.before_ms, last.after_log_id


def _refs(layer: str, ids: list[str]) -> list[Row]:
    return [{"layer": layer, "record_id": record_id} for record_id in ids]


def _path_safe(record_id: str) -> str:
    return f"h_{_sha256(record_id)[:24]}" if ":" in record_id else record_id


def _sha256(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()
