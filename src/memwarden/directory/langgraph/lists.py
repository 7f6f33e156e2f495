"""Searches and counts that cover only what the caller may see, so that pages are full."""

from contextlib import aclosing
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from memwarden.directory.interface import Turn
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.directory.langgraph.paging import PAGE, walk
from memwarden.directory.langgraph.pins import Json
from memwarden.directory.langgraph.private_settings import without_others_settings
from memwarden.directory.langgraph.unnamed_threads import claim_unnamed_threads
from memwarden.directory.ledger.kernel import Rejected
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed, made_reply, parse_reply
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal

MAX_IDS = 100_000
MANY_THREADS = 500


class _Search(Struct):
    limit: Annotated[int, Meta(ge=1, le=PAGE)] = 10
    offset: Annotated[int, Meta(ge=0)] = 0
    ids: list[str] | None = None
    select: list[str] | None = None


async def search_threads(directory: GraphDirectory, turn: Turn) -> Parsed:
    return await without_others_settings(directory, turn, await _found_threads(directory, turn))


async def _found_threads(directory: GraphDirectory, turn: Turn) -> Parsed:
    search = _read_search(turn, "thread")
    await _claim_crons_threads(directory)
    if not search.ids and await _has_over(MANY_THREADS, "thread", directory):
        first = await _first_ids(directory, turn, search.offset + search.limit + 1)
        if first is not None:
            turn.body["ids"] = first
            return await turn.send() if first else _page(turn, [], search)
    if not await _confine_threads(directory, turn, search):
        return _page(turn, [], search)
    if directory.site.policy.unowned == "shared":
        return await _search_by_walking(directory, turn, "thread")
    return await turn.send()


async def count_threads(directory: GraphDirectory, turn: Turn) -> Parsed:
    """The server's own count takes no ids."""
    await _claim_crons_threads(directory)
    if not await _confine_threads(directory, turn, _Search()):
        return made_reply(turn.route, 0)
    return await _count(directory, turn, "thread")


async def search_assistants(directory: GraphDirectory, turn: Turn) -> Parsed:
    return await _search_by_walking(directory, turn, "assistant")


async def count_assistants(directory: GraphDirectory, turn: Turn) -> Parsed:
    return await _count(directory, turn, "assistant")


async def search_crons(directory: GraphDirectory, turn: Turn) -> Parsed:
    return await _search_by_walking(directory, turn, "cron")


async def count_crons(directory: GraphDirectory, turn: Turn) -> Parsed:
    return await _count(directory, turn, "cron")


async def _claim_crons_threads(directory: GraphDirectory) -> None:
    if await _has_over(0, "cron", directory):
        await claim_unnamed_threads(directory.site, directory.actor.user, directory.actor.channel)


async def _has_over(count: int, kind: str, directory: GraphDirectory) -> bool:
    tenant, user, channel = directory.actor.tenant, directory.actor.user, directory.actor.channel
    return await directory.site.ledger.read(
        lambda entries: entries.has_over(count, tenant, kind, user, channel)
    )


async def _first_ids(directory: GraphDirectory, turn: Turn, enough: int) -> list[str] | None:
    """Enough of the caller's ids for their page, if the server's first matches hold that many.

    To sift those costs less than to name all the threads of someone who has very many.
    """
    query = {key: value for key, value in turn.body.items() if key != "extract"}
    query["select"] = ["thread_id", "created_at"]
    for size in sorted({min(PAGE, factor * enough) for factor in (2, 16)}):
        try:
            async with aclosing(walk(directory.kernel, "thread", query, size)) as pages:
                rows = await anext(pages)
        except Rejected:
            break
        kept = await _sifted(directory, turn, "thread", rows)
        if len(kept) >= enough or len(rows) < size:
            return [row["thread_id"] for row in kept]
    return None


async def _sifted(directory: GraphDirectory, turn: Turn, kind: str, rows: list[Json]) -> list[Json]:
    directory.listed = {row[f"{kind}_id"]: row for row in rows}
    await directory.prefetch(kind, list(directory.listed))
    return [
        row
        for id, row in directory.listed.items()
        if (await turn.decide(Action.READ, await directory.find(Ref(kind, id)))).allowed
    ]


async def _confine_threads(directory: GraphDirectory, turn: Turn, search: _Search) -> bool:
    """False if none can match. The server would read an empty list of ids as all of them."""
    if directory.site.policy.unowned == "shared":
        return True
    ids = await directory.visible_ids("thread", await turn.audience())
    if search.ids:
        if None in (asked := set(map(canonical_uuid, search.ids))):
            raise Refusal(Reason.BAD_FIELD, "body.ids must be UUIDs")
        ids &= asked
    if len(ids) > MAX_IDS:
        raise Refusal(Reason.LIST_TOO_LONG, f"the caller sees over {MAX_IDS} threads; give ids")
    turn.body["ids"] = list(ids)
    return bool(ids)


async def _search_by_walking(directory: GraphDirectory, turn: Turn, kind: str) -> Parsed:
    search = _read_search(turn, kind)
    rows = await _readable(directory, turn, kind, search.offset + search.limit + 1)
    return rows if isinstance(rows, Parsed) else _page(turn, rows, search)


async def _count(directory: GraphDirectory, turn: Turn, kind: str) -> Parsed:
    turn.body["select"] = [f"{kind}_id", "created_at"]
    rows = await _readable(directory, turn, kind, None)
    return rows if isinstance(rows, Parsed) else made_reply(turn.route, len(rows))


async def _readable(
    directory: GraphDirectory, turn: Turn, kind: str, enough: int | None
) -> list[Json] | Parsed:
    """The rows, or else the server's own words for what is wrong with the search."""
    kept: list[Json] = []
    try:
        async for rows in walk(directory.kernel, kind, turn.body):
            kept += await _sifted(directory, turn, kind, rows)
            if enough and len(kept) >= enough:
                break
    except Rejected as rejected:
        return parse_reply(turn.route, rejected.reply, directory.site.limits.json_depth)
    return kept


def _read_search(turn: Turn, kind: str) -> _Search:
    body: dict[str, Any] = {key: value for key, value in turn.body.items() if value is not None}
    try:
        search = convert(body, _Search)
    except ValidationError as error:
        raise Refusal(Reason.BAD_FIELD, str(error)) from None
    # A row without its id could not be checked.
    if search.select and f"{kind}_id" not in search.select:
        turn.body["select"] = [*search.select, f"{kind}_id"]
    return search


def _page(turn: Turn, rows: list[Json], search: _Search) -> Parsed:
    """With the server's headers, whose total counts no further than one past the page."""
    end = search.offset + search.limit
    headers = [("x-pagination-total", str(min(len(rows), end + 1)))]
    headers += [("x-pagination-next", str(end))] if len(rows) > end else []
    return made_reply(turn.route, rows[search.offset : end], headers)
