"""What a LangGraph server holds that has no owner, and the user ids that its clients put on it."""

from collections.abc import AsyncIterator, Collection
from itertools import count

from memwarden.directory.interface import Site
from memwarden.directory.langgraph.directory import is_built_in
from memwarden.directory.langgraph.paging import PAGE, walk
from memwarden.directory.langgraph.pins import MADE_FOR
from memwarden.directory.langgraph.store import is_under, prefix_of
from memwarden.directory.langgraph.store_in_bulk import (
    copy_items,
    is_old,
    old_namespaces,
)
from memwarden.directory.ledger.surveyor import LedgerSurveyor
from memwarden.directory.survey import Holding, Leads, Thing, Unadoptable
from memwarden.identity.kernel_ids import is_encoded, is_in_tenant
from memwarden.state.entries import NAMESPACE, State
from memwarden.wire.fields import MISSING, dig
from memwarden.wire.jsonrpc import Json

_SELECTED = {
    "thread": ["thread_id", "metadata", "config"],
    "assistant": ["assistant_id", "graph_id", "metadata", "config", "context"],
    "cron": ["cron_id", "metadata", "payload"],
}
_NAMES_A_USER = (
    ("metadata", "user_id"),
    ("metadata", "owner"),
    ("metadata", MADE_FOR),
    ("context", "user_id"),
    ("config", "configurable", "user_id"),
)
_SOMEBODY = "{user}"


class GraphSurveyor(LedgerSurveyor):
    can_copy = True
    copied_kind = NAMESPACE

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.kinds = {**self.kinds, NAMESPACE: ("id",)}
        self._template = prefix_of(site, "personal", _SOMEBODY)

    async def holdings(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        unowned = [each for kind in _SELECTED async for each in self._unowned(kind, people)]
        writers = {writer for each in unowned for writer in each.writers}
        namespaces = await self._unowned_namespaces(people, writers)
        return [*await super().holdings(people, leads, days), *unowned, *namespaces]

    def blind_spots(self, days: int) -> list[str]:
        return ["Who wrote a thing, unless its settings or runs have a `user_id` or an `owner`."]

    async def review(self, thing: Thing, owner: str, filed_under: str | None) -> list[str]:
        if thing.kind == NAMESPACE:
            return await self._review_namespace(thing)
        if thing.kind not in _SELECTED:
            return await super().review(thing, owner, filed_under)
        row = await self.fetch(thing)
        if thing.kind == "assistant" and is_built_in(row):
            raise Unadoptable("it is a graph's own assistant, which everyone uses")
        if await self.entry(thing) is None and self._is_foreign(await self._writers(row, thing)):
            raise Unadoptable("it was made through the gateway, for another tenant")
        return [each async for each in self._review_cron(row, owner)] if "cron_id" in row else []

    async def copy(
        self, space: Thing, writer: str, owner: str, *, mark_sessions: bool, dry_run: bool
    ) -> int:
        new = prefix_of(self.site, "personal", owner)
        return await copy_items(self.kernel, space.id[0].split("."), new, dry_run=dry_run)

    async def _unowned(self, kind: str, people: Collection[str]) -> AsyncIterator[Holding]:
        key = f"{kind}_id"
        async for rows in walk(self.kernel, kind, {"select": _SELECTED[kind], "sort_by": key}):
            taken = await self.taken(kind, [row[key] for row in rows])
            for row in rows:
                if row[key] in taken or is_built_in(row):
                    continue
                thing = Thing(kind, (row[key],))
                if not self._is_foreign(writers := await self._writers(row, thing)):
                    is_new = any(map(is_encoded, writers))
                    obstacle = "it was used through the gateway" if is_new else None
                    yield _unowned_holding(thing, writers, people, obstacle)

    async def _writers(self, row: Json, thing: Thing) -> list[str]:
        """A thread does not keep the settings of its runs, so each run is asked."""
        holders = [row, row.get("payload")]
        for page in count() if thing.kind == "thread" else ():
            query = f"select=kwargs&limit={PAGE}&offset={page * PAGE}"
            runs = await self.kernel.ask("GET", f"/threads/{thing.id[0]}/runs?{query}")
            runs = runs if type(runs) is list else []  # it has been deleted meanwhile
            holders += [dig(run, ("kwargs",)) for run in runs]
            if len(runs) < PAGE:
                break
        named = (dig(holder, steps) for holder in holders for steps in _NAMES_A_USER)
        return sorted({str(each) for each in named if type(each) in (str, int) and each != ""})

    def _is_foreign(self, writers: list[str]) -> bool:
        return any(is_encoded(id) and not is_in_tenant(id, self.site.tenant) for id in writers)

    async def _unowned_namespaces(
        self, people: Collection[str], writers: set[str]
    ) -> list[Holding]:
        known = await self.site.ledger.read(lambda entries: entries.of_kind(NAMESPACE))
        given = [each.id.split(".") for each in known if each.state == State.HELD]
        found = {}
        for namespace in await old_namespaces(self.kernel):
            if any(is_under(namespace, prefix) for prefix in given):
                continue
            user = self._user_in(namespace)
            thing = Thing(NAMESPACE, (".".join(namespace[: len(self._template) if user else 1]),))
            # A first label such as "memories" fits the default template, and is nobody's name.
            if user and (user in people or user in writers):
                found[thing] = _unowned_holding(thing, [user], people, None)
            else:
                obstacle = "it does not fit namespaces.personal with a known user's id"
                found[thing] = _unowned_holding(thing, [], people, obstacle)
        # The in-memory store goes on listing a namespace that has been emptied.
        return [each for each in found.values() if await self._has_items(each.thing)]

    async def _has_items(self, namespace: Thing) -> bool:
        search = {"namespace_prefix": namespace.id[0].split("."), "limit": 1, "refresh_ttl": False}
        return bool(dig(await self.kernel.ask("POST", "/store/items/search", search), ("items",)))

    def _user_in(self, namespace: list[str]) -> str | None:
        at = self._template.index(_SOMEBODY)
        user = namespace[at] if len(namespace) > at else None
        return (
            user if user and is_under(namespace, prefix_of(self.site, "personal", user)) else None
        )

    async def _review_namespace(self, thing: Thing) -> list[str]:
        prefix = thing.id[0].split(".")
        if not (all(prefix) and is_old(prefix)):
            raise Unadoptable("its id must be an old namespace's labels, joined by dots")
        if is_under(self._template[: self._template.index(_SOMEBODY)], prefix):
            raise Unadoptable("it holds everybody's items; name one person's part of it")
        for other in await self.site.ledger.read(lambda entries: entries.of_kind(NAMESPACE)):
            labels = other.id.split(".")
            overlaps = is_under(labels, prefix) or is_under(prefix, labels)
            if overlaps and labels != prefix and not other.is_vacant:
                raise Unadoptable(f"it overlaps the adopted namespace {other.id}")
        return [] if await self._has_items(thing) else ["it holds no items"]

    async def _review_cron(self, cron: Json, owner: str) -> AsyncIterator[str]:
        saved = dig(cron, ("payload", "checkpoint"))
        if type(saved) is dict and saved.keys() & {"user_id", "tenant_id"}:
            raise Unadoptable("its checkpoint names a user, which no pin overrides; make it anew")
        if dig(cron, ("payload", "webhook")) not in (None, MISSING):
            yield "it has a webhook, which will be sent each run's state"
        thread, assistant = cron.get("thread_id"), str(cron.get("assistant_id"))
        if thread and await self.owner(Thing("thread", (thread,))) != owner:
            yield f"it is stopped unless the thread {thread} gets the same owner"
        if await self.owner(Thing("assistant", (assistant,))) not in (None, owner):
            yield f"it is stopped while the assistant {assistant} is somebody else's"


def _unowned_holding(
    thing: Thing, writers: list[str], people: Collection[str], obstacle: str | None
) -> Holding:
    is_known_here = any(writer in people or is_encoded(writer) for writer in writers)
    return Holding(
        thing=thing,
        is_space=True,
        writers=tuple(writers),
        is_known_here=is_known_here,
        obstacle=obstacle,
    )
