"""Single steps for the suites that tell a story."""

from typing import Any

from conformance.clients import Access
from conformance.surface.call import PANEL, Reply, send
from conformance.surface.skill_calls import document
from conformance.world import Memory, Person


def meta(access: Access, path: str, /, **body: Any) -> Reply:
    return send(access, f"/v3/meta/{path}", body)


def panel(access: Access, path: str, /, **body: Any) -> Reply:
    return send(access, f"{PANEL}chat-memory/{path}", body)


def shared_memory(owner: Person, visibility: str) -> Memory:
    """Its secret is both its persona and its asset's name."""
    memory = owner.new_memory()
    memory.bare("write_core", content=memory.secret)
    share(owner.bare, memory.id, visibility, name=memory.secret)
    return memory


def new_skill(agent: Memory, name: str, text: str) -> str:
    body = agent.scope | {"name": name, "content": document(name, text, text)}
    return send(agent.owner.bare, "/v3/skill/create", body).require()["skill_id"]


def share(access: Access, asset: str, visibility: str, **fields: str) -> None:
    meta(access, "asset/update", asset_id=asset, visibility=visibility, **fields).require()


def bind(access: Access, agent: Memory, assets: dict[str, str]) -> Reply:
    """`assets` gives each id's type. The first has the highest priority, so it is listed first."""
    bindings = [
        {"asset_id": asset, "asset_type": kind, "created_by": agent.owner.id, "priority": 900 - at}
        for at, (asset, kind) in enumerate(assets.items())
    ]
    return meta(access, "agent-fixed-asset/set", agent_id=agent.agent, bindings=bindings)


def borrow(agent: Memory, memory: Memory) -> None:
    bind(agent.owner.bare, agent, dict.fromkeys((agent.id, memory.id), "chat_memory")).require()


def persona(access: Access, memory: Memory) -> Reply:
    return send(access, "/v3/core/read", memory.scope)


def panel_persona(access: Access, memory: Memory) -> Reply:
    return panel(access, "layer", block_id=memory.id, layer="L3")
