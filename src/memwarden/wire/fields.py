"""Field paths, such as `header.x-team` or `body.bindings[].asset_id`.

A request or a reply is held as one tree, a `Message`, whose roots are `path`, `query`, `header`
and `body`. Profile rules work on that tree and know nothing of the transport that carried it.
"""

import re
from typing import Any, Final

Message = dict[str, Any]

MISSING: Final = object()
EACH: Final = "[]"

_SYNTAX = re.compile(
    r"(path|query)\.[^\[\]\s]+|query\.[^\[\]\s]+\[\]|header\.[\w-]+|body(\[\]|\.[^.\[\]\s]+)*",
    re.ASCII,
)


class WrongShape(ValueError):
    """The tree holds something other than the object or list that a path goes through."""


def is_given(value: Any) -> bool:
    return value is not MISSING and value is not None


def dig(tree: Any, steps: tuple[str, ...]) -> Any:
    for step in steps:
        if type(tree) is not dict or step not in tree:
            return MISSING
        tree = tree[step]
    return tree


class Field:
    """A field path. `[]` stands for each element of a list."""

    __slots__ = ("_parent", "many", "steps", "text")

    def __init__(self, text: str) -> None:
        if not _SYNTAX.fullmatch(text):
            raise ValueError(
                f"{text!r} is not a field: write path.NAME, query.NAME, header.NAME, "
                "or body followed by .KEY and [] steps"
            )
        root, _, name = text.partition(".")
        self.text = text
        self.steps: tuple[str, ...]
        if root.startswith("body"):
            self.steps = tuple(re.findall(r"\[\]|[^.\[\]]+", text))
        else:
            self.steps = (root, name.lower() if root == "header" else name)
        self.many, self._parent = EACH in self.steps, self.steps[:-1]

    def __str__(self) -> str:
        return self.text

    def get(self, tree: Any) -> Any:
        """The value at a path without `[]`, or MISSING."""
        return dig(tree, self.steps)

    def values(self, tree: Any) -> list[Any]:
        """One value for each place that the path names; MISSING where an object lacks the key."""
        last = self.steps[-1]
        if last == EACH:
            return [element for holder in self.holders(tree) for element in holder]
        return [holder.get(last, MISSING) for holder in self.holders(tree)]

    def set(self, tree: Any, value: Any) -> None:
        if not self.many and type(parent := dig(tree, self._parent)) is dict:
            parent[self.steps[-1]] = value
            return
        for holder in self.holders(tree, create=True):
            holder[self.steps[-1]] = value

    def holders(self, tree: Any, *, create: bool = False) -> list[Any]:
        """The objects, or for a final `[]` the lists, in which the last step is taken.

        An absent or null value on the way holds nothing; with `create`, it becomes an object.
        """
        if not self.many and type(parent := dig(tree, self._parent)) is dict:
            return [parent]
        nodes = [tree]
        for step, following in zip(self.steps, self.steps[1:], strict=False):
            if step == EACH:
                nodes = [element for node in nodes for element in node]
            else:
                if create and following != EACH:
                    for node in nodes:
                        if node.get(step) is None:
                            node[step] = {}
                nodes = [node[step] for node in nodes if node.get(step) is not None]
            expected = list if following == EACH else dict
            for node in nodes:
                if type(node) is not expected:
                    shape = "a list" if following == EACH else "an object"
                    raise WrongShape(f"{self} goes through a value that is not {shape}")
        return nodes
