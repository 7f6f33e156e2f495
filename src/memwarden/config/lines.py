"""Finds the line on which a key of a TOML file is written.

tomllib keeps no positions. But the more of a file it is given, the more keys it finds, so a
bisection over the file's beginnings gives the line, and tomllib stays the only judge of syntax.
"""

import re
import tomllib
from bisect import bisect_left
from contextlib import suppress
from typing import Any

Steps = tuple[str | int, ...]

# What may be open at the end of a line: arrays, and the inline tables that hold them.
_ENDINGS = ("", "]", "]}", "]}]")


def join(key: str, name: str) -> str:
    name = name if re.fullmatch(r"[\w-]+", name) else repr(name)
    return f"{key}.{name}" if key else name


def steps_to(tree: Any, key: str) -> Steps:
    """As much of a key such as `route[2].pin.'body.user'` as the tree has."""
    spellings: list[tuple[str, str | int]] = []
    if isinstance(tree, list):
        spellings = [(f"[{index}]", index) for index in range(len(tree))]
    elif isinstance(tree, dict):
        spellings = [(spelt, name) for name in tree for spelt in (name, repr(name))]
    for spelt, step in sorted(spellings, key=lambda each: -len(each[0])):
        rest = key[len(spelt) :]
        if key and key.startswith(spelt) and rest[:1] in ("", ".", "["):
            return (step, *steps_to(tree[step], rest.removeprefix(".")))
    return ()


def line_of(text: str, key: str) -> int | None:
    """That of the key, or else of the nearest table around it. The text must be valid TOML."""
    lines, whole = text.split("\n"), tomllib.loads(text)
    steps = steps_to(whole, key)

    def is_written_by(line: int) -> bool:
        for end in range(line, len(lines)):
            for ending in _ENDINGS:
                with suppress(tomllib.TOMLDecodeError):
                    return _has(tomllib.loads("\n".join([*lines[:end], ending])), steps)
        return True

    return bisect_left(range(len(lines)), True, key=is_written_by) if steps else None


def _has(tree: Any, steps: Steps) -> bool:
    try:
        for step in steps:
            tree = tree[step]
    except LookupError:
        return False
    return True
