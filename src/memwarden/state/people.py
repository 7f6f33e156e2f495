"""What a request needs to know of its caller: small reads, each on an index."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, bindparam, select

from memwarden.state.schema import identities, memberships, tokens, users


class Membership(Struct, frozen=True, gc=False):
    roles: tuple[str, ...]
    active: bool
    kernel_user: str | None  # if linked


class Person(Struct, frozen=True, gc=False):
    username: str
    realm: str
    suspended: bool
    memberships: dict[str, Membership]


class Token(Struct, frozen=True, gc=False):
    person: Person
    label: str
    valid_until: float
    read_only: bool
    agent: str | None
    tenant: str | None
    require_channel: bool
    manage_channels: bool


_PEOPLE = select(
    users.c.username,
    users.c.realm,
    users.c.suspended_at,
    *memberships.c["tenant", "roles", "active", "kernel_user", "linked"],
).select_from(users.outerjoin(memberships))
_PERSON = _PEOPLE.join(identities, identities.c.username == users.c.username).where(
    identities.c.realm == bindparam("realm"), identities.c.subject == bindparam("subject")
)
_TOKEN = (
    _PEOPLE.join(tokens, tokens.c.username == users.c.username)
    .add_columns(*tokens.c["label", "created_at", "lifetime", "expired_at", "read_only", "agent"])
    .add_columns(tokens.c.tenant.label("tied_to"), *tokens.c["require_channel", "manage_channels"])
    .where(tokens.c.hash == bindparam("hash"))
)
_HOLDER = select(memberships.c.username).where(
    memberships.c.tenant == bindparam("tenant"),
    memberships.c.kernel_user == bindparam("kernel_user"),
)


def find_person(connection: Connection, realm: str, subject: str) -> Person | None:
    rows = connection.execute(_PERSON, {"realm": realm, "subject": subject}).all()
    return _person(rows) if rows else None


def aliases(connection: Connection, realm: str, subject: str) -> list[tuple[str, str]]:
    """Each realm and subject that is the same person, these included."""
    username = select(identities.c.username).filter_by(realm=realm, subject=subject)
    linked = select(*identities.c["realm", "subject"]).where(identities.c.username.in_(username))
    return [(each.realm, each.subject) for each in connection.execute(linked)] or [(realm, subject)]


def find_token(connection: Connection, digest: str) -> Token | None:
    rows = connection.execute(_TOKEN, {"hash": digest}).all()
    if not rows:
        return None
    row = rows[0]
    valid_until = 0 if row.expired_at else row.created_at + (row.lifetime or float("inf"))
    limits = (row.read_only, row.agent, row.tied_to, row.require_channel, row.manage_channels)
    return Token(_person(rows), row.label, valid_until, *limits)


def find_holder(connection: Connection, tenant: str, kernel_user: str) -> str | None:
    """The stored user whom this kernel user belongs to."""
    return connection.scalars(_HOLDER, {"tenant": tenant, "kernel_user": kernel_user}).first()


def find_holding_person(connection: Connection, tenant: str, kernel_user: str) -> Person | None:
    username = find_holder(connection, tenant, kernel_user)
    rows = connection.execute(_PEOPLE.where(users.c.username == username)).all()
    return _person(rows) if rows else None


def _person(rows: Sequence[Any]) -> Person:
    """From one row for each of their memberships."""
    joined = {
        row.tenant: Membership(
            tuple(row.roles.split()), row.active, row.kernel_user if row.linked else None
        )
        for row in rows
        if row.tenant is not None
    }
    return Person(rows[0].username, rows[0].realm, rows[0].suspended_at is not None, joined)
