"""From the tenant values and groups in a credential to tenants and roles."""

from collections.abc import Iterable, Mapping, Sequence

from memwarden.config.sso import Grant, Source

Tenants = dict[str, tuple[str, ...]]


class Granter:
    """A tenant that is named and a tenant that is granted must agree; neither widens the other."""

    def __init__(self, source: Source, unnamed: str) -> None:
        self._unnamed = unnamed
        self._tenant_values = source.tenant_values
        self._needs_grant = source.grants_tenants

    def tenants(
        self, values: Sequence[str] | None, grants: Sequence[Grant]
    ) -> tuple[Tenants | None, str]:
        """The caller's tenants, and the cause if they have none.

        `values` are those of the tenant claim or header; None if the source has no such thing.
        """
        if values is not None and not values:
            return {}, self._unnamed
        if values and self._tenant_values:
            values = [self._tenant_values[each] for each in values if each in self._tenant_values]
            if not values:
                return {}, "the caller's organisation is not in tenant_values"
        if self._needs_grant:
            granted = [grant.tenant for grant in grants if grant.tenant]
            if not granted:
                return {}, "no group or role of the caller's is mapped to a tenant"
            values = granted if values is None else [each for each in values if each in granted]
            if not values:
                return {}, "no group or role of the caller's is mapped to the tenant that is named"
        if values is None:
            return None, ""
        return {tenant: _roles(tenant, grants) if grants else () for tenant in values}, ""


def matching(table: Mapping[str, Grant], names: Iterable[str]) -> list[Grant]:
    return [table[name] for name in names if name in table]


def _roles(tenant: str, grants: Sequence[Grant]) -> tuple[str, ...]:
    held = {role for grant in grants if grant.tenant in (None, tenant) for role in grant.roles}
    return tuple(sorted(held))
