"""What a LangGraph server has besides claimed things: built-in assistants, runs and the store."""

from datetime import datetime
from typing import Any
from uuid import UUID, uuid5

from msgspec.structs import replace

from memwarden.cache.memo import Memo
from memwarden.directory.interface import Site
from memwarden.directory.ledger.directory import LedgerDirectory, same_holder
from memwarden.identity.kernel_ids import of_group
from memwarden.policy.model import EVERYONE, Actor, Home, Ref, Resource, Share
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal
from memwarden.state.entries import State
from memwarden.wire.fields import dig

# The server makes one assistant for each graph, with an id made from the graph's name.
_GRAPHS = UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")


class GraphDirectory(LedgerDirectory):
    def __init__(self, site: Site, actor: Actor, built_in: Memo[bool], started_at: float) -> None:
        super().__init__(site, actor)
        self._built_in, self._started_at = built_in, started_at
        self.listed: dict[str, dict[str, Any]] = {}  # rows that need not be fetched again

    async def find(self, ref: Ref) -> Resource | None:
        if ref.kind == "store":
            return self._store(str(ref.id))
        if ref.kind == "assistant" and ref.id and not canonical_uuid(ref.id):
            ref = replace(ref, id=str(uuid5(_GRAPHS, ref.id)))
        if ref.kind == "assistant" and ref.id and (built_in := await self._find_built_in(ref.id)):
            return built_in
        return await super().find(ref)

    async def find_or_draft(self, ref: Ref) -> Resource | None:
        if not canonical_uuid(ref.id):
            raise Refusal(Reason.BAD_FIELD, f"the id of a new {ref.kind} must be a UUID")
        if ref.kind == "assistant" and await self._find_built_in(str(ref.id)):
            raise Refusal(Reason.ID_RESERVED)
        return await super().find_or_draft(ref)

    async def claim(self, draft: Resource) -> bool:
        """A deleted thread's id stays with its holder, since the server keeps more under it.

        It replays the thread's events, and a run that was under way goes on writing checkpoints.
        """
        earlier = await self._entry(draft.kind, draft.id) if draft.kind == "thread" else None
        if earlier and not same_holder(earlier, self._new_entry(draft.kind, draft.id)):
            return False
        return await super().claim(draft)

    async def is_held(self, ref: Ref) -> bool:
        entry = await self._entry(ref.kind, str(ref.id))
        return entry is not None and entry.state == State.HELD

    async def find_within(self, ref: Ref, outer: Resource) -> Resource | None:
        id = canonical_uuid(ref.id)
        run = await self.kernel.get_at(f"/threads/{outer.id}/runs/{id}") if id else None
        is_there = run is not None and run.get("thread_id") == outer.id
        return replace(outer, kind=ref.kind, id=ref.id) if is_there else None

    async def find_unclaimed(self, kind: str, id: str) -> Resource | None:
        if self.site.policy.unowned == "shared" and await self._is_old(kind, id):
            return replace(self._unowned(kind, id), shares=(Share(EVERYONE),))
        return None

    async def _find_built_in(self, id: str) -> Resource | None:
        """Whoever once had an assistant with this id, before the graph came, does not own it."""
        entry = await self._entry("assistant", id)
        if UUID(id).version != 5 or (entry and entry.state == State.HELD):
            return None
        is_so = await self._built_in.get(id, lambda: self._is_built_in(id))
        return replace(self._unowned("assistant", id), home=Home.KERNEL) if is_so else None

    def _unowned(self, kind: str, id: str) -> Resource:
        return Resource(self.site.tenant, kind, id, of_group(self.site.tenant), EVERYONE)

    async def _is_built_in(self, id: str) -> bool:
        return is_built_in(await self.kernel.get("assistant", id) or {})

    async def _is_old(self, kind: str, id: str) -> bool:
        """A newer thing is somebody's: a cron made it, or a crash lost its claim."""
        row = self.listed.get(id)
        if row is None or "created_at" not in row:
            row = await self.kernel.get(kind, id) or {}
        first_claim = await self.site.ledger.read(lambda entries: entries.first_claimed_at())
        created = row.get("created_at")
        came_at = min(first_claim, self._started_at)
        return type(created) is str and datetime.fromisoformat(created).timestamp() < came_at

    def _store(self, scope: str) -> Resource:
        tenant, user, channel = self.actor.tenant, self.actor.user, self.actor.channel
        if scope == "personal" or (scope == "here" and channel is None):
            return Resource(tenant, "store", user, user)
        if scope == "tenant":
            id, everyone = of_group(tenant), (Share(EVERYONE),)
            return Resource(tenant, "store", id, id, EVERYONE, home=Home.TENANT, shares=everyone)
        if scope not in ("channel", "here"):
            raise Refusal(Reason.BAD_HEADER, "x-memory-scope must be personal, channel or tenant")
        if channel is None:
            raise Refusal(Reason.BAD_HEADER, "the scope channel needs x-memory-channel")
        id = of_group(tenant, channel)
        return Resource(tenant, "store", id, id, "channel", channel=channel)


def is_built_in(assistant: dict[str, Any]) -> bool:
    """Anyone can write the metadata, but nobody can choose an id that is already taken."""
    is_graphs_own = assistant.get("assistant_id") == str(
        uuid5(_GRAPHS, str(assistant.get("graph_id")))
    )
    return is_graphs_own and dig(assistant, ("metadata", "created_by")) == "system"
