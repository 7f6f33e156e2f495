"""What a request would have its kernel store: without secrets, and within its envelope."""

import re
from collections import Counter
from functools import partial
from itertools import chain
from typing import Any

from msgspec import Struct

from memwarden.profiles.route import Route
from memwarden.profiles.schema import Capture
from memwarden.redaction import Allowance, Redacted, Redactor, redact_json
from memwarden.redaction.ciphertext import is_ciphertext
from memwarden.redaction.documents import is_suspect
from memwarden.redaction.envelope import SecurityEnvelope, read_envelope
from memwarden.redaction.redactor import WHOLE_TEXT
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import EACH, Field, Message, WrongShape

_PLACEHOLDER = re.compile(r"\[REDACTED(:[\w-]+)?\]")

Finding = tuple[Any, Any, Redacted]  # an object and a key, or a list and an index


class Removal(Struct):
    counts: Counter[str]
    skipped: list[int] = []  # the events of a capture, by their places in the client's list
    leaves_nothing: bool = False


class Search(Struct, frozen=True):
    redactor: Redactor
    contacts: bool
    is_vault: bool
    may_be_vault: bool
    allowance: Allowance

    def of(self, holder: Any, key: str | int) -> Redacted:
        redactor, allowance = self.redactor, self.allowance
        spares = partial(is_ciphertext, redactor, allowance) if self.may_be_vault else None
        name = key if type(key) is str else ""
        return redact_json(
            redactor, holder[key], self.contacts, key=name, spares=spares, allowance=allowance
        )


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


def find_secrets(route: Route, message: Message, search: Search) -> list[Finding]:
    """Changes nothing, so it can be given up at any point."""
    places = [place for field in route.rule.stored for place in _places(field, message)]
    if len(places) > 1:  # one quick pass over them all is cheaper than one for each
        named = [{str(key): holder[key]} for holder, key in places]
        if not is_suspect(search.redactor, named, search.contacts):
            return []
    findings = ((holder, key, search.of(holder, key)) for holder, key in places)
    return [(holder, key, found) for holder, key, found in findings if found.applied]


def remove_secrets(
    route: Route, message: Message, search: Search, findings: list[Finding]
) -> Removal:
    rule, removal = route.rule, Removal(Counter())
    if rule.capture and any(found.high_risk for *_, found in findings):
        _skip_events(rule.capture, message, search, removal)
        findings = find_secrets(route, message, search)
    if search.is_vault and findings and rule.security and not removal.leaves_nothing:
        _require_ciphertext(rule.security.content, message, search)
    if any(WHOLE_TEXT in found.counts for *_, found in findings) and not removal.leaves_nothing:
        raise Refusal(Reason.TOO_DENSE)  # to store the placeholder would lose the rest unnoticed
    fitting = [
        (field, longest, [_length(holder[key]) for holder, key in _places(field, message)])
        for field, longest in (rule.longest.items() if findings else ())
    ]
    for holder, key, found in findings:
        holder[key] = found.value
        removal.counts += found.counts
    for field, longest, lengths in fitting:
        for (holder, key), before in zip(_places(field, message), lengths, strict=True):
            if before <= longest:
                holder[key] = _fitted(holder[key], longest)
    return removal


def _skip_events(capture: Capture, message: Message, search: Search, removal: Removal) -> None:
    """If none would be left, all stay to be redacted: a promotion keeps the message even so."""
    places = _places(capture.events, message)
    findings = [search.of(holder, key) for holder, key in places]
    removal.skipped = [index for index, found in enumerate(findings) if found.high_risk]
    removal.leaves_nothing = bool(places) and len(removal.skipped) == len(places)
    for index in reversed(removal.skipped) if not removal.leaves_nothing else ():
        holder, key = places[index]
        removal.counts += findings[index].counts
        del holder[key]


def _require_ciphertext(content: tuple[Field, ...], message: Message, search: Search) -> None:
    """To redact it might destroy real ciphertext, and to pass it might store a secret."""
    for field in content:
        if any(search.of(holder, key).applied for holder, key in _places(field, message)):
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
