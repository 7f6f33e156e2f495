"""How one actor stands to a resource: as member, admin, borrower, grantee or participant."""

from msgspec import Struct

from memwarden.directory.tencentdb.api import PAGE_SIZE, Api
from memwarden.directory.tencentdb.keys import Keyring
from memwarden.directory.tencentdb.lookups import Lookups
from memwarden.directory.tencentdb.records import (
    Agent,
    Binding,
    Grant,
    Member,
    Task,
    TaskLink,
    Team,
    agent_named_by,
)
from memwarden.policy.model import Actor, Relation, Resource
from memwarden.refusal import Reason, Refusal

_NO_KEY = (Reason.ADMIN_KEY_REQUIRED, Reason.KEY_LIMIT_REACHED, Reason.UNKNOWN_TO_KERNEL)
# What an asset of the same id stands for. Anyone may name an asset after an agent, and bind that.
_LENT_BY_ASSET = ("asset", "memory", "block", "log", "skill", "knowledge")


class _Count(Struct):
    agent_id: str
    total: int


class _Counts(Struct):
    items: list[_Count]


class Relations:
    def __init__(self, actor: Actor, lookups: Lookups, keyring: Keyring) -> None:
        self._actor, self._lookups, self._keyring = actor, lookups, keyring
        self._api, self._cache = lookups.api, lookups.cache

    async def holds(self, relation: Relation, resource: Resource) -> bool:
        team, user = resource.team, self._actor.user
        if team is None:
            return False
        match relation:
            case Relation.MEMBER:
                status = await self._cache.shared(("in", user, team), lambda: self._status(team))
                # An archived team shares nothing, but must stay within reach to be restored.
                return status == "active" or (status == "archived" and resource.kind == "team")
            case Relation.ADMIN:
                return await self._role(team) == "admin"
            case Relation.BORROWER:
                if resource.kind not in _LENT_BY_ASSET:
                    return False
                question = ("borrowed", user, self._actor.agent, team, resource.id)
                return await self._cache.shared(question, lambda: self._borrows(team, resource.id))
            case Relation.GRANTEE:
                return await self._is_grantee(team, resource)
            case Relation.PARTICIPANT:
                return await self._participates(team, resource)

    async def teams(self) -> dict[str, Team]:
        # `team-member/get` answers only to members, and calls removed ones members still.
        async def ask() -> dict[str, Team]:
            teams = await self._api.all("/v3/meta/team/list", Team, user_id=self._actor.user)
            return {team.team_id: team for team in teams}

        return await self._cache.per_request(("teams", self._actor.user), ask)

    async def agents(self, team: str) -> list[str]:
        """The actor's active ones. For an actor who is tied to one, only that."""
        wanted = {"team_id": team, "owner_user_id": self._actor.user, "status": "active"}

        async def ask() -> list[str]:
            return [
                agent.agent_id
                for agent in await self._api.all("/v3/meta/agent/list", Agent, **wanted)
                if all(getattr(agent, key) == value for key, value in wanted.items())
                and self._actor.agent in (None, agent.agent_id)
            ]

        question = ("agents", self._actor.user, self._actor.agent, team)
        return await self._cache.per_request(question, ask)

    async def bindings(self, agent: str) -> list[Binding]:
        listed = await self._api.all("/v3/meta/agent-fixed-asset/list", Binding, agent_id=agent)
        return [binding for binding in listed if binding.agent_id == agent]

    async def _status(self, team: str) -> str:
        found = (await self.teams()).get(team)
        return found.status if found else ""

    async def _role(self, team: str) -> str:
        user = self._actor.user

        async def ask() -> str:
            async with self._keyring.of_actor(self._actor, for_read=True) as key:
                member = await self._as(key).call(
                    "/v3/meta/team-member/get", Member, team_id=team, user_id=user
                )
            return member.role if member.status == "active" else ""

        return await self._cache.shared(("role", user, team), ask)

    async def _borrows(self, team: str, asset_id: str) -> bool:
        agents = await self.agents(team)
        for start in range(0, len(agents), PAGE_SIZE):
            batch = agents[start : start + PAGE_SIZE]
            counts = await self._api.call(
                "/v3/meta/agent-fixed-asset/summary-by-agents",
                _Counts,
                agent_ids=batch,
                asset_id=asset_id,
            )
            # A count is only a hint: a kernel that ignored `asset_id` would count every binding.
            for count in counts.items:
                if count.total and count.agent_id in batch:
                    bindings = await self.bindings(count.agent_id)
                    if any(binding.asset_id == asset_id for binding in bindings):
                        return True
        return False

    async def _is_grantee(self, team: str, resource: Resource) -> bool:
        """A grant that denies outweighs any that allow."""
        try:
            grants = await self._cache.shared(
                ("grants", resource.id), lambda: self._grants(resource)
            )
            effects = {grant.effect for grant in grants if await self._names_actor(grant, team)}
        except Refusal as refusal:
            if refusal.reason in _NO_KEY:
                return False
            raise
        return effects == {"allow"}

    async def _grants(self, resource: Resource) -> list[Grant]:
        # The kernel lists them only to the owner.
        async with self._keyring.minted(resource.owner, for_read=True) as key:
            grants = await self._as(key).all("/v3/meta/acl/list", Grant, asset_id=resource.id)
        return [
            each for each in grants if (each.asset_id, each.permission) == (resource.id, "read")
        ]

    async def _names_actor(self, grant: Grant, team: str) -> bool:
        match grant.subject_type:
            case "user":
                return grant.subject_id == self._actor.user
            case "team_role":
                return grant.subject_id == await self._role(team)
            case "agent":
                return await self._is_actors(grant.subject_id, team)
        return False

    async def _participates(self, team: str, resource: Resource) -> bool:
        """A task's participants are its creator and the owners of its agents.

        Only the resource's owner can choose the task: by naming it, or by creating one and
        linking the memory's agent to it.
        """
        named = resource.task and await self._lookups.task(resource.task, named_by_kernel=True)
        if named and named.team_id == team and await self._is_in(named):
            return True
        if agent := resource.is_memory and agent_named_by(resource.id, team):
            for task in await self._tasks_by(resource.owner, team):
                if agent in await self._linked(task) and await self._is_in(task):
                    return True
        return False

    async def _tasks_by(self, creator: str, team: str) -> list[Task]:
        tasks = await self._cache.shared(
            ("tasks", creator, team),
            lambda: self._api.all(
                "/v3/meta/task/list", Task, team_id=team, creator_user_id=creator
            ),
        )
        return [task for task in tasks if (task.team_id, task.creator_user_id) == (team, creator)]

    async def _linked(self, task: Task) -> list[str]:
        links = await self._cache.shared(
            ("links", task.task_id),
            lambda: self._api.all("/v3/meta/task-agent/list", TaskLink, task_id=task.task_id),
        )
        return [
            link.agent_id
            for link in links
            if (link.task_id, link.status) == (task.task_id, "active")
        ]

    async def _is_in(self, task: Task) -> bool:
        if task.creator_user_id == self._actor.user:
            return True
        for agent in await self._linked(task):
            if await self._is_actors(agent, task.team_id):
                return True
        return False

    async def _is_actors(self, agent_id: str, team: str) -> bool:
        agent = await self._lookups.agent(agent_id, team, named_by_kernel=True)
        return bool(agent and (agent.owner_user_id, agent.status) == (self._actor.user, "active"))

    def _as(self, key: str) -> Api:
        return Api(self._lookups.site, "admin_key", key)
