"""JSON that every parser reads the same way.

The standard library is the judge, because it alone shows repeated keys, and it accepts the lone
surrogate escapes that JavaScript writes when it cuts an emoji in half.
"""

import json
import math
from typing import Any, NoReturn

import msgspec

_read, _write = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode
_ALL_BUT_OPENERS = bytes(set(range(256)) - set(b"{["))


class JsonError(ValueError):
    """Names the cause and never quotes the input."""


def decode(data: bytes, max_depth: int) -> Any:
    try:
        value = _parse(data)
        too_deep = len(data) > 2 * max_depth and _deeper(value, data, max_depth)
    except RecursionError:
        too_deep = True
    if too_deep:
        raise JsonError(f"it nests deeper than limits.json_depth ({max_depth})")
    return value


def encode(value: Any) -> bytes:
    try:
        return _write(value)
    except UnicodeEncodeError:
        # A lone surrogate has no UTF-8 form; its backslash spelling is also its JSON escape.
        return _ENCODER.encode(value).encode(errors="backslashreplace")


def _parse(data: bytes) -> Any:
    # Compact JSON, which is what kernels send, is read several times faster this way. A text
    # that its own value writes back byte for byte can have lost no repeated key.
    try:
        if _write(value := _read(data)) == data:
            return value
    except ValueError:
        pass
    try:
        return _DECODER.decode(data.decode())
    except UnicodeDecodeError as error:
        raise JsonError(f"it is not UTF-8 at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise JsonError(f"{error.msg} (character {error.pos})") from None
    except JsonError:
        raise
    except ValueError:
        raise JsonError("an integer has too many digits") from None


def _deeper(value: Any, text: bytes, max_depth: int) -> bool:
    """Goes down only while the brackets that are left could still reach past the limit."""
    unseen = len(text.translate(None, _ALL_BUT_OPENERS))
    level = [value] if isinstance(value, dict | list) else []
    for depth in range(1, max_depth + 1):
        unseen -= len(level)
        if not level or depth + unseen <= max_depth:
            return False
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise JsonError("a key appears twice in one object")
    return members


def _float(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _not_finite(text)


def _not_finite(_: str) -> NoReturn:
    raise JsonError("a number is not finite")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_float, parse_constant=_not_finite
)
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)
