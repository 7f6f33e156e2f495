"""Runs one of a user's own operations on a running gateway, with their token."""

from typing import Annotated, Any

from memwarden.cli.common import fail, option
from memwarden.cli.common.api_client import ask_gateway
from memwarden.cli.common.environment import TOKEN_VARIABLE, URL_VARIABLE, own_token
from memwarden.gateway.own_routes import USER_OPERATIONS

GatewayUrl = Annotated[
    str | None,
    option(
        f"The gateway, reached with your own token in {TOKEN_VARIABLE}.",
        "--url",
        envvar=URL_VARIABLE,
        metavar="URL",
    ),
]


def ask(url: str | None, tenant: str | None, name: str, /, *path: str, **fields: Any) -> Any:
    """The reply of the operation `name`, as JSON values. A field that is None is left out."""
    if not url:
        fail(f"give the gateway's address in --url or {URL_VARIABLE}")
    token = own_token()
    if tenant is not None and not (tenant.isascii() and tenant.isprintable() and tenant.strip()):
        fail("no tenant can be spelt that way")
    headers = {"x-memory-tenant": tenant.strip()} if tenant else {}
    return ask_gateway(url, token, headers, USER_OPERATIONS[name], path, fields)
