from memwarden.cache.bounded import Bounded


def test_it_never_outgrows_its_capacity_and_keeps_the_newest():
    cache = Bounded(8)
    for number in range(100):
        assert cache.put(number, str(number)) == str(number)
        assert len(cache) <= 8
        assert all(kept in cache for kept in range(max(0, number - 4), number + 1))
