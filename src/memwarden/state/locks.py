"""Lets one worker at a time write to a thing that its kernel does not lock."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic, time

from sqlalchemy import Connection, delete, insert, select

from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.state.schema import locks

_PATIENCE = 10
_RETRY_AFTER = 0.02


@asynccontextmanager
async def locked(database: Database, name: str, longest: float) -> AsyncIterator[None]:
    """The lock of a worker that has died lapses after `longest` seconds."""

    def is_free(db: Connection) -> bool:
        return (db.scalar(select(locks.c.until).filter_by(name=name)) or 0) < time()

    def take(db: Connection) -> float | None:
        if not is_free(db):
            return None
        db.execute(delete(locks).filter_by(name=name))
        db.execute(insert(locks), {"name": name, "until": (until := time() + longest)})
        return until

    give_up_at = monotonic() + _PATIENCE
    while not (until := await database.write(take) if await database.read(is_free) else None):
        if monotonic() > give_up_at:
            raise Refusal(Reason.WRITE_CONFLICT)
        await asyncio.sleep(_RETRY_AFTER)
    try:
        yield
    finally:
        with suppress(Refusal):  # the write is done, and the lock will lapse
            await database.write(
                lambda db: db.execute(delete(locks).filter_by(name=name, until=until))
            )
