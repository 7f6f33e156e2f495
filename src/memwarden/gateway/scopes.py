"""Which versions a read depends on, and which a write moves.

A call that names no resource may touch any of the tenant's data. So its reads depend on every
write, and every read depends on its writes.
"""

from collections.abc import Sequence

from memwarden.policy.model import Resource
from memwarden.state.changes import permissions_of


def scopes_read(tenant: str, resources: Sequence[Resource]) -> list[str]:
    return _scopes(tenant, resources, "unnamed writes" if resources else "all writes")


def scopes_written(tenant: str, resources: Sequence[Resource], changes_facts: bool) -> list[str]:
    scopes = _scopes(tenant, resources, "all writes", *(() if resources else ("unnamed writes",)))
    return [*scopes, permissions_of(tenant)] if changes_facts else scopes


def _scopes(tenant: str, resources: Sequence[Resource], *wide: str) -> list[str]:
    # All that belongs to an agent is one scope, since archiving the agent clears it.
    # Two scopes that came to share a name would only be retired together.
    names = [*wide, *(f"data/{each.stored.agent or each.id}" for each in resources)]
    return [f"{tenant}/{name}" for name in names]
