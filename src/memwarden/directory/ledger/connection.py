"""One tenant's connection to a kernel whose owners are in the ledger."""

from collections.abc import Mapping
from functools import partial

from memwarden.config.document import Invalid
from memwarden.config.settings import Settings, Tenant
from memwarden.directory.interface import Connection, Directory, Site
from memwarden.directory.ledger.directory import LedgerDirectory
from memwarden.directory.ledger.kernel import Kernel, Rejected
from memwarden.directory.ledger.surveyor import LedgerSurveyor
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.survey import Surveyor
from memwarden.identity.roster import Roster
from memwarden.policy.model import Actor
from memwarden.state.entries import Entries, Entry, State


def require_one_ledger(settings: Settings, tenants: Mapping[str, Tenant]) -> None:
    """Clients choose ids. In two ledgers, one id could have an owner in each."""
    first_at: dict[str, str] = {}
    for name in (tenant.upstream for tenant in tenants.values()):
        first = first_at.setdefault(settings.upstreams[name].address, name)
        if first != name:
            cause = f"is also the address of {first}; tenants of one server must share its upstream"
            raise Invalid(f"upstreams.{name}.url", cause)


class LedgerConnection(Connection):
    def __init__(self, site: Site) -> None:
        self.site, self.kernel = site, Kernel(site)

    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        return LedgerDirectory(self.site, actor)

    def surveyor(self) -> Surveyor:
        return LedgerSurveyor(self.site)

    async def may_need_reconciling(self) -> bool:
        return bool(await self.in_state(State.ERASING))

    async def reconcile(self, roster: Roster) -> None:
        """One thing that the kernel will not delete does not keep the others alive."""
        failures: dict[Entry, Rejected] = {}
        # Erasing one thing may bring others to light.
        while due := [each for each in await self.in_state(State.ERASING) if each not in failures]:
            for entry in due:
                try:
                    await self._erase_once(entry)
                except Rejected as rejected:
                    failures[entry] = rejected
        if failures:
            raise next(iter(failures.values()))

    async def _erase_once(self, entry: Entry) -> None:
        """Another worker may have erased it meanwhile, and somebody reused its id."""
        if await self.site.ledger.read(partial(_is_unchanged, entry)):
            await self.erase(entry)
            await self.site.ledger.write(partial(_mark_erased, entry))

    async def in_state(self, state: State, kind: str | None = None) -> list[Entry]:
        site = self.site
        return await site.ledger.read(lambda entries: entries.in_state(site.tenant, state, kind))

    async def erase(self, entry: Entry) -> None:
        if path := self.kernel.path_of(entry.kind, entry.id):
            await self.kernel.ask("DELETE", path)


def _is_unchanged(entry: Entry, entries: Entries) -> bool:
    return entries.get(entry.kind, entry.id) == entry


def _mark_erased(entry: Entry, entries: Entries) -> None:
    if _is_unchanged(entry, entries):
        entries.change(entry, state=State.ERASED)
