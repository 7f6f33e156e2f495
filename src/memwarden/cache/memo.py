"""A bounded store of values that expire, loaded once however many ask."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, TypeVar

V = TypeVar("V")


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
        self._weigh, self._capacity, self._size = weigh, capacity, 0
        self._flights: dict[Hashable, _Flight[V]] = {}
        # All live equally long, so the first is both the next to expire and the least to lose.
        self._stored: OrderedDict[Hashable, _Stored[V]] = OrderedDict()

    def stored(self, key: Hashable) -> V | None:
        stored = self._stored.get(key)
        return stored.value if stored and stored.expires > monotonic() else None

    async def get(self, key: Hashable, load: Callable[[], Coroutine[Any, Any, V]]) -> V:
        if (stored := self.stored(key)) is not None:
            return stored
        flight = self._flights.get(key)
        if flight is None or flight.expires <= monotonic():
            # Age counts from the start of the load, because the answer may be that old.
            expires = monotonic() + self.ttl
            flight = _Flight(asyncio.create_task(self._load(key, load, expires)), expires)
            self._flights[key] = flight
        flight.waiters += 1
        try:
            return await asyncio.shield(flight.task)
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
        if size is not None and size <= self._capacity and expires > monotonic():
            self._store(key, _Stored(value, expires, size))
        return value

    def _store(self, key: Hashable, fresh: _Stored[V]) -> None:
        stored, now = self._stored, monotonic()
        replaced = stored.pop(key, None)
        stored[key] = fresh
        self._size += fresh.size - (replaced.size if replaced else 0)
        while stored and (
            self._size > self._capacity or next(iter(stored.values())).expires <= now
        ):
            self._size -= stored.popitem(last=False)[1].size
