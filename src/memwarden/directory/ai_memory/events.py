"""What an agent's lifecycle hooks send: events, batches of them, and the call for a handoff.

The server is always told the project, so the gateway works it out as the server would have.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode
from uuid import uuid4

from msgspec.structs import replace

from memwarden.directory.ai_memory.arguments import require_project, text_at
from memwarden.directory.ai_memory.bookmarks import Bookmark
from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.names import DEFAULT_WORKSPACE, PROJECT, Name
from memwarden.directory.ai_memory.privacy import View
from memwarden.directory.ai_memory.receipts import is_receipt, places_left, renumbered
from memwarden.directory.ai_memory.sessions import require_own_work_shown
from memwarden.directory.interface import HookCall
from memwarden.policy.model import Action, Ref
from memwarden.profiles.items import Item
from memwarden.profiles.reply import Parsed, made_reply
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig
from memwarden.wire.http import group, is_id, query_pairs

_MOST_ITEMS = 256  # the server's limit

# Agents differ in where their payloads name the session and the folder.
_SESSION_KEYS = ("session_id", "sessionId", "sessionID", "session", "conversationId")
_FOLDER_KEYS = ("cwd", "current_dir", "working_dir", "directory")
_INSIDE = ((), ("properties",), ("properties", "info"), ("info",), ("path",))
_NESTS = [(*outer, *inner) for outer in ((), ("payload",), ("event",)) for inner in _INSIDE]

# A late or replayed event of another kind says nothing about where the user is now.
_AT_WORK = re.compile(r"(?i)session.?start|user.?prompt|before(submit|tool)|pre.?tool")
_HOLDS_ALL_PROJECTS = re.compile(r"(?i)([a-z]:)?(/root|/(home|users)/[^/]+)?")


async def file_event(directory: ProjectDirectory, call: HookCall) -> Parsed:
    await _pin_project_and_session(
        directory, call, call.message.setdefault("query", {}), call.message.get("body")
    )
    await directory.bookmarks.save()
    return await call.send()


async def take_handoff(directory: ProjectDirectory, call: HookCall) -> Parsed:
    query = call.message.setdefault("query", {})
    view = await _pin_project_and_session(directory, call, query, None)
    require_own_work_shown(call, view)
    if not view.is_sole_author:  # the brief is prose, and names the pages of everyone's sessions
        query.pop("briefing", None)
    await directory.bookmarks.save()
    return await call.send()


async def file_batch(directory: ProjectDirectory, call: HookCall) -> Parsed:
    """A refused item is left out, and reported as the one that failed."""
    items = call.message.get("body")
    if type(items) is not list:
        raise Refusal(Reason.BAD_FIELD, "the body must be a list")
    if len(items) > _MOST_ITEMS:
        raise Refusal(Reason.BODY_TOO_LARGE, f"a batch may hold at most {_MOST_ITEMS} items")
    known = {field.steps[1] for field in call.route.rule.accept if field.steps[0] == "query"}
    sent, refused = {}, []
    for index, item in zip(places_left(call), items, strict=True):
        try:
            raw = (text_at(item, "url") or "").partition("?")[2].encode(errors="surrogatepass")
            query = {key: value for key, value in group(query_pairs(raw)).items() if key in known}
            await _pin_project_and_session(directory, call, query, dig(item, ("body",)))
        except Refusal as refusal:
            if refusal.reason.status >= 500:
                raise
            refused.append(index)
            call.tally.stripped.append(Item(f"item {index}: {refusal.reason.name}"))
        else:
            item["url"] = f"/hook?{urlencode(query, quote_via=quote)}"
            sent[index] = item
    call.message["body"], call.message["query"] = list(sent.values()), {}
    await directory.bookmarks.save()
    reply = await call.send() if sent else made_reply(call.route, {"accepted": 0})
    if not ((refused or call.skipped) and is_receipt(reply.message.get("body"))):
        return reply
    receipt = renumbered(reply.message["body"], reply.succeeded, list(sent), call.skipped, refused)
    return replace(reply, message={"body": receipt}, edited=True)


async def _pin_project_and_session(
    directory: ProjectDirectory, call: HookCall, query: dict[str, Any], payload: Any
) -> View:
    """Sets the project and the session, in the places where the server looks first."""
    for key in query:  # the server reads a batch's query with a repeated key as an empty one
        text_at(query, key)
    is_handoff = call.route.pattern.method == "GET"
    if not (is_handoff or query.get("event")):
        raise Refusal(Reason.BAD_FIELD, "event is required")
    session = next(_sessions_in(payload), None) or query.get("session_id")
    folder = next(_folders_in(payload), None) or query.get("cwd") or ""
    folder = folder.replace("\\", "/").rstrip("/")
    bookmarks = directory.bookmarks
    start = await bookmarks.get(session) if session else None

    name = await _project_for(directory, query, folder, start)
    project = await require_project(directory, call, Action.WRITE, Ref(PROJECT, str(name)))
    if session and start is None:
        await bookmarks.mark(Bookmark(project.id, folder if is_id(folder) else None), session)
    if is_handoff or _AT_WORK.match(query["event"]) or await bookmarks.get() is None:
        await bookmarks.mark(Bookmark(project.id))

    view = View(call.actor, project)
    query["workspace"], query["project"] = project.stored.team, project.stored.agent
    if session or not is_handoff:
        query["session_id"] = view.session(session or str(uuid4()))
        if type(payload) is dict:
            payload["session_id"] = query["session_id"]
    return view


async def _project_for(
    directory: ProjectDirectory, query: dict[str, Any], folder: str, start: Bookmark | None
) -> Name:
    workspace = query.get("workspace") or DEFAULT_WORKSPACE
    if query.get("project"):
        return await directory.resolve(Ref(PROJECT, query["project"], workspace))
    # A session stays in its project when the agent steps into a subfolder.
    if start and (not folder or (_is_within(folder, start.folder) and not query.get("workspace"))):
        return await directory.resolve(Ref(PROJECT, start.project))
    if folder:
        return await directory.own(workspace, folder.rpartition("/")[2])
    return await directory.own(DEFAULT_WORKSPACE, "scratch")


def _is_within(folder: str, root: str | None) -> bool:
    if root is None or _HOLDS_ALL_PROJECTS.fullmatch(root):
        return False
    return f"{folder}/".startswith(f"{root}/")


def _sessions_in(payload: Any) -> Iterator[str]:
    yield from _texts(payload, _SESSION_KEYS)
    for nest in _NESTS:
        if nest[-1:] == ("info",) and type(id := dig(payload, (*nest, "id"))) is str and id:
            yield id


def _folders_in(payload: Any) -> Iterator[str]:
    yield from _texts(payload, _FOLDER_KEYS)
    for nest in _NESTS:
        if type(paths := dig(payload, (*nest, "workspacePaths"))) is list:
            yield from (each for each in paths if type(each) is str and each)


def _texts(payload: Any, keys: tuple[str, ...]) -> Iterator[str]:
    values = (dig(payload, (*nest, key)) for key in keys for nest in _NESTS)
    return (each for each in values if type(each) is str and each)
