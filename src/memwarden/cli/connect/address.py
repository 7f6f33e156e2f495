"""Where a client should call: the gateway's URL, and the path of an MCP endpoint."""

import re
from urllib.parse import quote

from yarl import URL

from memwarden.cli.common import fail
from memwarden.cli.common.urls import base_url
from memwarden.config.document import ConfigError
from memwarden.gateway.deployment import Deployment
from memwarden.profiles.terms import Pattern
from memwarden.wire.http import is_plain_segment


def public_url(deployment: Deployment) -> str:
    server = deployment.settings.server
    if server.public_url:
        return base_url(server.public_url, f"{deployment.file}: server.public_url")
    if server.listen.port == 0 or server.listen.host in ("0.0.0.0", "::"):  # noqa: S104
        cause = "is required, or else --url: no client can call the address in server.listen"
        raise ConfigError(deployment.file, "server.public_url", cause)
    return str(URL.build(scheme="http", host=server.listen.host, port=server.listen.port))


def given_path(path: str) -> str:
    if not path.startswith("/") or re.search(r"[?#{}]", path):
        fail("--mcp-path: expected a path such as /mcp, with no query and no {variable}")
    return quote(path, safe="/%:@")


def mcp_path(deployment: Deployment | None, tenant: str | None, bank: str | None) -> str:
    """The profile's endpoint: the one with a variable for the bank, or else the one without."""
    if bank is not None and ("/" in bank or not is_plain_segment(bank)):
        fail("--bank: no bank can be spelt that way")
    usual = [Pattern("POST /mcp"), Pattern("POST /mcp/{bank}/")]
    endpoints = _endpoints(deployment, tenant) if deployment else usual
    fitting = [each for each in endpoints if len(each.variables) == (bank is not None)]
    paths = [each.target(dict.fromkeys(each.variables.values(), bank)) for each in fitting]
    known = ", ".join(each.text.removeprefix("POST ") for each in endpoints)
    if not endpoints:
        fail("the settings have no profile with an MCP endpoint")
    if not paths:
        fail(f"{'give --bank' if bank is None else 'leave out --bank'}, or use --mcp-path: {known}")
    if len({path.rstrip("/") for path in paths}) > 1:
        fail(f"choose among the MCP endpoints with --tenant or --mcp-path: {known}")
    return paths[0]


def _endpoints(deployment: Deployment, tenant: str | None) -> list[Pattern]:
    names = [tenant] if tenant else deployment.settings.tenants
    patterns = (each.pattern for name in names for each in deployment.profile_of(name).table.mcp)
    return list(dict.fromkeys(each for each in patterns if each.method == "POST"))
