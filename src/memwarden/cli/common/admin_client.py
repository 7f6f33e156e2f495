"""Runs an admin operation on the local state, or on a running gateway."""

import os
import secrets
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import msgspec

from memwarden.admin.context import RootContext
from memwarden.admin.names import tenant_named
from memwarden.admin.operations import OPERATIONS, Operation, audited_names
from memwarden.admin.startup import open_state
from memwarden.audit import AuditLog, Record
from memwarden.cli.common import fail, option, secret_from_environment
from memwarden.cli.common.api_client import ask_gateway, given_fields, path_variables
from memwarden.cli.common.environment import ROOT_TOKEN_VARIABLE
from memwarden.cli.common.urls import base_url
from memwarden.config.load import load_settings
from memwarden.config.settings import Settings
from memwarden.config.values import Secret
from memwarden.gateway.deployment import load_deployment


def _checked(url: str) -> str:
    """An empty one comes from a variable that was not set, and must not mean the local state."""
    return base_url(url, "--url")


Url = Annotated[
    str | None,
    option(
        f"A running gateway, reached with {ROOT_TOKEN_VARIABLE}.",
        "--url",
        parser=_checked,
        metavar="URL",
    ),
]
Tenant = Annotated[str | None, option("The tenant. Default: auth.default_tenant, or the only one.")]


def administer(config: Path, url: str | None, name: str, /, *path: str, **fields: Any) -> Any:
    """The reply of the operation `name`, as JSON values. A field that is None is left out."""
    operation = OPERATIONS[name]
    if url:
        return ask_gateway(url, _root_token(config), {}, operation, path, fields)
    return _locally(config, operation, path_variables(operation, path), given_fields(fields))


def tenant_or_usual(config: Path, url: str | None, tenant: str | None) -> str:
    """For an operation with the tenant in its path. A gateway's own settings are out of sight."""
    if tenant is not None:
        return tenant
    if url:
        fail("--url needs --tenant")
    return tenant_named(load_settings(config), None)


def _locally(config: Path, operation: Operation, variables: dict[str, str], fields: Any) -> Any:
    settings = load_settings(config)
    with closing(open_state(config, settings)) as database:
        result = operation.perform(
            RootContext(
                settings, database, lambda tenant: load_deployment(config).is_in_ledger(tenant)
            ),
            variables,
            fields,
        )
    if not operation.changes_nothing:
        record_command(settings, operation.pattern.text, audited_names(variables, fields))
    return msgspec.to_builtins(result)


def record_command(settings: Settings, route: str, about: list[str]) -> None:
    # On standard output the record would be taken for the command's own result.
    if settings.audit.path:
        record = Record(request_id=secrets.token_hex(12), rung="command", user=f"uid {os.getuid()}")
        record.route, record.resource = route, about
        record.decision, record.reason, record.status = "allow", "ROOT", 200
        with closing(AuditLog(settings.audit)) as audit:
            audit.write(record)


def _root_token(config: Path) -> Secret:
    if token := secret_from_environment(ROOT_TOKEN_VARIABLE):
        return token
    token = load_settings(config).auth.root_token if config.exists() else None
    return token or fail(f"--url needs {ROOT_TOKEN_VARIABLE}, or auth.root_token in {config}")
