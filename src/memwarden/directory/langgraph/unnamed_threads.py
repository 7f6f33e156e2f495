"""Threads that the server made for a cron's run or a streamed one, and named in no reply."""

from collections.abc import AsyncIterator
from functools import partial

from memwarden.directory.interface import Site
from memwarden.directory.langgraph.paging import walk
from memwarden.directory.langgraph.pins import AUTHOR, MADE_FOR, identity
from memwarden.directory.ledger.directory import same_holder
from memwarden.directory.ledger.kernel import Kernel
from memwarden.state.entries import Entries, Entry, State
from memwarden.wire.fields import dig


async def claim_unnamed_threads(site: Site, user: str, channel: str | None) -> None:
    """A thread that is in the ledger stays as it is there."""
    async for makers in _made_for(site, user, channel):
        if new := await site.ledger.read(partial(_unknown, list(makers))):
            wanted = [Entry("thread", id, site.tenant, makers[id], channel) for id in new]
            await site.ledger.write(partial(_add, wanted))


async def mark_unnamed_threads_to_erase(site: Site, user: str) -> None:
    """Also those that were claimed for the user just after the order to erase was given."""
    async for ids in _made_for(site, user, None):
        to_erase = [Entry("thread", id, site.tenant, user, state=State.ERASING) for id in ids]
        await site.ledger.revoke(partial(_mark_to_erase, to_erase))


async def _made_for(site: Site, user: str, channel: str | None) -> AsyncIterator[dict[str, str]]:
    """Each id with its maker, who in a channel need not be `user`. No client can set the marks."""
    mark = identity(site.tenant, user, channel)["user_id"]
    query = {"metadata": {MADE_FOR: mark}, "select": ["thread_id", "metadata"]}
    async for rows in walk(Kernel(site), "thread", query | {"sort_by": "thread_id"}):
        yield {
            row["thread_id"]: str(row["metadata"].get(AUTHOR, user)) if channel else user
            for row in rows
            if dig(row, ("metadata", MADE_FOR)) == mark
        }


def _mark_to_erase(to_erase: list[Entry], entries: Entries) -> None:
    for entry in to_erase:
        if same_holder(entries.add(entry), entry):
            entries.put(entry)


def _unknown(ids: list[str], entries: Entries) -> set[str]:
    return set(ids) - {entry.id for entry in entries.find("thread", ids)}


def _add(wanted: list[Entry], entries: Entries) -> None:
    for entry in wanted:
        entries.add(entry)
