"""The lists of projects and workspaces, which the server makes from everyone's."""

from typing import Any

from memwarden.directory.ai_memory.arguments import project_if_readable, text_at
from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.names import PROJECT
from memwarden.directory.interface import HookCall
from memwarden.profiles.items import Item
from memwarden.profiles.reply import Parsed, made_reply


async def list_projects(directory: ProjectDirectory, call: HookCall) -> Parsed:
    wanted = text_at(call.message.get("query"), "workspace")
    rows = await _readable_rows(directory, call)
    return made_reply(call.route, [row for row in rows if wanted in (None, row["workspace_name"])])


async def list_workspaces(directory: ProjectDirectory, call: HookCall) -> Parsed:
    """The client's workspaces are only part of its projects' names."""
    grouped: dict[str, list[dict[str, Any]]] = {}
    for row in await _readable_rows(directory, call):
        grouped.setdefault(row["workspace_name"], []).append(row)
    summaries = [
        {
            "workspace_name": workspace,
            "project_count": len(rows),
            "page_count": sum(row["page_count"] or 0 for row in rows),
            "last_updated": max(filter(None, (row["last_updated"] for row in rows)), default=None),
        }
        for workspace, rows in grouped.items()
    ]
    return made_reply(call.route, summaries)


async def _readable_rows(directory: ProjectDirectory, call: HookCall) -> list[dict[str, Any]]:
    visible = await directory.visible_ids(PROJECT, await call.audience())
    await directory.prefetch(PROJECT, list(visible))
    kept = []
    for name, row in (await directory.server.projects()).items():
        if str(name) in visible and (found := await project_if_readable(directory, call, name)):
            workspace, project = await directory.as_client_names(name)
            figures = {key: row.get(key) for key in ("page_count", "last_updated")}
            kept.append({"workspace_name": workspace, "project_name": project} | figures)
            call.tally.returned.append(Item(found.id, found.owner, found.visibility))
    return kept
