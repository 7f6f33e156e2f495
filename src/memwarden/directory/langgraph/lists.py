"""Searches and counts that cover only what the caller may see, so that pages are full."""

from contextlib import aclosing
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from memwarden.directory.interface import HookCall
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.directory.langgraph.paging import PAGE, walk
from memwarden.directory.langgraph.private_settings import without_others_settings
from memwarden.directory.langgraph.unnamed_threads import claim_unnamed_threads
from memwarden.directory.ledger.kernel import Rejected
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed, made_reply, parse_reply
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal
from memwarden.wire.jsonrpc import Json

MAX_IDS = 100_000
MANY_THREADS = 500


class _Search(Struct):
    limit: Annotated[int, Meta(ge=1, le=PAGE)] = 10
    offset: Annotated[int, Meta(ge=0)] = 0
    ids: list[str] | None = None
    select: list[str] | None = None


async def search_threads(directory: GraphDirectory, call: HookCall) -> Parsed:
    return await without_others_settings(directory, call, await _found_threads(directory, call))


async def _found_threads(directory: GraphDirectory, call: HookCall) -> Parsed:
    search = _read_search(call, "thread")
    await _claim_crons_threads(directory)
    if not search.ids and await _has_over(MANY_THREADS, "thread", directory):
        first = await _first_ids(directory, call, search.offset + search.limit + 1)
        if first is not None:
            call.body["ids"] = first
            return await call.send() if first else _page(call, [], search)
    if not await _confine_threads(directory, call, search):
        return _page(call, [], search)
    if directory.site.policy.unowned == "shared":
        return await _search_by_walking(directory, call, "thread")
    return await call.send()


async def count_threads(directory: GraphDirectory, call: HookCall) -> Parsed:
    """The server's own count takes no ids."""
    await _claim_crons_threads(directory)
    if not await _confine_threads(directory, call, _Search()):
        return made_reply(call.route, 0)
    return await _count(directory, call, "thread")


async def search_assistants(directory: GraphDirectory, call: HookCall) -> Parsed:
    return await _search_by_walking(directory, call, "assistant")


async def count_assistants(directory: GraphDirectory, call: HookCall) -> Parsed:
    return await _count(directory, call, "assistant")


async def search_crons(directory: GraphDirectory, call: HookCall) -> Parsed:
    return await _search_by_walking(directory, call, "cron")


async def count_crons(directory: GraphDirectory, call: HookCall) -> Parsed:
    return await _count(directory, call, "cron")


async def _claim_crons_threads(directory: GraphDirectory) -> None:
    if await _has_over(0, "cron", directory):
        await claim_unnamed_threads(directory.site, directory.actor.user, directory.actor.channel)


async def _has_over(count: int, kind: str, directory: GraphDirectory) -> bool:
    tenant, user, channel = directory.actor.tenant, directory.actor.user, directory.actor.channel
    return await directory.site.ledger.read(
        lambda entries: entries.has_over(count, tenant, kind, user, channel)
    )


async def _first_ids(directory: GraphDirectory, call: HookCall, enough: int) -> list[str] | None:
    """Enough of the caller's ids for their page, if the server's first matches hold that many.

    To sift those costs less than to name all the threads of someone who has very many.
    """
    query = {key: value for key, value in call.body.items() if key != "extract"}
    query["select"] = ["thread_id", "created_at"]
    for size in sorted({min(PAGE, factor * enough) for factor in (2, 16)}):
        try:
            async with aclosing(walk(directory.kernel, "thread", query, size)) as pages:
                rows = await anext(pages)
        except Rejected:
            break
        kept = await _readable_among(directory, call, "thread", rows)
        if len(kept) >= enough or len(rows) < size:
            return [row["thread_id"] for row in kept]
    return None


async def _readable_among(
    directory: GraphDirectory, call: HookCall, kind: str, rows: list[Json]
) -> list[Json]:
    directory.listed = {row[f"{kind}_id"]: row for row in rows}
    await directory.prefetch(kind, list(directory.listed))
    return [
        row
        for id, row in directory.listed.items()
        if (await call.decide(Action.READ, await directory.find(Ref(kind, id)))).allowed
    ]


async def _confine_threads(directory: GraphDirectory, call: HookCall, search: _Search) -> bool:
    """False if none can match. The server would read an empty list of ids as all of them."""
    if directory.site.policy.unowned == "shared":
        return True
    ids = await directory.visible_ids("thread", await call.audience())
    if search.ids:
        if None in (asked := set(map(canonical_uuid, search.ids))):
            raise Refusal(Reason.BAD_FIELD, "body.ids must be UUIDs")
        ids &= asked
    if len(ids) > MAX_IDS:
        raise Refusal(Reason.LIST_TOO_LONG, f"the caller sees over {MAX_IDS} threads; give ids")
    call.body["ids"] = list(ids)
    return bool(ids)


async def _search_by_walking(directory: GraphDirectory, call: HookCall, kind: str) -> Parsed:
    search = _read_search(call, kind)
    rows = await _readable(directory, call, kind, search.offset + search.limit + 1)
    return rows if isinstance(rows, Parsed) else _page(call, rows, search)


async def _count(directory: GraphDirectory, call: HookCall, kind: str) -> Parsed:
    call.body["select"] = [f"{kind}_id", "created_at"]
    rows = await _readable(directory, call, kind, None)
    return rows if isinstance(rows, Parsed) else made_reply(call.route, len(rows))


async def _readable(
    directory: GraphDirectory, call: HookCall, kind: str, enough: int | None
) -> list[Json] | Parsed:
    """The rows, or else the server's own words for what is wrong with the search."""
    kept: list[Json] = []
    try:
        async for rows in walk(directory.kernel, kind, call.body):
            kept += await _readable_among(directory, call, kind, rows)
            if enough and len(kept) >= enough:
                break
    except Rejected as rejected:
        return parse_reply(call.route, rejected.reply, directory.site.limits.json_depth)
    return kept


def _read_search(call: HookCall, kind: str) -> _Search:
    body: dict[str, Any] = {key: value for key, value in call.body.items() if value is not None}
    try:
        search = convert(body, _Search)
    except ValidationError as error:
        raise Refusal(Reason.BAD_FIELD, str(error)) from None
    # A row without its id could not be checked.
    if search.select and f"{kind}_id" not in search.select:
        call.body["select"] = [*search.select, f"{kind}_id"]
    return search


def _page(call: HookCall, rows: list[Json], search: _Search) -> Parsed:
    """With the server's headers, whose total counts no further than one past the page."""
    end = search.offset + search.limit
    headers = [("x-pagination-total", str(min(len(rows), end + 1)))]
    headers += [("x-pagination-next", str(end))] if len(rows) > end else []
    return made_reply(call.route, rows[search.offset : end], headers)
