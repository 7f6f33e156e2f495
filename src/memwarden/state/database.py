"""SQLite or PostgreSQL. All that differs between them is in this file and in `migrate`."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, select, update
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from memwarden.config.values import StateUrl
from memwarden.refusal import Reason, Refusal
from memwarden.state.errors import StateError
from memwarden.state.migrate import migrate, stored_revision
from memwarden.state.schema import clock

T = TypeVar("T")

_TIMEOUT = 5
_WRITERS = 4
_WRITE_TIMEOUT = 30  # a writer may wait for its turn behind a bulk import
_TICK, _ADVANCE = select(clock.c.tick), update(clock).values(tick=clock.c.tick + 1)


class Database:
    def __init__(self, url: StateUrl) -> None:
        self._file = url.file
        self._engine = _sqlite(url.file) if url.file else _postgresql(url.secret.value)
        self._poller: tuple[Connection, DBAPICursor] | None = None
        self._writers: ThreadPoolExecutor | None = None
        self._readers: ThreadPoolExecutor | None = None

    def prepare(self) -> None:
        """Creates or migrates the schema. Raises `StateError`."""
        if self._file:
            _create_private(self._file)
        with self.connected() as connection:
            migrate(connection)
            if self._file:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def revision(self) -> str | None:
        """Like `prepare`, but changes nothing."""
        if self._file and not self._file.exists():
            return None
        with self.connected() as connection:
            return stored_revision(connection)

    def close(self) -> None:
        """Further use opens new connections."""
        # A read whose caller was cancelled still holds its connection, which would be left open.
        for threads in filter(None, (self._writers, self._readers)):
            threads.shutdown()
        self._writers = self._readers = None
        if self._poller:
            self._poller[0].close()
            self._poller = None
        self._engine.dispose()

    @contextmanager
    def connected(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = error.orig if isinstance(error, DBAPIError) else type(error).__name__
            raise StateError(str(cause).partition("\n")[0]) from None

    @contextmanager
    def writing(self) -> Iterator[tuple[Connection, int]]:
        """A transaction that no other writer runs beside, and its tick."""
        with self.connected() as connection:
            if not self._file:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_WRITE_TIMEOUT}s'")
            connection.execute(_ADVANCE)
            yield connection, connection.execute(_TICK).scalar_one()
            connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see one moment, and hold up no writer."""
        with self.connected() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self._file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    async def read(self, query: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.connected() as connection:
                return query(connection)

        return await self._briefly(run)

    async def write(self, change: Callable[[Connection], T]) -> T:
        def run() -> T:
            with self.writing() as (connection, _):
                return change(connection)

        return await self.in_background(run)

    def tick_at_once(self) -> int | None:
        """The one read that every request makes. None if it would mean a wait, or has failed."""
        return self._poll() if self._file else None

    async def tick(self) -> int:
        """Calls must not overlap."""
        return await self._briefly(self._read_tick)

    async def in_background(self, work: Callable[[], T]) -> T:
        """For what may wait its turn to write. Such work must not hold the readers' threads."""
        self._writers = self._writers or ThreadPoolExecutor(_WRITERS, "state")
        try:
            return await asyncio.get_running_loop().run_in_executor(self._writers, work)
        except StateError as error:
            raise Refusal(Reason.STATE_UNAVAILABLE) from error

    async def _briefly(self, work: Callable[[], T]) -> T:
        try:
            # A reader of SQLite's log never waits, and is done sooner than a thread could start.
            if self._file:
                return work()
            self._readers = self._readers or ThreadPoolExecutor(thread_name_prefix="state-read")
            async with asyncio.timeout(_TIMEOUT):
                return await asyncio.get_running_loop().run_in_executor(self._readers, work)
        except (StateError, TimeoutError) as error:
            raise Refusal(Reason.STATE_UNAVAILABLE) from error

    def _read_tick(self) -> int:
        if (tick := self._poll()) is not None:
            return tick
        with self.connected() as connection:
            tick = connection.execute(_TICK).scalar_one()
            poller = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            self._poller = poller, poller.connection.cursor()
            return int(tick)

    def _poll(self) -> int | None:
        """On a connection of its own and at the driver's level, to skip pool and toolkit."""
        # Taken while in use, since a thread that has timed out may still hold it.
        poller, self._poller = self._poller, None
        if poller is None:
            return None
        connection, cursor = poller
        try:
            cursor.execute("SELECT tick FROM clock")
            ((tick,),) = cursor.fetchall()
        except self._engine.dialect.loaded_dbapi.Error:
            connection.invalidate()
            connection.close()
            return None
        self._poller = poller
        return int(tick)


def _sqlite(file: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(file)),
        connect_args={"timeout": _WRITE_TIMEOUT},
        # Readers run on the event loop, and must never wait for writers to return a connection.
        max_overflow=-1,
    )

    @event.listens_for(engine, "connect")
    def enforce_references(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgresql(url: str) -> Engine:
    def connect() -> Any:
        import psycopg  # slow to import, and a deployment on SQLite never needs it

        try:
            psycopg.conninfo.conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            # The library's own message quotes the URL, password and all.
            raise StateError("the URL is malformed; percent-encode special characters") from None
        # libpq reads the URL itself, so all of its forms and options work.
        return psycopg.connect(
            url, connect_timeout=_TIMEOUT, tcp_user_timeout=_WRITE_TIMEOUT * 1000
        )

    return create_engine("postgresql+psycopg://", creator=connect, pool_pre_ping=True)


def _create_private(file: Path) -> None:
    try:
        os.close(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        pass
    except OSError as error:
        raise StateError(f"{file} cannot be created: {error.strerror}") from None
