"""Finds what one service id holds, and asks the gateway's own directory whose it is."""

from collections.abc import Collection
from functools import cache
from types import MappingProxyType

from msgspec import Struct
from msgspec.structs import asdict, replace

from memwarden.directory.interface import Directory, Site
from memwarden.directory.lookup_cache import LookupCache, new_memo
from memwarden.directory.survey import (
    Decide,
    Holding,
    Leads,
    Loss,
    SettingCheck,
    Surveyor,
    Thing,
    Unadoptable,
)
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.keys import Keyring
from memwarden.directory.tencentdb.lookups import Lookups, claim_id
from memwarden.directory.tencentdb.records import NOBODY
from memwarden.directory.tencentdb.relations import Relations
from memwarden.directory.tencentdb.survey import access, spaces
from memwarden.directory.tencentdb.survey.lists import KernelLists, WrittenSkill, few_at_a_time
from memwarden.directory.tencentdb.survey.losses import Losses
from memwarden.directory.tencentdb.users import Users
from memwarden.policy.model import Actor, Ref, Resource, Shelf

Space = tuple[str, str]

_FACTS_TTL = 3600


class KernelSurveyor(Surveyor):
    kinds = MappingProxyType(
        {"memory": ("team", "agent"), "skill": ("id",), "knowledge": ("id",), "prompt": ("id",)}
    )
    nobody = NOBODY

    def __init__(self, site: Site) -> None:
        self._site, self._lists = site, KernelLists(site)
        self._api, self._facts, self._users = self._lists.api, new_memo(_FACTS_TTL), Users(site)
        self._lookups = Lookups(site, self._api, LookupCache(self._facts))
        self._directory = cache(self._directory_for)

    def claim_id(self, thing: Thing) -> tuple[str, ...]:
        return claim_id(self._site, thing.kind, *thing.id)

    def is_kernel_wide(self, kind: str) -> bool:
        return not claim_id(self._site, kind)

    async def check_settings(self) -> list[SettingCheck]:
        return await access.check_settings(self._site, self._lists)

    async def users(self) -> Collection[str]:
        ours = {user.user_id for user in (await access.key_holders(self._site)).values() if user}
        return set(await self._lists.users()) - ours

    async def leads(self, days: int) -> Leads:
        """The kernel may file an extraction's log under any service id that is busy just then."""
        teams, logged = await self._lists.teams(), await self._lists.logged_writers(days)
        mentioned = {_memory(*space): writers for space, writers in logged.items()}
        for skill in await self._lists.skills():
            if skill.team_id in teams:
                mentioned.setdefault(_memory(skill.team_id, skill.owner_agent_id), set())
        return {
            thing: writers
            for thing, writers in mentioned.items()
            if not (spaces.is_personal(*thing.id) or await self.registered_owner(thing))
        }

    async def holdings(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        memories = await self._memories(people, leads, days)
        teams = {NOBODY, *(memory.thing.id[0] for memory in memories if memory.traced)}
        return memories + await self._others(teams)

    def blind_spots(self, days: int) -> list[str]:
        knowledge = "Knowledge in a team that has no member, no agent and no such log."
        return [*self._unlistable_spaces(days), knowledge]

    async def losses(self, decide: Decide) -> list[Loss]:
        return await Losses(self._site, self._lists, self._directory, decide).find()

    async def owner(self, thing: Thing) -> str | None:
        return _owner_of(await self._find(thing))

    async def registered_owner(self, thing: Thing) -> str | None:
        lookups, id = self._lookups, thing.id[-1]
        match thing.kind:
            case "memory" if self._lists.has_metadata:
                agent = await lookups.agent(id, thing.id[0], named_by_kernel=True)
                return agent.owner_user_id if agent else None
            case "skill" if skill := await lookups.skill(id):
                return await self.registered_owner(_memory(skill.team_id, skill.owner_agent_id))
            case "knowledge" if knowledge := await lookups.knowledge(id):
                asset = await lookups.asset(id)
                if knowledge.user_id or not (asset and asset.team_id == knowledge.team_id):
                    return _somebody(knowledge.user_id)
                return asset.owner_user_id
            case "prompt" if prompt := await lookups.prompt(id):
                return prompt.creator
        return None

    async def review(self, thing: Thing, owner: str, filed_under: str | None) -> list[str]:
        if thing.kind != "memory":
            if filed_under:
                raise Unadoptable("filed_under means something only for a memory")
            if not await getattr(self._lookups, thing.kind)(*thing.id):
                raise Unadoptable(f"the kernel has no such {thing.kind}")
            return []
        team, agent = thing.id
        if spaces.is_personal(team, agent):
            raise Unadoptable("these ids are those of somebody's personal space")
        user, warnings = filed_under or owner, []
        if not await spaces.has_rows(self._api, Shelf(team, agent, user)):
            warnings.append(
                f"the kernel has no messages of {user} there; check the ids and filed_under"
            )
        if skills := sorted(skill.skill_id for skill in await self._skills_in((team, agent))):
            warnings.append(
                f"its skills go with it, unless adopted by themselves: {', '.join(skills)}"
            )
        return warnings

    def _unlistable_spaces(self, days: int) -> list[str]:
        return [
            "A team and agent without metadata, other than default/default, if no L1 extraction "
            f"was logged for it in the last {days} days under a tenant's service id. The kernel "
            "cannot list spaces.",
            "Rows under a user id that is not the kernel's, not a stored user's and in no such "
            "log; and, under a registered agent, a guest's rows that are in no such log.",
            "Who wrote an L2 or L3 document, and whether a service id that no tenant names "
            "uses the same team and agent.",
            "Who reads others' data today just by holding the kernel's bearer.",
        ]

    async def _memories(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        logged = dict(await self._lists.logged_writers(days))
        for lead, writers in leads.items():
            if lead.kind == "memory":
                team, agent = lead.id
                logged[team, agent] = {*writers, *logged.get((team, agent), ())}
        everyone = {*people, *await self._lists.users()}.union(*logged.values())
        candidates = {(NOBODY, NOBODY), *logged}
        candidates |= {(agent.team_id, agent.agent_id) for agent in await self._lists.agents()}
        candidates |= {
            (each.id[0], each.id[1]) for each in await self._site.ledger.claims("memory")
        }
        found = {}
        for space in sorted(candidates):
            if not spaces.is_personal(*space):
                found[space] = await self._space(space, logged.get(space, set()), everyone)
        # A client that sent no team has its L2 and L3 filed under its user id instead.
        for (team, agent), holding in list(found.items()):
            for user in holding.writers if holding and team == NOBODY else ():
                if not found.get((user, agent)) and await spaces.has_documents(
                    self._api, user, agent
                ):
                    found[user, agent] = _space(_memory(user, agent), None, (user,), ())
        return list(filter(None, found.values()))

    async def _space(self, space: Space, logged: set[str], everyone: set[str]) -> Holding | None:
        thing = _memory(*space)
        resource, registered = await self._find(thing), await self.registered_owner(thing)
        # Asking about everyone under every agent would take hours in a large kernel.
        others = {resource.owner} if resource and registered else everyone
        writers = await spaces.writers_of(self._api, *space, logged, others)
        if not (resource or writers or await spaces.has_documents(self._api, *space)):
            return None
        skills = await self._skills_in(space)
        involved = {registered, *(_somebody(skill.owner_user_id) for skill in skills)}
        return _space(thing, resource, writers, tuple(sorted(filter(None, involved))))

    async def _skills_in(self, space: Space) -> list[WrittenSkill]:
        """A space's skills go to whoever adopts it."""
        skills = await self._lists.skills()
        return [skill for skill in skills if (skill.team_id, skill.owner_agent_id) == space]

    async def _others(self, used_teams: set[str]) -> list[Holding]:
        lists = self._lists
        teams, holdings = {*used_teams, *await lists.teams()}, []
        for skill in await lists.skills():
            holding = await self._holding("skill", skill.skill_id, skill)
            writer = _somebody(skill.owner_user_id)
            traced = bool(holding.owner) or skill.team_id in teams
            holdings.append(replace(holding, involved=(writer,) if writer else (), traced=traced))
        for records in await few_at_a_time(lists.knowledge, sorted(teams)):
            holdings += [await self._holding("knowledge", r.knowledge_id, r) for r in records]
        for prompt in await lists.prompts():
            holdings.append(await self._holding("prompt", prompt.memory_prompt_id, prompt))
        return holdings

    async def _holding(self, kind: str, id: str, record: Struct) -> Holding:
        resource = await self._directory(NOBODY).describe(kind, asdict(record))
        return Holding(thing=Thing(kind, (id,)), owner=_owner_of(resource))

    async def _find(self, thing: Thing) -> Resource | None:
        parts = dict(zip(self.kinds[thing.kind], thing.id, strict=True))
        ref = Ref(thing.kind, parts.get("id"), parts.get("team"), parts.get("agent"))
        return await self._directory(NOBODY).find(ref)

    def _directory_for(self, user: str) -> Directory:
        lookups = Lookups(self._site, self._api, LookupCache(self._facts))
        # With no keyring grants go unread, and no key is minted in the kernel.
        relations = Relations(Actor(self._site.tenant, user), lookups, Keyring(None))
        return KernelDirectory(lookups, relations, self._users)


def _memory(team: str, agent: str) -> Thing:
    return Thing("memory", (team, agent))


def _space(
    thing: Thing, resource: Resource | None, writers: tuple[str, ...], involved: tuple[str, ...]
) -> Holding:
    return Holding(
        thing=thing,
        owner=resource.owner if resource else None,
        is_space=True,
        writers=writers,
        filed_under=resource.stored.user if resource else None,
        involved=involved,
        traced=bool(resource or writers),
    )


def _owner_of(resource: Resource | None) -> str | None:
    return _somebody(resource.owner) if resource else None


def _somebody(user: str | None) -> str | None:
    return user if user and user != NOBODY else None
