"""The holdings of all the tenants of one kernel, set against each other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from memwarden.cli.common.tenants import Ground
from memwarden.directory.survey import Holding, Leads, Thing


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


async def take_inventory(grounds: Sequence[Ground], days: int, named: Leads) -> Inventory:
    """`named` is what the operator knows of, which may be more than can be discovered."""
    leads = defaultdict(set, {thing: set(users) for thing, users in named.items()})
    for ground in grounds:
        for space, writers in (await ground.surveyor.leads(days)).items():
            leads[space].update(writers)
    found = {
        ground.tenant: await ground.surveyor.holdings(
            {*ground.stored, *ground.stored.values()}, leads, days
        )
        for ground in grounds
    }
    sightings = defaultdict(list)
    for ground in grounds:
        for holding in found[ground.tenant]:
            if ground.surveyor.is_kernel_wide(holding.thing.kind):
                sightings[holding.thing].append((ground.tenant, holding))

    shared, foreign = {}, set[tuple[str, Thing]]()
    for thing, seen in sorted(sightings.items()):
        # A tenant that can merely see what another has a better title to does not hold it.
        best = max(_title(holding) for _, holding in seen)
        holders = [tenant for tenant, holding in seen if _title(holding) == best]
        foreign |= {(tenant, thing) for tenant, _ in seen if tenant not in holders}
        if len(holders) > 1:
            shared[thing] = holders
    holdings = {
        tenant: [each for each in listed if (tenant, each.thing) not in foreign]
        for tenant, listed in found.items()
    }
    return Inventory(holdings, shared)


def _title(holding: Holding) -> int:
    if holding.has_lead:
        return 4 if holding.owner else 3
    return 2 if holding.owner or holding.writers else int(holding.traced)
