"""The survey for personal spaces, where the ledger alone gives an old space an owner."""

from collections.abc import Callable, Collection
from types import MappingProxyType

from memwarden.directory.interface import Site
from memwarden.directory.survey import Decide, Holding, Leads, Loss, Thing
from memwarden.directory.tencentdb.directory import adopted_memory
from memwarden.directory.tencentdb.survey import spaces
from memwarden.directory.tencentdb.survey.copying import copy_messages
from memwarden.directory.tencentdb.survey.lists import WrittenSkill
from memwarden.directory.tencentdb.survey.surveyor import KernelSurveyor, Space
from memwarden.policy.model import Resource, Shelf


class PersonalSurveyor(KernelSurveyor):
    kinds = MappingProxyType({"memory": ("team", "agent")})
    can_copy = True

    def __init__(self, site: Site, shelf_of: Callable[[str, str, str], Shelf]) -> None:
        """`shelf_of` gives the personal space for a user, a team and an agent."""
        super().__init__(site)
        self._shelf_of = shelf_of

    async def holdings(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        return await self._memories(people, leads, days)

    def blind_spots(self, days: int) -> list[str]:
        closed = "Sharing, skills, knowledge and prompts. This profile closes them to everyone."
        keyless = [] if self._lists.has_metadata else ["Registered agents, without a lookup_key."]
        return [*self._unlistable_spaces(days), *keyless, closed]

    async def losses(self, decide: Decide) -> list[Loss]:
        return []

    async def review(self, thing: Thing, owner: str, filed_under: str | None) -> list[str]:
        warnings = await super().review(thing, owner, filed_under)
        if hidden := await spaces.count(
            self._api, "conversation", self._shelf_of(owner, *thing.id)
        ):
            warnings.append(
                f"this hides the {hidden} message(s) in the personal space of {owner} under the "
                "same ids, until it is released; --copy joins the two instead"
            )
        return warnings

    async def copy(
        self, space: Thing, writer: str, owner: str, *, mark_sessions: bool, dry_run: bool
    ) -> int:
        team, agent = space.id
        source, target = Shelf(team, agent, writer), self._shelf_of(owner, team, agent)
        return await copy_messages(
            self._api, source, target, mark_sessions=mark_sessions, dry_run=dry_run
        )

    async def _skills_in(self, space: Space) -> list[WrittenSkill]:
        return []

    async def _find(self, thing: Thing) -> Resource | None:
        claim = await self._lookups.claim(thing.kind, *thing.id)
        return adopted_memory(claim) if claim else None
