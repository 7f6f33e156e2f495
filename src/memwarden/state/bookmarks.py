"""Where each user was last at work, for clients that expect their server to remember it."""

from collections.abc import Mapping
from time import time

from sqlalchemy import Connection, delete, insert, select

from memwarden.state.schema import bookmarks

KEPT_FOR = 90 * 24 * 3600


class Bookmarks:
    """One user's, within the caller's connection or transaction."""

    def __init__(self, connection: Connection, kernel: str, owner: str) -> None:
        self._db, self._whose = connection, {"kernel": kernel, "owner": owner}

    def get(self, name: str) -> str | None:
        value: str | None = self._db.scalar(
            select(bookmarks.c.value).filter_by(**self._whose, name=name)
        )
        return value

    def set(self, values: Mapping[str, str]) -> None:
        """Also forgets the user's old ones, which would otherwise pile up."""
        now = time()
        outdated = bookmarks.c.name.in_(values) | (bookmarks.c.set_at < now - KEPT_FOR)
        self._db.execute(delete(bookmarks).filter_by(**self._whose).where(outdated))
        for name, value in values.items():
            row = {"name": name, "value": value, "set_at": now}
            self._db.execute(insert(bookmarks), self._whose | row)

    def clear(self) -> None:
        self._db.execute(delete(bookmarks).filter_by(**self._whose))
