"""Checks ids that an operator names, for a kernel whose owners are in the ledger."""

from collections.abc import Collection
from uuid import uuid4

from memwarden.directory.interface import Site
from memwarden.directory.ledger.kernel import Kernel, Rejected
from memwarden.directory.survey import Holding, Leads, SettingCheck, Surveyor, Thing, Unadoptable
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Refusal
from memwarden.state.entries import Entry, State


class LedgerSurveyor(Surveyor):
    keeps_ledger = True

    def __init__(self, site: Site) -> None:
        self.site, self.kernel = site, Kernel(site)
        self.kinds = dict.fromkeys(site.kinds, ("id",))

    def canonical(self, thing: Thing) -> Thing:
        kind = self.site.kinds.get(thing.kind)
        if kind is None or not kind.uuid:
            return thing
        if id := canonical_uuid(thing.id[0]):
            return Thing(thing.kind, (id,))
        raise Unadoptable("its id must be a UUID")

    async def check_settings(self) -> list[SettingCheck]:
        """Asks for a thing that is not there, as each claim will."""
        kind = next((name for name, each in self.site.kinds.items() if each.path), None)
        if kind is None:
            return []
        try:
            found = await self.kernel.get(kind, str(uuid4()))
            problem = None if found is None else f"the kernel gives no 404 for an unknown {kind}"
        except Rejected as rejected:
            # A kernel that finds fault with the id's form has let the gateway in.
            problem = None if rejected.reply.status in (400, 422) else rejected.detail
        except Refusal as refusal:
            problem = refusal.detail
        return [SettingCheck("url and token", problem)]

    async def holdings(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        tenant = self.site.tenant
        held = await self.site.ledger.read(lambda entries: entries.in_state(tenant, State.HELD))
        return [
            Holding(thing=Thing(each.kind, (each.id,)), owner=each.owner, is_known_here=True)
            for each in held
            if each.kind in self.kinds
        ]

    def blind_spots(self, days: int) -> list[str]:
        return ["What has no owner: this kernel cannot list it. Name it in a file for `adopt`."]

    async def owner(self, thing: Thing) -> str | None:
        entry = await self.entry(thing)
        is_ours = entry and entry.tenant == self.site.tenant and entry.as_resource()
        return entry.owner if entry and is_ours else None

    async def review(self, thing: Thing, owner: str, filed_under: str | None) -> list[str]:
        if not self.site.kinds[thing.kind].path:
            return [f"the kernel cannot be asked whether it has this {thing.kind}"]
        await self.fetch(thing)
        return []

    async def entry(self, thing: Thing) -> Entry | None:
        return await self.site.ledger.read(lambda entries: entries.get(thing.kind, thing.id[0]))

    async def taken(self, kind: str, ids: list[str]) -> set[str]:
        found = await self.site.ledger.read(lambda entries: entries.find(kind, ids))
        return {each.id for each in found if not each.is_vacant}

    async def fetch(self, thing: Thing) -> dict[str, object]:
        if self.kernel.path_of(thing.kind, thing.id[0]) is None:
            raise Unadoptable("it has an id that no request could name")
        try:
            found = await self.kernel.get(thing.kind, thing.id[0])
        except Rejected as rejected:
            if rejected.reply.status not in (400, 422):
                raise
            found = None
        if found is None:
            raise Unadoptable(f"the kernel has no such {thing.kind}")
        return found
