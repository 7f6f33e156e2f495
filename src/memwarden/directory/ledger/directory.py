"""Facts from the ledger, and the claims that put them there.

An id is claimed before the kernel hears of it, and only after the kernel has said that it has no
such thing. So a crash at any point leaves either no claim, or a claim on nobody else's data.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from memwarden.directory.interface import Directory, Site
from memwarden.directory.ledger.kernel import Kernel
from memwarden.policy.model import Actor, Ref, Resource
from memwarden.refusal import Reason, Refusal
from memwarden.state.entries import Entries, Entry, State


class LedgerDirectory(Directory):
    """Reads the ledger afresh for each request, and each entry once."""

    def __init__(self, site: Site, actor: Actor) -> None:
        self.site, self.actor, self.kernel = site, actor, Kernel(site)
        self._seen: dict[tuple[str, str], Entry | None] = {}
        self._certainly_new: set[str] = set()

    async def find(self, ref: Ref) -> Resource | None:
        if ref.id is None:
            return None
        if entry := await self._entry(ref.kind, ref.id):
            return entry.as_resource() if entry.tenant == self.site.tenant else None
        return await self.find_unclaimed(ref.kind, ref.id)

    async def find_within(self, ref: Ref, outer: Resource) -> Resource | None:
        """A part goes with the whole that it was claimed beside, and is shared with it."""
        entry = await self._entry(ref.kind, str(ref.id))
        is_part = same_holder(entry, _as_entry(outer))
        return replace(outer, kind=ref.kind, id=ref.id) if is_part else None

    async def find_unclaimed(self, kind: str, id: str) -> Resource | None:
        return None

    async def prefetch(self, kind: str, ids: Sequence[str]) -> None:
        if wanted := [id for id in ids if (kind, id) not in self._seen]:
            found = await self.site.ledger.read(lambda entries: entries.find(kind, wanted))
            self._seen |= dict.fromkeys((kind, id) for id in wanted)
            self._seen |= {(kind, entry.id): entry for entry in found}

    async def find_or_draft(self, ref: Ref) -> Resource | None:
        id = str(ref.id)
        if ref.made_up:
            self._certainly_new.add(id)
            self._seen[ref.kind, id] = None
        entry = await self._entry(ref.kind, id)
        if entry and entry.state in (State.HELD, State.ERASING):
            return await self.find(ref)
        draft = self._new_entry(ref.kind, id).as_resource()
        return draft and replace(draft, is_draft=True)

    async def claim(self, draft: Resource) -> bool:
        kind, id = draft.kind, draft.id
        wanted, seen = self._new_entry(kind, id), self._seen.pop((kind, id))
        is_free = (
            id in self._certainly_new
            or same_holder(seen, wanted)
            or await self.kernel.get(kind, id) is None
        )

        def take(entries: Entries) -> bool:
            present = entries.get(kind, id)
            if is_free and present == seen:
                entries.put(wanted)
                return True
            # A race that was lost to the caller's own other request is no loss.
            return (
                same_holder(present, wanted) and present is not None and present.state == State.HELD
            )

        ledger = self.site.ledger
        return await (ledger.revoke(take, seen.tenant) if seen else ledger.write(take))

    async def has_same_holder(self, resource: Resource) -> bool:
        if resource.kind not in self.site.kinds:
            return True
        now = await self.site.ledger.read(lambda entries: entries.get(resource.kind, resource.id))
        return same_holder(now, _as_entry(resource))

    async def record(
        self, refs: Sequence[Ref], beside: Resource | None, state: State = State.HELD
    ) -> None:
        wanted = [replace(self._new_entry(ref.kind, str(ref.id)), state=state) for ref in refs]
        if beside:
            wanted = [replace(each, owner=beside.owner, channel=beside.channel) for each in wanted]
        for kind in {each.kind for each in wanted}:
            await self.prefetch(kind, [each.id for each in wanted if each.kind == kind])
        if new := [each for each in wanted if self._seen[each.kind, each.id] is None]:
            held = await self.site.ledger.write(lambda entries: list(map(entries.add, new)))
            self._seen |= {(each.kind, each.id): each for each in held}
        if any(
            (held_by := self._seen[each.kind, each.id]) and held_by.tenant != each.tenant
            for each in wanted
        ):
            raise Refusal(Reason.BAD_REPLY, "the kernel's reply holds an id of another tenant's")

    async def release(self, resources: Sequence[Resource]) -> None:
        seen = [entry for each in resources if (entry := await self._entry(each.kind, each.id))]

        def mark_gone(entries: Entries) -> None:
            for entry in seen:
                present = entries.get(entry.kind, entry.id)
                if present and same_holder(present, entry):
                    entries.put(replace(present, state=State.GONE, paused=False))

        await self.site.ledger.revoke(mark_gone)

    async def visible_ids(self, kind: str, audience: Sequence[Actor]) -> set[str]:
        """Those that both the actor and all of the audience may read."""
        actor = self.actor

        def gather(entries: Entries) -> set[str]:
            common = entries.readable_ids(actor, kind)
            for member in audience:
                common = common and common & entries.readable_ids(member, kind)
            channels = [actor.channel] if actor.channel else actor.channels
            return common.union(entries.channel_ids(actor.tenant, kind, channels))

        return await self.site.ledger.read(gather)

    async def _entry(self, kind: str, id: str) -> Entry | None:
        await self.prefetch(kind, [id])
        return self._seen[kind, id]

    def _new_entry(self, kind: str, id: str) -> Entry:
        return Entry(kind, id, self.site.tenant, self.actor.user, self.actor.channel)


def _as_entry(resource: Resource) -> Entry:
    return Entry(resource.kind, resource.id, resource.tenant, resource.owner, resource.channel)


def same_holder(held: Entry | None, other: Entry) -> bool:
    """Whether both are one person's, or one channel's."""
    if held is None or held.as_resource() is None:
        return False
    is_same_place = (held.tenant, held.channel) == (other.tenant, other.channel)
    return is_same_place and (held.channel is not None or held.owner == other.owner)
