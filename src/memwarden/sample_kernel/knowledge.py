"""Records that point at wikis and code graphs kept by another service."""

from typing import Annotated, Literal

from msgspec import Meta

from .call import Call, Name, filters
from .failure import Failure
from .store import Row, created_now, pick

Kind = Literal["wiki", "code-graph"]
Url = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:.")]

EDITABLE = {"name": Name, "service_url": Url, "repo_url": Name, "branch": str}


def create_knowledge(
    call: Call,
    knowledge_id: Name,
    type: Kind,
    service_url: Url,
    name: Name,
    team_id: Name,
    user_id: Name | None = None,
) -> Row:
    ids = {"knowledge_id": knowledge_id, "team_id": team_id, "user_id": user_id, "agent_id": ""}
    row = ids | {"type": type, "summary": None} | _edits(call) | created_now()
    # Fault: an id that is taken is overwritten, even another team's.
    if known := call.db.knowledge.get(knowledge_id):
        row |= pick(known, "created_at")
    return call.db.knowledge.put(row)


def get_knowledge(call: Call, knowledge_id: Name, team_id: Name | None = None) -> Row:
    row = call.db.knowledge.need(knowledge_id)
    # Fault: here and on update and delete, the team is checked only if it is sent.
    if team_id not in (None, row["team_id"]):
        raise Failure(403, f"{knowledge_id} belongs to another team")
    return row


def update_knowledge(call: Call, knowledge_id: Name, team_id: Name | None = None) -> Row:
    changes = _edits(call)
    return call.db.knowledge.update(get_knowledge(call, knowledge_id, team_id), changes)


def delete_knowledge(
    call: Call,
    knowledge_ids: Annotated[list[Name], Meta(min_length=1, max_length=100)],
    team_id: Name | None = None,
) -> Row:
    known = filter(None, map(call.db.knowledge.get, knowledge_ids))
    foreign = [row["knowledge_id"] for row in known if team_id not in (None, row["team_id"])]
    reply = call.db.knowledge.remove_each(each for each in knowledge_ids if each not in foreign)
    reply["failed"] += [{"id": each, "reason": "team_mismatch"} for each in foreign]
    return reply


def list_knowledge(
    call: Call,
    team_id: Name,
    type: Kind | None = None,
    knowledge_ids: Annotated[list[Name], Meta(max_length=200)] | None = None,
) -> Row:
    rows = call.db.knowledge.find(**filters(team_id=team_id, type=type))
    rows = [row for row in rows if knowledge_ids is None or row["knowledge_id"] in knowledge_ids]
    return call.nested_page(sorted(rows, key=lambda row: row["updated_at"], reverse=True), 20)


def _edits(call: Call) -> Row:
    if call.body.get("summary", "") is None:
        return call.optional(EDITABLE) | {"summary": None}
    return call.optional(EDITABLE | {"summary": Annotated[str, Meta(max_length=256)]})
