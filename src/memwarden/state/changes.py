"""When each scope last changed. A worker that has missed no tick has no stale cache."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, insert, select, update

from memwarden.state.database import Database
from memwarden.state.schema import changes

PEOPLE = "people"  # the scope of all users, tokens, links and memberships


def permissions_of(tenant: str) -> str:
    """The scope of all that says who may do what in a tenant."""
    return f"{tenant}/permissions"


@contextmanager
def changing_people(database: Database) -> Iterator[Connection]:
    with database.writing() as (connection, tick):
        yield connection
        record_change(connection, PEOPLE, tick, 0)


@contextmanager
def changing_permissions(database: Database, tenant: str) -> Iterator[Connection]:
    with database.writing() as (connection, tick):
        yield connection
        record_change(connection, permissions_of(tenant), tick, 0)


def publish(database: Database, scopes: Iterable[str], unsettled_until: float) -> None:
    with database.writing() as (connection, tick):
        for scope in scopes:
            record_change(connection, scope, tick, unsettled_until)


def changed_since(connection: Connection, tick: int, now: float) -> list[tuple[str, float]]:
    """Each scope, and until when it is unsettled. A negative tick asks only for unsettled ones."""
    wanted = changes.c.tick > tick if tick >= 0 else changes.c.unsettled_until > now
    rows = connection.execute(select(changes.c.scope, changes.c.unsettled_until).where(wanted))
    return [(scope, until) for scope, until in rows]


def record_change(connection: Connection, scope: str, tick: int, unsettled_until: float) -> None:
    # A later write that succeeds says nothing about an earlier one that is still unknown.
    values = {"tick": tick} | ({"unsettled_until": unsettled_until} if unsettled_until else {})
    updated = connection.execute(update(changes).where(changes.c.scope == scope).values(values))
    if not updated.rowcount:
        row = {"scope": scope, "tick": tick, "unsettled_until": unsettled_until}
        connection.execute(insert(changes), row)
