"""What a rule is: a pattern that finds places, and a reader that says what is secret there."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from memwarden.redaction.allowance import JUDGING, Allowance, check_density
from memwarden.redaction.patterns import Compiled, Match, Span

Reader = Callable[["Search", bytes], Iterator[Span]]


class Search:
    """One pattern's way through some passages of a text. Its every match is paid for.

    Readers `spend` for what more they do, and may read beyond the passages.
    """

    def __init__(self, pattern: Compiled, allowance: Allowance, passages: Sequence[Span] = ()):
        self.pattern, self.allowance, self.spend = pattern, allowance, allowance.spend
        self._ahead, self._matches = list(passages[::-1]), 0

    def next(self, data: bytes, at: int) -> Match:
        while self._ahead:
            start, end = self._ahead[-1]
            if at < end and (match := self.between(data, max(at, start), end)):
                return match
            self._ahead.pop()
        return None

    def between(self, data: bytes, start: int, end: int) -> Match:
        self.spend(1)
        self._matches += 1
        check_density(self._matches, start)
        return self.pattern.search(data, start, end)


def matches(search: Search, data: bytes, steps: int = JUDGING) -> Iterator[Span]:
    """Of each match in the whole text, the first group that took part, or else all of it."""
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
        while match := search.next(data, at):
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
    """The last four fields only save time; `screen` says how. With no anchor, it reads all."""

    kind: str
    pattern: str
    read: Reader = matches
    high_risk: bool = False
    anchor: str = ""  # nearly literal, rare in ordinary text, and near all that the rule finds
    cues: tuple[str, ...] = ()  # what else is always near
    sign: str = ""  # always somewhere in the text; begins with a character that RE2 can skip to
    is_local: bool = False  # its pattern matches close to the anchor, so only there is it tried
