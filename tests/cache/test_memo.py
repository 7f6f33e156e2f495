import asyncio
import weakref

import pytest

from memwarden.cache.memo import Memo


class Page:
    def __init__(self, size):
        self.size = size


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("memwarden.cache.memo.monotonic", lambda: now[0])
    return now


def get(memo, key, size=1):
    async def load():
        return Page(size)

    was_stored = memo.stored(key) is not None
    return asyncio.run(memo.get(key, load)), was_stored


def was_stored(memo, key, size=1):
    return get(memo, key, size)[1]


def test_a_hit_does_not_renew_an_entry(clock):
    memo = Memo(5, 10, lambda page: page.size)
    hits = []
    for clock[0] in range(7):
        hits.append(was_stored(memo, "a"))
    assert hits == [False, True, True, True, True, False, True]


def test_the_oldest_make_room_and_what_could_never_fit_evicts_nothing(clock):
    memo = Memo(5, 10, lambda page: page.size)
    for key, size in (("a", 4), ("b", 4), ("c", 4), ("huge", 11)):
        get(memo, key, size)
    assert [was_stored(memo, key, 11) for key in ("a", "b", "c", "huge")] == [0, 1, 1, 0]


def test_a_reloaded_key_is_counted_once(clock):
    memo = Memo(5, 10, lambda page: page.size)
    for clock[0] in range(0, 50, 5):
        get(memo, "a", 5)
    get(memo, "b", 5)
    assert was_stored(memo, "a")


def test_what_has_expired_is_let_go_before_the_cache_is_full(clock):
    memo = Memo(5, 10, lambda page: page.size)
    page = weakref.ref(get(memo, "a")[0])
    assert page() is not None
    clock[0] = 5
    get(memo, "b")
    assert page() is None
