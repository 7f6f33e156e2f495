"""Tells which rules are worth running over a text, and where, in one pass however many there are.

The pass looks for any rule's anchor. Only the passage around one is asked whose it is, and whether
that rule's cues are there too. Most text has no anchor, and no rule reads it.

RE2 builds an automaton lazily, and a step that it has not taken before costs a thousand times one
that it has. Literal words make few states. A loop that runs on over other words, or a long count,
multiplies them, and then ordinary text never stops finding new ones. So anchors are short.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from memwarden.redaction.patterns import Compiled, PatternSet, Span, search_for
from memwarden.redaction.rule import Rule

REACH = 512  # bytes on each side of an anchor
_STRIDE = 128  # anchors this close after another are not looked for, but covered


class Screen:
    """For rules that have an anchor, by their ranks."""

    def __init__(self, rules: dict[int, Rule]) -> None:
        anchors = dict.fromkeys(rule.anchor for rule in rules.values())
        cues = list(anchors | dict.fromkeys(cue for rule in rules.values() for cue in rule.cues))
        self._anchors = search_for("(?m)" + "|".join(f"(?:{anchor})" for anchor in anchors))
        self._cues = PatternSet(cues)
        self._local = {rank for rank, rule in rules.items() if rule.is_local}
        self._signs: dict[int, Compiled] = {
            rank: search_for(rule.sign) for rank, rule in rules.items() if rule.sign
        }
        self._by_anchor: dict[int, list[tuple[int, set[int]]]] = defaultdict(list)
        for rank, rule in rules.items():
            self._by_anchor[cues.index(rule.anchor)].append((rank, {*map(cues.index, rule.cues)}))

    def plan(self, data: bytes) -> dict[int, list[Span]]:
        """The passages that each rule must search."""
        plan: dict[int, list[Span]] = {}
        for start, end in self._passages(data):
            for rank in self._ranks(data[start:end]):
                plan.setdefault(rank, []).append((start, end))
        for rank in plan.keys() - self._local:
            if rank in self._signs and not self._signs[rank].search(data):
                del plan[rank]
            else:
                plan[rank] = [(0, len(data))]
        return plan

    def anchored(self, lines: bytes, sizes: Iterable[int]) -> Iterator[int]:
        """Which of many texts may hold an anchor, given them joined as lines, and their sizes."""
        at = 0
        ends: list[int] = []
        while at < len(lines) and (anchor := self._anchors.search(lines, at)):
            ends = ends or list(accumulate(size + 1 for size in sizes))
            index = bisect_right(ends, anchor.start())
            yield index
            at = ends[index]

    def _passages(self, data: bytes) -> list[Span]:
        passages: list[Span] = []
        at = 0
        while at < len(data) and (anchor := self._anchors.search(data, at)):
            first, last = anchor.span()
            start = max(first - REACH, 0)
            if passages and start <= passages[-1][1]:
                start = passages.pop()[0]
            # The stride grows with the passage, so text that is all anchors costs few calls.
            at = last + max(_STRIDE, (last - start) // 4)
            passages.append((start, min(at + REACH, len(data))))
        return passages

    def _ranks(self, passage: bytes) -> Iterable[int]:
        found = set(self._cues.found_in(passage))
        rules = (rule for cue in found for rule in self._by_anchor.get(cue, ()))
        return [rank for rank, cues in rules if cues <= found]
