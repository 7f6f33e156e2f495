"""From what a credential proves to who that is, and in which tenant they act."""

from collections.abc import Mapping

from msgspec import Struct

from memwarden.identity import kernel_ids
from memwarden.identity.caller import Caller
from memwarden.identity.people import People
from memwarden.identity.root import ROOT
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.policy.model import Actor
from memwarden.refusal import Reason, Refusal
from memwarden.state.people import Person

Roles = tuple[str, ...]


class Standing(Struct, frozen=True):
    caller: Caller
    person: Person | None  # None for someone whom only their SSO knows
    tenants: Mapping[str, Roles]  # the configured ones that they may act in

    @property
    def name(self) -> str:
        return self.person.username if self.person else self.caller.id


class Registrar:
    def __init__(
        self, people: People, kernel_has_users: Mapping[str, bool], default_tenant: str | None
    ) -> None:
        """`kernel_has_users` has an entry for each configured tenant."""
        self._people, self._kernel_has_users = people, kernel_has_users
        self._default = {default_tenant: ()} if default_tenant else {}

    async def standing(self, caller: Caller) -> Standing:
        if caller.rung in (ROOT, SHARED_BEARER):
            return Standing(caller, None, {})
        token, person = caller.token, await self._person(caller)
        stored = person.memberships if person else {}
        # A credential that names tenants is confined to them, whatever else is stored.
        named: Mapping[str, Roles]
        if caller.tenants is not None:
            named = caller.tenants
        elif stored:
            named = dict.fromkeys(stored, ())
        else:
            named = self._default

        tenants = {}
        tied_to = token.tenant if token else None
        for name, roles in named.items():
            membership = stored.get(name)
            if name in self._kernel_has_users and tied_to in (None, name):
                if membership is None:
                    tenants[name] = roles
                elif membership.active:
                    tenants[name] = tuple(sorted({*roles, *membership.roles}))
        return Standing(caller, person, tenants)

    async def actor(self, standing: Standing, chosen: str | None) -> Actor:
        caller, person = standing.caller, standing.person
        tenant = _choose(standing, chosen)
        membership = person.memberships.get(tenant) if person else None
        realm, subject = (person.realm, person.username) if person else (caller.realm, caller.id)
        if caller.is_kernel_user:
            user = caller.id
        elif membership and membership.kernel_user:
            user = membership.kernel_user
        elif self._kernel_has_users[tenant]:
            user = kernel_ids.among_own_users(realm, subject)
        else:
            user = kernel_ids.in_one_space(tenant, realm, subject)

        # An SSO id that happens to equal somebody's linked kernel id must not become them.
        if membership is None and await self._people.holder(tenant, user):
            raise Refusal(Reason.ID_TAKEN)
        roles, token = standing.tenants[tenant], caller.token
        if token is None:
            return Actor(tenant, user, roles, key=caller.key)
        return Actor(tenant, user, roles, token.read_only, token.agent, caller.key)

    async def _person(self, caller: Caller) -> Person | None:
        if caller.token:
            return caller.token.person
        person = await self._people.person(caller.realm, caller.id)
        if not caller.is_kernel_user:
            return person
        # A stored user of the same name may be linked to another of the kernel's users.
        (tenant,) = caller.tenants or {}
        namesake = person if person and tenant not in person.memberships else None
        return await self._people.holder(tenant, caller.id) or namesake


def _choose(standing: Standing, chosen: str | None) -> str:
    caller, tenants = standing.caller, standing.tenants
    if chosen is None and len(tenants) == 1:
        return next(iter(tenants))
    if chosen is None and tenants:
        raise Refusal(Reason.TENANT_REQUIRED)
    if chosen is not None and chosen in tenants:
        return chosen
    if tenants or caller.tenants:
        raise Refusal(Reason.WRONG_TENANT)
    if standing.person and caller.tenants is None:
        raise Refusal(Reason.WRONG_TENANT, "the user is not an active member of any tenant")
    if caller.tenants is None:
        raise Refusal(Reason.NO_TENANT, "the caller has no membership, and there is no default")
    raise Refusal(Reason.NO_TENANT, caller.tenant_source)
