"""A timeout that runs out when the test says so.

A short one would also cut the calls that have to succeed, whenever the machine is busy.
"""

import asyncio
from contextlib import suppress

from tests.support.servers import eventually


class Deadline:
    """Give the gateway `seconds` as its setting. Timeouts of any other length are left alone."""

    seconds = 123

    def __init__(self, background, monkeypatch):
        self._background, self._real, self._begun = background, asyncio.timeout, []
        monkeypatch.setattr(asyncio, "timeout", self._timeout)

    def passing_at(self, gate, call, *arguments, **options):
        """The result of `call`, whose time runs out once it is held at `gate`."""
        before, result = gate.arrived, self._background(call, *arguments, **options)
        eventually(lambda: gate.arrived > before or result.done())
        for loop, timeout in self._begun.copy():
            loop.call_soon_threadsafe(_expire, timeout)
        return result.result()

    def _timeout(self, delay):
        timeout = self._real(delay)
        if delay == self.seconds:
            self._begun.append((asyncio.get_running_loop(), timeout))
        return timeout


def _expire(timeout):
    with suppress(RuntimeError):  # its call has ended
        timeout.reschedule(0)
