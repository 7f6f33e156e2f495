"""Labels behind `\\u` escapes, as JSON in a log or amid prose has Chinese, and some has `=`."""

from bisect import bisect_right
from collections.abc import Iterator

from memwarden.redaction.judging.labels import LABELLED, ZH_LABELS
from memwarden.redaction.patterns import Span, nearby, search_for, to_bytes
from memwarden.redaction.rule import Rule, Search
from memwarden.redaction.rules import sentences, settings

_BEFORE, _AFTER = 128, 512
_BYTES_PER_STEP = 64
_READERS = [(rule.read, search_for(rule.pattern)) for rule in (*settings.RULES, *sentences.RULES)]
_ESCAPE = nearby(r"\\{1,8}u([\dA-Fa-f]{4})")
_REST_OF_VALUE = nearby(r"[!#-&(-\[\]-~]*+")
_SPELLED = "|".join(
    r"\\+".join(f"u{ord(character):04x}" for character in label[-2:]) for label in ZH_LABELS
)
_PATTERN = rf"\\(?i:{_SPELLED}|u003d)"


def unescaped(search: Search, data: bytes) -> Iterator[Span]:
    """Has the rules for labels read the passage around each, with its escapes undone."""
    end = 0
    while label := search.next(data, end):
        start, end = max(label.start() - _BEFORE, 0), min(label.end() + _AFTER, len(data))
        # A label near the end has its value beyond, so the passage goes on.
        while further := search.between(data, max(label.end(), end - _AFTER), end + _BEFORE):
            label, end = further, min(further.end() + _AFTER, len(data))
        rest = _REST_OF_VALUE.match(data, end)
        end = rest.end() if rest else end
        search.spend((end - start) // _BYTES_PER_STEP)
        yield from _found_in(search, data, start, end)


def _found_in(search: Search, data: bytes, start: int, end: int) -> Iterator[Span]:
    text, at = bytearray(), start
    marks, shifts = [0], [start]  # from each mark in `text` on, how much further it is in `data`
    for escape in _ESCAPE.finditer(data, start, end):
        text += data[at : escape.start()] + to_bytes(chr(int(escape[1], 16)))
        at = escape.end()
        marks.append(len(text))
        shifts.append(at - len(text))
    plain = bytes(text + data[at:end])
    for read, pattern in _READERS:
        for span in read(Search(pattern, search.allowance, [(0, len(plain))]), plain):
            first, last = (each + shifts[bisect_right(marks, each) - 1] for each in span)
            yield first, last


RULE = Rule(LABELLED, _PATTERN, unescaped, anchor=_PATTERN, is_local=True)
