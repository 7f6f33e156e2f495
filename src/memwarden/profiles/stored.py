"""What a request would have its kernel store: without secrets, and within its envelope."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

from msgspec import Struct

from memwarden.profiles.route import Route
from memwarden.profiles.schema import Capture
from memwarden.redaction import JsonSearch, Redacted
from memwarden.redaction.envelope import SecurityEnvelope, read_envelope
from memwarden.redaction.results import WHOLE_TEXT
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import EACH, Field, Message, WrongShape

_PLACEHOLDER = re.compile(r"\[REDACTED(:[\w-]+)?\]")

Finding = tuple[Any, Any, Redacted]  # an object and a key, or a list and an index


class Removal(Struct):
    counts: Counter[str]
    skipped: list[int] = []  # the events of a capture, by their places in the client's list
    leaves_nothing: bool = False


def envelope_of(route: Route, message: Message) -> SecurityEnvelope:
    """Of the request as it came: a field that the route drops still says what its client wants."""
    if route.rule.security is None:
        return SecurityEnvelope()
    found = [
        [holder[key] for holder, key in _places(field, message)] for field in route.rule.security.at
    ]
    places = list(chain.from_iterable(found))
    envelope = read_envelope(places)
    # In a batch, one record's opt-in says nothing for the next.
    if envelope.opts_in and any(len(each) > 1 for each in found):
        alone = (read_envelope([place]) for place in places)
        return envelope._replace(opts_in=all(each.opts_in for each in alone if each.is_vault))
    return envelope


def find_secrets(route: Route, message: Message, search: JsonSearch) -> list[Finding]:
    """Changes nothing, so it can be given up at any point."""
    return _found_in(route.rule.stored, message, search)


def remove_secrets(
    route: Route, message: Message, search: JsonSearch, findings: list[Finding], is_vault: bool
) -> Removal:
    rule, removal = route.rule, Removal(Counter())
    if rule.capture and any(found.high_risk for *_, found in findings):
        _skip_events(rule.capture, message, search, removal)
        findings = find_secrets(route, message, search)
    if is_vault and findings and rule.security and not removal.leaves_nothing:
        _require_ciphertext(rule.security.content, message, search)
    if any(WHOLE_TEXT in found.counts for *_, found in findings) and not removal.leaves_nothing:
        raise Refusal(Reason.TOO_DENSE)  # to store the placeholder would lose the rest unnoticed
    fitting = [
        (field, longest, [holder[key] for holder, key in _places(field, message)])
        for field, longest in (rule.longest.items() if findings else ())
    ]
    for holder, key, found in findings:
        holder[key] = found.value
        removal.counts += found.counts
    for field, longest, values in fitting:
        for (holder, key), before in zip(_places(field, message), values, strict=True):
            if holder[key] is not before and _length(before) <= longest:
                holder[key] = _fitted(holder[key], longest)
    return removal


def _found_in(fields: Iterable[Field], message: Message, search: JsonSearch) -> list[Finding]:
    places = [place for field in fields for place in _places(field, message)]
    parts = [_part(*place) for place in places]
    if not search.is_suspect(parts):
        return []
    found = (search.redacted(*part) for part in parts)
    return [(*place, each) for place, each in zip(places, found, strict=True) if each.applied]


def _part(holder: Any, key: str | int) -> tuple[str, Any]:
    return key if type(key) is str else "", holder[key]


def _skip_events(capture: Capture, message: Message, search: JsonSearch, removal: Removal) -> None:
    """If none would be left, all stay to be redacted: a promotion keeps the message even so."""
    places = _places(capture.events, message)
    findings = [search.redacted(*_part(*place)) for place in places]
    removal.skipped = [index for index, found in enumerate(findings) if found.high_risk]
    removal.leaves_nothing = bool(places) and len(removal.skipped) == len(places)
    for index in reversed(removal.skipped) if not removal.leaves_nothing else ():
        holder, key = places[index]
        removal.counts += findings[index].counts
        del holder[key]


def _require_ciphertext(content: tuple[Field, ...], message: Message, search: JsonSearch) -> None:
    """To redact it might destroy real ciphertext, and to pass it might store a secret."""
    for field in content:
        if _found_in([field], message, search):
            raise Refusal(
                Reason.NOT_CIPHERTEXT, f"{field} is marked as a vault's, and holds a plain secret"
            )


def _places(field: Field, message: Message) -> list[tuple[Any, Any]]:
    """Each object and key, or list and index, that has a value."""
    last = field.steps[-1]
    try:
        holders = field.holders(message)
    except WrongShape as error:
        raise Refusal(Reason.BAD_FIELD, str(error)) from None
    if last == EACH:
        return [(holder, index) for holder in holders for index in range(len(holder))]
    return [(holder, last) for holder in holders if holder.get(last) is not None]


def _fitted(value: Any, longest: int) -> Any:
    """A placeholder can be longer than its secret, and must not get the write refused."""
    for shorter in ("[REDACTED]", "*"):
        if _length(value) > longest:
            value = _PLACEHOLDER.sub(shorter, value)
    return value


def _length(value: Any) -> int:
    """As JavaScript counts, which is the most that any kernel does."""
    return len(value.encode("utf-16-le", "surrogatepass")) // 2 if type(value) is str else 0
