"""This worker's view of what has changed, kept level with the state."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import count
from time import time

from memwarden.cache.announcer import Announcer
from memwarden.cache.bounded import Bounded
from memwarden.lockstep import in_step
from memwarden.refusal import Refusal
from memwarden.state.changes import changed_since
from memwarden.state.database import Database

# How long a kernel is assumed to go on with a write whose reply never came.
UNSETTLED_SECONDS = 300
_MAX_VERSIONS = 100_000


class Versions:
    """One version for each scope. None is ever issued twice, so forgetting one is safe."""

    def __init__(self, database: Database, longest_ttl: float) -> None:
        self._database, self._longest_ttl = database, longest_ttl
        self._announcer, self._next = Announcer(database), count()
        self._versions: Bounded[str, int] = Bounded(_MAX_VERSIONS)
        self._writing: Counter[str] = Counter()
        self._unsettled: dict[str, float] = {}  # until when
        self._tick = -1
        self._turn = asyncio.Lock()
        self._polls_begun = self._last_poll_ended = self._times_found_level = 0
        self._last_failure: Refusal | None = None

    async def catch_up(self) -> None:
        """Returns once every change made before the call, by any worker, is known here.

        Requests that arrive together, or during one poll, all share the next.
        """
        found_level = self._times_found_level
        await in_step()
        if self._times_found_level > found_level:
            return
        if self._database.tick_at_once() == self._tick:
            self._times_found_level += 1
            return
        arrived_after = self._polls_begun
        async with self._turn:
            if self._last_poll_ended <= arrived_after:
                self._polls_begun += 1
                try:
                    await self._poll()
                    self._last_failure = None
                except Refusal as failure:
                    self._last_failure = failure
                self._last_poll_ended = self._polls_begun
            if self._last_failure:
                raise Refusal(self._last_failure.reason) from self._last_failure.__cause__

    def current(self, scopes: Sequence[str]) -> tuple[int, ...] | None:
        """None while a write to any of them is under way here, or its outcome is unknown."""
        versions = []
        for scope in scopes:
            if scope in self._writing:
                return None
            version = self._versions.get(scope)
            if version is None:  # as it is for every unsettled scope
                if self._unsettled.get(scope, 0) > time():
                    return None
                version = self._versions.put(scope, next(self._next))
            versions.append(version)
        return tuple(versions)

    @asynccontextmanager
    async def changing(self, scopes: Sequence[str]) -> AsyncIterator[None]:
        """Wraps a write to a kernel. It ends only when no worker can serve what came before."""
        unsettled_until = 0.0
        self._writing.update(scopes)
        try:
            yield
        except BaseException as error:
            if not (isinstance(error, Refusal) and error.was_never_sent):
                unsettled_until = time() + UNSETTLED_SECONDS
            raise
        finally:
            for scope in scopes:
                self._writing[scope] -= 1
                if not self._writing[scope]:
                    del self._writing[scope]
                self._retire(scope, unsettled_until)
            # The write cannot be taken back, so failing this its reply waits for copies to expire.
            if not await self._announcer.announce(scopes, unsettled_until):
                await asyncio.sleep(self._longest_ttl)

    async def _poll(self) -> None:
        seen, tick = self._tick, await self._database.tick()
        if tick == seen:
            return
        if tick < seen:  # the database was restored from a backup
            self._versions.clear()
            seen = -1
        for scope, until in await self._database.read(lambda db: changed_since(db, seen, time())):
            self._retire(scope, until)
        self._tick = tick

    def _retire(self, scope: str, unsettled_until: float) -> None:
        self._versions.pop(scope, None)
        if unsettled_until > (now := time()):
            self._unsettled.pop(scope, None)  # the latest goes last
            self._unsettled[scope] = unsettled_until
            while self._unsettled[oldest := next(iter(self._unsettled))] <= now:
                del self._unsettled[oldest]
