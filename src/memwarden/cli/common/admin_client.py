"""Runs an admin operation on the local state, or on a running gateway."""

import os
import secrets
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import httpx
import msgspec
import typer

from memwarden.admin.names import tenant_named
from memwarden.admin.opening import open_state
from memwarden.admin.operations import OPERATIONS, Operation, concerned
from memwarden.admin.visit import RootVisit
from memwarden.audit import AuditLog, Record
from memwarden.cli.common import fail, secret_from_environment
from memwarden.cli.common.environment import ROOT_TOKEN_VARIABLE
from memwarden.config.load import load_settings
from memwarden.config.settings import Settings
from memwarden.config.values import HttpUrl, Secret
from memwarden.gateway.deployment import load_deployment
from memwarden.refusal import Reason
from memwarden.wire import strict_json
from memwarden.wire.http import is_id, is_plain_segment

_TIMEOUT = 300

Url = Annotated[
    str | None,
    typer.Option("--url", help=f"A running gateway, reached with {ROOT_TOKEN_VARIABLE}."),
]
Tenant = Annotated[
    str | None, typer.Option(help="Default: the default or only one.", show_default=False)
]


def administer(config: Path, url: str | None, name: str, /, *path: str, **fields: Any) -> Any:
    """The reply of the operation `name`, as JSON values. A field that is None is left out."""
    operation = OPERATIONS[name]
    if url:
        return ask_gateway(url, _root_token(config), {}, operation, path, fields)
    return _locally(config, operation, _variables(operation, path), _given(fields))


def tenant_or_usual(config: Path, url: str | None, tenant: str | None) -> str:
    """For an operation with the tenant in its path. A gateway's own settings are out of sight."""
    if tenant is not None:
        return tenant
    if url:
        fail("--url needs --tenant")
    return tenant_named(load_settings(config), None)


def every_page(fetch: Callable[..., Any], key: str) -> list[Any]:
    items, after = [], ""
    while after is not None:
        page = fetch(after=after)
        items += page[key]
        after = page["next"]
    return items


def _variables(operation: Operation, path: Sequence[str]) -> dict[str, str]:
    variables = dict(zip(operation.pattern.variables.values(), path, strict=True))
    for key, value in variables.items():
        if not (is_id(value) and is_plain_segment(value)):
            fail(f"no {key} can be spelt that way")
    return variables


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _locally(config: Path, operation: Operation, variables: dict[str, str], fields: Any) -> Any:
    settings = load_settings(config)
    with closing(open_state(config, settings)) as database:
        result = operation.perform(
            RootVisit(
                settings, database, lambda tenant: load_deployment(config).is_in_ledger(tenant)
            ),
            variables,
            fields,
        )
    if not operation.changes_nothing:
        record_command(settings, operation.pattern.text, concerned(variables, fields))
    return msgspec.to_builtins(result)


def record_command(settings: Settings, route: str, about: list[str]) -> None:
    # On standard output the record would be taken for the command's own result.
    if settings.audit.path:
        record = Record(request_id=secrets.token_hex(12), rung="command", user=f"uid {os.getuid()}")
        record.route, record.resource = route, about
        record.decision, record.reason, record.status = "allow", "ROOT", 200
        with closing(AuditLog(settings.audit)) as audit:
            audit.write(record)


def ask_gateway(
    url: str,
    token: Secret,
    headers: dict[str, str],
    operation: Operation,
    path: Sequence[str],
    fields: dict[str, Any],
) -> Any:
    variables, fields = _variables(operation, path), _given(fields)
    headers = {"authorization": f"Bearer {token.value}", **headers}
    try:
        base = HttpUrl(url.rstrip("/"))
    except ValueError as error:
        fail(f"--url: {error}")
    method, _, template = operation.pattern.text.partition(" ")
    quoted = {key: quote(value, safe="") for key, value in variables.items()}
    try:
        response = httpx.request(
            method,
            base + template.format_map(quoted),
            params=fields if operation.changes_nothing else None,
            content=None if operation.changes_nothing else strict_json.encode(fields),
            headers=headers | {"content-type": "application/json"},
            timeout=_TIMEOUT,
            trust_env=not base.is_loopback,
        )
    except httpx.HTTPError as error:
        fail(f"{base} did not answer: {error}")
    except UnicodeError:
        fail("an argument is not UTF-8")
    try:
        reply = response.json()
    except ValueError:
        reply = None
    if not isinstance(reply, dict) or "x-request-id" not in response.headers:
        fail(f"{base} answered {response.status_code}, and not as a gateway does")
    if not response.is_success:
        cause = str(reply.get("message")).partition(": ")[2]
        if reply.get("error") == Reason.TENANT_REQUIRED.name:
            cause = "you have several tenants; choose one with --tenant"
        fail(cause or f"it answered {response.status_code}")
    return reply


def _root_token(config: Path) -> Secret:
    if token := secret_from_environment(ROOT_TOKEN_VARIABLE):
        return token
    token = load_settings(config).auth.root_token if config.exists() else None
    return token or fail(f"--url needs {ROOT_TOKEN_VARIABLE}, or auth.root_token in {config}")
