"""What the rules share. They all read UTF-8 bytes, so that no match pays to convert offsets.

RE2 does every search through a whole text, in linear time and without the GIL. Python's `re` only
reads a bounded stretch at a place that RE2 has found.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import re2

from memwarden.redaction.allowance import JUDGING, Allowance, check_density

Span = tuple[int, int]
# RE2's pattern and match; the library has no types.
Compiled = Any
Match = Any
Reader = Callable[["Search", bytes], Iterator[Span]]

# Stands, byte for byte, where a placeholder does while the rules read a text.
GAP = b"\x1a"
NEIGHBOURHOOD = 512

# A secret may also follow an escape, whose last character is a letter or a digit.
_COLOUR = r"(?:\x1b|\\u001b|\\x1b|\\033|\\e)\[[0-9;]*m"
START = rf"(?:^|[^A-Za-z0-9]|\\[nrt]|\\u[0-9a-fA-F]{{4}}|%[0-9A-F]{{2}}|{_COLOUR})"
SPACE = "(?:[ \\t]|\u00a0|\u3000)"
QUOTE = r"""(?:\\*["'`]|&quot;)"""
COLON = "(?::|\uff1a)"
EQUALS = "(?:=|\uff1d)"


class Search:
    """A rule's pattern, whose every match is paid for. Readers `spend` for what more they do."""

    def __init__(self, pattern: Compiled, allowance: Allowance) -> None:
        self.pattern, self.allowance, self.spend = pattern, allowance, allowance.spend
        self._matches = 0

    def search(self, data: bytes, at: int, end: int | None = None) -> Match:
        self.spend(1)
        self._matches += 1
        check_density(self._matches, at)
        return self.pattern.search(data, at, end)


def options() -> Any:
    chosen = re2.Options()
    chosen.log_errors = False
    chosen.max_mem = 32 << 20
    return chosen


def search_for(pattern: str) -> Compiled:
    return re2.compile(pattern.encode(), options())


def nearby(pattern: str) -> re.Pattern[bytes]:
    """Other scripts must be spelled as alternatives here: a class would hold single bytes."""
    return re.compile(pattern.encode())


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def before(data: bytes, at: int, reach: int) -> bytes:
    return data[max(at - reach, 0) : at]


def matches(search: Search, data: bytes, steps: int = JUDGING) -> Iterator[Span]:
    """Of each match, the first group that took part, or else all of it."""
    groups = range(1, search.pattern.groups + 1)
    for match in search.pattern.finditer(data):
        search.spend(steps)
        spans = (match.span(group) for group in groups)
        yield next((span for span in spans if span[0] >= 0), match.span())


def matches_if(is_secret: Callable[[bytes], bool]) -> Reader:
    def read(search: Search, data: bytes) -> Iterator[Span]:
        return (span for span in matches(search, data) if is_secret(data[span[0] : span[1]]))

    return read


def each(
    read_at: Callable[[bytes, int, int], Span | None], unless: re.Pattern[bytes] | None = None
) -> Reader:
    """Reads on from each match, `unless` that follows it.

    What was taken is not searched again, which keeps time linear.
    """

    def read(search: Search, data: bytes) -> Iterator[Span]:
        at = 0
        while match := search.search(data, at):
            start, at = match.span()
            if unless and unless.match(data, at, at + 64):
                continue
            search.spend(JUDGING)
            if span := read_at(data, start, at):
                yield span
                at = max(at, span[1])

    return read


@dataclass(frozen=True, slots=True)
class Rule:
    """`pattern` finds the places, and `read` gives the secrets at them.

    The rule is run only over a text in which its `cues` and its `sign` all occur; see `screen`.
    With no cues, the pattern is its own.
    """

    kind: str
    pattern: str
    read: Reader = matches
    high_risk: bool = False
    cues: tuple[str, ...] = ()  # short, and nearly literal
    sign: str = ""  # begins with one rare character, to which RE2 can skip
    is_local: bool = False  # nothing further than `NEIGHBOURHOOD` from a value decides about it
