"""The part of a message that a set of field paths covers."""

from collections.abc import Iterable
from typing import Any

from memwarden.wire.fields import EACH, Field, WrongShape

Unnamed = tuple[dict[str, Any], str, "Shape"]


class Shape:
    """Field paths merged into a tree. A path covers everything beneath its last step."""

    __slots__ = ("_name", "children", "folded", "whole")

    def __init__(
        self, paths: Iterable[tuple[str, ...]], whole: bool = False, name: str = ""
    ) -> None:
        paths = list(paths)
        self.whole, self._name = whole or () in paths, name
        self.children: dict[str, Shape] = {
            step: Shape(
                (path[1:] for path in paths if path[:1] == (step,)),
                self.whole,
                _name_of(step, name),
            )
            for step in {path[0] for path in paths if path}
        }
        self.folded = {step.casefold(): step for step in self.children}

    @classmethod
    def of(cls, fields: Iterable[Field]) -> "Shape":
        return cls(field.steps for field in fields)

    def unnamed(self, node: Any) -> list[Unnamed]:
        """Each key that no path names, with its object and that object's shape.

        Keys of an object that no path enters are not visited.
        """
        found: list[Unnamed] = []
        if node is not None:
            self._visit(node, found)
        return found

    def _visit(self, node: Any, found: list[Unnamed]) -> None:
        children = self.children
        if EACH in children:
            if type(node) is not list:
                raise WrongShape(f"{self._name} is not a list")
            for element in node if children[EACH].children else ():
                if element is not None:
                    children[EACH]._visit(element, found)
            return
        if type(node) is not dict:
            raise WrongShape(f"{self._name} is not an object")
        for key in node:
            child = children.get(key)
            if child is None:
                found.append((node, key, self))
            elif child.children and node[key] is not None:
                child._visit(node[key], found)


def _name_of(step: str, parent: str) -> str:
    if step == EACH:
        return f"each of {parent}"
    return f"{parent}.{step}" if parent else step
