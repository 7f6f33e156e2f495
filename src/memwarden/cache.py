"""Short-lived copies of facts and replies, and the versions that retire them.

Nothing is ever invalidated in place. A key holds the versions of all that its value depends on,
and a write moves those versions, so a value loaded before or during a write is never found again.
"""

import asyncio
import math
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from time import monotonic
from typing import Any, Generic, TypeVar

from cachetools import LRUCache, TLRUCache, TTLCache

from memwarden.refusal import Reason, Refusal

V = TypeVar("V")

# How long a kernel is assumed to go on with a write whose reply never came.
UNSETTLED_SECONDS = 300
_NEVER_SENT = (Reason.UPSTREAM_BUSY, Reason.UPSTREAM_UNREACHABLE)
_MAX_VERSIONS = 100_000


class Versions:
    """One version for each scope. None is ever issued twice, so forgetting one is safe."""

    def __init__(self) -> None:
        self._next = count()
        self._versions: LRUCache[Hashable, int] = LRUCache(_MAX_VERSIONS)
        self._writing: Counter[Hashable] = Counter()
        self._unsettled: TTLCache[Hashable, bool] = TTLCache(math.inf, UNSETTLED_SECONDS)

    def current(self, scopes: Sequence[Hashable]) -> tuple[int, ...] | None:
        """None while a write to any of them is under way, or its outcome is unknown."""
        versions = []
        for scope in scopes:
            if scope in self._writing or scope in self._unsettled:
                return None
            version = self._versions.get(scope)
            if version is None:
                version = self._versions[scope] = next(self._next)
            versions.append(version)
        return tuple(versions)

    @contextmanager
    def changing(self, scopes: Sequence[Hashable]) -> Iterator[None]:
        """Wraps a write. After most exceptions, nobody knows whether it has happened yet."""
        self._writing.update(scopes)
        try:
            yield
        except BaseException as error:
            if not (isinstance(error, Refusal) and error.reason in _NEVER_SENT):
                self._unsettled.update(dict.fromkeys(scopes, True))
            raise
        finally:
            self._writing -= Counter(scopes)
            for scope in scopes:
                self._versions.pop(scope, None)


@dataclass(slots=True)
class _Stored(Generic[V]):
    value: V
    expires: float
    size: int


@dataclass(slots=True)
class _Flight(Generic[V]):
    task: asyncio.Task[V]
    expires: float
    waiters: int = 0


class Memo(Generic[V]):
    """A bounded cache in which concurrent misses on one key share one load.

    `weigh` gives a value's share of `capacity`, or None for a value that must not be kept.
    """

    def __init__(self, ttl: float, capacity: int, weigh: Callable[[V], int | None]) -> None:
        self.ttl = ttl
        self._weigh = weigh
        self._flights: dict[Hashable, _Flight[V]] = {}
        self._stored: TLRUCache[Hashable, _Stored[V]] = TLRUCache(
            capacity,
            ttu=lambda _key, stored, _now: stored.expires,
            getsizeof=lambda stored: stored.size,
        )

    async def get(
        self, key: Hashable, load: Callable[[], Coroutine[Any, Any, V]]
    ) -> tuple[V, bool]:
        """The value, and whether it was already stored."""
        if stored := self._stored.get(key):
            return stored.value, True
        flight = self._flights.get(key)
        if flight is None or flight.expires <= monotonic():
            # Age counts from the start of the load, because the answer may be that old.
            expires = monotonic() + self.ttl
            flight = _Flight(asyncio.create_task(self._load(key, load, expires)), expires)
            self._flights[key] = flight
        flight.waiters += 1
        try:
            return await asyncio.shield(flight.task), False
        finally:
            flight.waiters -= 1
            if flight.task.done() or not flight.waiters:
                flight.task.cancel()
                if self._flights.get(key) is flight:
                    del self._flights[key]

    async def _load(
        self, key: Hashable, load: Callable[[], Coroutine[Any, Any, V]], expires: float
    ) -> V:
        value = await load()
        size = self._weigh(value)
        if size is not None and size <= self._stored.maxsize:
            self._stored[key] = _Stored(value, expires, size)
        return value
