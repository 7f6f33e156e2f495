"""A check of any bytes, with what a fuzzer needs to find interesting ones."""

from collections.abc import Callable
from dataclasses import dataclass

CUT = b"\xff"  # between the parts of an input; UTF-8 never has it
TARGETS = {}


@dataclass(frozen=True)
class Target:
    check: Callable[[bytes], bool]  # raises on a fault, and says whether the input was accepted
    seeds: list[bytes]
    tokens: list[bytes]


def target(seeds, tokens):
    """Both are text, in which | stands for `CUT`."""

    def register(check):
        encoded = ([each.encode().replace(b"|", CUT) for each in all] for all in (seeds, tokens))
        TARGETS[check.__name__] = Target(check, *encoded)
        return check

    return register


def outcome(refusal, read, *arguments):
    """What `read` gives, or `REFUSED`. Any other error is a fault."""
    try:
        return read(*arguments)
    except refusal:
        return REFUSED


REFUSED = object()
