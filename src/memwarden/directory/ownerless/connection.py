"""One tenant's standing link to a kernel whose owners are in the ledger."""

from functools import partial

from memwarden.directory.interface import Connection, Directory, Site
from memwarden.directory.ownerless.directory import LedgerDirectory
from memwarden.directory.ownerless.kernel import Kernel
from memwarden.directory.recall import Recall
from memwarden.identity.roster import Roster
from memwarden.policy.model import Actor
from memwarden.state.entries import Entries, Entry, State


class LedgerConnection(Connection):
    def __init__(self, site: Site) -> None:
        self.site, self.kernel = site, Kernel(site)

    def directory(self, actor: Actor, recall: Recall) -> Directory:
        return LedgerDirectory(self.site, actor)

    async def may_need_tidying(self) -> bool:
        return bool(await self.in_state(State.ERASING))

    async def tidy(self, roster: Roster) -> None:
        for entry in await self.in_state(State.ERASING):
            await self.erase(entry)
            await self.site.ledger.write(partial(_mark_erased, entry))

    async def in_state(self, state: State, kind: str | None = None) -> list[Entry]:
        site = self.site
        return await site.ledger.read(lambda entries: entries.in_state(site.tenant, state, kind))

    async def erase(self, entry: Entry) -> None:
        if path := self.kernel.path_of(entry.kind, entry.id):
            await self.kernel.ask("DELETE", path)


def _mark_erased(entry: Entry, entries: Entries) -> None:
    if entries.get(entry.kind, entry.id) == entry:
        entries.change(entry, state=State.ERASED)
