"""Runs the rules over a text, and puts placeholders where they found something."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from heapq import merge
from typing import NamedTuple

import re2

from memwarden.redaction.allowance import Allowance, OverdrawnError
from memwarden.redaction.labels import LABEL
from memwarden.redaction.patterns import (
    GAP,
    Rule,
    Search,
    options,
    search_for,
    to_bytes,
    to_text,
)
from memwarden.redaction.rules import BY_LABEL, CONTACTS, SECRETS

# A removal can change how its neighbours read, so a text is read again until nothing is found.
# One that is built never to settle, or that overdraws its allowance, is removed whole.
_MOST_PASSES = 6
WHOLE_TEXT = "text"
_UNSETTLED = Rule(WHOLE_TEXT, "")


class RuleError(ValueError):
    """Never quotes the pattern, which may be the very secret that it looks for."""


@dataclass(frozen=True, slots=True)
class Redaction:
    """`start` and `end` count characters in the text that was given."""

    kind: str
    start: int
    end: int
    high_risk: bool


@dataclass(frozen=True, slots=True)
class Sanitized:
    text: str
    redactions: tuple[Redaction, ...] = ()

    @property
    def applied(self) -> bool:
        return bool(self.redactions)

    @property
    def high_risk(self) -> bool:
        return any(redaction.high_risk for redaction in self.redactions)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(redaction.kind for redaction in self.redactions))


class _Finding(NamedTuple):
    start: int
    end: int
    rank: int  # of its rule


def placeholder(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def check_pattern(pattern: str) -> None:
    try:
        search = search_for(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").partition(":")[0]
        raise RuleError(f"is not an RE2 pattern: {cause}") from None
    if any(character in pattern for character in "\b\f"):
        raise RuleError("holds a control character; write it in single quotes, as '\\bkey'")
    if search.search(b""):
        raise RuleError("matches an empty text")


class _PatternSet:
    """Tells in one pass over a text which of many numbered patterns occur in it."""

    def __init__(self, patterns: dict[int, str]) -> None:
        self._numbers = list(patterns)
        self._set = re2.Set.SearchSet(options())
        # RE2 reports a failure as no match, so one more pattern always matches.
        for pattern in (*patterns.values(), "^"):
            self._set.Add(pattern.encode())
        self._set.Compile()

    def occurring(self, data: bytes) -> list[int]:
        found = self._set.Match(data)
        return [self._numbers[each] for each in sorted(found)[:-1]] if found else [*self._numbers]


class Screen:
    """Tells which patterns occur in a text. `labelled` ones are tried only if it has a label.

    One automaton for both groups would have the product of their states, and never be warm.
    """

    _HAS_LABEL = -1

    def __init__(self, patterns: Iterable[str], labelled: Container[int]) -> None:
        numbered = list(enumerate(patterns))
        plain = {number: each for number, each in numbered if number not in labelled}
        self._first = _PatternSet({self._HAS_LABEL: LABEL} | plain)
        self._second = _PatternSet(
            {number: each for number, each in numbered if number in labelled}
        )

    def occurring(self, data: bytes) -> list[int]:
        found = self._first.occurring(data)
        return found[1:] + self._second.occurring(data) if self._HAS_LABEL in found else found


class Redactor:
    """The built-in rules and an operator's own. It keeps no state, so threads may share it.

    A value that one of the `exempt` patterns matches in full is kept.
    """

    def __init__(self, rules: Iterable[Rule] = (), exempt: Iterable[str] = ()) -> None:
        own, exempt = tuple(rules), tuple(exempt)
        for pattern in (*(rule.pattern for rule in own), *exempt):
            check_pattern(pattern)
        secrets = sorted((*own, *SECRETS), key=lambda rule: not rule.high_risk)
        self.rules = (*secrets, *CONTACTS, _UNSETTLED)
        self._exempt = [search_for(pattern) for pattern in exempt]
        self._searches = [search_for(rule.pattern) for rule in self.rules]
        cues = [rule.cue or rule.pattern for rule in (*secrets, *CONTACTS)]
        self.labelled = {rank for rank, rule in enumerate(self.rules) if rule in BY_LABEL}
        self._screens = {
            False: Screen(cues[: len(secrets)], self.labelled),
            True: Screen(cues, self.labelled),
        }
        self._placeholders = [placeholder(rule.kind).encode() for rule in self.rules]
        self._placeholder = re.compile(b"|".join(map(re.escape, set(self._placeholders))))

    def sanitize(
        self, text: str, redact_contact_pii: bool = False, allowance: Allowance | None = None
    ) -> Sanitized:
        original = data = to_bytes(text)
        allowance = allowance or Allowance()
        allowance.add_text(len(data))
        taken: list[_Finding] = []
        for _ in range(_MOST_PASSES):
            found: list[_Finding] = []
            try:
                for finding in self._find(data, redact_contact_pii, allowance):
                    found.append(finding)
            except OverdrawnError:
                break
            if not found and not taken:
                return Sanitized(text)
            if not found:
                return Sanitized(to_text(data), tuple(self._redactions(original, taken)))
            taken = _joined(merge(taken, self._in_original(_joined(sorted(found)), taken)))
            data = self._replaced(original, taken)
        high_risk = any(self.rules[each.rank].high_risk for each in (*taken, *found))
        whole = Redaction(_UNSETTLED.kind, 0, len(text), high_risk)
        return Sanitized(placeholder(whole.kind), (whole,))

    def is_exempt(self, value: bytes) -> bool:
        return any(pattern.fullmatch(value) for pattern in self._exempt)

    def masked(self, data: bytes) -> bytes:
        """Only exact placeholders of known kinds are masked, so a forged one can hide nothing."""
        if b"[REDACTED:" not in data:
            return data
        return self._placeholder.sub(lambda found: GAP * len(found[0]), data)

    def _find(self, data: bytes, contacts: bool, allowance: Allowance) -> Iterator[_Finding]:
        data = self.masked(data)
        for rank in self._screens[contacts].occurring(data):
            for span in self.rules[rank].read(Search(self._searches[rank], allowance), data):
                start, end = _whole_characters(data, *span)
                value = data[start:end]
                if value.strip(GAP) and not self.is_exempt(value):
                    yield _Finding(start, end, rank)

    def _in_original(self, found: list[_Finding], taken: list[_Finding]) -> Iterator[_Finding]:
        """Moves findings from the text with the `taken` replaced to the text that was given."""
        starts, ends, shift = [], [], 0
        for each in taken:
            starts.append(each.start + shift)
            ends.append(starts[-1] + len(self._placeholders[each.rank]))
            shift = ends[-1] - each.end

        def source(at: int) -> tuple[int, int]:
            index = bisect_right(starts, at) - 1
            if index >= 0 and at < ends[index]:
                return taken[index].start, taken[index].end
            at += taken[index].end - ends[index] if index >= 0 else 0
            return at, at + 1

        for start, end, rank in found:
            yield _Finding(source(start)[0], source(end - 1)[1], rank)

    def _replaced(self, data: bytes, findings: list[_Finding]) -> bytes:
        result, at = bytearray(), 0
        for start, end, rank in findings:
            result += data[at:start] + self._placeholders[rank]
            at = end
        return bytes(result + data[at:])

    def _redactions(self, data: bytes, findings: list[_Finding]) -> Iterator[Redaction]:
        at = last = 0
        for start, end, rank in findings:
            first = last + len(to_text(data[at:start]))
            at, last = end, first + len(to_text(data[start:end]))
            yield Redaction(self.rules[rank].kind, first, last, self.rules[rank].high_risk)


def sanitize(text: str, redact_contact_pii: bool = False) -> Sanitized:
    """Replaces each secret in `text` by a placeholder that names its kind."""
    return _built_in().sanitize(text, redact_contact_pii)


@cache
def _built_in() -> Redactor:
    return Redactor()


def _joined(findings: Iterable[_Finding]) -> list[_Finding]:
    joined: list[_Finding] = []
    for each in findings:
        while joined and each.start < joined[-1].end:
            last = joined.pop()
            start, end = min(last.start, each.start), max(last.end, each.end)
            each = _Finding(start, end, min(last.rank, each.rank))
        joined.append(each)
    return joined


def _whole_characters(data: bytes, start: int, end: int) -> tuple[int, int]:
    while 0 < start < len(data) and data[start] & 0xC0 == 0x80:
        start -= 1
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end += 1
    return start, end
