"""`memwarden tenant`: root sees and ends shares, in their owners' place."""

from functools import partial

import typer

from memwarden.cli.common import DEFAULT_CONFIG, Config, Json
from memwarden.cli.common.admin_client import Tenant, Url, administer, tenant_or_usual
from memwarden.cli.common.api_client import every_page
from memwarden.cli.common.flags import IfVersion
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

app = typer.Typer(
    no_args_is_help=True, help="See and end a tenant's shares, on the local state or with --url."
)


@app.command("shares")
def list_shares(
    tenant: Tenant = None, config: Config = DEFAULT_CONFIG, url: Url = None, as_json: Json = False
) -> None:
    """List all that the tenant's users are sharing, by id and without its content."""
    fetch = partial(administer, config, url, "list_shares", tenant_or_usual(config, url, tenant))
    print_resources(every_page(fetch, "resources"), as_json)


@app.command("unshare")
def revoke_share(
    kind: Kind,
    id: Id,
    user: User = None,
    realm: Realm = None,
    role: Role = None,
    channel: Channel = None,
    everyone: Everyone = False,
    all_shares: All = False,
    if_version: IfVersion = None,
    tenant: Tenant = None,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Take back a share in its owner's place. They can share the thing again."""
    grantee = grantee_of(user, realm, role, channel, everyone, all_shares)
    path = (tenant_or_usual(config, url, tenant), kind, id)
    owned = administer(config, url, "revoke_share", *path, **grantee, version=if_version)
    print_resource(owned, as_json)
