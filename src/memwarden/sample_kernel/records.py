"""L0 messages and L1 facts, which belong to a team, an agent and a user.

There is no language model: each user message becomes one fact and one line of the agent's notes.
"""

import secrets
from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from .agents import ensure_memory_asset
from .call import Call, Instant, Limit, Name, comparable, filters
from .documents import append_note
from .failure import Failure
from .generations import log_extraction
from .scope import Scope, loose_scope, require_selection, trimmed, typed_scope
from .search import Query, best_matches
from .store import Row, created_now, now_ms, omit, pick, timestamp

Ids = Annotated[list[str], Meta(min_length=1, max_length=5000)]


class Message(TypedDict):
    role: Literal["user", "assistant"]
    content: Annotated[str, Meta(min_length=1, max_length=8192)]
    timestamp: NotRequired[Instant]
    recorded_at: NotRequired[Instant]


def add_messages(
    call: Call,
    messages: Annotated[list[Message], Meta(min_length=1, max_length=100)],
    session_id: Name = "default",
) -> Row:
    scope = loose_scope(call)
    owner = {"team_id": "default", "task_id": ""} | scope.ids
    rows = [_message_row(message) | owner | {"session_id": session_id} for message in messages]
    # Fault: with an id that is not a string, nothing is stored and success is reported.
    if all(isinstance(value, str) for value in owner.values()):
        if agent := call.db.agents.first(**pick(owner, "team_id", "agent_id")):
            ensure_memory_asset(call.db, agent)
        for row in rows:
            call.db.messages.put(row)
        if said := [row["content"] for row in rows if row["role"] == "user"]:
            fact_ids = [call.db.facts.put(_fact_row(text) | owner)["id"] for text in said]
            append_note(call.db, scope, "\n".join(said))
            message_ids = [row["id"] for row in rows]
            log_extraction(call.db, owner | {"session_id": session_id}, message_ids, fact_ids)
    return {
        "accepted_ids": [row["id"] for row in rows],
        "accepted_versions": ["v1"] * len(rows),
        "total_count": len(rows),
    }


def query_messages(call: Call, session_id: str = "") -> Row:
    rows = _messages(call, typed_scope(call), session_id)
    page = call.page(sorted(rows, key=lambda row: row["said_at"], reverse=True))
    return {"messages": [omit(row, "said_at") for row in page["items"]], "total": page["total"]}


def count_messages(call: Call, session_id: Name | None = None) -> Row:
    return {"total": len(_messages(call, loose_scope(call), session_id))}


def search_messages(call: Call, query: Query, limit: Limit = 5, session_id: str = "") -> Row:
    rows = call.db.messages.find(**typed_scope(call).ids, **filters(session_id=session_id))
    hits = best_matches(rows, query, limit)
    # Fault: a hit does not say whose it is.
    return {"messages": [pick(hit, "id", "role", "content", "timestamp", "score") for hit in hits]}


def delete_messages(
    call: Call,
    message_ids: Ids | None = None,
    session_ids: Annotated[list[str], Meta(min_length=1, max_length=100)] | None = None,
    session_id: str = "",
) -> Row:
    ids = set(trimmed(message_ids or []))
    sessions = set(trimmed([*(session_ids or []), session_id]))
    require_selection(*ids, *sessions)
    # Fault: the selectors add up, so a session id beside message ids takes the whole session.
    rows = call.db.messages.find(**loose_scope(call).ids)
    chosen = (row for row in rows if row["id"] in ids or row["session_id"] in sessions)
    return {"deleted_count": call.db.messages.remove(chosen)}


def query_facts(call: Call, type: str = "") -> Row:
    return pick(call.page(_facts(call, typed_scope(call), type)), "items", "total")


def count_facts(call: Call, type: str = "") -> Row:
    return {"total": len(_facts(call, loose_scope(call), type))}


def search_facts(call: Call, query: Query, limit: Limit = 5, type: str = "") -> Row:
    rows = call.db.facts.find(**typed_scope(call).ids, **filters(type=type))
    return {"items": best_matches(rows, query, limit)}


def update_fact(call: Call, id: str, content: Annotated[str, Meta(max_length=8192)]) -> Row:
    scope = typed_scope(call)
    changes = {"id": id, "content": content} | call.optional({"background": str})
    if not (facts := call.db.facts.find()):
        raise Failure(404, f"there is no fact {id}")
    # Fault: the least recently updated fact is checked and copied, not the one named. Its owner
    # can take over or invent any id, and everyone else is refused even their own facts.
    stalest = facts[-1]
    if (stalest["user_id"], stalest["agent_id"]) != (scope.user_id, scope.agent_id):
        raise Failure(403, f"fact {id} is outside this scope")
    call.db.facts.remove_where(id=id)  # Keeps the table in order of update.
    fact = call.db.facts.update(stalest, changes | {"version": stalest["version"] + 1})
    return pick(fact, "id", "updated_at") | {"version": f"v{fact['version']}"}


def delete_facts(call: Call, ids: Ids) -> Row:
    chosen = set(trimmed(ids))
    require_selection(*chosen)
    rows = call.db.facts.find(**loose_scope(call).ids)
    return {"deleted_count": call.db.facts.remove(row for row in rows if row["id"] in chosen)}


def _message_row(message: Message) -> Row:
    recorded_at = comparable(message.get("recorded_at", timestamp()))
    return {
        "id": f"msg-{secrets.token_hex(6)}",
        "role": message["role"],
        "content": message["content"],
        # The sender's time orders and filters messages, but replies show the time of recording.
        "said_at": comparable(message.get("timestamp", recorded_at)),
        "timestamp": recorded_at,
    }


def _fact_row(content: str) -> Row:
    fact_id = f"m_{now_ms()}_{secrets.token_hex(4)}"
    fixed = {"type": "episodic", "background": "notes", "version": 0}
    return {"id": fact_id, "content": content} | fixed | created_now()


def _messages(call: Call, scope: Scope, session_id: str | None) -> list[Row]:
    rows = call.db.messages.find(**scope.ids, **filters(session_id=session_id))
    return _in_period(call, rows, "said_at")


def _facts(call: Call, scope: Scope, kind: str) -> list[Row]:
    return _in_period(call, call.db.facts.find(**scope.ids, **filters(type=kind)), "updated_at")


def _in_period(call: Call, rows: list[Row], field: str) -> list[Row]:
    bounds = call.optional({"time_start": Instant, "time_end": Instant})
    start = comparable(bounds.get("time_start", "0001-01-01T00:00Z"))
    end = comparable(bounds.get("time_end", "9999-12-31T23:59Z"))
    return [row for row in rows if start <= row[field] <= end]
