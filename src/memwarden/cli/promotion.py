"""`memwarden promotion`: writes that wait for the caller's word."""

from functools import partial
from typing import Annotated, Any

import typer

from memwarden.cli.common import Json, argument, fail
from memwarden.cli.common.api_client import every_page
from memwarden.cli.common.flags import MyTenant
from memwarden.cli.common.terminal import noted, print_json, print_table, say
from memwarden.cli.common.times import in_utc
from memwarden.cli.common.user_client import GatewayUrl, ask
from memwarden.state.promotions import Status

app = typer.Typer(
    no_args_is_help=True, help="Decide on writes that would cross scopes, with your own token."
)

Id = Annotated[str, argument("ID", "The promotion's.")]

_NOT_WRITTEN = {
    Status.FAILED: "the kernel refused the write, with status {kernel_status}",
    Status.UNKNOWN: "the kernel answered {kernel_status}; the write may or may not have happened",
}


@app.command("list")
def list_promotions(
    status: Annotated[Status, typer.Option(help="Which ones.")] = Status.PENDING,
    tenant: MyTenant = None,
    url: GatewayUrl = None,
    as_json: Json = False,
) -> None:
    """List the promotions that you asked for or may decide on, the oldest first."""
    fetch = partial(ask, url, tenant, "list_promotions", status=status.value)
    found = sorted(every_page(fetch, "promotions"), key=lambda each: each["created_at"])
    if as_json:
        print_json({"promotions": found})
        return
    rows = (
        (
            [each["id"]],
            [in_utc(each["created_at"])],
            [each["author"]],
            [each["source"]["channel"]],
            [each["scope"]],
            [each["route"]],
        )
        for each in found
    )
    print_table(("Id", "Asked", "Author", "Channel", "Scope", "Route"), rows)


@app.command()
def show(id: Id, tenant: MyTenant = None, url: GatewayUrl = None, as_json: Json = False) -> None:
    """Show where a promotion came from, and the write that it would make."""
    _print(ask(url, tenant, "show_promotion", id), as_json)


@app.command()
def confirm(id: Id, tenant: MyTenant = None, url: GatewayUrl = None, as_json: Json = False) -> None:
    """Make the write, as your own and at most once. Exits with 0 only if it was made."""
    promotion = ask(url, tenant, "confirm_promotion", id)
    _print(promotion, as_json)
    if promotion["status"] != Status.CONFIRMED:
        cause = _NOT_WRITTEN.get(promotion["status"], _NOT_WRITTEN[Status.UNKNOWN])
        fail(cause.format_map(promotion))


@app.command()
def reject(id: Id, tenant: MyTenant = None, url: GatewayUrl = None, as_json: Json = False) -> None:
    """Reject a promotion, or withdraw your own. Nothing is written."""
    _print(ask(url, tenant, "reject_promotion", id), as_json)


def _print(promotion: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(promotion)
        return
    decider = promotion["decided_by"] and f"by {promotion['decided_by']}"
    facts = {
        "id": promotion["id"],
        "status": noted(promotion["status"], decider),
        "scope": promotion["scope"],
        "author": promotion["author"],
        "asked": in_utc(promotion["created_at"]),
        **promotion["source"],
    }
    lines = [f"{name:8} {value}" for name, value in facts.items() if value]
    if write := promotion["write"]:
        headers = (f"{name}: {value}" for name, value in sorted(write["headers"].items()))
        sent = (f"{write['method']} {write['target']}", *headers, *write["body"].split("\n"))
        # Indented, so that no line of the body can pass for one of ours.
        lines += ["", *(f"    {line}" for line in sent)]
    say(*lines)
