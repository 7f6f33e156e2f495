"""Runs the rules over a text, and puts placeholders where they found something."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from heapq import merge
from typing import NamedTuple

import re2

from memwarden.redaction.allowance import Allowance, OverdrawnError
from memwarden.redaction.patterns import (
    GAP,
    NEIGHBOURHOOD,
    Rule,
    Search,
    Span,
    search_for,
    to_bytes,
    to_text,
)
from memwarden.redaction.rules import CONTACTS, LAST_RESORT, SECRETS
from memwarden.redaction.screen import Screen

# A removal can change how its neighbours read, so a text is read again until nothing is found.
# One that is built never to settle, or that overdraws its allowance, is removed whole.
_MOST_READINGS = 6
WHOLE_TEXT = "text"
_UNSETTLED = Rule(WHOLE_TEXT, "")
_WHOLE_TEXT_ANCHOR = re.compile(r"\\[Az]|\(\?\w*-\w*m")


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
        self._secret_rules, self._own = len(secrets), own
        self._exempt = [search_for(pattern) for pattern in exempt]
        self._searches = [search_for(rule.pattern) for rule in self.rules]
        self._screen = Screen(self.rules[:-1])
        self._screens_lines = not any(_WHOLE_TEXT_ANCHOR.search(rule.pattern) for rule in own)
        self._placeholders = [placeholder(rule.kind).encode() for rule in self.rules]
        self._placeholder = re.compile(b"|".join(map(re.escape, set(self._placeholders))))

    def sanitize(
        self, text: str, redact_contact_pii: bool = False, allowance: Allowance | None = None
    ) -> Sanitized:
        original = data = to_bytes(text)
        allowance = allowance or Allowance()
        allowance.add_text(len(data))
        taken: list[_Finding] = []
        found: list[_Finding] = []
        with suppress(OverdrawnError):
            for _ in range(_MOST_READINGS):
                masked, found = self.masked(data), []
                ranks = self._ranks(masked, redact_contact_pii)
                # One by one, so that an overdrawn text still shows its risk.
                found.extend(self._find(masked, ranks, allowance))
                if found:
                    taken = _joined(merge(taken, self._in_original(_joined(sorted(found)), taken)))
                    data = self._replaced(original, taken)
                elif not taken:
                    return Sanitized(text)
                if not found or self._is_settled(data, taken, ranks, redact_contact_pii, allowance):
                    return Sanitized(to_text(data), tuple(self._redactions(original, taken)))
        high_risk = any(self.rules[each.rank].high_risk for each in (*taken, *found))
        whole = Redaction(_UNSETTLED.kind, 0, len(text), high_risk)
        return Sanitized(placeholder(whole.kind), (whole,))

    def may_change(self, lines: bytes, contacts: bool) -> bool:
        """For many short texts at once, one to a line. If not, `sanitize` would change none."""
        data = self.masked(lines)
        return not self._screens_lines or any(
            self.rules[rank] in self._own or self._searches[rank].search(data)
            for rank in self._ranks(data, contacts)
        )

    def is_exempt(self, value: bytes) -> bool:
        return any(pattern.fullmatch(value) for pattern in self._exempt)

    def masked(self, data: bytes) -> bytes:
        """Only exact placeholders of known kinds are masked, so a forged one can hide nothing."""
        if b"[REDACTED:" not in data:
            return data
        return self._placeholder.sub(lambda found: GAP * len(found[0]), data)

    def _ranks(self, data: bytes, contacts: bool) -> list[int]:
        ranks = self._screen.ranks(data)
        return ranks if contacts else [rank for rank in ranks if rank < self._secret_rules]

    def _is_settled(
        self,
        data: bytes,
        taken: list[_Finding],
        ran: list[int],
        contacts: bool,
        allowance: Allowance,
    ) -> bool:
        """A long text with few secrets is read again only around their placeholders."""
        if 4 * NEIGHBOURHOOD * len(taken) > len(data) or self._own:
            return False
        if not all(self.rules[rank].is_local for rank in ran):
            return False
        data = self.masked(data)
        for start, end in self._placed(taken):
            around = data[max(start - NEIGHBOURHOOD, 0) : end + NEIGHBOURHOOD]
            if any(self._find(around, self._ranks(around, contacts), allowance)):
                return False
        return True

    def _find(self, data: bytes, ranks: list[int], allowance: Allowance) -> Iterator[_Finding]:
        spans: list[Span] = []
        for rank in ranks:
            rule = self.rules[rank]
            text = _blanked(data, spans) if rule is LAST_RESORT else data
            for span in rule.read(Search(self._searches[rank], allowance), text):
                start, end = _whole_characters(data, *span)
                value = data[start:end]
                if value.strip(GAP) and not self.is_exempt(value):
                    spans.append((start, end))
                    yield _Finding(start, end, rank)

    def _placed(self, taken: list[_Finding]) -> Iterator[Span]:
        """Where their placeholders stand, once they are replaced."""
        shift = 0
        for start, end, rank in taken:
            last = start + shift + len(self._placeholders[rank])
            yield start + shift, last
            shift = last - end

    def _in_original(self, found: list[_Finding], taken: list[_Finding]) -> Iterator[_Finding]:
        """Moves findings from the text with the `taken` replaced to the text that was given."""
        if not taken:
            yield from found
            return
        starts, ends = zip(*self._placed(taken), strict=True)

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


def _blanked(data: bytes, spans: list[Span]) -> bytes:
    blanked = bytearray(data)
    for start, end in spans:
        blanked[start:end] = GAP * (end - start)
    return bytes(blanked)


def _whole_characters(data: bytes, start: int, end: int) -> tuple[int, int]:
    while 0 < start < len(data) and data[start] & 0xC0 == 0x80:
        start -= 1
    while end < len(data) and data[end] & 0xC0 == 0x80:
        end += 1
    return start, end
