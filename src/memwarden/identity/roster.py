"""People who are not the caller: a channel's members, or the owner of a scheduled job."""

from memwarden.identity import kernel_ids
from memwarden.identity.people import People
from memwarden.identity.standing import Registrar
from memwarden.policy.model import Actor


class Roster:
    """Of one tenant. Roles that only their SSO knows are not seen, and so give them nothing."""

    def __init__(self, tenant: str, people: People, registrar: Registrar) -> None:
        self._tenant, self._people, self._registrar = tenant, people, registrar

    async def audience(self, channel: str) -> list[Actor]:
        members = await self._people.members(self._tenant, channel)
        return [actor for member in members if (actor := await self.active(*member))]

    async def active(self, realm: str, subject: str) -> Actor | None:
        """None for someone who is suspended, or has left the tenant."""
        return await self._registrar.absent_actor(self._tenant, realm, subject)

    async def owner(self, user: str) -> Actor | None:
        """By the id that a ledger knows them by."""
        identity = kernel_ids.person_in_one_space(user)
        return await self.active(*identity) if identity else None
