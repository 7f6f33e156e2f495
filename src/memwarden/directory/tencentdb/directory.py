"""Who owns each kind of thing in the kernel, and with whom they share it.

A memory is whatever lies under one team and agent, and it belongs to that agent's owner, as do
the agent's skills. An asset record only adds a visibility, and only if it is genuine: anyone can
register an asset under an id that has become free. What has no agent belongs to nobody until it
is adopted.
"""

from typing import Any

from msgspec.structs import replace

from memwarden.directory.interface import Directory
from memwarden.directory.tencentdb import records
from memwarden.directory.tencentdb.api import convert
from memwarden.directory.tencentdb.lookups import Lookups
from memwarden.directory.tencentdb.records import CHAT_MEMORY, agent_named_by, memory_id
from memwarden.directory.tencentdb.relations import Relations
from memwarden.directory.tencentdb.users import Users
from memwarden.policy.model import Ref, Relation, Resource, Shelf
from memwarden.state.claims import Claim
from memwarden.wire.http import trim

_UNREGISTERED = "unregistered"  # as a visibility that no rule knows, it shares with nobody

RECORDS: dict[str, type[Any]] = {
    "team": records.Team,
    "agent": records.Agent,
    "task": records.Task,
    "asset": records.Asset,
    "skill": records.Skill,
    "knowledge": records.Knowledge,
    "prompt": records.Prompt,
    "setting": records.Setting,
    "log": records.Log,
}


class KernelDirectory(Directory):
    def __init__(self, lookups: Lookups, relations: Relations, users: Users) -> None:
        self.lookups, self.relations, self.users = lookups, relations, users
        self._tenant = lookups.site.tenant

    async def find(self, ref: Ref) -> Resource | None:
        lookups = self.lookups
        record: object
        match ref:
            case Ref("memory", None, str(team), str(agent)):
                return await self._memory(team, agent)
            case Ref("memory" | "block" as kind, str(id)):
                return await self._memory_by_id(id, kind)
            case Ref("asset", str(id)):
                return await self._asset_with_agent(id)
            case Ref("agent", str(id), team):
                record = await lookups.agent(id, team)
            case Ref("team", str(id)):
                record = await lookups.team(id)
            case Ref("task", str(id)):
                record = await lookups.task(id)
            case Ref("skill", str(id)):
                record = await lookups.skill(id)
            case Ref("knowledge", str(id)):
                record = await lookups.knowledge(id)
            case Ref("prompt" | "log" as kind, str(id)) if id == trim(id):
                record = await (lookups.prompt if kind == "prompt" else lookups.log)(id)
            case _:
                return None
        return await self._resource(record)

    async def find_within(self, ref: Ref, outer: Resource) -> Resource | None:
        return await row_within(self.lookups, ref, outer)

    async def describe(self, kind: str, record: Any) -> Resource | None:
        return await self._resource(convert(f"a call for a {kind}", record, RECORDS[kind]))

    async def holds(self, relation: Relation, resource: Resource) -> bool:
        return await self.relations.holds(relation, resource)

    async def _resource(self, record: object) -> Resource | None:
        tenant = self._tenant
        match record:
            case records.Team(id, owner):
                return Resource(tenant, "team", id, owner, "team", id)
            case records.Agent(id, team, owner, _, visibility):
                shown = "team" if visibility == "team" else "private"
                return Resource(tenant, "agent", id, owner, shown, team, id)
            case records.Task(id, team, creator):
                return Resource(tenant, "task", id, creator, "team", team)
            case records.Asset():
                return await self._asset(record)
            case records.Skill():
                return await self._skill(record)
            case records.Knowledge():
                return await self._knowledge(record)
            case records.Prompt(id):
                claim = await self.lookups.claim("prompt", id)
                holder = claim.owner if claim else record.creator
                return Resource(tenant, "prompt", id, holder) if holder else None
            case records.Setting(str(team), str(agent)) if agent:
                memory = await self._memory(team, agent, named_by_kernel=True)
                return memory and replace(memory, kind="setting", visibility="private")
            case records.Setting(str(team)) if team:
                whole = await self._resource(await self.lookups.team(team))
                return whole and replace(whole, kind="setting")
            case records.Log(id, layer, str(team), str(agent), user):
                memory = await self._memory(team, agent, named_by_kernel=True)
                # Rows that a guest once wrote under this agent are not part of its memory.
                if memory and (layer != "l1" or user == memory.stored.user):
                    return replace(memory, kind="log")
        return None

    async def _memory(
        self, team: str, agent_id: str, *, named_by_kernel: bool = False
    ) -> Resource | None:
        # Only this look-up keeps tenants apart on L2 and L3, which ignore the service id.
        agent = await self.lookups.agent(agent_id, team, named_by_kernel=named_by_kernel)
        if agent is None:
            claim = await self.lookups.claim("memory", team, agent_id)
            return adopted_memory(claim) if claim else None
        id, owner = memory_id(team, agent_id), agent.owner_user_id
        memory = Resource(self._tenant, "memory", id, owner, _UNREGISTERED, team, agent_id, True)
        return await self._as_registered(memory)

    async def _memory_by_id(self, asset_id: str, kind: str) -> Resource | None:
        asset = await self.lookups.asset(asset_id)
        # The kernel and its Panel trim an id before they act on it.
        if asset is None or asset_id != trim(asset_id):
            return None
        if asset.asset_type != CHAT_MEMORY:
            return await self._asset(asset)
        if kind == "block" and not asset_id.startswith(f"{CHAT_MEMORY}-"):  # it has no content
            return replace(await self._asset(asset), kind=kind)
        agent = await self._agent_of(asset)
        memory = await self._memory(agent.team_id, agent.agent_id) if agent else None
        return memory and replace(memory, kind=kind)

    async def _asset_with_agent(self, asset_id: str) -> Resource | None:
        asset = await self.lookups.asset(asset_id)
        if asset is None:
            return None
        agent = await self._agent_of(asset)
        if agent and agent.owner_user_id == asset.owner_user_id:
            return replace(await self._asset(asset), agent=agent.agent_id)
        return await self._asset(asset)

    async def _agent_of(self, asset: records.Asset) -> records.Agent | None:
        agent_id = agent_named_by(asset.asset_id, asset.team_id)
        if asset.asset_type != CHAT_MEMORY or agent_id is None:
            return None
        return await self.lookups.agent(agent_id, asset.team_id)

    async def _asset(self, asset: records.Asset) -> Resource:
        return Resource(
            self._tenant,
            "asset",
            asset.asset_id,
            asset.owner_user_id,
            asset.visibility,
            asset.team_id,
            is_memory=asset.asset_type == CHAT_MEMORY,
            shared_until=asset.shared_until,
            task=asset.task or await self._skills_task(asset),
        )

    async def _skills_task(self, asset: records.Asset) -> str | None:
        """A skill's record is shared with the same task as the skill, if both are one person's."""
        if (asset.asset_type, asset.visibility) != ("skill", "task"):
            return None
        skill = await self.find(Ref("skill", asset.asset_id))
        if skill and (skill.team, skill.owner) == (asset.team_id, asset.owner_user_id):
            return skill.task
        return None

    async def _skill(self, skill: records.Skill) -> Resource | None:
        id, team, agent_id = skill.skill_id, skill.team_id, skill.owner_agent_id
        # Skills ignore the service id, so here too the agent tells whose tenant's they are.
        if agent := await self.lookups.agent(agent_id, team, named_by_kernel=True):
            owner = agent.owner_user_id
        elif claim := (
            await self.lookups.claim("skill", id)
            or await self.lookups.claim("memory", team, agent_id)
        ):
            owner = claim.owner
        else:
            return None
        return await self._as_registered(
            Resource(
                self._tenant, "skill", id, owner, _UNREGISTERED, team, agent_id, task=skill.task_id
            )
        )

    async def _knowledge(self, knowledge: records.Knowledge) -> Resource | None:
        id, team = knowledge.knowledge_id, knowledge.team_id
        claim = await self.lookups.claim("knowledge", id)
        owner = claim.owner if claim else knowledge.user_id
        if not owner:
            asset = await self.lookups.asset(id, named_by_kernel=True)
            if asset is None or asset.team_id != team:
                return None
            owner = asset.owner_user_id
        return await self._as_registered(
            Resource(self._tenant, "knowledge", id, owner, _UNREGISTERED, team)
        )

    async def _as_registered(self, resource: Resource) -> Resource:
        """With the sharing of its asset record, if that is genuine."""
        asset = await self.lookups.asset(resource.id, named_by_kernel=True)
        if (
            asset is None
            or (asset.team_id, asset.owner_user_id) != (resource.team, resource.owner)
            or (asset.asset_type == CHAT_MEMORY) != resource.is_memory
        ):
            return resource
        return replace(
            resource,
            visibility=asset.visibility,
            shared_until=asset.shared_until,
            task=asset.task or resource.task,
        )


def adopted_memory(claim: Claim) -> Resource:
    team, agent = claim.id
    shelf = Shelf(team, agent, claim.filed_under) if claim.filed_under else None
    id = memory_id(team, agent)
    memory = Resource(claim.tenant, "memory", id, claim.owner, _UNREGISTERED, team, agent, True)
    return replace(memory, shelf=shelf, session_owner=records.adopted_session_owner(team, agent))


async def row_within(lookups: Lookups, ref: Ref, memory: Resource) -> Resource | None:
    if ref.id and memory.agent and await lookups.has_row(ref.id, memory.stored):
        return replace(memory, kind=ref.kind, id=ref.id)
    return None
