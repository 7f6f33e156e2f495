"""Checks what is asked for against the kernel, and turns it into proposed claims."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from memwarden.admin.fields import check_ids
from memwarden.admin.user_import.rows import check_intact
from memwarden.cli.adopt.owners import Owners
from memwarden.cli.adopt.sheet import Assignment
from memwarden.cli.common.inventory import Inventory
from memwarden.cli.common.tenants import TenantView
from memwarden.directory.survey import Holding, Thing, Unadoptable
from memwarden.state.claims import Claim
from memwarden.wire.http import is_id


class Proposal(Struct, frozen=True):
    thing: Thing
    claim: Claim
    row: int | None = None
    present_owner: str | None = None  # as the gateway sees it
    is_registered: bool = False  # the kernel's own records give it to this owner
    warnings: tuple[str, ...] = ()


class Planner:
    def __init__(
        self,
        view: TenantView,
        other_tenants: Sequence[TenantView],
        owners: Owners,
        inventory: Inventory,
    ) -> None:
        """`other_tenants` are those of the same kernel."""
        self._view, self._other_tenants, self._owners = view, other_tenants, owners
        self._inventory = inventory
        self._holdings = {each.thing: each for each in inventory.holdings[view.tenant]}

    async def propose(self, assignment: Assignment, name: str) -> Proposal:
        """Raises `Unadoptable`."""
        surveyor, thing = self._view.surveyor, assignment.thing
        if assignment.row is not None:
            self._require_intact(assignment, name)
        owners = self._owners
        owner = (
            owners.owner_with_id(name) if assignment.is_kernel_user else owners.owner_named(name)
        )
        if not all(map(is_id, (*thing.id, owner, assignment.filed_under or owner))):
            raise Unadoptable("it has an id that no request could name")
        if owner == surveyor.nobody:
            raise Unadoptable(f"{owner} is the kernel's word for nobody; name a person")
        filed_under = None if assignment.filed_under == owner else assignment.filed_under

        await self._require_not_another_tenants(thing)
        registered, present = await surveyor.registered_owner(thing), await surveyor.owner(thing)
        if registered not in (None, owner):
            raise Unadoptable(
                f"the kernel's own records give it to {self._view.name_of(registered or owner)}"
            )
        is_registered = registered == present == owner
        warnings = await surveyor.review(thing, owner, filed_under)
        warnings += self._owners.warnings_about(owner, self._view.name_of(owner))
        own_ids = {owner, filed_under or owner}
        if surveyor.keeps_ledger:  # nothing is looked up by an old id there
            own_ids, filed_under = own_ids | {name}, None
        warnings += self._others_in(thing, own_ids)
        claim = Claim(thing.kind, surveyor.claim_id(thing), self._view.tenant, owner, filed_under)
        return Proposal(thing, claim, assignment.row, present, is_registered, tuple(warnings))

    def by_rule(self, all_to: str | None) -> Iterator[Assignment]:
        """One for each ownerless thing. One that the rule leaves has no owner, and says why."""
        for holding in self._holdings.values():
            if holding.owner is None:
                writer = holding.writers[0] if holding.writers else None
                why_not = None if all_to else self._no_writer(holding)
                if why_not := self._inventory.obstacle(holding) or why_not:
                    yield Assignment(holding.thing, note=why_not)
                else:
                    yield Assignment(holding.thing, all_to or writer, filed_under=writer)

    def _require_intact(self, assignment: Assignment, name: str) -> None:
        """An id that the kernel or the state has is real, however it looks."""
        if not assignment.is_kernel_user:
            self._owners.require_no_look_alike(name)
        holding = self._holdings.get(assignment.thing)
        real = {*holding.thing.id, *holding.writers} if holding else set()
        for id in (*assignment.thing.id, name, assignment.filed_under):
            if id and id not in real and not self._owners.knows(id):
                try:
                    check_intact(id)
                    check_ids(**{"an id": id})
                except ValueError as error:
                    raise Unadoptable(str(error)) from None

    def _others_in(self, thing: Thing, own_ids: set[str]) -> Iterator[str]:
        holding = self._holdings.get(thing)
        if holding and (others := sorted({*holding.people} - own_ids)):
            yield f"{', '.join(others)} also wrote there, and the owner will read what came of it"
        if tenants := self._inventory.shared.get(thing):
            yield f"the tenants {', '.join(tenants)} share it, and the owner will read all of it"

    def _no_writer(self, holding: Holding) -> str | None:
        if not holding.is_space:
            return "--by-writer assigns only spaces"
        if holding.writers in ((), (self._view.surveyor.nobody,)):
            return "its writer is unknown"
        return None

    async def _require_not_another_tenants(self, thing: Thing) -> None:
        """A claim would open that tenant's data to this one."""
        if not self._view.surveyor.is_kernel_wide(thing.kind):
            return
        for other in self._other_tenants:
            surveyor = other.surveyor
            if thing.kind in surveyor.kinds and (
                await surveyor.owner(thing) or await surveyor.registered_owner(thing)
            ):
                raise Unadoptable(f"it belongs to the tenant {other.tenant}")
