"""Copies the whole state between two databases of either kind, as it stood at one moment."""

from sqlalchemy import Connection, Table, delete, func, insert, select, update

from memwarden.state.changes import PEOPLE, permissions_of, record_change
from memwarden.state.database import Database
from memwarden.state.schema import changes, clock, locks, metadata, own_keys

_ROWS_AT_ONCE = 5000
# The three left out coordinate the workers of one database, and mean nothing in another.
_TABLES = [table for table in metadata.sorted_tables if table not in (clock, changes, locks)]


def copy_state(source: Database, target: Database, tenants: list[str]) -> dict[str, int]:
    """Replaces all that the target holds, in one transaction, and counts the rows of each table."""
    with source.snapshot() as old, target.writing() as (new, tick):
        keys_in_use = list(map(dict, new.execute(select(own_keys)).mappings()))
        for table in reversed(_TABLES):
            new.execute(delete(table))
        counts = {table.name: _copy_table(table, old, new) for table in _TABLES}
        # A running worker never reads such a key again, and a new one must agree with it.
        for key in keys_in_use:
            new.execute(delete(own_keys).filter_by(name=key["name"]))
            new.execute(insert(own_keys), key)
        # So that gateways that are running on the target forget all that they remember of it.
        new.execute(update(changes).values(tick=tick))
        for scope in (PEOPLE, *map(permissions_of, tenants)):
            record_change(new, scope, tick, 0)
    return counts


def holds_anything(database: Database) -> bool:
    with database.connected() as connection:
        return any(connection.scalar(select(func.count()).select_from(each)) for each in _TABLES)


def _copy_table(table: Table, old: Connection, new: Connection) -> int:
    count, rows = 0, old.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
    for batch in rows.mappings().partitions():
        new.execute(insert(table), list(map(dict, batch)))
        count += len(batch)
    return count
