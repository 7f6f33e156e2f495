"""What the Panel's own routes get wrong.

It reads an agent's first 20 bindings and then replaces them all. So bindings are changed here,
from the whole list, through the kernel's route and under that route's rules.
"""

from msgspec import Struct, structs

from memwarden.directory.interface import Turn
from memwarden.directory.tencentdb.hooks.access import verify_key, welcome
from memwarden.directory.tencentdb.hooks.envelope import answer, asked, data_of
from memwarden.directory.tencentdb.records import CHAT_MEMORY, Binding, memory_id
from memwarden.directory.tencentdb.resources import KernelDirectory
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed, made_reply
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import trim

_ALREADY_SIGNED_IN = "sso"
_UNBINDABLE = ("restricted", "task")  # the kernel refuses a set that holds one, whoever owns it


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


async def sign_in(kernel: KernelDirectory, turn: Turn) -> Parsed:
    """The page insists on a key, and someone who came through SSO may have none."""
    if turn.body.get("user_key") == _ALREADY_SIGNED_IN:
        return await welcome(kernel, turn)
    return await verify_key(kernel, turn)


async def allocate(kernel: KernelDirectory, turn: Turn) -> Parsed:
    request = asked(turn, _OneBlock)
    agent, block = request.agent_id, trim(request.block_id)
    bindings = await kernel.relations.bindings(agent)
    if any(binding.asset_id == block for binding in bindings):
        raise Refusal(Reason.ALREADY_BOUND)
    done = await _replace(kernel, turn, bindings, [Binding(agent, block)])
    return answer(turn, allocated=True, agent_id=agent, block_id=block) if done.succeeded else done


async def unbind(kernel: KernelDirectory, turn: Turn) -> Parsed:
    request = asked(turn, _OneBlock)
    agent, block = request.agent_id, trim(request.block_id)
    if block == request.own_memory:
        detail = "an agent's own memory stays bound"
        raise Refusal(Reason.BAD_FIELD, detail, code="CANNOT_UNBIND_SELF_CHAT_MEMORY")
    bindings = await kernel.relations.bindings(agent)
    kept = [binding for binding in bindings if binding.asset_id != block]
    if kept == bindings:
        raise Refusal(Reason.NOT_FOUND, "the agent is not bound to this", code="BINDING_NOT_FOUND")
    # Otherwise one such asset of the owner's own would keep everything else bound for ever.
    done = await _replace(kernel, turn, kept, [], also_drop=_UNBINDABLE)
    return answer(turn, unbound=True, agent_id=agent, block_id=block) if done.succeeded else done


async def set_borrowed(kernel: KernelDirectory, turn: Turn) -> Parsed:
    request = asked(turn, _Blocks)
    agent, own = request.agent_id, request.own_memory
    blocks = [block for block in dict.fromkeys(request.block_ids) if block != own]
    kept = [
        binding
        for binding in await kernel.relations.bindings(agent)
        if binding.asset_type != CHAT_MEMORY or binding.asset_id == own
    ]
    done = await _replace(kernel, turn, kept, [Binding(agent, block) for block in blocks])
    if not done.succeeded:
        return done
    return answer(turn, updated=True, agent_id=agent, block_ids=[own, *blocks])


async def count_own_agents(kernel: KernelDirectory, turn: Turn) -> Parsed:
    """What an agent is bound to, and how many skills it has, is for its owner to know."""
    overview = await turn.send()
    if not overview.succeeded:
        return overview
    data, own = data_of(overview), await kernel.relations.agents(turn.resources[0].id)
    if type(data["counts"]) is not dict:
        raise Refusal(Reason.BAD_REPLY, "the Panel's counts are not an object")
    data["counts"] = {agent: data["counts"][agent] for agent in own if agent in data["counts"]}
    return made_reply(turn.route, overview.message["body"])


async def _replace(
    kernel: KernelDirectory,
    turn: Turn,
    kept: list[Binding],
    added: list[Binding],
    also_drop: tuple[str, ...] = (),
) -> Parsed:
    """A binding to what is no longer lent is let go, as the kernel would refuse the whole set."""
    for binding in added:
        asset = await kernel.find(Ref("asset", binding.asset_id))
        if asset and not asset.is_memory and (await turn.decide(Action.BIND, asset)).allowed:
            raise Refusal(Reason.WRONG_KIND, code="NOT_CHAT_MEMORY")
    bindings = []
    for binding in kept:
        asset = await kernel.find(Ref("asset", binding.asset_id))
        is_wanted = asset is not None and asset.visibility not in also_drop
        if is_wanted and (await turn.decide(Action.BIND, asset)).allowed:
            bindings.append(structs.asdict(binding))
    body = {"agent_id": turn.resources[0].id, "bindings": [*bindings, *map(structs.asdict, added)]}
    return await turn.call("/v3/meta/agent-fixed-asset/set", body)
