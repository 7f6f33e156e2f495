"""For clients that never create metadata: whatever ids they send name a space of their own.

L2 and L3 are filed by team and agent alone, across service ids. So the kernel is given a team and
an agent that are made from the service id and the user as well.
"""

from functools import partial
from hashlib import sha256

from msgspec import json

from memwarden.directory.interface import Directory
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.survey import Surveyor
from memwarden.directory.tencentdb.connection import KernelConnection
from memwarden.directory.tencentdb.directory import adopted_memory, row_within
from memwarden.directory.tencentdb.lookups import Lookups
from memwarden.directory.tencentdb.records import memory_id
from memwarden.directory.tencentdb.survey.personal import PersonalSurveyor
from memwarden.policy.model import Actor, Ref, Resource, Shelf


def personal_shelf(service_id: str, user: str, team: str, agent: str) -> Shelf:
    """Stored data is found by these ids, so how they are made can never change."""
    return Shelf(_name(service_id, user, team), _name(service_id, user, team, agent), user)


def _name(*parts: str) -> str:
    return "personal-" + sha256(json.encode(parts)).hexdigest()[:32]


class PersonalDirectory(Directory):
    def __init__(self, actor: Actor, lookups: Lookups) -> None:
        self._actor, self._lookups = actor, lookups

    async def find(self, ref: Ref) -> Resource | None:
        actor, team, agent = self._actor, ref.team, ref.agent
        if team is None or agent is None:
            return None
        claim = await self._lookups.claim("memory", team, agent)
        if claim and claim.owner == actor.user:
            return adopted_memory(claim)
        shelf = personal_shelf(self._lookups.site.config.service_id or "", actor.user, team, agent)
        id = memory_id(team, agent)
        return Resource(actor.tenant, "memory", id, actor.user, "private", team, agent, shelf=shelf)

    async def find_within(self, ref: Ref, outer: Resource) -> Resource | None:
        return await row_within(self._lookups, ref, outer)


class PersonalConnection(KernelConnection):
    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        return PersonalDirectory(actor, self.lookups(cache))

    def surveyor(self) -> Surveyor:
        service_id = self._site.config.service_id or ""
        return PersonalSurveyor(self._site, partial(personal_shelf, service_id))
