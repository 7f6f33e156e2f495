"""Owners, visibility, members and bindings, read from the kernel's metadata.

A memory is whatever lies under one team and agent, and it belongs to that agent's owner. Its
asset record only adds a visibility, and only if it is genuine: anyone can register an asset
under an id that has become free.
"""

import math
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from memwarden.directory.tencentdb.api import PAGE_SIZE, Api
from memwarden.policy.model import Actor, Ref, Resource

_CHAT_MEMORY = "chat_memory"
_NO_GENUINE_ASSET = "unregistered"  # as a visibility that no rule knows, it shares with nobody


class _Agent(Struct):
    agent_id: str
    team_id: str
    owner_user_id: str
    status: str


class _Asset(Struct):
    asset_id: str
    team_id: str
    owner_user_id: str
    asset_type: str
    visibility: str
    status: str
    expires_at: str | None = None


class _Team(Struct):
    team_id: str
    status: str


class _Binding(Struct):
    agent_id: str
    asset_id: str


class _Count(Struct):
    agent_id: str
    total: int


class _Counts(Struct):
    items: list[_Count]


class _Record(Struct):
    id: str
    team_id: str | None = None
    agent_id: str | None = None
    user_id: str | None = None


class KernelDirectory:
    def __init__(self, tenant: str, api: Api) -> None:
        self._tenant, self._api = tenant, api

    async def find(self, ref: Ref) -> Resource | None:
        match ref:
            case Ref("memory", None, str(team), str(agent)):
                return await self._memory(team, agent)
            case Ref("memory", str(asset_id)):
                return await self._memory_by_id(asset_id)
            case Ref("record", str(record_id), str(team), str(agent)):
                return await self._record(record_id, team, agent)
            case Ref("asset", str(asset_id)):
                return await self._asset(asset_id)
            case Ref("agent", str(agent_id)):
                return await self._agent(agent_id)
        return None

    async def is_member(self, user: str, resource: Resource) -> bool:
        # `team-member/get` answers only to members, and calls removed ones members still.
        async for team in self._api.walk("/v3/meta/team/list", _Team, user_id=user):
            if team.team_id == resource.team:
                return team.status == "active"
        return False

    async def has_borrowed(self, actor: Actor, resource: Resource) -> bool:
        user = actor.user
        listed = self._api.walk(
            "/v3/meta/agent/list",
            _Agent,
            team_id=resource.team,
            owner_user_id=user,
            status="active",
        )
        agents = [
            agent.agent_id
            async for agent in listed
            if (agent.team_id, agent.owner_user_id, agent.status) == (resource.team, user, "active")
            and actor.agent in (None, agent.agent_id)
        ]
        for start in range(0, len(agents), PAGE_SIZE):
            batch = agents[start : start + PAGE_SIZE]
            counts = await self._api.call(
                "/v3/meta/agent-fixed-asset/summary-by-agents",
                _Counts,
                agent_ids=batch,
                asset_id=resource.id,
            )
            # A count is only a hint: a kernel that ignored `asset_id` would count every binding.
            for count in counts.items:
                if count.total and count.agent_id in batch:
                    binding = _Binding(count.agent_id, resource.id)
                    if await self._exists(binding):
                        return True
        return False

    async def _exists(self, wanted: _Binding) -> bool:
        path = "/v3/meta/agent-fixed-asset/list"
        async for binding in self._api.walk(path, _Binding, agent_id=wanted.agent_id):
            if binding == wanted:
                return True
        return False

    async def _agent(self, agent_id: str) -> Resource | None:
        agent = await self._api.get("agent", _Agent, agent_id)
        if agent is None:
            return None
        return Resource(
            self._tenant, "agent", agent_id, agent.owner_user_id, team=agent.team_id, agent=agent_id
        )

    async def _asset(self, asset_id: str) -> Resource | None:
        asset = await self._api.get("asset", _Asset, asset_id)
        if asset is None:
            return None
        agent = await self._agent_named_by(asset)
        genuine = agent is not None and _is_genuine(asset, agent)
        return replace(self._describe(asset), agent=agent.agent_id if agent and genuine else None)

    async def _memory(self, team: str, agent_id: str) -> Resource | None:
        # Only this look-up keeps tenants apart on L2 and L3, which ignore the service id.
        agent = await self._api.get("agent", _Agent, agent_id)
        if agent is None or agent.team_id != team:
            return None
        asset = await self._api.get("asset", _Asset, _memory_id(team, agent_id))
        return self._memory_of(agent, asset)

    async def _memory_by_id(self, asset_id: str) -> Resource | None:
        asset = await self._api.get("asset", _Asset, asset_id)
        if asset is None:
            return None
        if asset.asset_type != _CHAT_MEMORY:
            return self._describe(asset)
        agent = await self._agent_named_by(asset)
        return self._memory_of(agent, asset) if agent else None

    async def _record(self, record_id: str, team: str, agent: str) -> Resource | None:
        """The kernel cannot fetch one L1 record, so its owner's are read until it turns up."""
        memory = await self._memory(team, agent)
        if memory is None:
            return None
        wanted = _Record(record_id, team, agent, memory.owner)
        async for record in self._api.walk(
            "/v3/atomic/query", _Record, team_id=team, agent_id=agent, user_id=memory.owner
        ):
            if record == wanted:
                return replace(memory, kind="record", id=record_id)
        return None

    async def _agent_named_by(self, asset: _Asset) -> _Agent | None:
        """The agent whose memory the kernel would clear, given this asset."""
        agent_id = asset.asset_id.removeprefix(_memory_id(asset.team_id, ""))
        if asset.asset_type != _CHAT_MEMORY or agent_id in ("", asset.asset_id):
            return None
        agent = await self._api.get("agent", _Agent, agent_id)
        return agent if agent and agent.team_id == asset.team_id else None

    def _memory_of(self, agent: _Agent, asset: _Asset | None) -> Resource:
        if asset and _is_genuine(asset, agent):
            return replace(self._describe(asset), kind="memory", agent=agent.agent_id)
        return Resource(
            self._tenant,
            "memory",
            _memory_id(agent.team_id, agent.agent_id),
            agent.owner_user_id,
            _NO_GENUINE_ASSET,
            agent.team_id,
            agent.agent_id,
            is_memory=True,
        )

    def _describe(self, asset: _Asset) -> Resource:
        return Resource(
            self._tenant,
            "asset",
            asset.asset_id,
            asset.owner_user_id,
            asset.visibility,
            asset.team_id,
            is_memory=asset.asset_type == _CHAT_MEMORY,
            shared_until=_shared_until(asset),
        )


def _memory_id(team: str, agent: str) -> str:
    return f"{_CHAT_MEMORY}-{team}-{agent}"


def _is_genuine(asset: _Asset, agent: _Agent) -> bool:
    return (
        asset.asset_id == _memory_id(agent.team_id, agent.agent_id)
        and asset.asset_type == _CHAT_MEMORY
        and asset.team_id == agent.team_id
        and asset.owner_user_id == agent.owner_user_id
    )


def _shared_until(asset: _Asset) -> float:
    if asset.status == "archived":
        return -math.inf
    if not asset.expires_at:
        return math.inf
    # The kernel stores any text here. One that is no date must not mean "for ever".
    try:
        expiry = datetime.fromisoformat(asset.expires_at)
    except ValueError:
        return -math.inf
    return expiry.replace(tzinfo=expiry.tzinfo or UTC).timestamp()
