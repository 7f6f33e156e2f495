"""Searches. Each goes to the server as a list of scopes, which keeps its `_global` project out."""

from typing import Any

from memwarden.directory.ai_memory.arguments import project_if_readable, require_project, text_at
from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.names import PROJECT
from memwarden.directory.ai_memory.replies import SESSION_HEADER, ReplyFilter
from memwarden.directory.interface import HookCall
from memwarden.policy.model import Action, Ref, Resource
from memwarden.profiles.reply import Parsed, made_reply
from memwarden.refusal import Reason, Refusal

SEARCH = "/api/v1/search"
_MOST_SCOPES, _MOST_PROJECTS = 25, 1000  # the first is the server's limit


async def search(directory: ProjectDirectory, call: HookCall) -> Parsed:
    """With no scope, of all that the caller may read."""
    is_get = call.route.pattern.method == "GET"
    fields = call.message.setdefault("query", {}) if is_get else call.body
    refs = _take_scopes(fields)
    projects = [await require_project(directory, call, Action.READ, ref) for ref in refs]
    projects = projects or await _all_readable(directory, call)
    limit, hits = ReplyFilter(directory, call, projects).widen(fields), list[Any]()
    for start in range(0, len(projects), _MOST_SCOPES):
        some = projects[start : start + _MOST_SCOPES]
        if is_get:
            fields["scope"] = [f"{each.stored.team}/{each.stored.agent}" for each in some]
        else:
            fields["scopes"] = _as_scopes(some)
        reply = await ReplyFilter(directory, call, some).send()
        if not reply.succeeded:
            return reply
        hits += _hits(reply.message["body"])
    return made_reply(call.route, sorted(hits, key=lambda hit: hit["rank"])[:limit])


async def query(directory: ProjectDirectory, call: HookCall) -> Parsed:
    """With no scope, of the caller's current project."""
    fields = call.body
    refs = _take_scopes(fields)
    if fields.pop("global", None):
        if refs:
            raise Refusal(Reason.BAD_FIELD, "global goes with no workspace, project or scopes")
        return await _query_everywhere(call)
    refs = refs or [Ref(PROJECT, agent=call.message["header"].get(SESSION_HEADER))]
    projects = [await require_project(directory, call, Action.READ, ref) for ref in refs]
    reply_filter, fields["scopes"] = ReplyFilter(directory, call, projects), _as_scopes(projects)
    reply_filter.widen(fields, "n", "top_k")
    return await reply_filter.send()


async def _query_everywhere(call: HookCall) -> Parsed:
    def first(*keys: str) -> Any:
        return next((call.body[key] for key in keys if call.body.get(key) is not None), None)

    asked = {"q": first("query", "q", "search"), "limit": first("limit", "n", "top_k")}
    reply = await call.subrequest(SEARCH, asked)
    if not reply.succeeded:
        raise Refusal(Reason.BAD_REPLY, f"the kernel answered the search with {reply.code}")
    hits = _hits(reply.message["body"])
    for hit in hits:
        hit["workspace_name"], hit["project_name"] = hit.pop("workspace"), hit.pop("project")
    return made_reply(call.route, {"hits": [], "global_hits": hits})


async def _all_readable(directory: ProjectDirectory, call: HookCall) -> list[Resource]:
    """Those that the server has too, since one unknown scope fails a whole search."""
    visible = await directory.visible_ids(PROJECT, await call.audience())
    names = [name for name in await directory.server.projects() if str(name) in visible]
    if len(names) > _MOST_PROJECTS:
        raise Refusal(Reason.LIST_TOO_LONG)
    await directory.prefetch(PROJECT, list(map(str, names)))
    return [found for name in names if (found := await project_if_readable(directory, call, name))]


def _take_scopes(fields: dict[str, Any]) -> list[Ref]:
    """Takes each of the ways to name a project out of the request."""
    scopes, texts = fields.pop("scopes", None) or [], fields.pop("scope", [])
    if type(scopes) is not list:
        raise Refusal(Reason.BAD_FIELD, "scopes must be a list")
    for text in filter(None, ",".join([texts] if type(texts) is str else texts).split(",")):
        workspace, _, project = text.rpartition("/")
        scopes.append({"workspace": workspace, "project": project})
    if not all(text_at(each, "project") for each in scopes):
        raise Refusal(Reason.BAD_FIELD, "each scope needs a project")
    single = {key: fields.pop(key, None) for key in ("workspace", "project")}
    scopes += [single] if any(single.values()) else []
    if len(scopes) > _MOST_SCOPES:
        raise Refusal(Reason.TOO_MANY_IDS, f"a search may name at most {_MOST_SCOPES} scopes")
    return [Ref(PROJECT, text_at(each, "project"), text_at(each, "workspace")) for each in scopes]


def _as_scopes(projects: list[Resource]) -> list[dict[str, str | None]]:
    return [{"workspace": each.stored.team, "project": each.stored.agent} for each in projects]


def _hits(found: Any) -> list[dict[str, Any]]:
    if type(found) is not list or not all(
        "project" in hit and type(hit.get("rank")) in (int, float) for hit in found
    ):
        raise Refusal(Reason.BAD_REPLY, "the kernel's search gave no list of ranked pages")
    return found
