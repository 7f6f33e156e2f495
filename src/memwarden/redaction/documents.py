"""Redacts parsed JSON, where a key can mark a secret and a string can hold more JSON."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from memwarden.redaction.allowance import Allowance
from memwarden.redaction.ciphertext import is_encoded_data
from memwarden.redaction.labels import LABEL, Label, label_of
from memwarden.redaction.literals import after_scheme, is_assigned_secret
from memwarden.redaction.patterns import GAP, to_bytes
from memwarden.redaction.redactor import Redactor, Screen, placeholder
from memwarden.redaction.rules import CONTACTS, LABELLED

# What the rules for text do not see: a key that is a label, and escapes in JSON within a string.
_LABEL_AS_KEY = rf"""(?m){LABEL}(?: ?\([^()\n]*\))?[ *`:]*(?:$|" *[:,])"""
_ESCAPE_OR_COOKIE = r"""(?m)\\[u/"nrt]|(?i:cookies?)(?:$|")"""
_ANCHORED = re.compile(r"\\[Az]|\(\?\w*-\w*m")
_OPENS_JSON = re.compile(r'[ \t\r\n]{0,80}[\[{"]')
_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
_NAMES = ("name", "key", "Name", "Key", "ParameterKey", "header", "field", "label")
_VALUES = ("value", "Value", "ParameterValue", "default", "current", "previous", "old", "new")
_IDENTIFIER = re.compile(r"(?:(?i:^|[_-])(?i:id|uuid|hash|sha\d*|fingerprint|name|kid)|Id)$")
_MOST_NESTED_TEXTS = 4

Spares = Callable[[str, str], bool]


@dataclass(slots=True)
class Redacted:
    """`value` is the very object that was given if nothing was removed."""

    value: Any
    counts: Counter[str] = field(default_factory=Counter)
    high_risk: bool = False

    @property
    def applied(self) -> bool:
        return bool(self.counts)


def redact_json(
    redactor: Redactor,
    value: Any,
    redact_contact_pii: bool = False,
    *,
    key: str = "",
    spares: Spares | None = None,
    allowance: Allowance | None = None,
) -> Redacted:
    """Never changes `value`. `key` is the name that it stands under, if it is part of more.

    A string stays as it is if `spares`, given its key and the string, says so. Calls for the parts
    of one request should share an `allowance`.
    """
    result = Redacted(value)
    if is_suspect(redactor, value, redact_contact_pii, key):
        walk = _Walk(redactor, redact_contact_pii, result, spares, allowance or Allowance())
        cleaned = walk.value(value, key, _label(key), 0)
        result.value = cleaned if result.applied else value
    return result


def is_suspect(redactor: Redactor, value: Any, contacts: bool = False, key: str = "") -> bool:
    """One quick pass. If it says no, `redact_json` would change nothing."""
    screen = _screen(redactor, contacts)
    return screen is None or bool(screen.occurring(redactor.masked(_all_text(value, key))))


@lru_cache(maxsize=16)
def _screen(redactor: Redactor, contacts: bool) -> Screen | None:
    """For all of a value's strings at once, one to a line, which is how clean ones stay cheap."""
    rules = [rule for rule in redactor.rules if rule.pattern and (contacts or rule not in CONTACTS)]
    if any(_ANCHORED.search(rule.pattern) for rule in rules):
        return None
    cues = [
        *(f"(?m){rule.cue or rule.pattern}" for rule in rules),
        _ESCAPE_OR_COOKIE,
        _LABEL_AS_KEY,
    ]
    return Screen(cues, redactor.labelled | {len(cues) - 1})


def _all_text(value: Any, key: str) -> bytes:
    texts, pending = [key], [value]
    for each in pending:
        if isinstance(each, str):
            texts.append(each)
        elif isinstance(each, dict):
            texts += each
            pending += each.values()
        elif isinstance(each, list):
            pending += each
    return b"\n".join([to_bytes(text) for text in texts])


def _label(name: object) -> Label | None:
    return label_of(to_bytes(name[-80:])) if isinstance(name, str) else None


class _Key(str):
    """Equal only to itself, so that a repeated key cannot hide its first value."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


class _Number(str):
    """A number as it was written."""


class _Walk:
    def __init__(
        self,
        redactor: Redactor,
        contacts: bool,
        result: Redacted,
        spares: Spares | None,
        allowance: Allowance,
    ) -> None:
        self._spares, self._allowance = spares, allowance
        self._redactor, self._contacts, self._result = redactor, contacts, result
        # Keys and short strings repeat from one element of a list to the next.
        self._clean: set[str] = set()
        self._label = cache(_label)

    def value(self, value: Any, key: str, label: Label | None, nesting: int) -> Any:
        """One frame for each level, so that any depth that could be parsed can be walked."""
        if isinstance(value, dict):
            members: dict[str, Any] = {}
            names = [each for name, each in value.items() if str(name) in _NAMES]
            named = next(filter(None, map(_label, names)), label) if names else label
            taken: dict[str, int] = {}
            for name, member in value.items():
                own = named if str(name) in _VALUES else self._label(str(name))
                if label and not own and not _IDENTIFIER.search(name[-80:]):
                    own = Label.HINT
                members[self._key(name, value, taken)] = self.value(member, name, own, nesting)
            return members
        if isinstance(value, list):
            elements, previous = [], None
            for element in value:
                # `["--password", "…"]` and `["Authorization", "…"]`.
                marks = isinstance(previous, str) and (
                    previous.startswith("-") or (len(value) == 2 and previous[:1].isupper())
                )
                own = _label(previous) if marks and not str(element).startswith("-") else None
                elements.append(self.value(element, key, own or label, nesting))
                previous = element
            return elements
        if type(value) is str:
            if self._spares and self._spares(key, value):
                return value
            return self._string(value, key, label, nesting)
        if label is Label.PASSWORD and type(value) in (int, _Number):
            return self._marked(str(value), label) or value
        return value

    def _key(self, name: str, siblings: dict[str, Any], taken: dict[str, int]) -> str:
        """Two secrets used as keys must not become one key."""
        base = cleaned = self._text(name)
        if base is name:
            return name
        if not taken:
            taken.update(dict.fromkeys(map(str, siblings), 1))
        while cleaned in taken:
            cleaned = f"{base} {taken[base]}"
            taken[base] += 1
        taken[cleaned] = 1
        return cleaned

    def _string(self, text: str, key: str, label: Label | None, nesting: int) -> str:
        if nesting < _MOST_NESTED_TEXTS and _OPENS_JSON.match(text):
            inner = self._json_text(text, key, label, nesting + 1)
            if inner is not None:
                return inner
        # Some rules need the key beside the value: `Cookie: …`, `SecretAccessKey: …`.
        if label or key[-7:].lower().endswith(("cookie", "cookies")):
            lead = f"{key[-80:]}: "
            together = self._redactor.sanitize(lead + text, self._contacts, self._allowance)
            found = together.redactions
            if any(each.kind != LABELLED for each in found) and found[0].start >= len(lead):
                kinds = [each.kind for each in found]
                cleaned = together.text[len(lead) :]
                if not label or "cookie" in kinds or not self._is_marked(cleaned, label):
                    self._count(kinds, any(each.high_risk for each in found))
                    return cleaned
                best = next((each for each in found if each.high_risk), found[0])
                self._count([best.kind], best.high_risk)
                return placeholder(best.kind)
        return (label and self._marked(text, label)) or self._text(text)

    def _is_marked(self, text: str, label: Label) -> bool:
        data = to_bytes(text)
        value = self._redactor.masked(data)[after_scheme(data, 0, 40) :].replace(GAP, b"")
        return is_assigned_secret(label, value) and not self._redactor.is_exempt(value)

    def _marked(self, text: str, label: Label) -> str | None:
        if not self._is_marked(text, label):
            return None
        self._count([LABELLED], high_risk=False)
        return text[: after_scheme(to_bytes(text[:40]), 0, 40)] + placeholder(LABELLED)

    def _text(self, text: str) -> str:
        if text in self._clean:
            return text
        sanitized = self._redactor.sanitize(text, self._contacts, self._allowance)
        if sanitized.applied and is_encoded_data(text, sanitized):
            return text
        if sanitized.applied:
            self._count([each.kind for each in sanitized.redactions], sanitized.high_risk)
        elif len(text) < 80:
            self._clean.add(text)
        return sanitized.text

    def _json_text(self, text: str, key: str, label: Label | None, nesting: int) -> str | None:
        """Rewrites only the strings and numbers that changed. None if the text is not JSON."""
        try:
            parsed = _DECODER.decode(text)
            cleaned = self.value(parsed, key, label, nesting)
        except (ValueError, RecursionError):
            return None
        pieces, at = [], 0
        scalars = zip(_SCALAR.finditer(text), _scalars(parsed), _scalars(cleaned), strict=True)
        for token, old, new in scalars:
            if str(old) != str(new):
                pieces += [
                    text[at : token.start()],
                    json.dumps(new, ensure_ascii=token[0].isascii()),
                ]
                at = token.end()
        return "".join([*pieces, text[at:]])

    def _count(self, kinds: list[str], high_risk: bool) -> None:
        self._result.counts.update(kinds)
        self._result.high_risk |= high_risk


def _scalars(value: Any) -> Iterator[str]:
    """Keys, strings and numbers, in the order of their text."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict):
            pending += [part for pair in reversed(each.items()) for part in pair[::-1]]
        elif isinstance(each, list):
            pending += reversed(each)


_DECODER = json.JSONDecoder(
    object_pairs_hook=lambda pairs: {_Key(key): value for key, value in pairs},
    parse_int=_Number,
    parse_float=_Number,
    strict=False,
)
