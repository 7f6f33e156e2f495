"""Runs the rules over a text, and puts placeholders where they found something."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache

import re2

from memwarden.redaction.allowance import Allowance, OverdrawnError
from memwarden.redaction.findings import Finding, in_original, joined, replaced
from memwarden.redaction.patterns import GAP, PatternSet, Span, search_for, to_bytes, to_text
from memwarden.redaction.results import WHOLE_TEXT, Redaction, Sanitized, placeholder
from memwarden.redaction.rule import Rule, Search
from memwarden.redaction.rules import CONTACTS, LAST_RESORT, SECRETS
from memwarden.redaction.screen import Screen

# A removal can change how its neighbours read, so a text is read again until nothing is found.
# One that is built never to settle, or that overdraws its allowance, is removed whole.
_MOST_READINGS = 6
_WHOLE_TEXT_ANCHOR = re.compile(r"\\[Az]|\(\?\w*-\w*m")

Plan = dict[int, list[Span]]  # the passages to search, by the rank of the rule


class RuleError(ValueError):
    """Never quotes the pattern, which may be the very secret that it looks for."""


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
        self.rules = (*secrets, *CONTACTS)
        self._searches = [search_for(rule.pattern) for rule in self.rules]
        self._exempt = [search_for(pattern) for pattern in exempt]
        self._screen = Screen({rank: rule for rank, rule in enumerate(secrets) if rule.anchor})
        self._own = [rank for rank, rule in enumerate(secrets) if not rule.anchor]
        self._own_patterns = PatternSet([rule.pattern for rule in secrets if not rule.anchor])
        self._contacts = range(len(secrets), len(self.rules))
        self._screens_lines = not any(_WHOLE_TEXT_ANCHOR.search(rule.pattern) for rule in own)
        self._placeholders = [placeholder(rule.kind).encode() for rule in self.rules]
        known = {*self._placeholders, placeholder(WHOLE_TEXT).encode()}
        self._placeholder = re.compile(b"|".join(map(re.escape, known)))

    def sanitize(
        self, text: str, redact_contact_pii: bool = False, allowance: Allowance | None = None
    ) -> Sanitized:
        original = data = to_bytes(text)
        allowance = allowance or Allowance()
        allowance.add_text(len(data))
        taken: list[Finding] = []
        found: list[Finding] = []
        with suppress(OverdrawnError):
            for _ in range(_MOST_READINGS):
                masked, found = self.masked(data), []
                if plan := self.plan(masked, redact_contact_pii):
                    # One by one, so that an overdrawn text still shows its risk.
                    found.extend(self._find(masked, plan, allowance))
                if not found and not taken:
                    return Sanitized(text)
                if not found:
                    return Sanitized(to_text(data), tuple(self._redactions(original, taken)))
                taken = joined([*taken, *in_original(found, taken)])
                data = replaced(original, taken)
        high_risk = any(self.rules[each.rank].high_risk for each in (*taken, *found))
        return Sanitized(placeholder(WHOLE_TEXT), (Redaction(WHOLE_TEXT, 0, len(text), high_risk),))

    def plan(self, data: bytes, contacts: bool) -> Plan:
        plan = self._screen.plan(data)
        for rank in self._unanchored(data, contacts):
            plan[rank] = [(0, len(data))]
        return plan

    def suspects(self, texts: Sequence[str], contacts: bool) -> Sequence[str]:
        """`sanitize` would change none of the others. Many texts are cheaper to screen at once."""
        lines = self.masked(to_bytes("\n".join(texts)))
        if not self._screens_lines or self._unanchored(lines, contacts):
            return texts
        sizes = map(len, map(to_bytes, texts))
        return [texts[index] for index in self._screen.anchored(lines, sizes)]

    def is_exempt(self, value: bytes) -> bool:
        return any(pattern.fullmatch(value) for pattern in self._exempt)

    def masked(self, data: bytes) -> bytes:
        """Only exact placeholders of known kinds are masked, so a forged one can hide nothing."""
        if b"[REDACTED:" not in data:
            return data
        return self._placeholder.sub(lambda found: GAP * len(found[0]), data)

    def _unanchored(self, data: bytes, contacts: bool) -> list[int]:
        """Of the operator's rules and those for contact details, the ones that match."""
        if not self._own and not contacts:
            return []
        own = self._own_patterns.found_in(data) if self._own else ()
        asked = self._contacts if contacts else ()
        matching = (rank for rank in asked if self._searches[rank].search(data))
        return [*(self._own[index] for index in own), *matching]

    def _find(self, data: bytes, plan: Plan, allowance: Allowance) -> Iterator[Finding]:
        spans: list[Span] = []
        for rank in sorted(plan):
            rule = self.rules[rank]
            text = _blanked(data, spans) if spans and rule is LAST_RESORT else data
            for span in rule.read(Search(self._searches[rank], allowance, plan[rank]), text):
                start, end = _whole_characters(data, *span)
                value = data[start:end]
                if value.strip(GAP) and not self.is_exempt(value):
                    spans.append((start, end))
                    yield Finding(start, end, rank, self._placeholders[rank])

    def _redactions(self, data: bytes, findings: list[Finding]) -> Iterator[Redaction]:
        at = last = 0
        for start, end, rank, _ in findings:
            first = last + len(to_text(data[at:start]))
            at, last = end, first + len(to_text(data[start:end]))
            yield Redaction(self.rules[rank].kind, first, last, self.rules[rank].high_risk)


def sanitize(text: str, redact_contact_pii: bool = False) -> Sanitized:
    """Replaces each secret in `text` by a placeholder that names its kind."""
    return _built_in().sanitize(text, redact_contact_pii)


@cache
def _built_in() -> Redactor:
    return Redactor()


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
