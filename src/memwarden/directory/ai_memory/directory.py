"""Finds the project that a request means."""

from functools import partial

from msgspec.structs import replace

from memwarden.directory.ai_memory.bookmarks import ProjectBookmarks
from memwarden.directory.ai_memory.names import (
    DEFAULT_WORKSPACE,
    PROJECT,
    Name,
    holder_of,
    holder_of_channel,
)
from memwarden.directory.ai_memory.server import Server
from memwarden.directory.interface import Site
from memwarden.directory.ledger.directory import LedgerDirectory, same_holder
from memwarden.directory.lookup_cache import LookupCache
from memwarden.policy.model import Actor, Ref, Resource, Shelf
from memwarden.refusal import Reason, Refusal
from memwarden.state.entries import Entries, Entry
from memwarden.wire.http import is_id, trim

UNNAMED = "."  # the profile's `default`; no folder has this name
_SAY_WHICH = "no hook of yours has named a project yet; pass project, such as your folder's name"


class ProjectDirectory(LedgerDirectory):
    """A `Ref` has the workspace as its `team`, and the agent's session as its `agent`."""

    def __init__(self, site: Site, actor: Actor, cache: LookupCache, server: Server) -> None:
        super().__init__(site, actor)
        self.server, self._cache = server, cache
        self.bookmarks = ProjectBookmarks(site.ledger, actor)

    async def find(self, ref: Ref) -> Resource | None:
        """A project that the actor's next write would make is a draft."""
        # Once, because a call that turns out to be in a channel is judged by a second directory.
        name = await self._cache.per_request(ref, partial(self.resolve, ref))
        entry = await self._entry(PROJECT, str(name))
        if entry and not entry.is_vacant:
            found = entry.as_resource() if entry.tenant == self.site.tenant else None
        else:
            found = await self._draft(name, was_used=entry is not None)
        if found and found.channel in self.actor.channels:
            await self.server.require_users_apart()
        return found and replace(found, shelf=Shelf(*name.on_server, found.owner))

    def is_guess(self, ref: Ref) -> bool:
        return _given(ref.id) is None

    async def claim(self, draft: Resource) -> bool:
        """Its name is the actor's or their channel's, so nobody else's data can lie under it."""
        wanted = Entry(PROJECT, draft.id, draft.tenant, draft.owner, draft.channel)

        def take(entries: Entries) -> bool:
            if (present := entries.get(PROJECT, draft.id)) and not present.is_vacant:
                return same_holder(present, wanted)
            entries.put(wanted)
            return True

        self._seen.pop((PROJECT, draft.id), None)
        return await self.site.ledger.write(take)

    async def resolve(self, ref: Ref) -> Name:
        project, workspace, session = map(_given, (ref.id, ref.team, ref.agent))
        if name := project and self._full_name(project):
            return name
        if workspace:
            if project is None:
                raise Refusal(Reason.BAD_FIELD, "workspace needs project as well")
            return await self.own(workspace, project)
        bookmark = (session and await self.bookmarks.get(session)) or await self.bookmarks.get()
        current = Name.parse(bookmark.project) if bookmark else None
        if project is None:
            if current is None:
                raise Refusal(Reason.BAD_FIELD, _SAY_WHICH)
            return current
        # As the server does: in the current workspace, unless only the default one has it.
        near = await self.own(current.workspace if current else DEFAULT_WORKSPACE, project)
        for each in (near, await self.own(DEFAULT_WORKSPACE, project)):
            if await self._entry(PROJECT, str(each)):
                return each
        return near

    async def own(self, workspace: str, project: str) -> Name:
        """The actor's, or their channel's. An adopted project keeps answering to its name."""
        workspace, project = trim(workspace) or workspace, trim(project) or project
        name, old = Name.own(self.actor, workspace, project), Name.old(workspace, project)
        if not is_id(str(name)) or Name.parse(str(name)) != name:
            raise Refusal(Reason.BAD_FIELD, "the project's name is too long, or is not Unicode")
        adopted = await self._entry(PROJECT, str(old))
        return old if same_holder(adopted, self._new_entry(PROJECT, str(old))) else name

    async def as_client_names(self, name: Name) -> tuple[str, str]:
        """The workspace and the project by which the actor would ask for it."""
        # Someone who is in a channel only by naming its project must use the full name again.
        may_be_short = _given(name.project) and not self.actor.in_private
        if may_be_short and is_id(str(Name.own(self.actor, name.workspace, name.project))):
            meant = await self.resolve(Ref(PROJECT, name.project, name.workspace))
            if meant == name:
                return name.workspace, name.project
        return name.workspace, str(name)

    def _full_name(self, text: str) -> Name | None:
        name = Name.parse(text)
        return name if name and name.tenant in ("", self.site.tenant) else None

    async def _draft(self, name: Name, *, was_used: bool) -> Resource | None:
        actor = self.actor
        homes = {holder_of_channel(each): each for each in actor.channels} | {
            holder_of(actor.user): None
        }
        if name.tenant != actor.tenant or name.holder not in homes:
            return None
        # The gateway cannot delete a project, so one that was erased may still be there.
        if was_used and name in await self.server.projects():
            return None
        entry = Entry(PROJECT, str(name), actor.tenant, actor.user, homes[name.holder])
        draft = entry.as_resource()
        return draft and replace(draft, is_draft=True)


def _given(text: str | None) -> str | None:
    text = trim(text or "")
    return None if text in ("", UNNAMED) else text
