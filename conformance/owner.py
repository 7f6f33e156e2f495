"""An owner gets from the gateway what she gets from the bare kernel.

Reads ask both about one memory. Writes go to twin memories, one directly and one through the
gateway, and must leave them alike. Each twin has a tenant to itself, because the kernel lets
only the owner of a tenant's oldest fact update facts.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from conformance import owner_calls as calls
from conformance.clients import MEMORY_CLIENTS, METADATA_CLIENTS, SCOPE, Access, Outcome, parameters
from conformance.gateway import gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.world import Memory, Tenant, changes, fill, said, settle, wait_for

# Ids that the kernel makes up, and any time but those in 2020 and 2999 that the run chose.
GENERATED = re.compile(
    r"\b(msg|team|agt)-[a-z0-9]{10,12}\b|\bm_\d+_\w+|\b[0-9a-f]{8}-[0-9a-f-]{27}\b"
    r"|\b(?!2020|2999)\d{4}-\d\d-\d\dT[\d:.]+Z"
)

Request = Callable[[Access, Memory], Outcome]


@dataclass(frozen=True)
class Twins:
    client: str
    direct: Memory
    proxied: Memory
    gateway: Access


def run(stack: Stack) -> Iterator[Table]:
    tenants = [Tenant(stack.kernel) for _ in range(2 * len(MEMORY_CLIENTS))]
    memories = [tenant.alice.new_memory(secret="twin") for tenant in tenants]
    _give_history(memories)
    with gateway_for(tenants) as sign_in:
        # The gateway needs no kernel key from its callers, so this client has none.
        pairs = [
            Twins(client, direct, proxied, replace(sign_in(proxied.owner), user_key=None))
            for client, direct, proxied in zip(
                MEMORY_CLIENTS, memories[::2], memories[1::2], strict=True
            )
        ]
        yield _reads(pairs)
        yield _metadata(pairs)
        yield _limits(pairs[0])
        yield _writes(pairs)
    yield _coverage()


def _give_history(memories: list[Memory]) -> None:
    fill(memories)
    for memory in memories:
        for conversation in calls.HISTORY:
            memory.bare("add_conversation", **conversation)
    for memory in memories:
        wait_for(lambda m=memory: "work/plan.md" in m.layers()["L2"])
    settle(memories)


def _reads(pairs: list[Twins]) -> Table:
    table = Table("Owner, memory reads")
    for method, (required, options) in calls.READS.items():
        for option in [{}, *options]:
            for twins in pairs:
                if request := _request(twins.client, method, required | option):
                    _compare_read(table, _label(method, option), twins, request)
    return table


def _writes(pairs: list[Twins]) -> Table:
    table = Table("Owner, memory writes")
    for number, (method, arguments) in enumerate(calls.WRITES, 1):
        row = f"{number:2} {method}({', '.join(arguments)})"
        for twins in pairs:
            if request := _request(twins.client, method, arguments):
                _compare_write(table, row, twins, request)

    # Last, because the background work that it starts would blur the other comparisons.
    for twins in pairs:
        memory, news = twins.proxied, {"session_id": "last", "messages": [said("news: I moved")]}
        outcome = memory.call(twins.gateway, "add_conversation", client=twins.client, **news)
        [after] = settle([memory])
        reached = [layer for layer in after if "I moved" in str(after[layer])]
        held = not outcome.code and {"L0", "L1", "L2"} <= set(reached)
        table.add("a user's message is distilled", twins.client, held, " ".join(reached) or outcome)
    return table


def _metadata(pairs: list[Twins]) -> Table:
    table = Table("Owner, metadata")
    for client, pair in zip(METADATA_CLIENTS, pairs, strict=False):
        _metadata_calls(table, replace(pair, client=client))
    return table


def _metadata_calls(table: Table, twins: Twins) -> None:
    second = {memory: memory.owner.new_memory() for memory in (twins.direct, twins.proxied)}

    def meta(method: str, *arguments: Callable[[Memory], Any], **named: Any) -> Request:
        return lambda access, memory: access.meta(
            method, *(each(memory) for each in arguments), client=twins.client, **named
        )

    def agent(memory: Memory) -> str:
        return memory.agent

    def with_id(key: str, value: Callable[[Memory], Any], fields: dict) -> Callable[[Memory], dict]:
        return lambda memory: {key: value(memory), **fields}

    read, write = partial(_compare_read, table), partial(_compare_write, table)
    for fields in calls.ASSET_UPDATES:
        request = meta("update_asset", with_id("asset_id", lambda memory: memory.id, fields))
        write(_label("update_asset", fields), twins, request)
    for name, bindings in {
        "none": lambda _: [],
        "its own": lambda memory: [memory.binding()],
        "two, with priority and injection_mode": lambda memory: [
            memory.binding(priority=9, injection_mode="summary"),
            second[memory].binding(priority=1, injection_mode="tool"),
        ],
    }.items():
        method = "set_agent_fixed_assets"
        write(f"{method}({name})", twins, meta(method, agent, bindings))

    method = "list_agent_fixed_assets"
    for option in ({}, {"pagination": calls.PAGE}):
        read(_label(method, option), twins, meta(method, agent, **option))
    method = "list_agent_fixed_assets_with_detail"
    for option in ({}, calls.PAGE, {"apply_visibility_filter": True}):
        read(_label(method, option), twins, meta(method, with_id("agent_id", agent, option)))
    touch = {"touch_usage": True}
    write(_label(method, touch), twins, meta(method, with_id("agent_id", agent, touch)))
    method = "summarize_agent_fixed_assets_by_agents"
    agents = {"agent_ids": [twins.proxied.agent, second[twins.proxied].agent]}
    for fields in (agents, agents | {"asset_id": twins.proxied.id}):
        read(f"{method}({', '.join(fields)})", twins, meta(method, lambda _, f=fields: f))


def _limits(twins: Twins) -> Table:
    """The kernel takes these. Nobody owns what they name, or the route is closed."""
    table, scope = Table("Owner, refused by design"), twins.proxied.scope
    for name, method, arguments in [
        ("no ids at all", "query_conversation", {}),
        ("no team", "query_conversation", scope | {"team_id": None}),
        ("no agent", "query_conversation", scope | {"agent_id": None}),
        ("an agent that was never registered", "query_conversation", scope | {"agent_id": "mine"}),
        ("a closed route", "offload_query_mmd", {"session_id": "dinner"}),
    ]:
        bare, proxied = (
            access.memory(method, "v2", **arguments)
            for access in (twins.proxied.owner.bare, twins.gateway)
        )
        table.add(name, "v2: bare / gateway", proxied.refused, f"{bare} / {proxied}")
    return table


def _coverage() -> Table:
    table = Table("Owner, methods and arguments that were tried")
    made = [(m, required | each) for m, (required, rest) in calls.READS.items() for each in rest]
    made += calls.WRITES
    for client, kind in MEMORY_CLIENTS.items():
        methods = {name for name in vars(kind) if name[0] != "_"} - calls.NOT_COMPARED
        untried = {method: parameters(client, method) - set(SCOPE) for method in methods}
        for method, arguments in made:
            if _request(client, method, arguments):
                untried[method] -= set(arguments)
        missed = {m: names for m, names in untried.items() if names or m not in dict(made)}
        table.add("all on the open routes", client, not missed, missed or f"{len(methods)} methods")
    return table


def _request(client: str, method: str, arguments: dict[str, Any]) -> Request | None:
    accepted = parameters(client, method)
    if not accepted or not accepted >= set(arguments):
        return None

    def request(access: Access, memory: Memory) -> Outcome:
        values = {key: each(memory) if callable(each) else each for key, each in arguments.items()}
        return memory.call(access, method, client=client, **values)

    return request


def _compare_read(table: Table, row: str, twins: Twins, request: Request) -> None:
    memory = twins.proxied
    bare, proxied = request(memory.owner.bare, memory), request(twins.gateway, memory)
    held = not bare.code and bare == proxied
    seen = f"same, {_size(bare.data)}" if held else f"{bare} / {proxied}"
    table.add(row, twins.client, held, seen, f"bare {bare!r}, gateway {proxied!r}")


def _compare_write(table: Table, row: str, twins: Twins, request: Request) -> None:
    bare = _effect(request, twins.direct.owner.bare, twins.direct)
    proxied = _effect(request, twins.gateway, twins.proxied)
    held = bool(bare["changed"]) and not bare["code"] and _blurred(bare) == _blurred(proxied)
    seen = f"same change to {' '.join(bare['changed'])}" if held else "differs"
    table.add(row, twins.client, held, seen, f"bare {_blurred(bare)}, gateway {_blurred(proxied)}")


def _effect(request: Request, access: Access, memory: Memory) -> dict[str, Any]:
    before = memory.snapshot()
    memory.layers(access)  # fills the gateway's cache, which the write has to retire
    outcome = request(access, memory)
    read_back, after = memory.layers(access), memory.snapshot()
    changed = {part: after[part] for part in changes(before, after)}
    return vars(outcome) | {"changed": changed, "stale": changes(read_back, after)}


def _blurred(value: Any) -> Any:
    """Without what differs between twins: generated ids and times, and the order they impose."""
    match value:
        case dict():
            return {key: _blurred(each) for key, each in value.items()}
        case list():
            return sorted(map(_blurred, value), key=json.dumps)
        case str():
            return GENERATED.sub("*", value)
    return value


def _size(data: dict[str, Any]) -> str:
    if lists := [value for value in data.values() if isinstance(value, list)]:
        return f"{len(lists[0])} listed"
    return f"total {data['total']}" if "total" in data else f"{len(data['content'] or '')} chars"


def _label(method: str, arguments: dict[str, Any]) -> str:
    shown = (f"{k}={v!r}" if len(arguments) == 1 else k for k, v in arguments.items())
    return f"{method}({', '.join(shown)})"
