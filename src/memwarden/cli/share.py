"""`memwarden share`, `unshare` and `resources`: an owner's own things."""

from datetime import UTC, date, datetime, time
from functools import partial
from typing import Annotated

import typer

from memwarden.cli.common import Json, argument, fail, option
from memwarden.cli.common.api_client import every_page
from memwarden.cli.common.flags import IfVersion, MyTenant
from memwarden.cli.common.shares import (
    All,
    Channel,
    Everyone,
    Id,
    Kind,
    Realm,
    Role,
    User,
    grantee_of,
    print_resource,
    print_resources,
)
from memwarden.cli.common.user_client import GatewayUrl, ask


def _end(text: str) -> str:
    try:
        return datetime.combine(date.fromisoformat(text), time(23, 59, 59), UTC).isoformat()
    except ValueError:
        pass
    try:
        end = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("expected 2030-01-31 or 2030-01-31T17:00+01:00") from None
    if end.tzinfo is None:
        raise typer.BadParameter("a time needs Z or an offset, as in 2030-01-31T17:00+01:00")
    return end.isoformat()


Until = Annotated[
    str | None,
    typer.Option(
        parser=_end,
        metavar="DATE",
        show_default=False,
        help="A date lasts to the end of that day in UTC. A time needs Z or an offset.",
    ),
]


def share(
    kind: Kind,
    id: Id,
    user: User = None,
    realm: Realm = None,
    role: Role = None,
    channel: Channel = None,
    everyone: Everyone = False,
    until: Until = None,
    if_version: IfVersion = None,
    tenant: MyTenant = None,
    url: GatewayUrl = None,
    as_json: Json = False,
) -> None:
    """Let a user, a role, a channel or everyone in the tenant read a thing of yours."""
    grantee = grantee_of(user, realm, role, channel, everyone)
    owned = ask(url, tenant, "share", kind, id, **grantee, until=until, version=if_version)
    print_resource(owned, as_json)


def unshare(
    kind: Kind,
    id: Id,
    user: User = None,
    realm: Realm = None,
    role: Role = None,
    channel: Channel = None,
    everyone: Everyone = False,
    all_shares: All = False,
    if_version: IfVersion = None,
    tenant: MyTenant = None,
    url: GatewayUrl = None,
    as_json: Json = False,
) -> None:
    """Take back one share of a thing of yours, or all of them, and show those that are left."""
    grantee = grantee_of(user, realm, role, channel, everyone, all_shares)
    print_resource(ask(url, tenant, "unshare", kind, id, **grantee, version=if_version), as_json)


def resources(
    kind: Annotated[str | None, argument("KIND", "Only this kind.")] = None,
    id: Annotated[str | None, argument("ID", "Only this one.")] = None,
    by_me: Annotated[bool, option("Only what you are sharing.", "--shared-by-me")] = False,
    with_me: Annotated[bool, option("What others share with you.", "--shared-with-me")] = False,
    tenant: MyTenant = None,
    url: GatewayUrl = None,
    as_json: Json = False,
) -> None:
    """List what you and your channels own, what you share, or what is shared with you."""
    if by_me + with_me + (id is not None) > 1:
        fail("give just one of ID, --shared-by-me and --shared-with-me")
    if kind is not None and id is not None:
        print_resource(ask(url, tenant, "show_resource", kind, id), as_json)
        return
    name = "list_shared_by_me" if by_me else "list_shared_with_me" if with_me else "list_resources"
    print_resources(every_page(partial(ask, url, tenant, name, kind=kind), "resources"), as_json)
