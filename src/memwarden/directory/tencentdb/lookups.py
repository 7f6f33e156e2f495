"""Single records, from the kernel or the ledger, each asked for once."""

from typing import TypeVar

from msgspec import Struct

from memwarden.directory.interface import Site
from memwarden.directory.lookup_cache import Ask, LookupCache
from memwarden.directory.tencentdb.api import Api, unreadable_reply
from memwarden.directory.tencentdb.records import (
    Agent,
    Asset,
    Knowledge,
    Log,
    Prompt,
    Row,
    Skill,
    Task,
    Team,
)
from memwarden.policy.model import Shelf
from memwarden.state.claims import Claim

T = TypeVar("T")

_NO_SKILL = (40401, 404)  # the second where skills are switched off


class _Versions(Struct):
    items: list[Skill]


def claim_id(site: Site, kind: str, *parts: str) -> tuple[str, ...]:
    """L2, L3 and skills have one space of ids for all service ids, so one claim covers them all."""
    return parts if kind in ("memory", "skill") else (site.config.service_id or "", *parts)


class Lookups:
    """`named_by_kernel` says that an id came from a reply, so its absence can be remembered."""

    def __init__(self, site: Site, api: Api, cache: LookupCache) -> None:
        self.site, self.api, self.cache = site, api, cache

    async def team(self, team_id: str) -> Team | None:
        return await self._entity("team", Team, team_id, named_by_kernel=False)

    async def task(self, task_id: str, *, named_by_kernel: bool = False) -> Task | None:
        return await self._entity("task", Task, task_id, named_by_kernel=named_by_kernel)

    async def asset(self, asset_id: str, *, named_by_kernel: bool = False) -> Asset | None:
        return await self._entity("asset", Asset, asset_id, named_by_kernel=named_by_kernel)

    async def agent(
        self, agent_id: str, team: str | None, *, named_by_kernel: bool = False
    ) -> Agent | None:
        agent = await self._entity("agent", Agent, agent_id, named_by_kernel=named_by_kernel)
        return agent if agent and team in (None, agent.team_id) else None

    async def skill(self, skill_id: str) -> Skill | None:
        # `skill/get` would register an asset as it went.
        async def ask() -> Skill | None:
            versions = await self.api.find(
                "/v3/skill/versions",
                _Versions,
                _NO_SKILL,
                skill_id=skill_id,
                pagination={"limit": 1},
            )
            return versions.items[0] if versions and versions.items else None

        return await self._by_id("skill_id", skill_id, ask)

    async def knowledge(self, knowledge_id: str) -> Knowledge | None:
        return await self._other("/v3/knowledge/get", Knowledge, "knowledge_id", knowledge_id)

    async def prompt(self, prompt_id: str) -> Prompt | None:
        return await self._other("/v3/memory-prompt/get", Prompt, "memory_prompt_id", prompt_id)

    async def log(self, log_id: str) -> Log | None:
        return await self._other("/v3/memory-generation-log/get", Log, "log_id", log_id)

    async def has_row(self, row_id: str, shelf: Shelf) -> bool:
        """The kernel cannot fetch one L1 record, so its owner's are read until it turns up."""
        wanted = Row(row_id, shelf.team, shelf.agent, shelf.user)
        async for row in self.api.walk(
            "/v3/atomic/query", Row, team_id=shelf.team, agent_id=shelf.agent, user_id=shelf.user
        ):
            if row == wanted:
                return True
        return False

    async def claim(self, kind: str, *parts: str) -> Claim | None:
        id = claim_id(self.site, kind, *parts)
        return await self.cache.shared(
            ("claim", kind, id), lambda: self.site.ledger.claim_on(kind, id)
        )

    async def _entity(
        self, entity: str, shape: type[T], entity_id: str, *, named_by_kernel: bool
    ) -> T | None:
        cache = self.cache.shared_even_if_absent if named_by_kernel else self.cache.shared
        return await cache((entity, entity_id), lambda: self.api.get(entity, shape, entity_id))

    async def _other(self, path: str, shape: type[T], id_field: str, value: str) -> T | None:
        return await self._by_id(
            id_field, value, lambda: self.api.find(path, shape, (404,), **{id_field: value})
        )

    async def _by_id(self, id_field: str, value: str, ask: Ask[T | None]) -> T | None:
        found = await self.cache.shared((id_field, value), ask)
        if found and getattr(found, id_field) != value:
            raise unreadable_reply(f"a look-up by {id_field}")
        return found
