"""A cache that is read at the speed of a dict. A request reads a dozen."""

from itertools import islice
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Bounded(dict[K, V]):
    """When it is full, the oldest quarter goes. So a read has nothing to note."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity

    def put(self, key: K, value: V) -> V:
        if len(self) >= self._capacity:
            for old in list(islice(self, self._capacity // 4 + 1)):
                del self[old]
        self[key] = value
        return value
