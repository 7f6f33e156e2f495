import asyncio

from memwarden.cache.announcer import Announcer
from memwarden.refusal import Reason, Refusal


class SlowState:
    """Each commit waits to be told its outcome."""

    def __init__(self, monkeypatch):
        self.begun, self.outcomes = asyncio.Queue(), asyncio.Queue()
        monkeypatch.setattr(
            "memwarden.cache.announcer.publish", lambda _, scopes: self.begun.put_nowait(scopes)
        )

    async def in_background(self, work):
        work()
        if not await self.outcomes.get():
            raise Refusal(Reason.STATE_UNAVAILABLE)


def test_writes_that_end_during_a_commit_share_the_next_and_its_outcome(monkeypatch):
    async def scenario():
        state = SlowState(monkeypatch)
        announce = Announcer(state).announce
        first = asyncio.create_task(announce(["a"], 0))
        assert await state.begun.get() == {"a": 0}
        later = asyncio.gather(announce(["a", "b"], 9), announce(["b", "c"], 0))
        state.outcomes.put_nowait(True)
        assert await first
        assert await state.begun.get() == {"a": 9, "b": 9, "c": 0}
        assert not later.done()
        state.outcomes.put_nowait(False)
        assert await later == [False, False]

    asyncio.run(scenario())


def test_a_write_whose_caller_is_cancelled_is_announced_all_the_same(monkeypatch):
    async def scenario():
        state = SlowState(monkeypatch)
        announce = Announcer(state).announce
        first = asyncio.create_task(announce(["a"], 0))
        await state.begun.get()
        second = asyncio.create_task(announce(["b"], 0))
        await asyncio.sleep(0)
        second.cancel()
        state.outcomes.put_nowait(True)
        assert await first
        assert await asyncio.wait_for(state.begun.get(), 30) == {"b": 0}

    asyncio.run(scenario())
