"""Ids that lie inside stored text, and that redaction would take for credentials."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from memwarden.wire.fields import EACH, Field, Message
from memwarden.wire.http import is_id

Path = tuple[Any, ...]  # keys and indexes


@contextmanager
def set_aside(fields: Sequence[Field], message: Message) -> Iterator[None]:
    """They are put back by path, since redaction copies the objects that it changes."""
    found = [each for field in fields for each in _ids_at(message, field.steps, ())]
    for path, _ in found:
        _put(message, path, None)
    yield
    for path, id in found:
        _put(message, path, id)


def _ids_at(node: Any, steps: tuple[str, ...], path: Path) -> Iterator[tuple[Path, str]]:
    if not steps:
        if is_id(node) and " " not in node:
            yield path, node
    elif steps[0] == EACH and type(node) is list:
        for index, element in enumerate(node):
            yield from _ids_at(element, steps[1:], (*path, index))
    elif type(node) is dict and steps[0] in node:
        yield from _ids_at(node[steps[0]], steps[1:], (*path, steps[0]))


def _put(node: Any, path: Path, value: str | None) -> None:
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
