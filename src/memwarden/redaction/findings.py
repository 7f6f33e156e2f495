"""Stretches of a text that are to go, and the arithmetic of putting placeholders in their place."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Finding(NamedTuple):
    start: int
    end: int
    rank: int  # of its rule
    placeholder: bytes


def joined(findings: Iterable[Finding]) -> list[Finding]:
    """In order. Those that overlap become one, under the name of the earlier rule."""
    result: list[Finding] = []
    for each in sorted(findings):
        if result and each.start < result[-1].end:
            last = result.pop()
            named = last if last.rank <= each.rank else each
            each = named._replace(start=last.start, end=max(last.end, each.end))
        result.append(each)
    return result


def replaced(data: bytes, findings: list[Finding]) -> bytes:
    pieces: list[bytes] = []
    at = 0
    for start, end, _, placeholder in findings:
        pieces += (data[at:start], placeholder)
        at = end
    return b"".join([*pieces, data[at:]])


def in_original(found: list[Finding], taken: list[Finding]) -> list[Finding]:
    """Moves findings from the text with the `taken` replaced to the text that was given."""
    if not taken:
        return found
    starts, ends = zip(*_placed(taken), strict=True)

    def source(at: int) -> tuple[int, int]:
        index = bisect_right(starts, at) - 1
        if index >= 0 and at < ends[index]:
            return taken[index].start, taken[index].end
        at += taken[index].end - ends[index] if index >= 0 else 0
        return at, at + 1

    return [
        each._replace(start=source(each.start)[0], end=source(each.end - 1)[1]) for each in found
    ]


def _placed(taken: list[Finding]) -> Iterator[tuple[int, int]]:
    """Where their placeholders stand, once they are replaced."""
    shift = 0
    for start, end, _, placeholder in taken:
        last = start + shift + len(placeholder)
        yield start + shift, last
        shift = last - end
