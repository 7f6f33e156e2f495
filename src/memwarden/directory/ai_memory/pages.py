"""Pages, and the lists of them in one project."""

import re
from typing import Any

from memwarden.directory.ai_memory.arguments import project_if_readable, text_at
from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.names import Name
from memwarden.directory.ai_memory.replies import ReplyFilter
from memwarden.directory.ai_memory.search import SEARCH
from memwarden.directory.interface import HookCall
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_plain_segment

_SCOPED_LINK = re.compile(r"\[\[\s*(?:([\w.-]*+)/)?([\w./-]++)\s*:(?!//)")


async def show(directory: ProjectDirectory, call: HookCall) -> Parsed:
    return await ReplyFilter(directory, call).send()


async def show_recent(directory: ProjectDirectory, call: HookCall) -> Parsed:
    reply_filter, is_http = ReplyFilter(directory, call), call.route.pattern.is_http
    reply_filter.widen(call.message.setdefault("query", {}) if is_http else call.body, "n")
    return await reply_filter.send()


async def read_page(directory: ProjectDirectory, call: HookCall) -> Parsed:
    reply_filter = ReplyFilter(directory, call)
    fields = call.message["path"] if call.route.pattern.is_http else call.body
    words = next(filter(None, (text_at(fields, key) for key in ("query", "q", "search"))), None)
    if words and fields.get("path") is None:
        # The server's best match may be a page that is hidden from the reader.
        scope = {"project": call.resources[0].id, "q": words, "limit": 1}
        match (await call.subrequest(SEARCH, scope)).message.get("body"):
            case [{"path": str(best)}]:
                fields["path"] = best
            case _:
                raise Refusal(Reason.NOT_FOUND, "no page matches the query")
    fields["path"] = reply_filter.views[0].path_on_server(_path_in(fields))
    if not reply_filter.shows(fields["path"]):
        raise Refusal(Reason.NOT_FOUND)
    return await reply_filter.send()


async def change_page(directory: ProjectDirectory, call: HookCall) -> Parsed:
    reply_filter, fields = ReplyFilter(directory, call), call.body
    fields["path"] = reply_filter.views[0].path_on_server(_path_in(fields))
    if not reply_filter.views[0].may_change(fields["path"]):
        raise Refusal(Reason.NOT_OWNER, "the path is somebody else's slot, or the server's own")
    await _refuse_foreign_links(directory, call, text_at(fields, "body") or "")
    return await reply_filter.send()


def _path_in(fields: dict[str, Any]) -> str:
    """A page has one path, so that whose it is can be told from that."""
    path = text_at(fields, "path") or ""
    if not all(each and is_plain_segment(each) for each in path.split("/")):
        cause = "path is required, with no backslash and no empty or dot segment"
        raise Refusal(Reason.BAD_FIELD, cause)
    return path


async def _refuse_foreign_links(directory: ProjectDirectory, call: HookCall, text: str) -> None:
    """A link's scope ends at a colon, so it can reach only a project from before the gateway."""
    home, links, is_code = str(call.resources[0].stored.team), set(), False
    for line in text.split("\n"):
        if line.lstrip().startswith(("```", "~~~")):
            is_code = not is_code
        elif not is_code:
            links |= set(_SCOPED_LINK.findall(line))
    for name in filter(None, (Name.at(workspace or home, project) for workspace, project in links)):
        if not await project_if_readable(directory, call, name):
            raise Refusal(Reason.NOT_SHARED, "the page links to a project that you may not read")
