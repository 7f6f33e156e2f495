"""How many calls reach the kernel for one read of a memory's messages."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import httpx

from conformance.clients import Access
from conformance.gateway import gateway_for, with_kernel_key
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface import acts
from conformance.surface.call import Reply, send
from conformance.surface.relay import relay
from conformance.world import Memory

PREFIX = "counted-"

Read = Callable[[Access, Memory, int], Reply]


def _by_kernel(access: Access, memory: Memory, limit: int) -> Reply:
    return send(access, "/v3/conversation/query", memory.scope | {"limit": limit})


def _by_panel(access: Access, memory: Memory, limit: int) -> Reply:
    return acts.panel(access, "layer", block_id=memory.id, layer="L0", limit=limit)


def run(stack: Stack) -> Iterator[Table]:
    table = Table("Kernel calls for a read: first / warm / repeated")
    ends = (
        [url for name, url in stack.instances.items() if name.startswith(PREFIX)]
        if stack.panel
        else []
    )
    panel, port = (stack.panel, httpx.URL(ends[0]).port) if ends else (None, 0)
    tenant = stack.tenant(PREFIX if panel else "conformance-")
    alice, bob = tenant.alice, tenant.bob
    if not panel:
        table.notes.append(f"No Panel was counted: that takes an instance named {PREFIX}*.")

    def cases() -> dict:
        """New memories for each column, or one would warm the next."""
        own, shared, lent = (acts.shared_memory(alice, v) for v in ("private", "team", "agent"))
        acts.borrow(agent, lent)
        return {"owner": (alice, own), "teammate": (bob, shared), "borrower": (bob, lent)}

    agent = bob.new_memory()
    with (
        relay(stack.kernel.endpoint, port) as (url, paths),
        gateway_for([tenant], url=url, panel=panel, kernel_keys=True) as sign_in,
    ):
        by_key = partial(with_kernel_key, sign_in=sign_in)
        columns = {"gateway": (_by_kernel, sign_in), "gateway, kernel key": (_by_kernel, by_key)}
        if panel:
            columns["gateway, Panel route"] = _by_panel, by_key
            columns["bare Panel"] = _by_panel, lambda person: replace(person.bare, endpoint=panel)
        for column, (read, access) in columns.items():
            for row, (person, memory) in cases().items():
                calls = []
                for limit in (10, 11, 11):  # another limit misses the cache of replies
                    paths.clear()
                    read(access(person), memory, limit).require()
                    calls.append(list(paths))
                first, warm, repeated = map(len, calls)
                held = column == "bare Panel" or (warm, repeated) == (1, 0)
                table.add(row, column, held, f"{first} / {warm} / {repeated}", str(calls[1:]))
    yield table
