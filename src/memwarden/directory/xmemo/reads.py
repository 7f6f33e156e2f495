"""Replies lose the records that may not be recalled, and whatever XMemo made from them.

XMemo publishes no schema, so records are looked for anywhere in a reply.
"""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from memwarden.directory.interface import HookCall
from memwarden.directory.xmemo.index import Index
from memwarden.directory.xmemo.records import (
    ids_of,
    name_of_content,
    name_of_id,
    objects_in,
    text_of,
)
from memwarden.profiles.items import Item
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import MISSING
from memwarden.wire.tool_results import unwrap

_CONTEXT = "context_text"
_NOT_FROM_RECORDS = {"agent_boundary", "project_scope", "bucket", "scope", "status", "snapshot_id"}


async def fetch(index: Index, call: HookCall) -> Parsed:
    """What looks like an id may be the name of a list that the profile does not know."""
    if "/" in (id := call.message["path"]["id"]):
        raise Refusal(Reason.ROUTE_CLOSED)
    reply = await call.send()
    if reply.succeeded and name_of_id(id) in ids_of(reply.message["body"]):
        call.tally.returned.append(Item(id, call.actor.user))
        return reply
    return await _without_withheld(index, call, reply)


async def drop_withheld(index: Index, call: HookCall) -> Parsed:
    return await _without_withheld(index, call, await call.send())


async def drop_withheld_from_tool(index: Index, call: HookCall) -> Parsed:
    """Prose passes only for somebody who has nothing withheld."""
    reply = await call.send()
    depth = index.site.limits.json_depth
    value, wrapping = unwrap(strict_json.decode(reply.raw.body, depth), depth)
    withholds_any = await index.withholds_any()
    if withholds_any and not (reply.succeeded and _has_a_list(value)):
        said = "answered in prose" if reply.succeeded else "failed, in words"
        cause = f"the tool {said}, which may hold a withheld record; recall over REST instead"
        raise Refusal(Reason.BAD_REPLY, cause)
    if value is MISSING or not (
        await _drop(index, call, value, withholds_any, trusts_prose=not withholds_any)
    ):
        return reply
    result = wrapping.wrap(value) | {"isError": not reply.succeeded}
    return replace(reply, raw=replace(reply.raw, body=strict_json.encode(result)))


async def _without_withheld(index: Index, call: HookCall, reply: Parsed) -> Parsed:
    if not reply.succeeded:
        return reply
    value, withholds_any = reply.message.get("body"), await index.withholds_any()
    is_unaccounted = any(each.get(_CONTEXT) and not _records(each) for each in objects_in(value))
    trusts_prose = not (withholds_any and is_unaccounted)
    return replace(
        reply, edited=await _drop(index, call, value, withholds_any, trusts_prose=trusts_prose)
    )


async def _drop(
    index: Index, call: HookCall, value: Any, withholds_any: bool, *, trusts_prose: bool
) -> bool:
    """Changes the value in place, and says whether it has."""
    records, gone = _records(value), set()
    names = [set(_names_in(record)) for record in records]
    withheld = await index.withheld_among(set().union(*names)) if withholds_any else set()
    for record, own in zip(records, names, strict=True):
        ids = ids_of(record)
        is_unidentified = withholds_any and not ids and text_of(record) is not None
        entry = Item(ids[0].removeprefix("id:") if ids else None, call.actor.user)
        if is_unidentified or own & withheld or any(map(index.withholds, _places_in(record))):
            gone.add(id(record))
            call.tally.stripped.append(entry)
        else:
            call.tally.returned.append(entry)
    if gone or not trusts_prose:
        _keep_only(value, {id(record) for record in records} - gone)
        return True
    return False


def _records(value: Any) -> list[dict[str, Any]]:
    """The outermost objects that stand in a list, or have an id."""
    if type(value) is list:
        nested = [record for each in value if type(each) is list for record in _records(each)]
        return [each for each in value if type(each) is dict] + nested
    members = value.values() if type(value) is dict else ()
    return [record for each in members for record in ([each] if ids_of(each) else _records(each))]


def _names_in(record: dict[str, Any]) -> Iterator[str]:
    for each in objects_in(record):
        yield from ids_of(each)
        yield from filter(None, [name_of_content(text_of(each))])


def _places_in(record: dict[str, Any]) -> Iterator[Any]:
    for each in objects_in(record):
        yield from (each, each.get("metadata"))


def _has_a_list(value: Any) -> bool:
    """Of records, and not of sentences."""
    holders = [[value], *(each.values() for each in objects_in(value))]
    lists = [member for members in holders for member in members if type(member) is list]
    return any(all(type(element) is dict for element in each) for each in lists)


def _keep_only(value: Any, kept: set[int]) -> None:
    """Any text beside the records may quote one that went."""
    if type(value) is list:
        value[:] = [each for each in value if id(each) in kept]
    if type(value) is not dict:
        return
    context = value.get(_CONTEXT)
    for key, member in list(value.items()):
        if id(member) in kept or key in _NOT_FROM_RECORDS:
            continue
        if type(member) is str or ids_of(member):
            del value[key]
        else:
            _keep_only(member, kept)
    records = _records(value)
    if type(context) is str:
        lines = (f"- {text}" for record in records if (text := text_of(record)))
        # XMemo's own fitted the client's budget.
        value[_CONTEXT] = "\n".join(lines)[: len(context)]
    for holder, key in ((value, "total"), (value, "count"), (value.get("budget"), "used_items")):
        if type(holder) is dict and key in holder:
            holder[key] = len(records)
