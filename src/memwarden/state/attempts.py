"""Writes that carried an Idempotency-Key, and what came of them."""

from time import time
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, delete, insert, select, update

from memwarden.state.schema import attempts

KEPT_FOR = 24 * 3600


class Earlier(Struct, frozen=True):
    fingerprint: bytes
    running_until: float
    outcome: bytes | None


class Attempt:
    def __init__(self, tenant: str, author: str, key: str) -> None:
        self._which: dict[str, Any] = {"tenant": tenant, "author": author, "key": key}

    def find(self, db: Connection) -> Earlier | None:
        found = select(*attempts.c[Earlier.__struct_fields__]).filter_by(**self._which)
        row = db.execute(found.where(attempts.c.created_at > time() - KEPT_FOR)).first()
        return Earlier(*row) if row else None

    def begin(self, db: Connection, fingerprint: bytes, longest: float) -> bool:
        """Whether this is the first. Must run where writers take turns."""
        if self.find(db):
            return False
        now = time()
        db.execute(delete(attempts).where(attempts.c.created_at <= now - KEPT_FOR))
        row = {"fingerprint": fingerprint, "created_at": now, "running_until": now + longest}
        db.execute(insert(attempts), self._which | row)
        return True

    def end(self, db: Connection, outcome: bytes | None) -> None:
        """None if it is unknown."""
        db.execute(
            update(attempts).filter_by(**self._which).values(running_until=0, outcome=outcome)
        )

    def forget(self, db: Connection) -> None:
        db.execute(delete(attempts).filter_by(**self._which))
