"""`memwarden channel`: who is in each of a tenant's channels."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, argument, fail, option
from memwarden.cli.common.admin_client import Tenant, Url, administer, tenant_or_usual
from memwarden.cli.common.api_client import every_page
from memwarden.cli.common.flags import IfVersion
from memwarden.cli.common.terminal import noted, print_json, print_table, unless_main

app = typer.Typer(no_args_is_help=True, help="Manage channels, on the local state or with --url.")

_USERS = argument("USER...", "Usernames or SSO ids.")

Name = Annotated[str, argument("CHANNEL", "Its name, as X-Memory-Channel gives it.")]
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
    change = {"members": users or [], "realm": realm, "version": if_version}
    _change(config, url, tenant, channel, change, as_json)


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
        change = {field: users, "realm": realm, "version": if_version}
        _change(config, url, tenant, channel, change, as_json)


_add_command("add", "Add members, who can then read all that the channel already holds.")
_add_command("remove", "Remove members, who lose access at once.")


def _change(
    config: Path,
    url: str | None,
    tenant: str | None,
    channel: str,
    change: dict[str, Any],
    as_json: bool,
) -> None:
    path = (tenant_or_usual(config, url, tenant), channel)
    changed = administer(config, url, "set_members", *path, **change)
    _print(changed, [changed], as_json)


def _print(result: Any, channels: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    rows = (
        ([each["channel"]], map(_member, each["members"]), [str(each["version"])])
        for each in channels
    )
    print_table(("Channel", "Members", "Version"), rows)


def _member(member: dict[str, str]) -> str:
    return noted(member["user"], unless_main(member["realm"]))
