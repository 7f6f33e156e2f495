"""Stored users as root sees them. No hash ever leaves the state."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, select

from memwarden.admin.fields import to_the_second
from memwarden.admin.users.models import Link, Membership, Token, User
from memwarden.state.schema import identities, memberships, tokens, users


def describe_users(connection: Connection, which: ColumnElement[bool], limit: int) -> list[User]:
    page = select(users).where(which).order_by(users.c.username).limit(limit)
    rows = connection.execute(page).all()
    found = {row.username: _user(row) for row in rows}
    own = {(row.realm, row.username) for row in rows}

    def theirs(order: Column[Any]) -> Iterable[Any]:
        table = order.table
        return connection.execute(select(table).where(table.c.username.in_(found)).order_by(order))

    for row in theirs(memberships.c.tenant):
        found[row.username].memberships.append(_membership(row))
    for row in theirs(tokens.c.label):
        found[row.username].tokens.append(_token(row))
    for row in theirs(identities.c.subject):
        if (row.realm, row.subject) not in own:
            found[row.username].links.append(Link(row.realm, row.subject))
    return list(found.values())


def _user(row: Any) -> User:
    suspended = row.suspended_at and to_the_second(row.suspended_at)
    return User(row.username, row.name, row.email, to_the_second(row.created_at), suspended)


def _membership(row: Any) -> Membership:
    linked = row.kernel_user if row.linked else None
    return Membership(row.tenant, row.roles.split(), row.active, linked)


def _token(row: Any) -> Token:
    expires = row.lifetime and to_the_second(row.created_at + row.lifetime)
    expired = row.expired_at and to_the_second(row.expired_at)
    limits = (row.read_only, row.agent, row.tenant, row.require_channel, row.manage_channels)
    return Token(row.label, to_the_second(row.created_at), expires, expired, *limits)
