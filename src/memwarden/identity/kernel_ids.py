"""The name that a kernel knows a person by, where no link says otherwise.

No two people get the same id, and an encoded id holds no wildcard, quote or capital.
"""

import re

from memwarden.config.kinds import MAIN_REALM

_ENCODED = "mw--"
_NOT_PLAIN = re.compile(rb"[^a-z0-9]")


def among_own_users(realm: str, subject: str) -> str:
    """For a kernel that has users of its own, and keeps tenants apart itself."""
    if realm == MAIN_REALM and not subject.startswith(_ENCODED):
        return subject
    return _encode(realm, subject)


def in_one_space(tenant: str, realm: str, subject: str) -> str:
    """For a kernel that knows neither users nor tenants."""
    return _encode(tenant, realm, subject)


def _encode(*parts: str) -> str:
    # Within a part, a hyphen is always followed by two hex digits, so "--" can only separate.
    escaped = (_NOT_PLAIN.sub(lambda byte: b"-%02x" % byte[0][0], part.encode()) for part in parts)
    return _ENCODED + b"--".join(escaped).decode()
