import asyncio

import pytest

from memwarden.cache.versions import Versions
from memwarden.state.changes import publish
from tests.support.state import database_at


@pytest.fixture
def database(tmp_path):
    with database_at(f"sqlite:///{tmp_path}/state.db") as database:
        database.prepare()
        yield database


def test_requests_that_arrive_together_share_one_read_of_the_state(database, monkeypatch):
    async def scenario():
        versions, reads, read = Versions(database, 5), [], database.tick_at_once
        await versions.catch_up()
        monkeypatch.setattr(database, "tick_at_once", lambda: reads.append(1) or read())
        await asyncio.gather(*(versions.catch_up() for _ in range(10)))
        assert len(reads) == 1

    asyncio.run(scenario())


@pytest.mark.parametrize("turns", range(4))
def test_a_request_never_relies_on_a_read_from_before_it_arrived(database, turns):
    async def scenario():
        versions = Versions(database, 5)
        await versions.catch_up()
        before = versions.current(["diary"])
        earlier = asyncio.gather(versions.catch_up(), versions.catch_up())
        for _ in range(turns):
            await asyncio.sleep(0)
        publish(database, {"diary": 0})  # as another worker would
        await versions.catch_up()
        assert versions.current(["diary"]) != before
        await earlier

    asyncio.run(scenario())
