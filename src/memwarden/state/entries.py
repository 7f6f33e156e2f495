"""The ledger of a kernel that records no owners: whose each thing is, and who else may read it."""

import math
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from time import time
from typing import Any

from msgspec import Struct, json
from sqlalchemy import ColumnElement, Connection, delete, func, insert, or_, select, update

from memwarden.policy.model import EVERYONE, Actor, Resource, Share
from memwarden.state.schema import claims, shares

# An entry of this kind orders the erasure of what a person has that has no id, such as a store.
PERSONAL_SPACE = "personal space"
# An adopted part of a store from before the gateway came. Its id is its labels, joined by dots.
NAMESPACE = "namespace"

_IDS_A_QUERY = 500


class State(StrEnum):
    HELD = "held"
    GONE = "gone"  # deleted, or short-lived: unlisted, but the owner's until somebody reuses the id
    ERASING = "erasing"  # nobody's, and yet to be deleted in the kernel
    ERASED = "erased"
    RELEASED = "released"  # nobody's, and still in the kernel


class Entry(Struct, frozen=True):
    kind: str
    id: str
    tenant: str
    owner: str
    channel: str | None = None
    state: str = State.HELD
    paused: bool = False  # a scheduled job that the gateway has switched off
    version: int = 1
    shares: tuple[Share, ...] = ()

    @property
    def visibility(self) -> str:
        grantees = {share.to for share in self.shares if time() < share.until}
        if self.channel:
            return "channel"
        return EVERYONE if EVERYONE in grantees else "restricted" if grantees else "private"

    @property
    def is_vacant(self) -> bool:
        return self.state in (State.ERASED, State.RELEASED)

    def as_resource(self) -> Resource | None:
        if self.state not in (State.HELD, State.GONE):
            return None
        identity = (self.tenant, self.kind, self.id, self.owner)
        return Resource(*identity, self.visibility, channel=self.channel, shares=self.shares)


_SHARED = (
    (shares.c.kernel == claims.c.kernel)
    & (shares.c.kind == claims.c.kind)
    & (shares.c.id == claims.c.id)
)
_ENTRIES = select(
    *claims.c["kind", "id", "tenant", "owner", "channel", "state", "paused", "version"],
    *shares.c["grantee", "until"],
).select_from(claims.outerjoin(shares, _SHARED))


class Entries:
    """One kernel's entries, within the caller's connection or transaction."""

    def __init__(self, connection: Connection, kernel: str) -> None:
        self._db, self._kernel = connection, kernel

    def get(self, kind: str, id: str) -> Entry | None:
        return next(iter(self.find(kind, [id])), None)

    def find(self, kind: str, ids: Sequence[str]) -> list[Entry]:
        """In any tenant."""
        found = []
        for start in range(0, len(ids), _IDS_A_QUERY):
            keys = [stored_id([id]) for id in ids[start : start + _IDS_A_QUERY]]
            found += self.where(claims.c.kind == kind, claims.c.id.in_(keys))
        return found

    def where(self, *conditions: ColumnElement[bool]) -> list[Entry]:
        rows: dict[tuple[str, str], list[Any]] = {}
        for row in self._db.execute(_ENTRIES.where(claims.c.kernel == self._kernel, *conditions)):
            rows.setdefault((row.kind, row.id), []).append(row)
        return [_entry(each) for each in rows.values()]

    def in_state(self, tenant: str, state: State, kind: str | None = None) -> list[Entry]:
        of_kind = [claims.c.kind == kind] if kind else []
        return self.where(claims.c.tenant == tenant, claims.c.state == state, *of_kind)

    def of_kind(self, kind: str) -> list[Entry]:
        """In any tenant."""
        return self.where(claims.c.kind == kind)

    def personal_ids(self, tenant: str, kind: str, owner: str) -> list[str]:
        rows = self._held(tenant, kind, claims.c.owner == owner)
        return [_id(row.id) for row in rows if row.channel is None]

    def channel_ids(self, tenant: str, kind: str, channels: Collection[str]) -> list[str]:
        rows = self._held(tenant, kind, claims.c.channel.in_(channels)) if channels else []
        return [_id(row.id) for row in rows]

    def shared_ids(self, tenant: str, kind: str, grantees: Collection[str]) -> list[str]:
        granted = select(shares.c.id, shares.c.kernel, shares.c.kind).where(
            shares.c.tenant == tenant,
            shares.c.grantee.in_(grantees),
            or_(shares.c.until.is_(None), shares.c.until > time()),
        )
        rows = self._db.execute(granted)
        return [_id(row.id) for row in rows if (row.kernel, row.kind) == (self._kernel, kind)]

    def readable_ids(self, actor: Actor, kind: str) -> set[str]:
        """Their own, and those shared with them. What belongs to a channel is neither."""
        own = self.personal_ids(actor.tenant, kind, actor.user)
        return {*own, *self.shared_ids(actor.tenant, kind, actor.grantees)}

    def ids_shared_by(self, tenant: str, kind: str, owner: str) -> set[str]:
        theirs = (claims.c.tenant == tenant, claims.c.owner == owner, claims.c.kind == kind)
        lasts = or_(shares.c.until.is_(None), shares.c.until > time())
        return {entry.id for entry in self.where(*theirs, shares.c.grantee.is_not(None), lasts)}

    def has_over(self, count: int, tenant: str, kind: str, owner: str, channel: str | None) -> bool:
        """Whether the channel, or else the person, has more such things, deleted ones included."""
        whose = claims.c.channel == channel if channel else claims.c.owner == owner
        found = select(claims.c.kind).where(claims.c.tenant == tenant, whose, claims.c.kind == kind)
        return self._db.scalar(found.offset(count).limit(1)) is not None

    def first_claimed_at(self) -> float:
        first = select(func.min(claims.c.created_at)).where(claims.c.kernel == self._kernel)
        return self._db.scalar(first) or math.inf

    def add(self, entry: Entry) -> Entry:
        """The entry that holds afterwards: this one, or the one that was there first."""
        if earlier := self.get(entry.kind, entry.id):
            return earlier
        row = {"tenant": entry.tenant, "owner": entry.owner, "channel": entry.channel}
        self._db.execute(
            insert(claims), self._which(entry) | row | {"state": entry.state, "created_at": time()}
        )
        return entry

    def put(self, entry: Entry) -> None:
        """In place of any earlier entry, whose shares end and whose version is not used again."""
        if self.add(entry) is not entry:
            self.set_shares(entry, ())
            fields = ("tenant", "owner", "channel", "state", "paused")
            self.change(entry, **{field: getattr(entry, field) for field in fields})

    def change(self, entry: Entry, **values: object) -> None:
        changed = update(claims).filter_by(**self._which(entry))
        self._db.execute(changed.values(version=claims.c.version + 1, **values))

    def set_shares(self, entry: Entry, given: Iterable[Share]) -> None:
        which = self._which(entry)
        self._db.execute(delete(shares).filter_by(**which))
        for share in given:
            until = None if share.until == math.inf else share.until
            row = {"tenant": entry.tenant, "grantee": share.to, "until": until}
            self._db.execute(insert(shares), which | row)

    def _held(self, tenant: str, kind: str, condition: ColumnElement[bool]) -> list[Any]:
        # The state and kernel are tested here, so that the planner has just one index to choose.
        found = select(*claims.c["id", "channel", "state", "kernel"])
        rows = self._db.execute(
            found.where(claims.c.tenant == tenant, condition, claims.c.kind == kind)
        )
        return [row for row in rows if (row.state, row.kernel) == (State.HELD, self._kernel)]

    def _which(self, entry: Entry) -> dict[str, Any]:
        return {"kernel": self._kernel, "kind": entry.kind, "id": stored_id([entry.id])}


def stored_id(parts: Sequence[str]) -> str:
    return json.encode(parts).decode()


def _id(key: str) -> str:
    return "/".join(json.decode(key))


def _entry(rows: list[Any]) -> Entry:
    """From one row for each of its shares."""
    kind, key, *fields, _, _ = rows[0]
    given = sorted((row.grantee, row.until or math.inf) for row in rows if row.grantee)
    return Entry(kind, _id(key), *fields, shares=tuple(Share(*each) for each in given))  # type: ignore[misc]
