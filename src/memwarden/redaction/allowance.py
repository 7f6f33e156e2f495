"""A bound on the work that a text can cause. It counts steps, so load never changes a result."""

# A step is about what one match costs. Judging a value costs several.
JUDGING = 4

# A file of nothing but secrets, or a log with one on each line, needs 0.15 to 0.3 steps a byte.
_FREE_STEPS, _STEPS_PER_BYTE = 20_000, 0.6
# No real text keeps up matches of one rule at this distance, so it is given up early.
_FREE_MATCHES, _BYTES_PER_MATCH = 4_000, 14


class OverdrawnError(Exception):
    """The text has more places to judge than its size pays for."""


class Allowance:
    """The strings of one request share one, so that splitting a text up gains nothing."""

    def __init__(self) -> None:
        self._steps = _FREE_STEPS

    def add_text(self, size: int) -> None:
        self._steps += int(size * _STEPS_PER_BYTE)

    def spend(self, steps: int) -> None:
        if steps > self._steps:
            raise OverdrawnError
        self._steps -= steps


def check_density(matches: int, bytes_read: int) -> None:
    if matches > _FREE_MATCHES + bytes_read // _BYTES_PER_MATCH:
        raise OverdrawnError
