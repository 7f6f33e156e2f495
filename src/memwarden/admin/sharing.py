"""What an owner shares of the things in the ledger. Each function's docstring is its summary."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from time import time
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import Connection

from memwarden.admin.models import Page, Versioned, check_ids
from memwarden.admin.persons import person_named
from memwarden.admin.visit import Visit
from memwarden.config.kinds import Role
from memwarden.identity.kernel_ids import in_one_space, person_in_one_space
from memwarden.policy.model import EVERYONE, Action, Facts, Share
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import changing_permissions
from memwarden.state.entries import Entries, Entry, State

MOST_SHARES = 1000


class Grantee(Versioned, frozen=True):
    user: str | None = None
    realm: Annotated[str | None, Meta(description="The user's, where there are several")] = None
    role: Role | None = None
    channel: str | None = None
    tenant: Annotated[bool, Meta(description="True for everyone in the tenant")] = False

    def __post_init__(self) -> None:
        check_ids(user=self.user, realm=self.realm, channel=self.channel)
        if self.named > 1 or (self.realm and not self.user):
            raise ValueError("give just one of user, role, channel and tenant")

    @property
    def named(self) -> int:
        return sum(map(bool, (self.user, self.role, self.channel, self.tenant)))


class NewShare(Grantee, frozen=True):
    until: Annotated[datetime, Meta(tz=True)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.named:
            raise ValueError("give one of user, role, channel and tenant")
        if self.until and self.until.timestamp() <= time():
            raise ValueError("until has passed")


class KindPage(Page, frozen=True):
    kind: str | None = None


class Grant(Struct, omit_defaults=True):
    user: str | None = None
    realm: str | None = None
    role: str | None = None
    channel: str | None = None
    tenant: bool = False
    until: datetime | None = None


class Owned(Struct):
    kind: str
    id: str
    owner: str
    channel: str | None
    visibility: str
    shares: Annotated[list[Grant], Meta(description="Others see only those that apply to them")]
    version: int


class OwnedPage(Struct):
    resources: list[Owned]
    next: Annotated[str | None, Meta(description="Null on the last page")]


def list_resources(visit: Visit, page: KindPage) -> OwnedPage:
    """List what the caller owns, and what belongs to their channels."""
    tenant, user = visit.actor.tenant, visit.actor.user
    return _list(
        visit,
        page,
        lambda entries, kind: [
            *entries.personal_ids(tenant, kind, user),
            *entries.channel_ids(tenant, kind, visit.actor.channels),
        ],
    )


def list_shared_by_me(visit: Visit, page: KindPage) -> OwnedPage:
    """List what the caller is sharing."""
    actor = visit.actor
    return _list(
        visit, page, lambda entries, kind: entries.ids_shared_by(actor.tenant, kind, actor.user)
    )


def list_shared_with_me(visit: Visit, page: KindPage) -> OwnedPage:
    """List what others are sharing with the caller."""
    actor = visit.actor

    def others(entries: Entries, kind: str) -> set[str]:
        own = entries.ids_shared_by(actor.tenant, kind, actor.user)
        return {*entries.shared_ids(actor.tenant, kind, actor.grantees)} - {*own}

    return _list(visit, page, others)


def show_resource(visit: Visit, kind: str, id: str) -> Owned:
    """Show who owns a thing, and whom it is shared with."""
    visit.require_alone(Action.READ)
    with visit.database.connected() as db:
        return _describe(visit, _entry(visit, Entries(db, visit.kernel), kind, id, Action.READ))


def share(visit: Visit, kind: str, id: str, new: NewShare) -> Owned:
    """Let a user, a role, a channel or the whole tenant read a thing."""
    if new.channel not in (None, *visit.actor.channels):
        raise Refusal(Reason.NOT_IN_CHANNEL)

    def add(db: Connection, shares: dict[str, float]) -> None:
        shares[_grantee(visit, db, new)] = new.until.timestamp() if new.until else math.inf
        if len(shares) > MOST_SHARES:
            raise Refusal(Reason.TOO_MANY_IDS, f"a thing can have {MOST_SHARES} shares; use a role")

    return _change(visit, kind, id, new, add)


def unshare(visit: Visit, kind: str, id: str, old: Grantee) -> Owned:
    """Take a share back, or by default all of them."""

    def remove(db: Connection, shares: dict[str, float]) -> None:
        if not old.named:
            shares.clear()
        elif shares.pop(_grantee(visit, db, old), None) is None:
            # A misspelt name must not look like access that has ended.
            raise Refusal(Reason.BAD_FIELD, "it has no such share; nothing was changed")

    return _change(visit, kind, id, old, remove)


def _change(
    visit: Visit,
    kind: str,
    id: str,
    asked: Versioned,
    edit: Callable[[Connection, dict[str, float]], None],
) -> Owned:
    visit.require_alone(Action.SHARE)
    with changing_permissions(visit.database, visit.actor.tenant) as db:
        entries = Entries(db, visit.kernel)
        entry = _entry(visit, entries, kind, id, Action.SHARE)
        asked.require_version(entry.version)
        shares = {each.to: each.until for each in entry.shares if time() < each.until}
        edit(db, shares)
        entries.set_shares(entry, (Share(*each) for each in shares.items()))
        entries.change(entry)
        return _describe(visit, _entry(visit, entries, kind, id, Action.READ))


def _entry(visit: Visit, entries: Entries, kind: str, id: str, action: Action) -> Entry:
    _require_kind(visit, kind)
    entry = entries.get(kind, id) or entries.get(kind, canonical_uuid(id) or id)
    resource = entry.as_resource() if entry and entry.state == State.HELD else None
    decide = visit.settings.policy.decide
    if not (entry and decide(visit.actor, Action.READ, resource, Facts(time())).allowed):
        raise Refusal(Reason.NOT_FOUND)
    if not (decision := decide(visit.actor, action, resource, Facts(time()))).allowed:
        raise Refusal(Reason[decision.reason])
    return entry


def _list(
    visit: Visit, page: KindPage, ids_of: Callable[[Entries, str], Iterable[str]]
) -> OwnedPage:
    visit.require_alone(Action.READ)
    _require_kind(visit, page.kind)
    with visit.database.connected() as db:
        entries = Entries(db, visit.kernel)
        kinds = [page.kind] if page.kind else visit.kinds
        names = sorted(f"{kind}/{id}" for kind in kinds for id in ids_of(entries, kind))
        names = [name for name in names if name > page.after][: page.limit]
        found = (entries.get(*name.split("/", 1)) for name in names)
        described = [_describe(visit, entry) for entry in found if entry]
    return OwnedPage(described, names[-1] if len(names) == page.limit else None)


def _require_kind(visit: Visit, kind: str | None) -> None:
    if not visit.kinds:
        raise Refusal(
            Reason.ROUTE_CLOSED, "this kernel keeps its own owners; share through its API"
        )
    if kind not in (None, *visit.kinds):
        raise Refusal(Reason.BAD_FIELD, f"kind must be one of: {', '.join(visit.kinds)}")


def _grantee(visit: Visit, db: Connection, named: Grantee) -> str:
    tenant = visit.actor.tenant
    if named.user:
        person = person_named(db, visit.settings, tenant, named.user, named.realm)
        return f"user:{in_one_space(tenant, *person)}"
    if named.role or named.channel:
        return f"role:{named.role}" if named.role else f"channel:{named.channel}"
    return EVERYONE


def _describe(visit: Visit, entry: Entry) -> Owned:
    actor = visit.actor
    shares = [
        _grant(each)
        for each in entry.shares
        if time() < each.until and (entry.owner == actor.user or each.to in actor.grantees)
    ]
    _, owner = person_in_one_space(entry.owner) or (None, entry.owner)
    return Owned(
        entry.kind, entry.id, owner, entry.channel, entry.visibility, shares, entry.version
    )


def _grant(share: Share) -> Grant:
    kind, _, name = share.to.partition(":")
    grant = Grant(
        until=None if share.until == math.inf else datetime.fromtimestamp(share.until, UTC)
    )
    if kind == "user":
        grant.realm, grant.user = person_in_one_space(name) or (None, name)
    else:
        setattr(grant, kind, name or True)
    return grant
