"""What moving behind the gateway would change, for each tenant."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from memwarden.cli.common.inventory import Inventory, take_inventory
from memwarden.cli.common.tenants import TenantView
from memwarden.directory.survey import Cause, Holding, Loss, NoSurveyor, SettingCheck, Thing
from memwarden.gateway.judge import decide_for
from memwarden.policy.rules import Policy

OWNERLESS = Cause(
    "ownerless",
    "It belongs to nobody, so nobody can reach it. `memwarden adopt` gives it an owner.",
)
GUEST_ROWS = Cause(
    "guest-rows",
    "They wrote under somebody else's ids. Nobody can read their own rows there, while the owner "
    "reads what the kernel has blended from them.",
)


class Unowned(Struct):
    holding: Holding
    obstacle: str | None


class TenantReport(Struct):
    view: TenantView
    checks: list[SettingCheck]
    examined: int = 0
    unowned: list[Unowned] = []
    losses: list[Loss] = []
    unmapped_users: list[str] = []
    blind_spots: list[str] = []

    @property
    def works(self) -> bool:
        return not any(check.problem for check in self.checks)

    @property
    def has_surveyor(self) -> bool:
        return not isinstance(self.view.surveyor, NoSurveyor)


class Report(Struct):
    tenants: list[TenantReport]
    shared: list[tuple[Thing, list[str]]]


async def examine(views: list[TenantView], policy: Policy, days: int) -> Report:
    decide = partial(decide_for, policy)

    report = Report(
        [TenantReport(each, await each.surveyor.check_settings()) for each in views], []
    )
    by_kernel = defaultdict(list)
    for tenant in report.tenants:
        if tenant.works:
            by_kernel[tenant.view.address].append(tenant)
    for tenants in by_kernel.values():
        inventory = await take_inventory([tenant.view for tenant in tenants], days, {})
        report.shared += inventory.shared.items()
        for tenant in tenants:
            view, surveyor = tenant.view, tenant.view.surveyor
            holdings = inventory.holdings[view.tenant]
            tenant.examined, tenant.unowned = len(holdings), _unowned(inventory, holdings)
            tenant.losses = [*_unreachable(holdings), *await surveyor.losses(decide)]
            tenant.unmapped_users = sorted({*await surveyor.users()} - {*view.stored.values()})
            tenant.blind_spots = surveyor.blind_spots(days)
    return report


def _unowned(inventory: Inventory, holdings: list[Holding]) -> list[Unowned]:
    return [Unowned(each, inventory.obstacle(each)) for each in holdings if each.owner is None]


def _unreachable(holdings: list[Holding]) -> Iterator[Loss]:
    for holding in holdings:
        if holding.owner is None:
            yield Loss(OWNERLESS, holding.thing, tuple(holding.people))
        elif guests := tuple(user for user in holding.writers if user != holding.filed_under):
            yield Loss(GUEST_ROWS, holding.thing, guests)
