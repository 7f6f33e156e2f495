"""The admin API as one table. The server, the OpenAPI description and the commands all read it."""

from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from memwarden.admin import channels, leavers, sharing
from memwarden.admin.fields import Input, Versioned, is_credential
from memwarden.admin.user_import import import_users
from memwarden.admin.users import accounts
from memwarden.admin.users.models import LABEL_RULE
from memwarden.config.bounded import ROLE_RULE
from memwarden.profiles.terms import Pattern
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id, no_route

_LOGGED = (
    "username", "tenant", "label", "realm", "issuer", "subject", "kernel_user",
    "kind", "id", "user", "role", "channel", "until", "to",
)  # fmt: skip
_NAMES_LOGGED = 100


class Operation:
    """`run` takes a `RootContext` or a `UserContext`, the path's variables, and any `Input`."""

    def __init__(self, pattern: str, run: Callable[..., Any]) -> None:
        self.pattern, self.run = Pattern(pattern), run
        hints = get_type_hints(run)
        self.gives = hints.pop("return")
        self.takes = next((hint for hint in hints.values() if issubclass(hint, Input)), None)
        self.changes_nothing = self.pattern.method == "GET"
        self.is_versioned = self.takes is not None and issubclass(self.takes, Versioned)

    def perform(self, caller: object, variables: dict[str, str], fields: Any) -> Any:
        if not all(map(is_id, variables.values())):
            raise Refusal(Reason.BAD_PATH, "a name in the path is too long, or not printable")
        try:
            # A query has only strings; a body must have the right types.
            given = msgspec.convert(fields, self.takes or Input, strict=not self.changes_nothing)
        except ValueError as error:
            raise Refusal(Reason.BAD_FIELD, _plainly(str(error))) from None
        return self.run(caller, *variables.values(), *([given] if self.takes else []))


def _plainly(message: str) -> str:
    if "matching regex" not in message:
        return ascii(message)[1:-1][:200]
    return f"a label is {LABEL_RULE}" if message.endswith(".label`") else f"a role is {ROLE_RULE}"


def table_of(*operations: Operation) -> dict[str, Operation]:
    return {operation.run.__name__: operation for operation in operations}


_USER, _TENANT = "/admin/users/{username}", "/admin/tenants/{tenant}"
_CHANNELS = f"{_TENANT}/channels"

OPERATIONS = table_of(
    Operation("GET /admin/users", accounts.list_users),
    Operation("POST /admin/users", accounts.add),
    Operation(f"GET {_USER}", accounts.show),
    Operation(f"POST {_USER}/suspend", accounts.suspend),
    Operation(f"POST {_USER}/resume", accounts.resume),
    Operation(f"PUT {_USER}/memberships/{{tenant}}", accounts.set_membership),
    Operation(f"POST {_USER}/link", accounts.link),
    Operation(f"POST {_USER}/unlink", accounts.unlink),
    Operation(f"POST {_USER}/tokens", accounts.add_token),
    Operation(f"DELETE {_USER}/tokens/{{label}}", accounts.remove_token),
    Operation(f"POST {_USER}/rotate-token", accounts.rotate_token),
    Operation(f"POST {_USER}/expire", accounts.expire),
    Operation(f"POST {_USER}/revive", accounts.revive),
    Operation("POST /admin/import", import_users),
    Operation(f"POST {_USER}/transfer", leavers.transfer),
    Operation(f"POST {_USER}/erase", leavers.erase),
    Operation(f"GET {_CHANNELS}", channels.list_channels),
    Operation(f"GET {_CHANNELS}/{{channel}}", channels.show_channel),
    Operation(f"PUT {_CHANNELS}/{{channel}}", channels.set_members),
    Operation(f"GET {_TENANT}/shares", sharing.list_shares),
    Operation(f"POST {_TENANT}/resources/{{kind}}/{{id}}/unshare", sharing.revoke_share),
)


def find_operation(
    table: dict[str, Operation], method: str, path: tuple[str, ...]
) -> tuple[Operation, dict[str, str]]:
    for operation in table.values():
        if (variables := operation.pattern.bind(method, path)) is not None:
            return operation, variables
    raise no_route(path, f"there is no such route; see /{path[0]}/openapi.json")


def audited_names(variables: dict[str, str], fields: Any) -> list[str]:
    """Whom and what an operation is about, for the audit log."""
    given = fields if isinstance(fields, dict) else {}
    named = given | variables
    about = [f"{key}:{named[key]}" for key in _LOGGED if _is_name(named.get(key))]
    if isinstance(rows := named.get("rows"), list):
        about.append(f"rows:{len(rows)}")
    for key in ("members", "add", "remove"):
        names = named[key] if isinstance(named.get(key), list) else []
        about += [f"{key}:{name}" for name in filter(_is_name, names[:_NAMES_LOGGED])]
        if len(names) > _NAMES_LOGGED:
            about.append(f"{key}_more:{len(names) - _NAMES_LOGGED}")
    switches = ("active", "dry_run", "tenant", "require_channel", "manage_channels")
    return about + [f"{k}:{str(given[k]).lower()}" for k in switches if type(given.get(k)) is bool]


def _is_name(value: Any) -> bool:
    return is_id(value) and not is_credential(value)
