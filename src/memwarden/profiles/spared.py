"""Ids that lie inside stored text, and that redaction would take for credentials."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from memwarden.wire.fields import EACH, Field, Message
from memwarden.wire.http import is_id


@dataclass(frozen=True, slots=True)
class _Aside:
    """Not text, so redaction carries it along as it copies objects and drops events."""

    id: str


@contextmanager
def set_aside(fields: Sequence[Field], message: Message) -> Iterator[None]:
    def places() -> list[tuple[Any, Any]]:
        return [place for field in fields for place in _places(message, field.steps)]

    for holder, key in places():
        if is_id(holder[key]) and " " not in holder[key]:
            holder[key] = _Aside(holder[key])
    try:
        yield
    finally:
        for holder, key in places():
            if type(holder[key]) is _Aside:
                holder[key] = holder[key].id


def _places(node: Any, steps: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    """A payload has its sender's own shape, so any other shape is no error."""
    step, rest = steps[0], steps[1:]
    keys: Sequence[Any] = ()
    if step == EACH and type(node) is list:
        keys = range(len(node))
    elif step != EACH and type(node) is dict and step in node:
        keys = [step]
    for key in keys:
        yield from _places(node[key], rest) if rest else [(node, key)]
