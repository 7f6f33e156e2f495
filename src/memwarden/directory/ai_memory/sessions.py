"""Sessions, handoffs, and what a model makes of them."""

from memwarden.directory.ai_memory.arguments import require_project, text_at
from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.names import PROJECT
from memwarden.directory.ai_memory.privacy import View
from memwarden.directory.ai_memory.replies import ReplyFilter
from memwarden.directory.interface import HookCall
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig


async def reach_own_work(directory: ProjectDirectory, call: HookCall) -> Parsed:
    """The server would show a reader the sessions and handoffs that have no owner."""
    reply_filter = ReplyFilter(directory, call)
    (view,) = reply_filter.views
    require_own_work_shown(call, view)
    _bind(call, view)
    reply = await reply_filter.send()
    session = dig(reply.message, ("body", "session"))
    if type(session) is dict and not view.shows_session(session.get("session_id")):
        raise Refusal(Reason.NOT_FOUND)
    return reply


def require_own_work_shown(call: HookCall, view: View) -> None:
    if not view.shows_own_work:
        reason = Reason.NOT_SHOWABLE if call.actor.channel else Reason.NOT_OWNER
        raise Refusal(reason, "sessions and handoffs are not shared with their project")


async def digest_project(directory: ProjectDirectory, call: HookCall) -> Parsed:
    reply_filter = ReplyFilter(directory, call)
    _require_sole_author(reply_filter.views[0])
    _bind(call, reply_filter.views[0])
    return await reply_filter.send()


async def consolidate(directory: ProjectDirectory, call: HookCall) -> Parsed:
    """It takes no scope, and rewrites pages of the project in which the session began."""
    if (session := text_at(call.body, "session_id")) is None:
        raise Refusal(Reason.BAD_FIELD, "session_id is required")
    if (start := await directory.bookmarks.get(session)) is None:
        raise Refusal(Reason.NOT_FOUND, "no hook of yours has named that session")
    project = await require_project(directory, call, Action.WRITE, Ref(PROJECT, start.project))
    reply_filter = ReplyFilter(directory, call, [project])
    _require_sole_author(reply_filter.views[0])
    call.body["session_id"] = reply_filter.views[0].session(session)
    return await reply_filter.send()


def _bind(call: HookCall, view: View) -> None:
    fields = call.message["path"] if call.route.pattern.is_http else call.body
    if (id := text_at(fields, "session_id")) and not view.shows_session(id):
        fields["session_id"] = view.session(id)


def _require_sole_author(view: View) -> None:
    if not view.is_sole_author:
        cause = "this would read others' sessions; it works only in a project that is yours alone"
        raise Refusal(Reason.NOT_OWNER, cause)
