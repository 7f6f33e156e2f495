"""A run that is told to end still clears up, and nothing cuts that short."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def signals_as_interrupts() -> AbstractContextManager[None]:
    return _handling(signal.default_int_handler)


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """An ending that comes meanwhile is put off until the block is done."""
    came: list[int] = []
    with _handling(lambda number, _: came.append(number)):
        yield
    if came:
        raise KeyboardInterrupt


@contextmanager
def _handling(handler: "signal._HANDLER") -> Iterator[None]:
    before = {each: signal.signal(each, handler) for each in _ENDINGS}
    try:
        yield
    finally:
        for each, previous in before.items():
            signal.signal(each, previous)
