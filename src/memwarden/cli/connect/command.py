"""The command and its options. Only the lines go to standard output."""

import os
from pathlib import Path
from typing import Annotated

import typer

from memwarden.cli.common import DEFAULT_CONFIG, argument, fail, option
from memwarden.cli.common.environment import TOKEN_VARIABLE, URL_VARIABLE, own_token
from memwarden.cli.common.flags import MyTenant
from memwarden.cli.common.urls import base_url
from memwarden.cli.connect.address import given_path, mcp_path, public_url
from memwarden.cli.connect.clients import CLIENTS, Target
from memwarden.config.values import HttpUrl
from memwarden.gateway.deployment import Deployment, load_deployment

ClientName = Annotated[str, argument("CLIENT", f"{', '.join(CLIENTS)}.")]


def connect(
    client: ClientName,
    url: Annotated[str | None, option(f"The gateway; by default {URL_VARIABLE}.")] = None,
    config: Annotated[
        Path | None, option("For an operator: take the address from settings.", "--config", "-c")
    ] = None,
    path: Annotated[str | None, option("The MCP endpoint's path.", "--mcp-path")] = None,
    bank: Annotated[str | None, option("The bank, where each has an MCP endpoint.")] = None,
    tenant: MyTenant = None,
    team: Annotated[str | None, option("TencentDB's team id.")] = None,
    agent: Annotated[str | None, option("TencentDB's agent id, or ai-memory's agent.")] = None,
    with_token: Annotated[
        bool, option(f"Write the token in {TOKEN_VARIABLE} into the lines.", "--with-token")
    ] = False,
) -> None:
    """Print the lines that point a client at the gateway, with your own token."""
    chosen = CLIENTS.get(client.lower()) or fail(f"CLIENT must be one of: {', '.join(CLIENTS)}")
    given = {"--mcp-path": path, "--bank": bank, "--tenant": tenant}
    for flag, value in (given | {"--team": team, "--agent": agent}).items():
        if value is None and flag in chosen.needs:
            fail(f"{client} needs {' and '.join(chosen.needs)}")
        if value is not None and flag not in chosen.takes:
            advice = "; use a token that was issued for that tenant" if flag == "--tenant" else ""
            fail(f"{flag} means nothing to {client}{advice}")
        if value is not None and not (value and value.isprintable() and value == value.strip()):
            fail(f"{flag} must be printable, and neither empty nor padded")
    if path and bank:
        fail("give --mcp-path or --bank, and not both")
    if tenant and not tenant.isascii():
        fail("--tenant goes in a header, so must be ASCII; use a token issued for that tenant")

    address, deployment = _gateway(url, config)
    if deployment and tenant and tenant not in deployment.settings.tenants:
        fail(f"--tenant must be one of: {', '.join(deployment.settings.tenants)}")
    if chosen.speaks_mcp:
        address += given_path(path) if path else mcp_path(deployment, tenant, bank)
    token = own_token().value if with_token else None
    if chosen.expands_variables and "${" in f"{token} {tenant}":
        fail(f"{client} would read the ${{ in the token or the tenant as a variable")

    headers = {"X-Memory-Tenant": tenant} if tenant else {}
    target = Target(address, token, headers, team or "", agent or "")
    typer.echo(chosen.write(target))
    about_token = "It holds your token." if token else f"It needs your token in {TOKEN_VARIABLE}."
    typer.echo(f"{chosen.advice} {about_token}", err=True)
    if address.startswith("http://") and not HttpUrl(address).is_loopback:
        typer.echo("warning: over plain http, others on the network can read the token", err=True)


def _gateway(url: str | None, config: Path | None) -> tuple[str, Deployment | None]:
    """A flag comes before the environment, and that before a settings file that lies here."""
    if url is None and config is None:
        if from_environment := os.environ.get(URL_VARIABLE):
            return base_url(from_environment, URL_VARIABLE), None
        if not DEFAULT_CONFIG.exists():
            fail(f"give the gateway's address in --url or {URL_VARIABLE}, or give --config")
    if url is not None:
        return base_url(url, "--url"), load_deployment(config) if config else None
    deployment = load_deployment(config or DEFAULT_CONFIG)
    return public_url(deployment), deployment
