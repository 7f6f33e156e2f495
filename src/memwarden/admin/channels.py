"""Who is in a channel. Root decides that, or a token that root has given the right."""

from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import Connection, delete, insert, select

from memwarden.admin.context import RootContext, UserContext
from memwarden.admin.fields import Next, Page, Versioned, check_ids
from memwarden.admin.names import person_named, tenant_named
from memwarden.config.settings import Settings
from memwarden.policy.model import Action
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import changing_people
from memwarden.state.channels import find_members
from memwarden.state.database import Database
from memwarden.state.people import aliases
from memwarden.state.schema import channel_members, channels

MOST_MEMBERS = 10_000

Names = Annotated[tuple[str, ...], Meta(max_length=MOST_MEMBERS)]


class MemberChange(Versioned, frozen=True):
    """Either all the members, or some to add and remove. A new channel is made."""

    members: Names | None = None
    add: Names = ()
    remove: Names = ()
    realm: Annotated[str | None, Meta(description="Of the names, where there are several")] = None

    def __post_init__(self) -> None:
        for name in (*(self.members or ()), *self.add, *self.remove):
            check_ids(member=name)
        check_ids(realm=self.realm)
        if (self.members is None) == (not (self.add or self.remove)):
            raise ValueError("give either members, or add and remove")
        if {*self.add} & {*self.remove}:
            raise ValueError("a name is both in add and in remove")


class Member(Struct):
    user: str
    realm: str


class Channel(Struct):
    tenant: str
    channel: str
    members: list[Member]
    version: int


class Channels(Struct):
    channels: list[Channel]
    next: Next


def list_channels(root: RootContext, tenant: str, page: Page) -> Channels:
    """List a tenant's channels."""
    return _list(root.database, tenant_named(root.settings, tenant), page, None)


def show_channel(root: RootContext, tenant: str, channel: str) -> Channel:
    """Show a channel's members."""
    with root.database.connected() as db:
        return _describe(db, tenant_named(root.settings, tenant), channel)


def set_members(root: RootContext, tenant: str, channel: str, change: MemberChange) -> Channel:
    """Set a channel's members. Whoever leaves loses access at once."""
    settings = root.settings
    return _change(settings, root.database, tenant_named(settings, tenant), channel, change)


def list_my_channels(context: UserContext, page: Page) -> Channels:
    """List the caller's channels, or for a manager all of the tenant's."""
    if not _sees_all(context):
        context.require_private(Action.READ)
    among = None if _sees_all(context) else context.actor.channels
    return _list(context.database, context.actor.tenant, page, among)


def show_my_channel(context: UserContext, channel: str) -> Channel:
    """Show a channel's members, to one of them or to a manager."""
    if not _sees_all(context) and channel != context.actor.channel:
        context.require_private(Action.READ)
        if channel not in context.actor.channels:
            raise Refusal(Reason.NOT_IN_CHANNEL)
    with context.database.connected() as db:
        return _describe(db, context.actor.tenant, channel)


def manage_members(context: UserContext, channel: str, change: MemberChange) -> Channel:
    """Set a channel's members, with a token that has manage_channels."""
    if not context.manages_channels:
        raise Refusal(Reason.NOT_CHANNEL_MANAGER)
    context.require_token_for(Action.ADMINISTER)
    return _change(context.settings, context.database, context.actor.tenant, channel, change)


def _sees_all(context: UserContext) -> bool:
    """Not even a manager may show one channel who is in another."""
    return context.manages_channels and context.actor.channel is None


def _change(
    settings: Settings, database: Database, tenant: str, channel: str, change: MemberChange
) -> Channel:
    if channel != channel.strip():
        raise Refusal(
            Reason.BAD_PATH, "a channel's name must not be padded: no header could name it"
        )
    which = {"tenant": tenant, "channel": channel}
    with changing_people(database) as db:
        version = db.scalar(select(channels.c.version).filter_by(**which)) or 0
        change.require_version(version)
        members = set() if change.members is not None else {*find_members(db, tenant, channel)}
        for name in change.remove:
            known_as = {*aliases(db, *person_named(db, settings, tenant, name, change.realm))}
            if not members & known_as:
                # A misspelt name must not look like access that has ended.
                raise Refusal(
                    Reason.BAD_FIELD, "a name in remove is no member; nothing was changed"
                )
            members -= known_as
        for name in change.members or change.add:
            members.add(person_named(db, settings, tenant, name, change.realm))
        if len(members) > MOST_MEMBERS:
            raise Refusal(Reason.TOO_MANY_IDS, f"a channel can have {MOST_MEMBERS} members")

        for table in (channels, channel_members):
            db.execute(delete(table).filter_by(**which))
        db.execute(insert(channels), which | {"version": version + 1})
        if members:
            rows = [which | {"realm": realm, "subject": subject} for realm, subject in members]
            db.execute(insert(channel_members), rows)
        return _describe(db, tenant, channel)


def _list(database: Database, tenant: str, page: Page, among: tuple[str, ...] | None) -> Channels:
    name = channels.c.channel
    found = select(name).filter_by(tenant=tenant).where(name > page.after)
    found = found if among is None else found.where(name.in_(among))
    with database.connected() as db:
        names = db.scalars(found.order_by(name).limit(page.limit)).all()
        described = [_describe(db, tenant, each) for each in names]
    return Channels(described, names[-1] if len(names) == page.limit else None)


def _describe(db: Connection, tenant: str, channel: str) -> Channel:
    version = db.scalar(select(channels.c.version).filter_by(tenant=tenant, channel=channel))
    if version is None:
        raise Refusal(Reason.NOT_FOUND, "the tenant has no such channel")
    members = [Member(subject, realm) for realm, subject in find_members(db, tenant, channel)]
    return Channel(tenant, channel, members, version)
