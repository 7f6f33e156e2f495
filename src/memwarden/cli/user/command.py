"""The commands under `memwarden user`, and their flags."""

from contextlib import closing
from functools import partial
from typing import Annotated, Any

import typer

from memwarden.admin.operations import OPERATIONS
from memwarden.admin.startup import open_state
from memwarden.admin.users.models import LONGEST_LIFETIME
from memwarden.admin.users.tokens import forget_of_other_peppers
from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, argument, option
from memwarden.cli.common.admin_client import Tenant, Url, administer, record_command
from memwarden.cli.common.api_client import every_page
from memwarden.cli.common.terminal import print_json, say
from memwarden.cli.common.times import seconds_in
from memwarden.cli.user.from_csv import import_users
from memwarden.cli.user.leavers import erase, transfer
from memwarden.cli.user.output import print_outcome, print_users
from memwarden.config.load import load_settings
from memwarden.state.changes import changing_people

app = typer.Typer(no_args_is_help=True, help="Manage users, on the local state or with --url.")
app.command("import")(import_users)


Name = Annotated[str, argument("USERNAME", "One word, which may be their id at the SSO.")]
Roles = Annotated[
    list[str] | None, option("A role in the tenant; may be repeated.", "--role", metavar="ROLE")
]
Label = Annotated[str | None, option("Which token.")]
Subject = Annotated[str | None, option("The person's id at their SSO.")]
Realm = Annotated[str | None, option("The subject's realm. Default: main.")]
Issuer = Annotated[str | None, option("The subject's issuer, in place of --realm.")]
KernelUser = Annotated[str | None, option("The id that the kernel already knows them by.")]


def _lifetime(text: str) -> int:
    if not (seconds := seconds_in(text)) or seconds > LONGEST_LIFETIME:
        raise typer.BadParameter(
            "expected a number and s, m, h or d, such as 90d; 100 years at most"
        )
    return seconds


@app.command()
def add(
    username: Name,
    tenant: Tenant = None,
    name: Annotated[str | None, option("Their full name.")] = None,
    email: Annotated[str | None, option("Their e-mail address.")] = None,
    roles: Roles = None,
    no_token: Annotated[bool, option("For someone who signs in by SSO.", "--no-token")] = False,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Add a user to a tenant, and print their token, which is shown only this once."""
    fields = {"tenant": tenant, "name": name, "email": email, "roles": roles}
    outcome = administer(config, url, "add", username=username, token=not no_token, **fields)
    print_outcome(outcome, as_json)


@app.command("list")
def list_users(config: Config = DEFAULT_CONFIG, url: Url = None, as_json: Json = False) -> None:
    """List users, with their tenants, tokens and links."""
    users = every_page(partial(administer, config, url, "list_users"), "users")
    if as_json:
        print_json({"users": users})
    else:
        print_users(users)


def _add_simple_commands() -> None:
    """Those that take a username, and at most a token's label. Their help is the operation's."""

    def on_user(operation: str) -> Any:
        def command(
            username: Name, config: Config = DEFAULT_CONFIG, url: Url = None, as_json: Json = False
        ) -> None:
            print_outcome(administer(config, url, operation, username), as_json)

        return command

    def on_token(operation: str) -> Any:
        def command(
            username: Name,
            label: Label = None,
            config: Config = DEFAULT_CONFIG,
            url: Url = None,
            as_json: Json = False,
        ) -> None:
            print_outcome(administer(config, url, operation, username, label=label), as_json)

        return command

    for make, operations in (
        (on_user, ("show", "suspend", "resume")),
        (on_token, ("expire", "revive", "rotate_token")),
    ):
        for name in operations:
            app.command(name.replace("_", "-"), help=OPERATIONS[name].run.__doc__)(make(name))


_add_simple_commands()


@app.command()
def add_token(
    username: Name,
    label: Annotated[str, option("What it is for, such as laptop.")],
    lifetime: Annotated[
        int | None, typer.Option(parser=_lifetime, metavar="TIME", help="Such as 12h or 90d.")
    ] = None,
    read_only: Annotated[bool, option("It can change nothing.", "--read-only")] = False,
    agent: Annotated[str | None, option("The id of the one agent that it may reach.")] = None,
    tenant: Annotated[str | None, option("The one tenant that it works in.")] = None,
    require_channel: Annotated[
        bool, option("It works only inside a channel, as a bot's should.", "--require-channel")
    ] = False,
    manage_channels: Annotated[
        bool, option("It may set the members of any channel.", "--manage-channels")
    ] = False,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Issue a further token, and print it, this once."""
    limits = {"lifetime": lifetime, "read_only": read_only, "agent": agent, "tenant": tenant}
    limits |= {"require_channel": require_channel or None}
    limits |= {"manage_channels": manage_channels or None}
    print_outcome(administer(config, url, "add_token", username, label=label, **limits), as_json)


@app.command()
def remove_token(
    username: Name,
    label: Annotated[str, option("Which token.")],
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """End a token for good."""
    print_outcome(administer(config, url, "remove_token", username, label), as_json)


@app.command()
def join(
    username: Name,
    tenant: Annotated[str, option("The tenant.")],
    roles: Roles = None,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Make the user an active member of a tenant, or change their roles there."""
    outcome = administer(config, url, "set_membership", username, tenant, active=True, roles=roles)
    print_outcome(outcome, as_json)


@app.command()
def leave(
    username: Name,
    tenant: Annotated[str, option("The tenant.")],
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Keep the user out of a tenant, even if their SSO names it."""
    outcome = administer(config, url, "set_membership", username, tenant, active=False)
    print_outcome(outcome, as_json)


@app.command()
def link(
    username: Name,
    subject: Subject = None,
    realm: Realm = None,
    issuer: Issuer = None,
    kernel_user: KernelUser = None,
    tenant: Annotated[str | None, option("The kernel user's tenant.")] = None,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Link the user to an SSO subject, to an existing kernel user, or to both."""
    fields = {"subject": subject, "realm": realm, "issuer": issuer}
    outcome = administer(
        config, url, "link", username, **fields, kernel_user=kernel_user, tenant=tenant
    )
    print_outcome(outcome, as_json)


@app.command()
def unlink(
    username: Name,
    subject: Subject = None,
    realm: Realm = None,
    issuer: Issuer = None,
    tenant: Annotated[str | None, option("Unlink their kernel user in this tenant.")] = None,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Undo a link to an SSO subject, or to a kernel user."""
    fields = {"subject": subject, "realm": realm, "issuer": issuer, "tenant": tenant}
    print_outcome(administer(config, url, "unlink", username, **fields), as_json)


app.command()(transfer)
app.command()(erase)


@app.command()
def forget_tokens(config: Config = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Drop the tokens that were issued under another pepper. Users and links stay."""
    settings = load_settings(config)
    state = open_state(config, settings, any_pepper=True)
    with closing(state), changing_people(state) as db:
        dropped = forget_of_other_peppers(db, settings.auth.token_pepper)
    record_command(settings, "forget-tokens", [f"tokens:{dropped}"])
    if as_json:
        print_json({"dropped": dropped})
    else:
        say(f"dropped {dropped} token(s); `memwarden user rotate-token` issues new ones")
