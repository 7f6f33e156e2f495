"""What an owner shares of the things in the ledger. Each function's docstring is its summary."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from time import time
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import Connection

from memwarden.admin.context import RootContext, UserContext
from memwarden.admin.fields import Next, Page, Versioned, check_ids
from memwarden.admin.names import ledger_ids, person_named
from memwarden.config.bounded import Role
from memwarden.config.settings import Settings
from memwarden.identity.kernel_ids import in_one_space, person_in_one_space
from memwarden.policy.model import EVERYONE, Action, Actor, Facts, Share
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import changing_permissions
from memwarden.state.entries import Entries, Entry, State
from memwarden.state.schema import claims, shares

MOST_SHARES = 1000
_LATEST = datetime(9999, 1, 1, tzinfo=UTC)  # a later time may have no date in UTC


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
        if self.until and self.until >= _LATEST:
            raise ValueError("until is too far off; leave it out for a share with no end")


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
    next: Next


def list_resources(context: UserContext, page: KindPage) -> OwnedPage:
    """List what the caller owns, and what belongs to their channels."""
    tenant, user = context.actor.tenant, context.actor.user
    return _list(
        context,
        page,
        lambda entries, kind: [
            *entries.personal_ids(tenant, kind, user),
            *entries.channel_ids(tenant, kind, context.actor.channels),
        ],
    )


def list_shared_by_me(context: UserContext, page: KindPage) -> OwnedPage:
    """List what the caller is sharing."""
    actor = context.actor
    return _list(
        context, page, lambda entries, kind: entries.ids_shared_by(actor.tenant, kind, actor.user)
    )


def list_shared_with_me(context: UserContext, page: KindPage) -> OwnedPage:
    """List what others are sharing with the caller."""
    actor = context.actor

    def others(entries: Entries, kind: str) -> set[str]:
        own = entries.ids_shared_by(actor.tenant, kind, actor.user)
        return {*entries.shared_ids(actor.tenant, kind, actor.grantees)} - {*own}

    return _list(context, page, others)


def show_resource(context: UserContext, kind: str, id: str) -> Owned:
    """Show who owns a thing, and whom it is shared with."""
    context.require_private(Action.READ)
    with context.database.connected() as db:
        entry = _entry(context, Entries(db, context.kernel), kind, id, Action.READ)
    return _describe(entry, context.actor)


def share(context: UserContext, kind: str, id: str, new: NewShare) -> Owned:
    """Let a user, a role, a channel or the whole tenant read a thing."""
    context.require_private(Action.SHARE)
    if new.channel not in (None, *context.actor.channels):
        raise Refusal(Reason.NOT_IN_CHANNEL)
    with changing_permissions(context.database, context.actor.tenant) as db:
        entries = Entries(db, context.kernel)
        entry = _entry(context, entries, kind, id, Action.SHARE)
        new.require_version(entry.version)
        names = _grantees(db, context.settings, entry.tenant, new)
        given = [each for each in _lasting(entry) if each.to not in names]
        given.append(Share(names[0], new.until.timestamp() if new.until else math.inf))
        if len(given) > MOST_SHARES:
            raise Refusal(Reason.TOO_MANY_IDS, f"a thing can have {MOST_SHARES} shares; use a role")
        return _store(entries, entry, given)


def unshare(context: UserContext, kind: str, id: str, old: Grantee) -> Owned:
    """Take a share back, or by default all of them."""
    context.require_private(Action.SHARE)
    with changing_permissions(context.database, context.actor.tenant) as db:
        entries = Entries(db, context.kernel)
        entry = _entry(context, entries, kind, id, Action.SHARE)
        return _store(entries, entry, _without(db, context.settings, entry, old))


def list_shares(root: RootContext, tenant: str, page: Page) -> OwnedPage:
    """List all that a tenant's users are sharing, by id and without its content."""
    tenant = root.ledger_tenant(tenant)
    with root.database.connected() as db:
        entries = Entries(db, root.settings.tenants[tenant].upstream)
        found = entries.where(claims.c.tenant == tenant, shares.c.grantee.is_not(None))
    named = {f"{entry.kind}/{entry.id}": entry for entry in found if _lasting(entry)}
    return _page(named, page, lambda name: _describe(named[name]))


def revoke_share(root: RootContext, tenant: str, kind: str, id: str, old: Grantee) -> Owned:
    """Take a share back in its owner's place, or by default all of a thing's shares."""
    tenant = root.ledger_tenant(tenant)
    with changing_permissions(root.database, tenant) as db:
        entries = Entries(db, root.settings.tenants[tenant].upstream)
        entry = _held(entries, tenant, kind, id)
        return _store(entries, entry, _without(db, root.settings, entry, old))


def _without(db: Connection, settings: Settings, entry: Entry, old: Grantee) -> list[Share]:
    old.require_version(entry.version)
    if not old.named:
        return []
    names, lasting = _grantees(db, settings, entry.tenant, old), _lasting(entry)
    if not any(each.to in names for each in lasting):
        # A misspelt name must not look like access that has ended.
        raise Refusal(Reason.BAD_FIELD, "it has no such share; nothing was changed")
    return [each for each in lasting if each.to not in names]


def _store(entries: Entries, entry: Entry, given: list[Share]) -> Owned:
    entries.set_shares(entry, given)
    entries.change(entry)
    return _describe(_held(entries, entry.tenant, entry.kind, entry.id))


def _held(entries: Entries, tenant: str, kind: str, id: str) -> Entry:
    entry = entries.get(kind, id) or entries.get(kind, canonical_uuid(id) or id)
    if entry is None or (entry.tenant, entry.state) != (tenant, State.HELD):
        raise Refusal(Reason.NOT_FOUND)
    return entry


def _entry(context: UserContext, entries: Entries, kind: str, id: str, action: Action) -> Entry:
    _require_kind(context, kind)
    entry = _held(entries, context.actor.tenant, kind, id)
    resource, decide = entry.as_resource(), context.settings.policy.decide
    if not decide(context.actor, Action.READ, resource, Facts(time())).allowed:
        raise Refusal(Reason.NOT_FOUND)
    if not (decision := decide(context.actor, action, resource, Facts(time()))).allowed:
        raise Refusal(Reason[decision.reason])
    return entry


def _list(
    context: UserContext, page: KindPage, ids_of: Callable[[Entries, str], Iterable[str]]
) -> OwnedPage:
    context.require_private(Action.READ)
    _require_kind(context, page.kind)
    with context.database.connected() as db:
        entries = Entries(db, context.kernel)

        def describe(name: str) -> Owned | None:
            """It may have changed hands since its id was read."""
            kind, _, id = name.partition("/")
            try:
                return _describe(_entry(context, entries, kind, id, Action.READ), context.actor)
            except Refusal:
                return None

        kinds = [page.kind] if page.kind else context.kinds
        names = (f"{kind}/{id}" for kind in kinds for id in ids_of(entries, kind))
        return _page(names, page, describe)


def _page(names: Iterable[str], page: Page, describe: Callable[[str], Owned | None]) -> OwnedPage:
    rest = sorted({name for name in names if name > page.after})
    described = list(filter(None, map(describe, rest[: page.limit])))
    return OwnedPage(described, rest[page.limit - 1] if len(rest) > page.limit else None)


def _require_kind(context: UserContext, kind: str | None) -> None:
    if not context.kinds:
        raise Refusal(
            Reason.ROUTE_CLOSED, "this kernel keeps its own owners; share through its API"
        )
    if kind not in (None, *context.kinds):
        raise Refusal(Reason.BAD_FIELD, f"kind must be one of: {', '.join(context.kinds)}")


def _grantees(db: Connection, settings: Settings, tenant: str, named: Grantee) -> list[str]:
    """The name for a new share, and then any that an older one to the same person may have."""
    if named.user:
        person = person_named(db, settings, tenant, named.user, named.realm)
        ids = (in_one_space(tenant, *person), *ledger_ids(db, tenant, *person))
        return [f"user:{id}" for id in ids]
    if named.role or named.channel:
        return [f"role:{named.role}" if named.role else f"channel:{named.channel}"]
    return [EVERYONE]


def _lasting(entry: Entry) -> list[Share]:
    return [each for each in entry.shares if time() < each.until]


def _describe(entry: Entry, reader: Actor | None = None) -> Owned:
    """With no `reader`, as its owner sees it."""
    given = _lasting(entry)
    if reader and reader.user != entry.owner:
        given = [each for each in given if each.to in reader.grantees]
    _, owner = person_in_one_space(entry.owner) or (None, entry.owner)
    grants = list(map(_grant, given))
    return Owned(
        entry.kind, entry.id, owner, entry.channel, entry.visibility, grants, entry.version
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
