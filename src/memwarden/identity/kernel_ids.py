"""The name that a kernel knows a person by, where no link says otherwise.

No two people get the same id, and an encoded id holds no wildcard, quote or capital.
"""

import re
from enum import Enum, auto
from urllib.parse import unquote

from memwarden.config.bounded import MAIN_REALM

_ENCODED = "mw--"
_NOT_PLAIN = re.compile(rb"[^a-z0-9]")


class Naming(Enum):
    OWN_USERS = auto()
    ONE_SPACE = auto()
    LEDGER = auto()  # one space, and no links: tenants share the kernel, and ids must not meet


def among_own_users(realm: str, subject: str) -> str:
    """For a kernel that has users of its own, and keeps tenants apart itself."""
    if realm == MAIN_REALM and not subject.startswith(_ENCODED):
        return subject
    return _encode(realm, subject)


def in_one_space(tenant: str, realm: str, subject: str) -> str:
    """For a kernel that knows neither users nor tenants."""
    return _encode(tenant, realm, subject)


def of_group(tenant: str, channel: str | None = None) -> str:
    """A tenant's id has one part and a channel's two, so neither can be a person's."""
    return _encode(tenant, channel) if channel else _encode(tenant)


def person_in_one_space(user: str) -> tuple[str, str] | None:
    """The realm and subject that `in_one_space` made this id from."""
    parts = _decode(user)
    return (parts[1], parts[2]) if len(parts) == 3 else None


def person_among_own_users(user: str) -> tuple[str, str] | None:
    """The realm and subject that `among_own_users` encoded as this id."""
    parts = _decode(user) if is_encoded(user) else []
    return (parts[0], parts[1]) if len(parts) == 2 and among_own_users(*parts) == user else None


def is_encoded(id: str) -> bool:
    return id.startswith(_ENCODED)


def is_in_tenant(id: str, tenant: str) -> bool:
    """Whether it is the id of that tenant, or of a channel or a person in it."""
    return f"{id}--".startswith(f"{_encode(tenant)}--")


def _decode(id: str) -> list[str]:
    """Nothing, unless `_encode` made it."""
    parts = re.findall(r"--((?:[a-z0-9]|-[0-9a-f]{2})+)", id)
    plain = [unquote(part.replace("-", "%")) for part in parts]
    return plain if _encode(*plain) == id else []


def _encode(*parts: str) -> str:
    # Within a part, a hyphen is always followed by two hex digits, so "--" can only separate.
    escaped = (_NOT_PLAIN.sub(lambda byte: b"-%02x" % byte[0][0], part.encode()) for part in parts)
    return _ENCODED + b"--".join(escaped).decode()
