"""A graph without a model, which reports whom it works for and what it remembers of them.

The server imports this file in its own venv.
"""

import asyncio
import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    remember: str
    gate: str  # the run waits until the store has this key under "gates"


@dataclass
class Context:
    user_id: str = "nobody"
    tenant_id: str = "none"


async def recall(state: State, config, runtime: Runtime[Context]):
    store, user = runtime.store, runtime.context.user_id
    while state.get("gate") and not await store.aget(("gates",), state["gate"]):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    if text := state.get("remember"):
        await store.aput(("memories", user), text, {"text": text})
    seen = {
        "user": user,
        "configured": config["configurable"].get("user_id"),
        "tenant": runtime.context.tenant_id,
        "memories": sorted(item.value["text"] for item in await store.asearch(("memories", user))),
    }
    return {"log": [seen], "remember": "", "gate": ""}


def chain(name, node):
    return StateGraph(State, context_schema=Context).add_node(name, node).add_edge(START, name)


graph = chain("recall", recall).compile()
nested = chain("inner", graph).compile()
