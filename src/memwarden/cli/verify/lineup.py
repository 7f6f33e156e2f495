"""Who plays in a tenant's run, and in which tenants."""

from dataclasses import dataclass, field

import httpx
from msgspec import structs

from memwarden.cli.verify.cast import Part
from memwarden.cli.verify.findings import Report
from memwarden.cli.verify.plan import Plan
from memwarden.config.bounded import MAIN_REALM
from memwarden.config.settings import Tenant
from memwarden.directory.staging import MEMBERS, CannotVerify, Role, Staging

_SPARE = "memwarden-verify"


@dataclass(slots=True)
class Lineup:
    tenants: dict[str, Tenant] = field(default_factory=dict)  # for a gateway of the run's own
    parts: list[Part] = field(default_factory=list)


def throwaway(role: Role, tenant: str, prefix: str) -> Part:
    return Part(role, tenant, f"{prefix}-{role.name.lower()}")


def of_throwaway_users(
    plan: Plan, staging: Staging, http: httpx.Client, report: Report, prefix: str
) -> Lineup:
    settings, name = plan.deployment.settings, report.tenant
    config = settings.tenants[name]

    def spare(called: str) -> Tenant:
        made = staging.spare_tenant(http, settings, config, called)
        if staging.spare_leaves:
            report.left.append(staging.spare_leaves.format(service_id=made.service_id))
        return made

    tenants = {name: config}
    if obstacle := staging.obstacle(config):
        if plan.running:
            raise CannotVerify(f"{obstacle}; without --url, a spare tenant stands in for it")
        tenants[name] = spare(_SPARE)
        report.doubts.append(
            f"{obstacle}, so only a spare tenant was tried, on the same kernel and profile"
        )
    neighbours = [
        other
        for other, each in settings.tenants.items()
        if other != name and each.upstream == config.upstream
        if not (each.people or staging.obstacle(each))
    ]
    if neighbours:
        tenants[neighbours[0]] = settings.tenants[neighbours[0]]
    elif plan.running:
        report.gaps.append("another tenant: the gateway has no usable one on this upstream")
    else:
        tenants[f"{_SPARE}-other"] = spare(f"{_SPARE}-other")
    places = [(role, name) for role in (Role.OWNER, *MEMBERS, Role.OUTSIDER)]
    places += [(Role.FOREIGNER, other) for other in list(tenants)[1:]]
    return Lineup(tenants, [throwaway(role, tenant, prefix) for role, tenant in places])


def of_spare_accounts(plan: Plan, report: Report, prefix: str) -> Lineup | None:
    """A gateway of the run's own is given no other account, so it can reach no other."""
    tenants, name = plan.deployment.settings.tenants, report.tenant
    own = [each for each in plan.spares if each.tenant == name]
    others = [
        each
        for each in plan.spares
        if each.tenant != name and tenants[each.tenant].upstream == tenants[name].upstream
    ]
    if len(own) < 2:
        report.doubts.append(
            "each person has an account of their own, and a throwaway user has none: "
            f"name two that hold no real data, each with --spare {name}/PERSON"
        )
        return None
    report.gaps.append("other people's accounts: nothing shows that no two of them are the same")
    if not others:
        report.gaps.append("another tenant: --spare names no account in one on this upstream")
    lineup = Lineup()
    for role, spare in zip((Role.OWNER, Role.OUTSIDER, Role.FOREIGNER), own + others, strict=False):
        part = throwaway(role, spare.tenant, prefix)
        if plan.running:
            part = Part(role, spare.tenant, spare.person, is_throwaway=False)
        config = tenants[spare.tenant]
        account = structs.replace(config.people[spare.person], realm=MAIN_REALM)
        lineup.tenants.setdefault(spare.tenant, structs.replace(config, people={}))
        lineup.tenants[spare.tenant].people[part.username] = account
        lineup.parts.append(part)
    return lineup
