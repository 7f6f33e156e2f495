"""The part of a message that a set of field paths covers."""

from collections.abc import Iterable, Iterator
from typing import Any

from memwarden.wire.fields import EACH, Field, WrongShape


class Shape:
    """Field paths merged into a tree. A path covers everything beneath its last step."""

    __slots__ = ("children", "folded", "whole")

    def __init__(self, paths: Iterable[tuple[str, ...]], whole: bool = False) -> None:
        paths = list(paths)
        self.whole = whole or () in paths
        self.children: dict[str, Shape] = {
            step: Shape((path[1:] for path in paths if path[:1] == (step,)), self.whole)
            for step in {path[0] for path in paths if path}
        }
        self.folded = {step.casefold(): step for step in self.children}

    @classmethod
    def of(cls, fields: Iterable[Field]) -> "Shape":
        return cls(field.steps for field in fields)

    def unnamed(self, node: Any, name: str = "") -> Iterator[tuple[dict[str, Any], str, "Shape"]]:
        """Yields each key that no path names, with its object and that object's shape.

        The caller may delete the key. Keys of an object that no path enters are not visited.
        """
        if node is None:
            return
        if EACH in self.children:
            if type(node) is not list:
                raise WrongShape(f"{name} is not a list")
            if self.children[EACH].children:
                for element in node:
                    yield from self.children[EACH].unnamed(element, f"each of {name}")
            return
        if type(node) is not dict:
            raise WrongShape(f"{name} is not an object")
        for key in list(node):
            child = self.children.get(key)
            if child is None:
                yield node, key, self
            elif child.children:
                yield from child.unnamed(node[key], f"{name}.{key}" if name else key)
