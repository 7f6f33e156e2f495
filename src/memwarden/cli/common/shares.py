"""The flags that name a share, and the table of shares: for their owner and for root alike."""

from typing import Annotated, Any

from memwarden.cli.common import argument, fail, option
from memwarden.cli.common.terminal import noted, print_json, print_table, unless_main
from memwarden.cli.common.times import in_utc
from memwarden.config.bounded import MAIN_REALM

Kind = Annotated[str, argument("KIND", "Such as thread.")]
Id = Annotated[str, argument("ID", "The kernel's id.")]
User = Annotated[str | None, option("One person, by username or SSO id.", "--user")]
Realm = Annotated[str | None, option("The realm of --user, where there are several.")]
Role = Annotated[str | None, option("Everyone with this role in the tenant.")]
Channel = Annotated[str | None, option("The members of this channel.")]
Everyone = Annotated[bool, option("Everyone in the tenant.", "--everyone")]
All = Annotated[bool, option("End all of its shares.", "--all")]

_GRANTEES = "--user, --role, --channel and --everyone"


def grantee_of(
    user: str | None,
    realm: str | None,
    role: str | None,
    channel: str | None,
    everyone: bool,
    all_shares: bool | None = None,
) -> dict[str, Any]:
    named = {"user": user, "role": role, "channel": channel, "tenant": everyone or None}
    if sum(value is not None for value in named.values()) + bool(all_shares) != 1:
        fail(f"give just one of {'' if all_shares is None else '--all, '}{_GRANTEES}")
    if realm is not None and user is None:
        fail("--realm needs --user")
    return named | {"realm": realm}


def print_resource(owned: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(owned)
    else:
        print_resources([owned], as_json)


def print_resources(things: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json({"resources": things})
        return
    rows = (
        (
            [each["kind"]],
            [each["id"]],
            [noted(each["owner"], each["channel"] and f"in {each['channel']}")],
            map(_share, each["shares"]),
            [str(each["version"])],
        )
        for each in things
    )
    print_table(("Kind", "Id", "Owner", "Shared with", "Version"), rows)


def _share(grant: dict[str, Any]) -> str:
    whom = next((f"{k} {grant[k]}" for k in ("user", "role", "channel") if k in grant), "everyone")
    realm = unless_main(grant.get("realm", MAIN_REALM))
    return noted(whom, realm, f"until {in_utc(grant['until'])}" if "until" in grant else None)
