"""Takes out of a reply what its reader may not see, and puts the client's names back."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from memwarden.directory.ai_memory.arguments import project_if_readable
from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.names import PROJECT, Name
from memwarden.directory.ai_memory.privacy import View
from memwarden.directory.interface import HookCall
from memwarden.policy.model import Ref, Resource
from memwarden.profiles.items import Item
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import dig
from memwarden.wire.http import is_id

SESSION_HEADER = "x-memory-actor-session-id"
MOST_HITS, _USUAL_HITS = 100, 10

# Where replies list pages.
_IN_A_BRIEFING = ("rules", "slots", "recent_pages")
_LISTS = (
    (),
    *((key,) for key in ("hits", "links", "backlinks", *_IN_A_BRIEFING)),
    *(("briefing", key) for key in _IN_A_BRIEFING),
    *(("health", key) for key in ("stale_pages", "duplicate_pages", "orphan_pages")),
)


class ReplyFilter:
    """For a call on `projects`. A page that names none could be in any of them."""

    def __init__(
        self, directory: ProjectDirectory, call: HookCall, projects: Sequence[Resource] = ()
    ) -> None:
        self._directory, self._turn = directory, call
        self._projects = projects or call.resources
        self.views = [View(call.actor, each) for each in self._projects]
        self._limit: int | None = None

    async def send(self) -> Parsed:
        self._turn.message["header"].pop(SESSION_HEADER, None)
        reply = await self._turn.send()
        if not reply.succeeded:
            return await self._reworded(reply)
        body = reply.message.get("body")
        for place in _LISTS:
            if type(pages := dig(body, place)) is list:
                pages[:] = await self._kept(pages)
        if type(body) is dict:
            await self._filter_other_fields(body)
        return replace(reply, edited=True)

    def shows(self, path: object) -> bool:
        return all(view.shows(path) for view in self.views)

    def widen(self, fields: dict[str, Any], *aliases: str) -> int:
        """The client's limit. Where hits may be stripped, the server is asked for all it gives."""
        given = [fields.pop(key, None) for key in ("limit", *aliases)]
        limit = next((each for each in given if each is not None), _USUAL_HITS)
        if type(limit) is str and limit.isascii() and limit.isdigit() and len(limit) < 10:
            limit = int(limit)
        if type(limit) is not int or limit < 0:
            raise Refusal(Reason.BAD_FIELD, "limit must be a whole number")
        self._limit = limit = max(1, min(limit, MOST_HITS))
        fields["limit"] = limit if all(view.is_sole_author for view in self.views) else MOST_HITS
        return limit

    async def _kept(self, pages: list[Any]) -> list[Any]:
        kept: list[Any] = []
        for page in pages:
            if len(kept) != self._limit and await self._keeps(page):
                kept.append(page)
        return kept

    async def _keeps(self, page: Any) -> bool:
        path, tally = dig(page, ("path",)), self._turn.tally
        if type(page) is dict and "project" in page:
            project = await self._rename(page)
            is_kept = bool(project and View(self._turn.actor, project).shows(path))
        else:
            project = self._projects[0] if len(self._projects) == 1 else None
            is_kept = self.shows(path)
        id = path if is_id(path) else None
        item = Item(id, project.owner, project.visibility) if project else Item(id)
        (tally.returned if is_kept else tally.stripped).append(item)
        via = dig(page, ("score_details", "graph_via"))
        if type(via) is dict and not self.shows(via.get("seed_path")):
            del page["score_details"]["graph_via"]
        return is_kept

    async def _rename(self, record: dict[str, Any]) -> Resource | None:
        """Its project, if the reader may read that."""
        name = Name.at(record.get("workspace"), record.get("project"))
        found = await project_if_readable(self._directory, self._turn, name)
        if name and found:
            record["workspace"], record["project"] = await self._directory.as_client_names(name)
        return found

    async def _filter_other_fields(self, body: dict[str, Any]) -> None:
        body.pop("global_hits", None)
        if "project" in body and not await self._rename(body):
            raise Refusal(Reason.BAD_REPLY, "the kernel's reply is about another project")
        # The server lists only the caller's sessions and the ownerless, but searches everyone's.
        for key, shows in (("raw_hits", View.shows_as_own), ("sessions", View.shows_session)):
            if type(rows := body.get(key)) is list:
                body[key] = [row for row in rows if self._is_own_session(row, shows)][: self._limit]
        if type(handoff := body.get("handoff")) is dict:
            if not self.views[0].shows_own_work:
                body["handoff"] = None
            elif "project" in handoff:
                handoff["project"] = (await self._client_names(self._projects[0]))[1]

    def _is_own_session(self, row: Any, shows: Callable[[View, object], bool]) -> bool:
        id = dig(row, ("session_id",))
        is_own = all(shows(view, id) for view in self.views)
        tally = self._turn.tally
        (tally.returned if is_own else tally.stripped).append(Item(id if is_id(id) else None))
        return is_own

    async def _reworded(self, failure: Parsed) -> Parsed:
        said = dig(strict_json.decode(failure.raw.body or b"{}", 100), ("error",))
        if type(said) is not str:
            return failure
        for project in self._projects:
            workspace, name = await self._client_names(project)
            said = said.replace(str(project.stored.agent), name)
            said = said.replace(str(project.stored.team), workspace)
        return replace(failure, message={"body": {"error": said}}, edited=True)

    async def _client_names(self, project: Resource) -> tuple[str, str]:
        name = await self._directory.resolve(Ref(PROJECT, project.id))
        return await self._directory.as_client_names(name)
