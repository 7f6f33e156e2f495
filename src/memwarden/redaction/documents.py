"""Redacts parsed JSON, where a key can mark a secret and a string can hold more JSON."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from memwarden.redaction import lists
from memwarden.redaction.allowance import Allowance
from memwarden.redaction.ciphertext import is_encoded_data
from memwarden.redaction.judging.labels import LABEL, LABELLED, Label, label_of
from memwarden.redaction.judging.literals import after_scheme
from memwarden.redaction.judging.looks import Look, look_of
from memwarden.redaction.judging.verdicts import is_assigned_secret, is_stated_secret
from memwarden.redaction.nested import OPENS_JSON, Number, rewritten
from memwarden.redaction.patterns import GAP, search_for, to_bytes
from memwarden.redaction.redactor import Redactor
from memwarden.redaction.results import Sanitized, placeholder
from memwarden.redaction.rules.private_keys import JWK_SECRETS

# What the rules for text do not see: a label whose value is another string.
_TELLING = r"(?i:cookies?|mnemonic|seed.phrase|(?:pass(?:word|wd)|secret|token|api.?key)[_-]\w+)"
_ENDS_IN_A_LABEL = search_for(rf"(?m)(?:{LABEL}(?: ?\([^()\n]*\))?[ *`:]*|{_TELLING}|^kty)$")
# A key that is no label, but that the rules for text know; unless it names a token's id or owner.
_TELLS = re.compile(rf"{_TELLING}(?<!jti|ref|_at|_by)(?<!owner)(?<!family)(?<!subject)$", re.ASCII)
_NAMES = ("name", "key", "Name", "Key", "ParameterKey", "header", "field", "label", "selector")
_VALUES = ("value", "Value", "ParameterValue", "default", "current", "previous", "old", "new")
_IDENTIFIER = re.compile(r"(?:(?i:^|[_-])(?i:id|uuid|hash|sha\d*|fingerprint|name|kid)|Id)$")
_JWK_VALUE = re.compile(r"[\w-]{22,}", re.ASCII)
_MOST_NESTED_TEXTS, _LONGEST_NAME = 4, 80
_LONG, _FEW = 128, 3  # a few texts of more characters are each worth a reading of their own

Spares = Callable[[str, str], bool]
Part = tuple[str, Any]  # a value, after the name that it stands under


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

    A string stays as it is if `spares`, given its key and the string, says so.
    """
    search = JsonSearch(redactor, redact_contact_pii, spares, allowance or Allowance())
    return search.redacted(key, value) if search.is_suspect([(key, value)]) else Redacted(value)


def _known(text: str) -> str | int:
    """To hash a long text would cost half as much as to read it."""
    return id(text) if len(text) > _LONG else text


def _strings(parts: Iterable[Part]) -> tuple[list[str], list[str], list[str]]:
    """Keys and short strings; long ones; and those that may be JSON."""
    short: list[str] = []
    long: list[str] = []
    nested: list[str] = []
    pending = [each for part in parts for each in part]
    for each in pending:
        if isinstance(each, str):
            plain = long if len(each) > _LONG else short
            (nested if OPENS_JSON.match(each) else plain).append(each)
        elif isinstance(each, dict):
            short += each
            pending += each.values()
        elif isinstance(each, list):
            pending += each
            if each and isinstance(each[0], str) and (text := lists.as_text(each)):
                long.append(text)
    return short, long, nested


def _looks_secret(value: Any) -> bool:
    if type(value) is not str or len(value) > _LONG:
        return False
    data = to_bytes(value)
    return look_of(data) in (Look.RANDOM, Look.PASSWORD) and is_stated_secret(Label.SECRET, data)


def _is_in_a_jwk(member: Any, members: dict[str, Any]) -> bool:
    is_encoded = type(member) is str and _JWK_VALUE.fullmatch(member)
    return bool(is_encoded) and "kty" in map(str, members)


def _is_a_cookie(names: list[Any]) -> bool:
    return any(type(each) is str and each.lower() in ("cookie", "set-cookie") for each in names)


class JsonSearch:
    """Redacts the parts of one request or reply, and reads none of their strings twice."""

    def __init__(
        self, redactor: Redactor, contacts: bool, spares: Spares | None, allowance: Allowance
    ) -> None:
        self._spares, self._allowance = spares, allowance
        self._redactor, self._contacts = redactor, contacts
        self._result: Redacted  # of the part that is being walked
        # Each entry holds on to its text, so that no other can take its id.
        self._read: dict[str | int, tuple[str, Sanitized | None]] = {}
        self._labels: dict[str, Label | None] = {}

    def is_suspect(self, parts: Iterable[Part]) -> bool:
        """If not, none needs to be walked. Many strings are cheaper to screen as one."""
        short, long, nested = _strings(parts)
        for text in nested:
            if "\\" in text:
                return True
            short += text.split('"')  # the strings in it
        ends = [text[-_LONGEST_NAME:] for text in long]  # each can be the label of the next string
        has_labels = bool(_ENDS_IN_A_LABEL.search(to_bytes("\n".join(short + ends))))
        alone, together = (
            (long, short + nested) if len(long) <= _FEW else ([], short + nested + long)
        )
        suspects = [*alone, *self._redactor.suspects(together, self._contacts)]
        if not has_labels and not any(map(self._may_hold_secrets, suspects)):
            return False
        cleared = set(map(id, together)).difference(map(id, suspects))
        self._read.update({_known(text): (text, None) for text in together if id(text) in cleared})
        self._labels.update(dict.fromkeys(() if has_labels else short))
        return True

    def redacted(self, key: str, value: Any) -> Redacted:
        result = self._result = Redacted(value)
        cleaned = self._value(value, key, self._label(key), 0)
        result.value = cleaned if result.applied else value
        return result

    def _label(self, name: object) -> Label | None:
        if not isinstance(name, str):
            return None
        name = name[-_LONGEST_NAME:]
        if name not in self._labels:
            self._labels[name] = label_of(to_bytes(name))
        return self._labels[name]

    def _value(self, value: Any, key: str, label: Label | None, nesting: int) -> Any:
        """One frame for each level, so that any depth that could be parsed can be walked."""
        if isinstance(value, dict):
            members: dict[str, Any] = {}
            names = [each for name, each in value.items() if str(name) in _NAMES]
            named = next(filter(None, map(self._label, names)), label) if names else label
            taken: dict[str, int] = {}
            for name, member in value.items():
                own = named if str(name) in _VALUES else self._label(name)
                if label and not own and not _IDENTIFIER.search(name[-_LONGEST_NAME:]):
                    own = label if _looks_secret(member) else Label.HINT
                if str(name) in JWK_SECRETS and _is_in_a_jwk(member, value):
                    self._count(["private_key"], high_risk=True)
                    member = placeholder("private_key")
                under = "Cookie" if str(name) == "value" and _is_a_cookie(names) else name
                members[self._key(name, value, taken)] = self._value(member, under, own, nesting)
            return members
        if isinstance(value, list):
            elements, previous = [], None
            for element in value:
                # `["--password", "…"]` and `["Authorization", "…"]`.
                marks = isinstance(previous, str) and (
                    previous.startswith("-")
                    or (len(value) == 2 and (previous[:1].isupper() or _looks_secret(element)))
                )
                own = self._label(previous) if marks and not str(element).startswith("-") else None
                elements.append(self._value(element, key, own or label, nesting))
                previous = element
            return self._as_one_text(elements)
        if type(value) is str:
            if self._spares and self._spares(key, value):
                return value
            return self._string(value, key, label, nesting)
        if label is Label.PASSWORD and type(value) in (int, Number):
            return self._marked(str(value), label) or value
        return value

    def _as_one_text(self, elements: list[Any]) -> list[Any]:
        text = lists.as_text(elements)
        found = self._secrets_in(text) if text else None
        # Labels have been read already, and side by side they would mark the wrong words.
        taken = [each for each in found.redactions if each.kind != LABELLED] if found else []
        self._count([each.kind for each in taken], any(each.high_risk for each in taken))
        return lists.without(elements, taken) if taken else elements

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
        if nesting < _MOST_NESTED_TEXTS and OPENS_JSON.match(text):
            inner = rewritten(text, lambda parsed: self._value(parsed, key, label, nesting + 1))
            if inner is not None:
                return inner
        # Some rules need the key beside the value: `Cookie: …`, `SecretAccessKey: …`.
        if label or _TELLS.search(key[-_LONGEST_NAME:]):
            lead = f"{key[-_LONGEST_NAME:]}: "
            together = self._redactor.sanitize(lead + text, self._contacts, self._allowance)
            found = together.redactions
            is_news = any(not label or each.kind != LABELLED for each in found)
            if is_news and found[0].start >= len(lead):
                kinds = [each.kind for each in found]
                cleaned = together.text[len(lead) :]
                is_cookies = "cookie" in kinds and label is Label.HINT
                if not label or is_cookies or not self._is_marked(cleaned, label):
                    self._count(kinds, any(each.high_risk for each in found))
                    return cleaned
                best = next((each for each in found if each.high_risk), found[0])
                self._count([best.kind], best.high_risk)
                return placeholder(best.kind)
        if label and (marked := self._marked(text, label)):
            return marked
        cleaned = self._text(text)
        # What is left can read as a value, and a second run would then remove it.
        is_marked = label and cleaned is not text and self._is_marked(cleaned, label)
        return placeholder(LABELLED) if is_marked else cleaned

    def _is_marked(self, text: str, label: Label) -> bool:
        data = to_bytes(text)
        value = self._redactor.masked(data)[after_scheme(data, 0, 40) :].replace(GAP, b"")
        return is_assigned_secret(label, value) and not self._redactor.is_exempt(value)

    def _marked(self, text: str, label: Label) -> str | None:
        if not self._is_marked(text, label):
            return None
        self._count([LABELLED], high_risk=False)
        return text[: after_scheme(to_bytes(text[:40]), 0, 40)] + placeholder(LABELLED)

    def _may_hold_secrets(self, text: str) -> bool:
        """What may be JSON is not read as plain text, which could cost far more."""
        return bool(OPENS_JSON.match(text) or self._secrets_in(text))

    def _secrets_in(self, text: str) -> Sanitized | None:
        known = _known(text)
        if known not in self._read:
            found = self._redactor.sanitize(text, self._contacts, self._allowance)
            is_secret = found.applied and not is_encoded_data(text, found)
            self._read[known] = (text, found) if is_secret else (text, None)
        return self._read[known][1]

    def _text(self, text: str) -> str:
        found = self._secrets_in(text)
        if found is None:
            return text
        self._count([each.kind for each in found.redactions], found.high_risk)
        return found.text

    def _count(self, kinds: list[str], high_risk: bool) -> None:
        self._result.counts.update(kinds)
        self._result.high_risk |= high_risk
