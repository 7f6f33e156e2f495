"""Where two messages differ, in a profile's own words."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

from memwarden.wire.fields import EACH, MISSING, Message
from memwarden.wire.shape import Shape


def differing_fields(
    one: Message, other: Message, shapes: Sequence[Shape], made_up: Container[object] = ()
) -> list[str]:
    """A key that no shape names may be content, so the object that holds it is named instead.

    `made_up` has the ids that each side chose at random, which stand for one another.
    """
    names: set[str] = set()
    for root in one.keys() | other.keys():
        ours, its = _root(one, root), _root(other, root)
        names.update(_differences(ours, its, _under(shapes, root), root, made_up))
    return sorted(names)


def _root(message: Message, name: str) -> Any:
    return message.get(name, MISSING if name == "body" else {})


def _under(shapes: Sequence[Shape], step: str) -> list[Shape]:
    return [shape.children[step] for shape in shapes if step in shape.children]


def _differences(
    one: Any, other: Any, shapes: Sequence[Shape], name: str, made_up: Container[object]
) -> Iterator[str]:
    if one == other:
        return
    if type(one) is type(other) is dict:
        for key in one.keys() | other.keys():
            ours, its = one.get(key, MISSING), other.get(key, MISSING)
            if inner := _under(shapes, key):
                yield from _differences(ours, its, inner, f"{name}.{key}", made_up)
            elif ours != its:
                yield name
    elif type(one) is type(other) is list and (inner := _under(shapes, EACH)):
        if len(one) != len(other):
            yield name + EACH
            return
        for ours, its in zip(one, other, strict=True):
            yield from _differences(ours, its, inner, name + EACH, made_up)
    elif not (type(one) is type(other) is str and one in made_up and other in made_up):
        yield name
