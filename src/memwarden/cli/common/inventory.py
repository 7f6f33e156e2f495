"""The holdings of all the tenants of one kernel, set against each other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from memwarden.cli.common.tenants import TenantView
from memwarden.directory.survey import Holding, Leads, Thing

DEFAULT_DAYS = 360
Days = Annotated[
    int,
    typer.Option(min=1, max=3650, metavar="N", help="How far back to search the kernel's logs."),
]


@dataclass(frozen=True, slots=True)
class Inventory:
    holdings: dict[str, list[Holding]]  # by tenant
    shared: dict[Thing, list[str]]  # with the tenants that have it in common

    def obstacle(self, holding: Holding) -> str | None:
        """Why no rule may give it to one person."""
        if holding.obstacle:
            return holding.obstacle
        if tenants := self.shared.get(holding.thing):
            return f"shared by the tenants {', '.join(tenants)}"
        if len(holding.people) > 1:
            return f"blended from {', '.join(holding.people)}"
        return None if holding.traced else "nothing ties it to this tenant's service id"


async def take_inventory(views: Sequence[TenantView], days: int, named: Leads) -> Inventory:
    """`named` is what the operator knows of, which may be more than can be discovered."""
    leads = defaultdict(set, {thing: set(users) for thing, users in named.items()})
    for view in views:
        for space, writers in (await view.surveyor.leads(days)).items():
            leads[space].update(writers)
    found = {
        view.tenant: await view.surveyor.holdings(
            {*view.stored, *view.stored.values()}, leads, days
        )
        for view in views
    }
    sightings = defaultdict(list)
    for view in views:
        for holding in found[view.tenant]:
            if view.surveyor.is_kernel_wide(holding.thing.kind):
                sightings[holding.thing].append((view.tenant, holding))

    shared, foreign = {}, set[tuple[str, Thing]]()
    for thing, seen in sorted(sightings.items()):
        # Of the tenants that see a thing, it belongs to those with the strongest evidence.
        best = max(_evidence(holding) for _, holding in seen)
        holders = [tenant for tenant, holding in seen if _evidence(holding) == best]
        foreign |= {(tenant, thing) for tenant, _ in seen if tenant not in holders}
        if len(holders) > 1:
            shared[thing] = holders
    holdings = {
        tenant: [each for each in listed if (tenant, each.thing) not in foreign]
        for tenant, listed in found.items()
    }
    return Inventory(holdings, shared)


def _evidence(holding: Holding) -> int:
    if holding.is_known_here:
        return 4 if holding.owner else 3
    return 2 if holding.owner or holding.writers else int(holding.traced)


def thing_as_json(thing: Thing) -> dict[str, object]:
    return {"kind": thing.kind, "id": list(thing.id)}
