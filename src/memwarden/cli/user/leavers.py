"""`memwarden user transfer` and `erase`."""

from typing import Annotated, Any

from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, argument, option
from memwarden.cli.common.admin_client import Tenant, Url, administer
from memwarden.cli.common.flags import DryRun
from memwarden.cli.common.terminal import print_json, say

Leaver = Annotated[str, argument("USERNAME", "Suspended, or made to leave the tenant.")]


def transfer(
    username: Leaver,
    to: Annotated[str, option("The new owner, by username or SSO id.")],
    realm: Annotated[str | None, option("The new owner's, where there are several.")] = None,
    tenant: Tenant = None,
    dry_run: DryRun = False,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Give a leaver's threads and other owned things to another user. Their shares end."""
    fields = {"to": to, "realm": realm, "tenant": tenant, "dry_run": dry_run}
    report = administer(config, url, "transfer", username, **fields)
    if as_json:
        print_json(report)
    else:
        say(f"{'gave' if report['applied'] else 'would give'} {to}: {_counted(report)}")


def erase(
    username: Leaver,
    tenant: Tenant = None,
    dry_run: DryRun = False,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Have the kernel delete, for good, all that is a leaver's own. A channel's things stay."""
    report = administer(config, url, "erase", username, tenant=tenant, dry_run=dry_run)
    if as_json:
        print_json(report)
        return
    verb = "erasing" if report["applied"] else "would erase"
    say(f"{verb}: {_counted(report)}, and any personal store")
    if report["erasing"]:
        say(f"a running gateway has {report['erasing']} left to delete in the kernel")


def _counted(report: dict[str, Any]) -> str:
    counts = (f"{count} {kind}(s)" for kind, count in sorted(report["counts"].items()))
    return ", ".join(counts) or "nothing in the ledger"
