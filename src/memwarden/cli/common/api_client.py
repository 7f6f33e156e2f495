"""Calls the gateway's own API."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

import httpx

from memwarden.admin.operations import Operation
from memwarden.cli.common import fail
from memwarden.cli.common.urls import base_url
from memwarden.config.values import Secret
from memwarden.refusal import Reason
from memwarden.wire import strict_json
from memwarden.wire.http import is_id, is_plain_segment

_TIMEOUT = 300


def ask_gateway(
    url: str,
    token: Secret,
    headers: dict[str, str],
    operation: Operation,
    path: Sequence[str],
    fields: dict[str, Any],
) -> Any:
    variables, fields = path_variables(operation, path), given_fields(fields)
    headers = {"authorization": f"Bearer {token.value}", **headers}
    base = base_url(url, "--url")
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


def every_page(fetch: Callable[..., Any], key: str) -> list[Any]:
    items, after = [], ""
    while after is not None:
        page = fetch(after=after)
        items += page[key]
        after = page["next"]
    return items


def path_variables(operation: Operation, path: Sequence[str]) -> dict[str, str]:
    variables = dict(zip(operation.pattern.variables.values(), path, strict=True))
    for key, value in variables.items():
        if not (is_id(value) and is_plain_segment(value)):
            fail(f"no {key} can be spelt that way")
    return variables


def given_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
