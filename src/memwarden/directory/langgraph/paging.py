"""Reads the server's searches, a page at a time."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from typing import Any

from memwarden.directory.ledger.kernel import Kernel
from memwarden.profiles.paging import MAX_PAGES
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig
from memwarden.wire.jsonrpc import Json

PAGE = 1000  # the most that the server gives

_SEARCH = {
    "thread": "/threads/search",
    "assistant": "/assistants/search",
    "cron": "/runs/crons/search",
}


def walk(kernel: Kernel, kind: str, query: Json, size: int = PAGE) -> AsyncGenerator[list[Json]]:
    """Each page of a search. Every row has its id."""

    def rows_in(reply: Any) -> list[Json]:
        if type(reply) is list and all(canonical_uuid(dig(row, (f"{kind}_id",))) for row in reply):
            return reply
        raise Refusal(Reason.BAD_REPLY, f"the kernel's search gave no list of {kind}s")

    return _pages(kernel, _SEARCH[kind], query, size, rows_in)


async def walk_store(kernel: Kernel, path: str, query: Json, key: str) -> AsyncIterator[Any]:
    """Each row of the lists that the replies have under `key`."""

    def rows_in(reply: Any) -> list[Any]:
        if type(rows := dig(reply, (key,))) is list:
            return rows
        raise Refusal(Reason.BAD_REPLY, f"the kernel's store gave no list of {key}")

    async for rows in _pages(kernel, path, query, PAGE, rows_in):
        for row in rows:
            yield row


async def _pages(
    kernel: Kernel, path: str, query: Json, size: int, rows_in: Callable[[Any], list[Any]]
) -> AsyncGenerator[list[Any]]:
    for number in range(MAX_PAGES):
        page = {"limit": size, "offset": number * size}
        yield (rows := rows_in(await kernel.ask("POST", path, query | page)))
        if len(rows) < size:
            return
    raise Refusal(Reason.LIST_TOO_LONG)
