"""Agents, and the chat-memory asset that stands for each one's memory."""

from typing import Annotated, Literal

from msgspec import Meta

from .access import named_user, require_creator, require_owner
from .assets import Visibility, insert_asset, remove_asset
from .bindings import insert_binding
from .call import Call, Name, Names, filters
from .documents import PERSONA
from .failure import Failure
from .scope import folder_of, require_selection, trimmed
from .store import Instance, Row, created_now, new_id, pick

Status = Literal["active", "inactive"]

EDITABLE = {
    "name": str,
    "description": str,
    "prompt": str,
    "visibility": Visibility,
    "status": Status,
    "metadata_json": str,
}
DEFAULTS = {
    "description": None,
    "prompt": None,
    "visibility": "team",
    "status": "active",
    "metadata_json": "{}",
}
DEFAULT_AGENT = {
    "description": "An assistant for everyday work.",
    "prompt": "",
    "metadata_json": '{"ui":{"role_prompt":"","rules_prompt":""}}',
}


def ensure_memory_asset(db: Instance, agent: Row) -> None:
    if db.assets.get(_memory_id(agent)):
        return
    memory = {"asset_id": _memory_id(agent), "asset_type": "chat_memory"}
    details = {"name": f"Memory of {agent['name']}", "source_type": "auto"}
    state = {"visibility": "private", "status": "active"}
    insert_asset(db, memory | details | state | pick(agent, "team_id", "owner_user_id"))
    insert_binding(db, agent, memory | {"created_by": agent["owner_user_id"]})


def ensure_default_agent(db: Instance, team_id: str, user: Row) -> None:
    name = f"default-agent-{user['username']}"
    fields = {"team_id": team_id, "owner_user_id": user["user_id"], "name": name}
    if not db.agents.find(**fields, status="active"):
        _insert_agent(db, DEFAULT_AGENT | fields)


def create_agent(call: Call, team_id: Name, owner_user_id: Name, name: Name) -> Row:
    fields = {"team_id": team_id, "owner_user_id": owner_user_id, "name": name}
    fields |= call.optional(EDITABLE)
    require_creator(call, fields)
    return _insert_agent(call.db, fields)


def get_agent(call: Call, agent_id: Name) -> Row:
    # Fault: any user may read any agent, prompt included.
    return call.db.agents.need(agent_id)


def list_agents(
    call: Call, team_id: str = "", owner_user_id: str = "", owner_user_key: str = ""
) -> Row:
    where = call.optional({"status": Status, "name": Name})
    owner = owner_user_id if team_id else named_user(call.db, owner_user_id, owner_user_key)
    return call.page(call.db.agents.find(**where, **filters(team_id=team_id, owner_user_id=owner)))


def update_agent(call: Call, agent_id: Name) -> Row:
    changes = call.optional(EDITABLE)
    return call.db.agents.update(require_owner(call, call.db.agents.need(agent_id)), changes)


def archive_agent(call: Call, agent_id: Name) -> Row:
    agent = require_owner(call, call.db.agents.need(agent_id))
    _erase_memory(call.db, agent)
    remove_asset(call.db, _memory_id(agent))
    return call.db.agents.update(agent, {"status": "inactive"})


def delete_agents(call: Call, agent_ids: Names) -> Row:
    for agent in [require_owner(call, call.db.agents.need(agent_id)) for agent_id in agent_ids]:
        # Fault: unlike archiving, this leaves the memory readable.
        call.db.links.remove_where(agent_id=agent["agent_id"])
        call.db.bindings.remove_where(agent_id=agent["agent_id"])
        remove_asset(call.db, _memory_id(agent))
    return call.db.agents.remove_each(agent_ids)


def clear_memories(
    call: Call, memory_ids: Annotated[list[str], Meta(min_length=1, max_length=100)]
) -> Row:
    ids = trimmed(memory_ids)
    require_selection(*ids)
    # One bad id refuses the whole batch. Fault: nothing asks who owns the memory.
    agents = [_agent_behind(call.db, memory_id) for memory_id in ids]
    return {"items": [_erase_memory(call.db, agent) for agent in agents], "all_cleared": True}


def _memory_id(agent: Row) -> str:
    return f"chat_memory-{agent['team_id']}-{agent['agent_id']}"


def _insert_agent(db: Instance, fields: Row) -> Row:
    agent = db.agents.put({"agent_id": new_id("agt")} | DEFAULTS | fields | created_now())
    ensure_memory_asset(db, agent)
    return agent


def _agent_behind(db: Instance, memory_id: str) -> Row:
    if not (asset := db.assets.get(memory_id)):
        raise Failure(404, f"there is no asset {memory_id}")
    if asset["asset_type"] != "chat_memory":
        raise Failure(400, f"{memory_id} holds no chat memory")
    # Fault: only the id links the two, so a teammate who takes a freed id "owns" this memory.
    for agent in db.agents.find(team_id=asset["team_id"]):
        if _memory_id(agent) == memory_id:
            return agent
    raise Failure(404, f"no agent in the asset's team matches {memory_id}")


def _erase_memory(db: Instance, agent: Row) -> Row:
    """Remove all four layers, for every user who wrote to the agent."""
    ids = pick(agent, "team_id", "agent_id")
    personas = db.documents.remove_where(folder=folder_of(**ids), path=PERSONA)
    db.documents.remove_where(folder=folder_of(**ids))
    return {
        "memory_id": _memory_id(agent),
        "cleared": True,
        "l0_deleted": db.messages.remove_where(**ids),
        "l1_deleted": db.facts.remove_where(**ids),
        "profile_deleted": personas,  # The real kernel does not count scenario files either.
    }
