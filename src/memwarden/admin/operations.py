"""The admin API as one table. The server, the OpenAPI description and the commands all read it."""

from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from memwarden.admin.accounts import Accounts
from memwarden.admin.bulk import import_users
from memwarden.admin.models import Input, is_credential
from memwarden.profiles.terms import Pattern
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id


class Operation:
    """`run` takes the accounts, the path's variables in order, and then its `Input`, if any."""

    def __init__(self, pattern: str, run: Callable[..., msgspec.Struct]) -> None:
        self.pattern, self.run = Pattern(pattern), run
        hints = get_type_hints(run)
        self.gives = hints.pop("return")
        self.takes = next((hint for hint in hints.values() if issubclass(hint, Input)), None)
        self.changes_nothing = self.pattern.method == "GET"

    def perform(self, accounts: Accounts, variables: dict[str, str], fields: Any) -> msgspec.Struct:
        if not all(map(is_id, variables.values())):
            raise Refusal(Reason.BAD_PATH, "a name in the path is too long, or not printable")
        try:
            # A query has only strings; a body must have the right types.
            given = msgspec.convert(fields, self.takes or Input, strict=not self.changes_nothing)
        except ValueError as error:
            raise Refusal(Reason.BAD_FIELD, _plainly(str(error))) from None
        return self.run(accounts, *variables.values(), *([given] if self.takes else []))


def _plainly(message: str) -> str:
    if "matching regex" not in message:
        return ascii(message)[1:-1][:200]
    if message.endswith(".label`"):
        return "a label is up to 64 letters, digits, dots, hyphens and underscores"
    return "a role is a lower-case letter, then up to 63 more, digits, hyphens and underscores"


_USER = "/admin/users/{username}"

OPERATIONS = {
    operation.run.__name__: operation
    for operation in (
        Operation("GET /admin/users", Accounts.list_users),
        Operation("POST /admin/users", Accounts.add),
        Operation(f"GET {_USER}", Accounts.show),
        Operation(f"POST {_USER}/suspend", Accounts.suspend),
        Operation(f"POST {_USER}/resume", Accounts.resume),
        Operation(f"PUT {_USER}/memberships/{{tenant}}", Accounts.set_membership),
        Operation(f"POST {_USER}/link", Accounts.link),
        Operation(f"POST {_USER}/unlink", Accounts.unlink),
        Operation(f"POST {_USER}/tokens", Accounts.add_token),
        Operation(f"DELETE {_USER}/tokens/{{label}}", Accounts.remove_token),
        Operation(f"POST {_USER}/rotate-token", Accounts.rotate_token),
        Operation(f"POST {_USER}/expire", Accounts.expire),
        Operation(f"POST {_USER}/revive", Accounts.revive),
        Operation("POST /admin/import", import_users),
    )
}


def find_operation(method: str, path: tuple[str, ...]) -> tuple[Operation, dict[str, str]]:
    for operation in OPERATIONS.values():
        if (variables := operation.pattern.bind(method, path)) is not None:
            return operation, variables
    raise Refusal(Reason.ROUTE_CLOSED, "the admin API has no such route; see /admin/openapi.json")


def concerned(variables: dict[str, str], fields: Any) -> list[str]:
    """Whom and what an operation is about, for the audit log."""
    named = (fields if isinstance(fields, dict) else {}) | variables
    keys = ("username", "tenant", "label", "realm", "issuer", "subject", "kernel_user")
    about = [f"{k}:{named[k]}" for k in keys if is_id(named.get(k)) and not is_credential(named[k])]
    if isinstance(rows := named.get("rows"), list):
        about.append(f"rows:{len(rows)}")
    switches = (key for key in ("active", "dry_run") if type(named.get(key)) is bool)
    return about + [f"{key}:{str(named[key]).lower()}" for key in switches]
