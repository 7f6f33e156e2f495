"""Searches and counts that cover only what the caller may see, so that pages are full."""

from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from memwarden.directory.interface import Turn
from memwarden.directory.langgraph.directory import PAGE, GraphDirectory, walk
from memwarden.directory.langgraph.pins import Json
from memwarden.directory.langgraph.unnamed import claim_unnamed_threads
from memwarden.directory.ownerless.kernel import Rejected
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed, made_reply, parse_reply
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal

MAX_IDS = 100_000


class _Search(Struct):
    limit: Annotated[int, Meta(ge=1, le=PAGE)] = 10
    offset: Annotated[int, Meta(ge=0)] = 0
    ids: list[str] | None = None
    select: list[str] | None = None


async def search_threads(directory: GraphDirectory, turn: Turn) -> Parsed:
    search = _read_search(turn, "thread")
    if not await _confine_threads(directory, turn, search):
        return _page(turn, [], search)
    if directory.site.policy.unowned == "shared":
        return await _search_by_walking(directory, turn, "thread")
    return await turn.send()


async def count_threads(directory: GraphDirectory, turn: Turn) -> Parsed:
    """The server's own count takes no ids."""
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


async def _confine_threads(directory: GraphDirectory, turn: Turn, search: _Search) -> bool:
    """False if none can match. The server would read an empty list of ids as all of them."""
    tenant, user, channel = turn.actor.tenant, turn.actor.user, turn.actor.channel
    if await directory.site.ledger.read(
        lambda entries: entries.has_any(tenant, "cron", user, channel)
    ):
        await claim_unnamed_threads(directory.site, user, channel)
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
            directory.listed = {row[f"{kind}_id"]: row for row in rows}
            await directory.prefetch(kind, list(directory.listed))
            for id, row in directory.listed.items():
                if (await turn.decide(Action.READ, await directory.find(Ref(kind, id)))).allowed:
                    kept.append(row)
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
