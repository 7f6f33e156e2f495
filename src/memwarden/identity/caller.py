"""What a credential proves, and the name that a kernel knows its holder by."""

import re
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from memwarden.config.kinds import MAIN_REALM
from memwarden.wire.http import Request

_ENCODED = "mw--"
_NOT_PLAIN = re.compile(rb"[^a-z0-9]")


class Caller(Struct, frozen=True):
    rung: str
    realm: str
    id: str
    # The tenants that the credential names, each with its roles. None if its source is not set
    # up to name any, which leaves stored memberships and the default; empty is a refusal.
    tenants: Mapping[str, tuple[str, ...]] | None = None
    tenant_source: str = ""  # why `tenants` would be empty
    agent: str | None = None
    # A front end adds such a credential to whatever a signed-in browser sends, for any site.
    ambient: bool = False


class Rung(Protocol):
    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        """None means "not my kind of credential". One that is, and is bad, raises a refusal."""


def kernel_user(caller: Caller, tenant: str, *, kernel_has_users: bool) -> str:
    """No two callers get the same id, and an encoded id holds no wildcard, quote or capital."""
    if not kernel_has_users:
        return _encode(tenant, caller.realm, caller.id)
    if caller.realm == MAIN_REALM and not caller.id.startswith(_ENCODED):
        return caller.id
    return _encode(caller.realm, caller.id)


def _encode(*parts: str) -> str:
    # Within a part, a hyphen is always followed by two hex digits, so "--" can only separate.
    escaped = (_NOT_PLAIN.sub(lambda byte: b"-%02x" % byte[0][0], part.encode()) for part in parts)
    return _ENCODED + b"--".join(escaped).decode()
