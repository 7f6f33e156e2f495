"""One tenant's connection to a LangGraph server."""

from time import time

from memwarden.cache.memo import Memo
from memwarden.directory.interface import Directory, Site
from memwarden.directory.langgraph.crons import align_crons
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.directory.langgraph.store import prefix_of
from memwarden.directory.langgraph.store_in_bulk import erase_items
from memwarden.directory.langgraph.surveyor import GraphSurveyor
from memwarden.directory.langgraph.unnamed_threads import mark_unnamed_threads_to_erase
from memwarden.directory.ledger.connection import LedgerConnection
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.survey import Surveyor
from memwarden.identity.roster import Roster
from memwarden.policy.model import Actor
from memwarden.state.entries import NAMESPACE, PERSONAL_SPACE, Entry, State

# Graphs change only when the server is deployed again.
_BUILT_IN_TTL, _MAX_GRAPHS = 60, 1000


class GraphConnection(LedgerConnection):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._built_in: Memo[bool] = Memo(_BUILT_IN_TTL, _MAX_GRAPHS, lambda is_so: is_so or None)
        self._started_at = time()

    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        return GraphDirectory(self.site, actor, self._built_in, self._started_at)

    def surveyor(self) -> Surveyor:
        return GraphSurveyor(self.site)

    async def may_need_reconciling(self) -> bool:
        return bool(await self._crons()) or await super().may_need_reconciling()

    async def reconcile(self, roster: Roster) -> None:
        try:
            await align_crons(self.site, roster, await self._crons())
        finally:
            await super().reconcile(roster)

    async def erase(self, entry: Entry) -> None:
        if entry.kind == PERSONAL_SPACE:
            await mark_unnamed_threads_to_erase(self.site, entry.id)
            await erase_items(self.kernel, prefix_of(self.site, "personal", entry.id))
        elif entry.kind == NAMESPACE:
            await erase_items(self.kernel, entry.id.split("."))
        else:
            await super().erase(entry)

    async def _crons(self) -> list[Entry]:
        held = await self.in_state(State.HELD, "cron")
        return held + await self.in_state(State.RELEASED, "cron")
