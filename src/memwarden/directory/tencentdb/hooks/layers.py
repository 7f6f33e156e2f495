"""The Panel's two reads of a memory, made from the kernel's own routes.

The Panel would decide again, by a rule that knows no grants or tasks, at two more calls to the
kernel. Its items also name nobody, so they could not be filtered; the kernel's can.
"""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from memwarden.directory.interface import HookCall
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.hooks.envelope import answer, body_as, data_of, failure
from memwarden.directory.tencentdb.records import instant
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import trim

Row = dict[str, Any]

_LAYERS = ("L0", "L1", "L2", "L3")
_PAGE, _MAX_PAGE, _HITS, _MAX_HITS = 50, 200, 30, 100
# The kernel ends a persona with an index of its scenarios, and the model may put a dated line
# before that. The page shows neither.
_INDEX = re.compile(r"^## \S+ Scene Navigation", re.MULTILINE)
_RULE, _DATED = "\n---", "> **最后更新**"


class _Layer(Struct):
    layer: str | None = None
    limit: int | None = None
    offset: int | None = None
    path: str | None = None
    before_ts: str | None = None
    time_start: str | None = None
    time_end: str | None = None


class _Search(Struct):
    query: str | None = None
    layer: str | None = None
    limit: float | None = None
    type: str | None = None


async def read_layer(_: KernelDirectory, call: HookCall) -> Parsed:
    request = body_as(call, _Layer)
    if (layer := (request.layer or "").upper()) not in _LAYERS:
        raise Refusal(Reason.BAD_FIELD, "body.layer must be L0 to L3", code="INVALID_LAYER")
    limit = request.limit if request.limit and 0 < request.limit <= _MAX_PAGE else _PAGE
    page = {"layer": layer, "limit": limit, "offset": max(request.offset or 0, 0)}
    if call.resources[0].agent is None:
        return answer(call, **page, items=[], total=0)
    if layer in ("L0", "L1"):
        return await _records(call, request, page)
    if layer == "L3":
        return await _persona(call, page)
    if path := trim(request.path or ""):
        return await _scenario(call, path)
    return await _scenarios(call, page)


async def search_layer(_: KernelDirectory, call: HookCall) -> Parsed:
    request = body_as(call, _Search)
    if not (query := trim(request.query or "")):
        raise Refusal(Reason.BAD_FIELD, "body.query is required", code="MISSING_QUERY")
    if call.resources[0].agent is None:
        return answer(call, items=[], total=0)
    limit = int(min(_MAX_HITS, max(1, _HITS if request.limit is None else request.limit)))
    in_messages = (request.layer or "").upper() == "L0"
    route, key = ("conversation/search", "messages") if in_messages else ("atomic/search", "items")
    found = await _ask(call, route, query=query, limit=limit, type=trim(request.type or "") or None)
    if not found.succeeded:
        return found
    items = [
        (_message(hit, hit.get("role")) if in_messages else _fact(hit))
        | _given(score=hit.get("score"))
        for hit in data_of(found)[key]
    ]
    return answer(call, items=items, total=len(items))


async def _records(call: HookCall, request: _Layer, page: Row) -> Parsed:
    in_messages, offset = page["layer"] == "L0", page["offset"]
    start, end = _moment(request.time_start), _moment(request.time_end)
    if in_messages and (before := _moment(request.before_ts, earlier_ms=1)):
        end, offset = min(end or before, before), 0
    route, key = ("conversation/query", "messages") if in_messages else ("atomic/query", "items")
    found = await _ask(
        call, route, limit=page["limit"], offset=offset, time_start=start, time_end=end
    )
    if not found.succeeded:
        return found
    rows, total = data_of(found)[key], data_of(found)["total"]
    if not rows and offset < total:  # a store that counts more than it can return
        return failure(call, 400, "RANGE_TOO_LARGE")
    items = [
        _message(row, f"{row.get('role')} @ {row.get('session_id', '')}")
        if in_messages
        else _fact(row)
        for row in rows
    ]
    return answer(call, **page, items=items, total=total)


async def _scenarios(call: HookCall, page: Row) -> Parsed:
    found = await _ask(call, "scenario/ls")
    if not found.succeeded:
        return found
    items = [
        _item(file.get("path"), file.get("path"), "", file.get("updated_at") or None)
        for file in data_of(found)["entries"]
    ]
    return answer(call, **page, items=items, total=data_of(found)["total"])


async def _scenario(call: HookCall, path: str) -> Parsed:
    found = await _ask(call, "scenario/read", path=path)
    if not found.succeeded:
        return found
    text, changed = data_of(found)["content"] or "", data_of(found).get("updated_at")
    item = _item(path, path, text, None, ["markdown"] if text else []) | {"created_at": changed}
    return answer(call, layer="L2", limit=1, offset=0, items=[item], total=1 if text else 0)


async def _persona(call: HookCall, page: Row) -> Parsed:
    found = await _ask(call, "core/read")
    if not found.succeeded:
        return found
    text = _without_index(str(data_of(found)["content"] or ""))
    items = [_item("core", "core memory", text, data_of(found).get("updated_at"))] if text else []
    return answer(call, **page, items=items, total=len(items))


async def _ask(call: HookCall, route: str, **fields: object) -> Parsed:
    block = call.resources[0]
    return await call.subrequest(
        f"/v3/{route}", _given(team_id=block.team, agent_id=block.agent, **fields)
    )


def _without_index(persona: str) -> str:
    if not (index := _INDEX.search(persona, 1)):
        return persona
    text = persona[: index.start()].rstrip().removesuffix(_RULE)
    head, rule, last = text.rpartition(_RULE)
    return (head if rule and last.lstrip().startswith(_DATED) else text).rstrip()


def _moment(text: str | None, earlier_ms: int = 0) -> str | None:
    """What is no date is ignored, as the Panel does."""
    try:
        moment = datetime.fromisoformat(trim(text or ""))
        moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        moment -= timedelta(milliseconds=earlier_ms)
    except (ValueError, OverflowError):
        return None
    return instant(moment)


def _message(row: Row, title: object) -> Row:
    role = row.get("role")
    item = _item(row.get("id"), title, row.get("content"), row.get("timestamp") or None, [role])
    return item | {"role": role}


def _fact(row: Row) -> Row:
    created = row.get("created_at") or None
    return _item(row.get("id"), row.get("type"), row.get("content"), created, row.get("tags"))


def _item(id: object, title: object, body: object, created_at: object, tags: object = None) -> Row:
    item = {"id": id, "title": title, "body": body, "tags": tags or [], "refs": []}
    return item | _given(created_at=created_at)


def _given(**fields: object) -> Row:
    return {name: value for name, value in fields.items() if value is not None}
