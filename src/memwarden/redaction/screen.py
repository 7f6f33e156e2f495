"""Tells which rules are worth running over a text, in one pass however many rules there are.

RE2 builds an automaton lazily, and a step that it has not taken before costs a thousand times one
that it has. Literal words make few states. A loop that runs on over other words, or a long count,
multiplies them, and then ordinary text never stops finding new ones. So the pass looks for the
rules' short cues, and not for their patterns.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import re2

from memwarden.redaction.patterns import Compiled, Rule, options, search_for

_ALWAYS = r"\A"


class _Group(NamedTuple):
    other_cues: list[int]
    sign: Compiled
    ranks: list[int]


class Screen:
    """`^` and `$` match at every line, so several texts can be screened as the lines of one."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        # RE2 reports a failure as no match, so one cue always matches.
        numbers = {_ALWAYS: 0}
        alike: dict[tuple[tuple[str, ...], str], list[int]] = defaultdict(list)
        for rank, rule in enumerate(rules):
            alike[rule.cues or (rule.pattern,), rule.sign].append(rank)
        self._by_first_cue: dict[int, list[_Group]] = defaultdict(list)
        for (cues, sign), ranks in alike.items():
            first, *others = (numbers.setdefault(cue, len(numbers)) for cue in cues)
            self._by_first_cue[first].append(_Group(others, sign and search_for(sign), ranks))
        self._all = range(len(numbers))
        self._cues = re2.Set.SearchSet(options())
        for cue in numbers:
            self._cues.Add(f"(?m){cue}".encode())
        self._cues.Compile()

    def ranks(self, data: bytes) -> list[int]:
        """The places in `rules` of those whose cues and sign all occur."""
        found, passing = self._cues.Match(data) or self._all, []
        for cue in found:
            for others, sign, ranks in self._by_first_cue.get(cue, ()):
                if all(map(found.__contains__, others)) and (not sign or sign.search(data)):
                    passing += ranks
        return sorted(passing)
