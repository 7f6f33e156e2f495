"""Tells which rules are worth running over a text, in one pass however many rules there are.

RE2 builds an automaton lazily, and a step that it has not taken before costs a thousand times one
that it has. Literal words make few states. A loop that runs on over other words, or a long count,
multiplies them, and then ordinary text never stops finding new ones. So the pass looks for the
rules' short cues, and not for their patterns.
"""

from collections import defaultdict
from collections.abc import Sequence

import re2

from memwarden.redaction.patterns import Rule, options, search_for

_ALWAYS = r"\A"


class Screen:
    """`^` and `$` match at every line, so several texts can be screened as the lines of one."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        # RE2 reports a failure as no match, so one cue always matches.
        ranks: dict[str, dict[str, list[int]]] = {_ALWAYS: defaultdict(list)}
        for rank, rule in enumerate(rules):
            ranks.setdefault(rule.cue or rule.pattern, defaultdict(list))[rule.sign].append(rank)
        self._by_cue = [
            [(search_for(sign) if sign else None, each) for sign, each in by_sign.items()]
            for by_sign in ranks.values()
        ]
        self._cues = re2.Set.SearchSet(options())
        for cue in ranks:
            self._cues.Add(f"(?m){cue}".encode())
        self._cues.Compile()

    def ranks(self, data: bytes) -> list[int]:
        """The places in `rules` of those whose cue and sign both occur."""
        passing = []
        for cue in self._cues.Match(data) or range(len(self._by_cue)):
            for sign, ranks in self._by_cue[cue]:
                if sign is None or sign.search(data):
                    passing += ranks
        return sorted(passing)
