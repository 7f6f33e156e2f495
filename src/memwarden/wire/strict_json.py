"""JSON that every parser reads the same way.

The standard library does the parsing, because it alone shows repeated keys, and it accepts the
lone surrogate escapes that JavaScript writes when it cuts an emoji in half.
"""

import json
import math
from typing import Any, NoReturn


class JsonError(ValueError):
    """Names the cause and never quotes the input."""


def decode(data: bytes, max_depth: int) -> Any:
    too_deep = f"it nests deeper than limits.json_depth ({max_depth})"
    try:
        value = _DECODER.decode(data.decode())
    except UnicodeDecodeError as error:
        raise JsonError(f"it is not UTF-8 at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise JsonError(f"{error.msg} (character {error.pos})") from None
    except RecursionError:
        raise JsonError(too_deep) from None
    except JsonError:
        raise
    except ValueError:
        raise JsonError("an integer has too many digits") from None
    if data.count(b"{") + data.count(b"[") > max_depth and _nests_deeper(value, max_depth):
        raise JsonError(too_deep)
    return value


def encode(value: Any) -> bytes:
    # A lone surrogate has no UTF-8 form; its backslash spelling is also its JSON escape.
    return _ENCODER.encode(value).encode(errors="backslashreplace")


def _nests_deeper(value: Any, max_depth: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(max_depth):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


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
