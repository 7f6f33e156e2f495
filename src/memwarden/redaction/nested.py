"""JSON inside a string, which must stay valid, and as it was but for what is removed."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

OPENS_JSON = re.compile(r'[ \t\r\n]{0,80}[\[{"]')
_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')


class _Key(str):
    """Equal only to itself, so that a repeated key cannot hide its first value."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


class Number(str):
    """A number as it was written."""


def rewritten(text: str, clean: Callable[[Any], Any]) -> str | None:
    """Rewrites only the strings and numbers that `clean` changed. None if the text is not JSON."""
    try:
        parsed = _DECODER.decode(text)
        cleaned = clean(parsed)
    except (ValueError, RecursionError):
        return None
    pieces, at = [], 0
    scalars = zip(_SCALAR.finditer(text), _scalars(parsed), _scalars(cleaned), strict=True)
    for token, old, new in scalars:
        if str(old) != str(new):
            pieces += [text[at : token.start()], json.dumps(new, ensure_ascii=token[0].isascii())]
            at = token.end()
    return "".join([*pieces, text[at:]])


def _scalars(value: Any) -> Iterator[str]:
    """Keys, strings and numbers, in the order of their text."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict):
            pending += [part for pair in reversed(each.items()) for part in pair[::-1]]
        elif isinstance(each, list):
            pending += reversed(each)


_DECODER = json.JSONDecoder(
    object_pairs_hook=lambda pairs: {_Key(key): value for key, value in pairs},
    parse_int=Number,
    parse_float=Number,
    strict=False,
)
