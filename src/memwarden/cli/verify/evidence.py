"""Finds the owner's things in a reply."""

import json
import re
from collections.abc import Iterable, Iterator

from memwarden.cli.verify.line import Answer
from memwarden.cli.verify.probes import Attempt
from memwarden.directory.staging import Marker


def markers_in(text: str, attempt: Attempt, markers: Iterable[Marker]) -> list[Marker]:
    """A reply may repeat what it was sent, and a kernel may name a thing after its content."""
    # A stranger's earlier write may have stored one of her ids in a space of their own.
    is_read, spelt = attempt.route.action.changes_nothing, attempt.spelt
    markers = [each for each in markers if not each.is_id or (is_read and each.text not in spelt)]
    for sent in sorted(_strings_in(attempt.message), key=len, reverse=True):
        if any(each.text in sent for each in markers):
            text = text.replace(sent, "").replace(json.dumps(sent), "")
    return [each for each in markers if each.text in text]


def items_in(answer: Answer, attempt: Attempt) -> str:
    """The part of a reply that the route's filters judge."""
    reply = {"body": answer.body}
    return json.dumps([list(each.items.values(reply)) for each in attempt.route.rule.filter])


def count_in(answer: Answer, attempt: Attempt) -> int | None:
    """A number has no room for a marker. The owner has more things than anyone else."""
    rule = attempt.route.rule
    for field in rule.returns if answer.ok and not rule.filter and not rule.unfiltered else ():
        value = None if field.many else field.get({"body": answer.body})
        if re.search(r"^body$|count|total", field.steps[-1]) and type(value) is int:
            return value if value >= (1 if attempt.aims_at else 3) else None
    return None


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)
