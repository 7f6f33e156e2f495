"""Requests that are ready together take each step together.

A whole request runs more code than the processor can keep at hand, and one step does not. So a busy
worker that takes all its requests through one step, and then all through the next, spends less
on each. It decides nothing: any step may already wait, and let others run.
"""

from collections.abc import Generator
from types import coroutine


@coroutine
def in_step() -> Generator[None, None, None]:
    """Lets the others catch up. It is `asyncio.sleep(0)`, less a frame."""
    yield
