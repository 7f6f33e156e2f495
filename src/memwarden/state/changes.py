"""When each scope last changed. A worker that has missed no tick has no stale cache.

A scope names what is cached together, such as a tenant's permissions. A tick counts write
transactions. A scope is unsettled, and so not cached, while the outcome of a write is unknown.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from sqlalchemy import Connection, bindparam, insert, select, update

from memwarden.state.database import Database
from memwarden.state.schema import changes

PEOPLE = "people"  # the scope of all users, tokens, links and memberships

# Every write runs these, and building one costs more than running it.
_ALL = select(changes.c.scope, changes.c.unsettled_until)
_LATER = _ALL.where(changes.c.tick > bindparam("tick"))
_UNSETTLED = _ALL.where(changes.c.unsettled_until > bindparam("now"))
_UPDATE = update(changes).where(changes.c.scope == bindparam("name"))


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


def publish(database: Database, unsettled_until: Mapping[str, float]) -> None:
    """Announces a change to each scope, with the time until which it is unsettled, or 0."""
    with database.writing() as (connection, tick):
        for scope, until in unsettled_until.items():
            record_change(connection, scope, tick, until)


def changed_since(connection: Connection, tick: int, now: float) -> list[tuple[str, float]]:
    """Each scope, and until when it is unsettled. A negative tick asks only for unsettled ones."""
    rows = connection.execute(_LATER if tick >= 0 else _UNSETTLED, {"tick": tick, "now": now})
    return [(scope, until) for scope, until in rows]


def record_change(connection: Connection, scope: str, tick: int, unsettled_until: float) -> None:
    # A later write that succeeds says nothing about an earlier one that is still unknown.
    values = {"tick": tick} | ({"unsettled_until": unsettled_until} if unsettled_until else {})
    if not connection.execute(_UPDATE, {"name": scope, **values}).rowcount:
        row = {"scope": scope, "tick": tick, "unsettled_until": unsettled_until}
        connection.execute(insert(changes), row)
