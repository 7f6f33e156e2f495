"""From what a credential proves to who that is, and in which tenant they act."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from memwarden.identity import kernel_ids
from memwarden.identity.caller import Caller
from memwarden.identity.kernel_ids import Naming
from memwarden.identity.people import People
from memwarden.identity.root import ROOT
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.policy.model import Actor
from memwarden.refusal import Reason, Refusal
from memwarden.state.people import Person

Roles = tuple[str, ...]

_KERNELS_REALM = "kernel:main"  # no configured realm holds a colon


class Standing(Struct, frozen=True):
    caller: Caller
    person: Person | None  # None for someone whom only their SSO knows
    tenants: Mapping[str, Roles]  # the configured ones that they may act in

    @property
    def name(self) -> str:
        return self.person.username if self.person else self.caller.id

    @property
    def identity(self) -> tuple[str, str]:
        """A realm and an id: a stored user's own, whichever linked one they came with."""
        return self.person.realm if self.person else self.caller.realm, self.name


class Registrar:
    def __init__(
        self, people: People, naming: Mapping[str, Naming], default_tenant: str | None
    ) -> None:
        """`naming` has an entry for each configured tenant."""
        self._people, self._naming = people, naming
        self._default = {default_tenant: ()} if default_tenant else {}

    async def standing(self, caller: Caller) -> Standing:
        if caller.rung in (ROOT, SHARED_BEARER):
            return Standing(caller, None, {})
        token = caller.token
        person = token.person if token else await self._people.person(caller.realm, caller.id)
        if caller.is_kernel_user:
            caller, person = await self._kernel_user(caller, person)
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
            if name in self._naming and tied_to in (None, name):
                if membership is None:
                    tenants[name] = roles
                elif membership.active:
                    tenants[name] = tuple(sorted({*roles, *membership.roles}))
        return Standing(caller, person, tenants)

    async def actor(self, standing: Standing, chosen: str | None) -> Actor:
        caller, person = standing.caller, standing.person
        tenant = _choose(standing, chosen)
        realm, subject = standing.identity
        user = (
            caller.id if caller.is_kernel_user else await self._user(tenant, realm, subject, person)
        )
        if user is None:
            raise Refusal(Reason.ID_TAKEN)
        token, channels = caller.token, await self._people.channels(tenant, realm, subject)
        limits = (token.read_only, token.agent) if token else (False, None)
        return Actor(tenant, user, standing.tenants[tenant], *limits, caller.key, channels)

    async def absent_actor(self, tenant: str, realm: str, subject: str) -> Actor | None:
        """Someone other than the caller, as far as the state knows them."""
        person = await self._people.person(realm, subject)
        membership = person.memberships.get(tenant) if person else None
        if (person and person.suspended) or (membership and not membership.active):
            return None
        if person:
            realm, subject = person.realm, person.username
        # Someone who could not act is still listening, and owns nothing.
        user = await self._user(tenant, realm, subject, person)
        return Actor(
            tenant,
            user or kernel_ids.in_one_space(tenant, realm, subject),
            membership.roles if membership else (),
            channels=await self._people.channels(tenant, realm, subject),
        )

    async def _user(
        self, tenant: str, realm: str, subject: str, person: Person | None
    ) -> str | None:
        """Their id in the kernel. None if it is somebody else's."""
        membership, naming = (
            person.memberships.get(tenant) if person else None,
            self._naming[tenant],
        )
        if naming is Naming.LEDGER:
            return kernel_ids.in_one_space(tenant, realm, subject)
        if membership and membership.kernel_user:
            return membership.kernel_user
        if naming is Naming.OWN_USERS:
            user = kernel_ids.among_own_users(realm, subject)
        else:
            user = kernel_ids.in_one_space(tenant, realm, subject)
        # An SSO id that happens to equal somebody's linked kernel id must not become them.
        return None if membership is None and await self._people.holder(tenant, user) else user

    async def _kernel_user(
        self, caller: Caller, namesake: Person | None
    ) -> tuple[Caller, Person | None]:
        (tenant,) = caller.tenants or {}
        if holder := await self._people.holder(tenant, caller.id):
            return caller, holder
        if identity := kernel_ids.person_among_own_users(caller.id):
            caller = replace(caller, realm=_KERNELS_REALM)
            namesake = await self._people.person(*identity)
        if namesake is None:
            return caller, None
        membership = namesake.memberships.get(tenant)
        if not (membership and membership.kernel_user):
            # The key may be theirs from before this id was linked, so a lock-out covers it.
            is_locked_out = namesake.suspended or (membership and not membership.active)
            their_id = kernel_ids.among_own_users(namesake.realm, namesake.username)
            if is_locked_out or their_id == caller.id:
                return caller, namesake
        # The stored user of this name is another of the kernel's users, and keeps their channels.
        return replace(caller, realm=_KERNELS_REALM), None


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
