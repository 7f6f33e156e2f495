"""The two regex engines, and pieces of patterns. All read UTF-8, so no offset needs converting.

RE2 does every search through a whole text, in linear time and without the GIL. Python's `re` only
reads a bounded stretch at a place that RE2 has found.
"""

import re
from collections.abc import Sequence
from typing import Any

import re2

Span = tuple[int, int]
# RE2's pattern and match; the library has no types.
Compiled = Any
Match = Any

# Stands, byte for byte, where a placeholder does while the rules read a text.
GAP = b"\x1a"

# A secret may also follow an escape, whose last character is a letter or a digit.
_COLOUR = r"(?:\x1b|\\u001b|\\x1b|\\033|\\e)\[[0-9;]*m"
START = rf"(?:^|[^A-Za-z0-9]|\\[nrt]|\\u[0-9a-fA-F]{{4}}|%[0-9A-F]{{2}}|{_COLOUR})"
SPACE = "(?:[ \\t]|\u00a0|\u3000)"
QUOTE = r"""(?:\\*["'`]|&quot;)"""
COLON = "(?::|\uff1a)"
EQUALS = "(?:=|\uff1d)"
# A few characters that a random value has, and hardly a word or a name.
JUMBLE = (
    r"(?:(?:[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d)[\w+/=-]"
    r"|[a-z][A-Z]+[a-z]{1,2}[A-Z]|[A-Z]{2}[a-z]{1,2}[A-Z]|[a-z]\d+[A-Z]|[a-z][A-Z]{2,}[a-z]+\d)"
)


class PatternSet:
    """Many patterns in one pass. `^` and `$` match at every line."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._count, self._set = len(patterns), re2.Set.SearchSet(_options())
        # RE2 reports a failure as no match, so one more pattern always matches.
        for pattern in (*patterns, r"\A"):
            self._set.Add(f"(?m){pattern}".encode())
        self._set.Compile()

    def found_in(self, data: bytes) -> list[int]:
        """Their places in the list."""
        found: list[int] = self._set.Match(data) or [*range(self._count + 1)]
        found.remove(self._count)
        return found


def _options() -> Any:
    chosen = re2.Options()
    chosen.log_errors = False
    chosen.max_mem = 32 << 20
    return chosen


def search_for(pattern: str) -> Compiled:
    return re2.compile(pattern.encode(), _options())


def nearby(pattern: str) -> re.Pattern[bytes]:
    """Other scripts must be spelled as alternatives here: a class would hold single bytes."""
    return re.compile(pattern.encode())


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def before(data: bytes, at: int, reach: int) -> bytes:
    return data[max(at - reach, 0) : at]
