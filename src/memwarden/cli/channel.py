"""`memwarden channel`: who is in each of a tenant's channels."""

import json
from functools import partial
from typing import Annotated, Any

import typer

from memwarden.cli.common import DEFAULT_CONFIG, Config, fail, option
from memwarden.cli.common.admin_client import (
    Json,
    Tenant,
    Url,
    administer,
    every_page,
    tenant_or_usual,
)
from memwarden.cli.common.terminal import noted, print_table
from memwarden.cli.share import IfVersion
from memwarden.config.bounded import MAIN_REALM

app = typer.Typer(no_args_is_help=True, help="Manage channels, on the local state or with --url.")

_USERS = typer.Argument(metavar="USER...", help="Usernames or SSO ids.", show_default=False)

Name = Annotated[str, typer.Argument(metavar="CHANNEL", show_default=False)]
Realm = Annotated[str | None, option("The users' realm, where there are several.")]


@app.command("list")
def list_channels(
    tenant: Tenant = None, config: Config = DEFAULT_CONFIG, url: Url = None, as_json: Json = False
) -> None:
    """List a tenant's channels, with their members."""
    fetch = partial(administer, config, url, "list_channels", tenant_or_usual(config, url, tenant))
    channels = every_page(fetch, "channels")
    _print({"channels": channels}, channels, as_json)


@app.command()
def show(
    channel: Name,
    tenant: Tenant = None,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Show a channel's members."""
    found = administer(config, url, "show_channel", tenant_or_usual(config, url, tenant), channel)
    _print(found, [found], as_json)


@app.command("set")
def set_members(
    channel: Name,
    users: Annotated[list[str] | None, _USERS] = None,
    empty: Annotated[bool, option("Leave it with no members.", "--empty")] = False,
    realm: Realm = None,
    if_version: IfVersion = None,
    tenant: Tenant = None,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Make these a channel's only members, and make the channel if it is new."""
    if bool(users) == empty:
        fail("give either the members or --empty")
    path = (tenant_or_usual(config, url, tenant), channel)
    change = {"members": users or [], "realm": realm, "version": if_version}
    changed = administer(config, url, "set_members", *path, **change)
    _print(changed, [changed], as_json)


def _add_command(field: str, help_text: str) -> None:
    @app.command(field, help=help_text)
    def command(
        channel: Name,
        users: Annotated[list[str], _USERS],
        realm: Realm = None,
        if_version: IfVersion = None,
        tenant: Tenant = None,
        config: Config = DEFAULT_CONFIG,
        url: Url = None,
        as_json: Json = False,
    ) -> None:
        path = (tenant_or_usual(config, url, tenant), channel)
        change = {field: users, "realm": realm, "version": if_version}
        changed = administer(config, url, "set_members", *path, **change)
        _print(changed, [changed], as_json)


_add_command("add", "Add members, who can then read all that the channel already holds.")
_add_command("remove", "Remove members, who lose access at once.")


def _print(result: Any, channels: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(result))
        return
    rows = (
        ([each["channel"]], map(_member, each["members"]), [str(each["version"])])
        for each in channels
    )
    print_table(("Channel", "Members", "Version"), rows)


def _member(member: dict[str, str]) -> str:
    return noted(member["user"], None if member["realm"] == MAIN_REALM else f"in {member['realm']}")
