"""Tasks, the agents linked to them, and the log of who took part."""

from typing import Literal, NotRequired, TypedDict
from uuid import uuid4

from .access import named_user, require_member
from .call import Call, Instant, Name, Names, filters
from .failure import Failure, require
from .store import Instance, Row, created_now, new_id, timestamp

Status = Literal["running", "completed"]

NOTES = ("description", "source_url", "risk_level")
EDITABLE = {
    "title": str,
    "source_type": Literal["manual", "tapd", "github", "other"],
    "status": Status,
    "auto_assign_floating_assets": bool,
    "metadata_json": str,
    **dict.fromkeys(NOTES, str),
}
DEFAULTS = {
    "source_type": "manual",
    "status": "running",
    "auto_assign_floating_assets": False,
    "metadata_json": "{}",
    **dict.fromkeys(NOTES),
}


class Link(TypedDict):
    agent_id: Name
    role_in_task: NotRequired[str]


def create_task(
    call: Call,
    team_id: Name,
    creator_user_id: Name,
    title: Name,
    linked_agents: list[Link] | None = None,
) -> Row:
    fields = {"team_id": team_id, "creator_user_id": creator_user_id, "title": title}
    fields |= call.optional(EDITABLE)
    call.db.teams.need(team_id)
    require_member(call, team_id)
    _require_creator(call, fields)
    links = linked_agents or []
    for link in links:
        _require_in_team(call.db, link["agent_id"], team_id)
    if len({link["agent_id"] for link in links}) < len(links):
        raise Failure(500, "internal_error")
    task = call.db.tasks.put({"task_id": new_id("task")} | DEFAULTS | fields | created_now())
    for link in links:
        link_agent(call, task["task_id"], link["agent_id"], link.get("role_in_task"))
    return task


def get_task(call: Call, task_id: Name) -> Row:
    # Fault: any user may read any task and its links, here and in the lists.
    return call.db.tasks.need(task_id)


def list_tasks(
    call: Call,
    team_id: Name | None = None,
    creator_user_id: Name | None = None,
    creator_user_key: Name | None = None,
) -> Row:
    where = call.optional({"status": Status, "title": Name}) | filters(team_id=team_id)
    if creator_user_id or creator_user_key or not team_id:
        where["creator_user_id"] = named_user(call.db, creator_user_id, creator_user_key)
    return call.page(call.db.tasks.find(**where))


def update_task(call: Call, task_id: Name) -> Row:
    changes = call.optional(EDITABLE)
    return call.db.tasks.update(_own_task(call, task_id), changes)


def archive_task(call: Call, task_id: Name) -> Row:
    return call.db.tasks.update(_own_task(call, task_id), {"status": "completed"})


def delete_tasks(call: Call, task_ids: Names) -> Row:
    for task in [_own_task(call, task_id) for task_id in task_ids]:
        call.db.links.remove_where(task_id=task["task_id"])
    return call.db.tasks.remove_each(task_ids)


def link_agent(call: Call, task_id: Name, agent_id: Name, role_in_task: str | None = None) -> Row:
    # Fault: the agent's owner is not asked, even if the agent is private.
    _require_in_team(call.db, agent_id, _own_task(call, task_id)["team_id"])
    ids = {"task_id": task_id, "agent_id": agent_id}
    link = call.db.links.first(**ids) or {"id": str(uuid4()), **ids, "created_at": timestamp()}
    return call.db.links.put(link | {"role_in_task": role_in_task, "status": "active"})


def unlink_agent(call: Call, task_id: Name, agent_id: Name) -> Row:
    call.db.agents.need(agent_id)
    _own_task(call, task_id)
    call.db.links.remove_where(task_id=task_id, agent_id=agent_id)
    return {"ok": True}


def list_links(call: Call, task_id: Name) -> Row:
    return call.page(call.db.links.find(task_id=task_id))


def append_participation(
    call: Call,
    team_id: Name,
    task_id: Name,
    agent_id: Name,
    user_id: Name,
    created_at: Instant | None = None,
    source: str = "unknown",
    metadata_json: str = "{}",
) -> Row:
    require_member(call, team_id, admin=user_id != call.caller["user_id"])
    require(call.db.tasks.need(task_id)["team_id"] == team_id, "the task is another team's")
    call.db.agents.need(agent_id)  # Fault: any team's agent will do.
    if not call.db.members.find(team_id=team_id, user_id=user_id, status="active"):
        raise Failure(404, f"member_not_found: {user_id} is not in {team_id}")
    ids = {"team_id": team_id, "task_id": task_id, "agent_id": agent_id, "user_id": user_id}
    details = {"id": str(uuid4()), "source": source, "metadata_json": metadata_json}
    times = dict.fromkeys(("created_at", "updated_at"), created_at or timestamp())
    return call.db.participations.put(ids | details | times)


def list_participations(
    call: Call,
    team_id: Name,
    created_after: Instant = "0",
    created_before: Instant = "A",  # Times are compared as text, and a letter follows every digit.
    dedupe: bool = False,
) -> Row:
    where = call.optional(dict.fromkeys(("task_id", "agent_id", "user_id"), Name))
    require_member(call, team_id)
    rows = call.db.participations.find(team_id=team_id, **where)
    rows = [row for row in rows if created_after <= row["created_at"] <= created_before]
    rows.sort(key=lambda row: row["created_at"], reverse=True)
    latest = {row["user_id"]: row for row in reversed(rows)}
    return call.page([row for row in rows if not dedupe or latest[row["user_id"]] is row])


def _require_creator(call: Call, task: Row) -> Row:
    require(task["creator_user_id"] == call.caller["user_id"], "only the creator may do this")
    return task


def _own_task(call: Call, task_id: str) -> Row:
    return _require_creator(call, call.db.tasks.need(task_id))


def _require_in_team(db: Instance, agent_id: str, team_id: str) -> None:
    if db.agents.need(agent_id)["team_id"] != team_id:
        raise Failure(403, f"agent_team_mismatch: {agent_id} is outside {team_id}")
