"""A report, as lines for a terminal and as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from memwarden.cli.check.findings import Report, TenantReport
from memwarden.cli.common.inventory import thing_as_json


def as_json(report: Report) -> dict[str, Any]:
    return {
        "ok": all(tenant.works for tenant in report.tenants),
        "tenants": {tenant.view.tenant: _tenant_as_json(tenant) for tenant in report.tenants},
        "shared": [thing_as_json(thing) | {"tenants": tenants} for thing, tenants in report.shared],
    }


def as_lines(report: Report) -> Iterator[str]:
    surveyed = [tenant for tenant in report.tenants if tenant.has_surveyor]
    for tenant in report.tenants:
        heading = f"tenant {tenant.view.tenant}"
        if not tenant.has_surveyor:
            yield from ("", f"{heading}: not surveyed; its profile has no way to list its data")
            continue
        yield from ("", heading)
        for check in tenant.checks:
            yield f"  {check.setting}: {check.problem or 'ok'}"
        yield from _findings(tenant) if tenant.works else ["  not surveyed"]
    if sum(tenant.works for tenant in surveyed) > 1:
        yield from ("", f"ids that tenants share: {len(report.shared) or 'none found'}")
        for thing, tenants in report.shared:
            yield f"  {thing}: {', '.join(tenants)}"
    if spots := dict.fromkeys(spot for tenant in surveyed for spot in tenant.blind_spots):
        yield from ("", "what this cannot discover:", *(f"  {spot}" for spot in spots))


def _findings(tenant: TenantReport) -> Iterator[str]:
    yield f"  {tenant.examined} thing(s) examined, {len(tenant.losses)} finding(s)"
    by_cause = defaultdict(list)
    for loss in tenant.losses:
        by_cause[loss.cause].append(loss)
    for cause, losses in by_cause.items():
        yield from ("", f"  {cause.code} ({len(losses)}): {cause.meaning}")
        for loss in losses:
            whom = f": {', '.join(loss.users)}" if loss.users else ""
            yield f"    {loss.thing}{whom}"
    if users := tenant.unmapped_users:
        yield ""
        yield (
            f"  kernel users who are no stored user ({len(users)}): They can come in only with a "
            "kernel key, or an SSO id that equals their id."
        )
        yield f"    {', '.join(users)}"


def _tenant_as_json(tenant: TenantReport) -> dict[str, Any]:
    return {
        "ok": tenant.works,
        "settings": {check.setting: check.problem or "ok" for check in tenant.checks},
        "examined": tenant.examined,
        "findings": [
            {"code": loss.cause.code, **thing_as_json(loss.thing), "users": list(loss.users)}
            for loss in tenant.losses
        ],
        "unmapped_users": tenant.unmapped_users,
        "cannot_discover": tenant.blind_spots,
    }
