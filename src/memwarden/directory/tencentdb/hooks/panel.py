"""What the Panel's own routes get wrong.

It reads an agent's first 20 bindings and then replaces them all. So bindings are changed here,
from the whole list, through the kernel's route and under that route's rules.
"""

from msgspec import Struct, structs

from memwarden.directory.interface import HookCall
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.hooks.access import answer_with_own_user, verify_key
from memwarden.directory.tencentdb.hooks.envelope import answer, body_as, data_of
from memwarden.directory.tencentdb.records import CHAT_MEMORY, Binding, memory_id
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed, made_reply
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import trim

_ALREADY_SIGNED_IN = "sso"
_UNBINDABLE = ("restricted", "task")  # the kernel refuses a set that holds one, whoever owns it
_KNOWLEDGE = ("llm_wiki", "code_graph")


class _Agent(Struct):
    team_id: str
    agent_id: str

    @property
    def own_memory(self) -> str:
        return memory_id(self.team_id, self.agent_id)


class _OneBlock(_Agent):
    block_id: str


class _Blocks(_Agent):
    block_ids: list[str] = []


class _Knowledge(Struct):
    agent_id: str
    knowledge_id: str


async def sign_in(directory: KernelDirectory, call: HookCall) -> Parsed:
    """The page insists on a key, and someone who came through SSO may have none."""
    if call.body.get("user_key") == _ALREADY_SIGNED_IN:
        return await answer_with_own_user(directory, call)
    return await verify_key(directory, call)


async def allocate(directory: KernelDirectory, call: HookCall) -> Parsed:
    request = body_as(call, _OneBlock)
    agent, block = request.agent_id, trim(request.block_id)
    done = await _add(directory, call, await _to_block(directory, call, block))
    return answer(call, allocated=True, agent_id=agent, block_id=block) if done.succeeded else done


async def unbind(directory: KernelDirectory, call: HookCall) -> Parsed:
    request = body_as(call, _OneBlock)
    agent, block = request.agent_id, trim(request.block_id)
    if block == request.own_memory:
        detail = "an agent's own memory stays bound"
        raise Refusal(Reason.BAD_FIELD, detail, code="CANNOT_UNBIND_SELF_CHAT_MEMORY")
    done = await _remove(directory, call, block)
    return answer(call, unbound=True, agent_id=agent, block_id=block) if done.succeeded else done


async def allocate_knowledge(directory: KernelDirectory, call: HookCall) -> Parsed:
    request = body_as(call, _Knowledge)
    agent, id = request.agent_id, trim(request.knowledge_id)
    kind = await _type_of(directory, call, id, _KNOWLEDGE, otherwise="NOT_KNOWLEDGE_ASSET")
    done = await _add(directory, call, Binding(agent, id, kind, injection_mode="tool"))
    return answer(call, allocated=True, agent_id=agent, knowledge_id=id) if done.succeeded else done


async def unbind_knowledge(directory: KernelDirectory, call: HookCall) -> Parsed:
    request = body_as(call, _Knowledge)
    agent, id = request.agent_id, trim(request.knowledge_id)
    done = await _remove(directory, call, id)
    return answer(call, unbound=True, agent_id=agent, knowledge_id=id) if done.succeeded else done


async def set_borrowed(directory: KernelDirectory, call: HookCall) -> Parsed:
    request = body_as(call, _Blocks)
    agent, own = request.agent_id, request.own_memory
    blocks = [block for block in dict.fromkeys(request.block_ids) if block != own]
    kept = [
        binding
        for binding in await directory.relations.bindings(agent)
        if binding.asset_type != CHAT_MEMORY or binding.asset_id == own
    ]
    added = [await _to_block(directory, call, block) for block in blocks]
    done = await _replace(directory, call, kept, added)
    if not done.succeeded:
        return done
    return answer(call, updated=True, agent_id=agent, block_ids=[own, *blocks])


async def count_own_agents(directory: KernelDirectory, call: HookCall) -> Parsed:
    """What an agent is bound to, and how many skills it has, is for its owner alone to know."""
    overview = await call.send()
    if not overview.succeeded:
        return overview
    data = data_of(overview)
    own = [] if call.actor.channel else await directory.relations.agents(call.resources[0].id)
    if type(data["counts"]) is not dict:
        raise Refusal(Reason.BAD_REPLY, "the Panel's counts are not an object")
    data["counts"] = {agent: data["counts"][agent] for agent in own if agent in data["counts"]}
    return made_reply(call.route, overview.message["body"])


async def _to_block(directory: KernelDirectory, call: HookCall, block: str) -> Binding:
    kind = await _type_of(directory, call, block, (CHAT_MEMORY,), otherwise="NOT_CHAT_MEMORY")
    return Binding(call.resources[0].id, block, kind)


async def _type_of(
    directory: KernelDirectory, call: HookCall, id: str, wanted: tuple[str, ...], *, otherwise: str
) -> str:
    """What may not be bound keeps its type to itself, and is refused when the set is judged."""
    record = await directory.lookups.asset(id)
    if record and record.asset_type in wanted:
        return record.asset_type
    if (await call.decide(Action.BIND, await directory.find(Ref("asset", id)))).allowed:
        raise Refusal(Reason.WRONG_KIND, code=otherwise)
    return wanted[0]


async def _add(directory: KernelDirectory, call: HookCall, new: Binding) -> Parsed:
    bindings = await directory.relations.bindings(new.agent_id)
    if any(binding.asset_id == new.asset_id for binding in bindings):
        raise Refusal(Reason.ALREADY_BOUND)
    return await _replace(directory, call, bindings, [new])


async def _remove(directory: KernelDirectory, call: HookCall, asset_id: str) -> Parsed:
    bindings = await directory.relations.bindings(call.resources[0].id)
    kept = [binding for binding in bindings if binding.asset_id != asset_id]
    if kept == bindings:
        raise Refusal(Reason.NOT_FOUND, "the agent is not bound to this", code="BINDING_NOT_FOUND")
    # Otherwise one such asset of the owner's own would keep everything else bound for ever.
    return await _replace(directory, call, kept, [], also_drop=_UNBINDABLE)


async def _replace(
    directory: KernelDirectory,
    call: HookCall,
    kept: list[Binding],
    added: list[Binding],
    also_drop: tuple[str, ...] = (),
) -> Parsed:
    """A binding to what is no longer lent is let go, as the kernel would refuse the whole set."""
    bindings = []
    for binding in kept:
        asset = await directory.find(Ref("asset", binding.asset_id))
        is_wanted = asset is not None and asset.visibility not in also_drop
        if is_wanted and (await call.decide(Action.BIND, asset)).allowed:
            bindings.append(structs.asdict(binding))
    body = {"agent_id": call.resources[0].id, "bindings": [*bindings, *map(structs.asdict, added)]}
    return await call.subrequest("/v3/meta/agent-fixed-asset/set", body)
