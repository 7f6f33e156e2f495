"""Writes that are judged by their effect on what others own or may read."""

from collections.abc import Iterable

from msgspec import Struct

from memwarden.directory.interface import HookCall
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.hooks.envelope import body_as
from memwarden.directory.tencentdb.lookups import claim_id
from memwarden.directory.tencentdb.records import CHAT_MEMORY, Agent, Asset, Task, agent_named_by
from memwarden.policy.model import Ref
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id, trim


class _NewAsset(Struct):
    asset_id: str
    team_id: str


class _NewKnowledge(Struct):
    knowledge_id: str


async def register_asset(directory: KernelDirectory, call: HookCall) -> Parsed:
    """An asset record shares whatever has its id, so the id must be nobody else's."""
    new = body_as(call, _NewAsset)
    id = _require_plain(new.asset_id, "asset_id")
    if id.startswith(f"{CHAT_MEMORY}-"):
        # Content outlives its agent and its asset, so the id of one that is gone stays closed.
        agent_id = agent_named_by(id, new.team_id)
        agent = await directory.lookups.agent(agent_id, new.team_id) if agent_id else None
        if agent is None or agent.owner_user_id != call.actor.user:
            raise Refusal(Reason.ID_RESERVED)
    if await directory.lookups.asset(id):
        raise Refusal(Reason.ID_RESERVED)
    await _reserve_unless_anothers(directory, call, id)
    return await call.send()


async def register_knowledge(directory: KernelDirectory, call: HookCall) -> Parsed:
    """The kernel overwrites a record that has this id, whoever's it is."""
    id = _require_plain(body_as(call, _NewKnowledge).knowledge_id, "knowledge_id")
    asset = await directory.lookups.asset(id)
    if id.startswith(f"{CHAT_MEMORY}-") or (asset and asset.owner_user_id != call.actor.user):
        raise Refusal(Reason.ID_RESERVED)
    await _reserve_unless_anothers(directory, call, id)
    return await call.send()


async def retire_ids(directory: KernelDirectory, call: HookCall) -> Parsed:
    """What was made before the gateway came has no claim yet, and its id is about to be free."""
    await _reserve(directory, call, (resource.id for resource in call.resources))
    return await call.send()


async def keep_readers(directory: KernelDirectory, call: HookCall) -> Parsed:
    """A skill's own task can decide who reads it, and a token tied to an agent may not share."""
    skill, task = call.resources[0], call.body.get("task_id")
    if call.actor.agent and skill.visibility == "task" and task not in (None, skill.task):
        asset = await directory.lookups.asset(skill.id)
        if not (asset and asset.task):
            raise Refusal(Reason.OTHER_AGENT)
    return await call.send()


async def delete_teams(directory: KernelDirectory, call: HookCall) -> Parsed:
    """The kernel removes a team's assets, agents and tasks with it."""
    api, assets = directory.lookups.api, []
    for team in call.resources:
        assets += await api.all("/v3/meta/asset/list", Asset, team_id=team.id)
        agents = await api.all("/v3/meta/agent/list", Agent, team_id=team.id, status="active")
        tasks = await api.all("/v3/meta/task/list", Task, team_id=team.id)
        owners = {
            *(asset.owner_user_id for asset in assets),
            *(agent.owner_user_id for agent in agents),
            *(task.creator_user_id for task in tasks),
        }
        if owners - {call.actor.user}:
            raise Refusal(Reason.TEAM_IN_USE)
    await _reserve(directory, call, (asset.asset_id for asset in assets))
    return await call.send()


def _require_plain(id: str, field: str) -> str:
    if not is_id(id) or id != trim(id):
        detail = f"body.{field} must be 1 to 512 printable characters, and not padded"
        raise Refusal(Reason.BAD_FIELD, detail)
    return id


async def _reserve_unless_anothers(directory: KernelDirectory, call: HookCall, id: str) -> None:
    for kind, look_up in (
        ("skill", directory.lookups.skill),
        ("knowledge", directory.lookups.knowledge),
    ):
        if await look_up(id):
            named = await directory.find(Ref(kind, id))
            if named is None or named.owner != call.actor.user:
                raise Refusal(Reason.ID_RESERVED)
    if not await _reserve(directory, call, [id]):
        raise Refusal(Reason.ID_RESERVED)


async def _reserve(directory: KernelDirectory, call: HookCall, ids: Iterable[str]) -> bool:
    site = directory.lookups.site
    return await site.ledger.reserve(
        "id", (claim_id(site, "id", id) for id in ids), call.actor.user
    )
