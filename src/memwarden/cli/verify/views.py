"""Watches the owner's data on any kernel, through the reads that show her markers."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from memwarden.cli.verify.face import Face
from memwarden.cli.verify.line import Line
from memwarden.cli.verify.probes import Attempt, Untried
from memwarden.directory.staging import CannotVerify, Role, Stage


@dataclass(frozen=True, slots=True)
class _View:
    line: Line
    attempt: Attempt
    is_hers_alone: bool  # a list that shows everybody's rightly grows with their writes


class Views:
    def __init__(self, stage: Stage, face: Face) -> None:
        self._stage, self._face = stage, face
        markers, owner = stage.markers.values(), stage.owner
        self._hers = {each.text for each in markers if each.author is Role.OWNER}
        self._hers.add(owner.signature)
        self._words = {each.text for each in markers} | {
            p.signature for p in stage.players.values()
        }
        self._views = self._choose()

    def look(self) -> dict[str, list[Counter[str]]]:
        found: dict[str, list[Counter[str]]] = {}
        for view in self._views:
            words = self._words_in(view.line, view.attempt)
            kept = {w: n for w, n in words.items() if view.is_hers_alone or w in self._hers}
            found.setdefault(f"data in {view.attempt.route.name}", []).append(Counter(kept))
        return found

    def _choose(self) -> list[_View]:
        """By id, as a list's page can fill up; and one list, to see what is planted on her."""
        views: list[_View] = []
        covered: set[str] = set()
        reads = {(each.route, each.spelt): each for each in self._reads()}.values()
        for attempt in sorted(reads, key=lambda each: not each.aims_at):
            # Past the cache if possible, but only the gateway knows which of a list are hers.
            lines = [self._face.kernel, self._face.gateway]
            for line in lines if attempt.aims_at else reversed(lines):
                words: set[str] = set()
                with suppress(CannotVerify):
                    words = set(self._words_in(line, attempt))
                is_first_list = all(each.attempt.aims_at for each in views)
                if words & (self._hers - (set() if attempt.aims_at or is_first_list else covered)):
                    views.append(_View(line, attempt, words <= self._hers))
                    covered |= words
                    break
        return views

    def _reads(self) -> Iterator[Attempt]:
        for route in self._face.routes:
            is_plain_read = route.action.changes_nothing and not route.rule.stream
            for ids in self._stage.targets.values() if is_plain_read else ():
                with suppress(Untried):
                    yield self._face.probes.build(route, ids, self._stage.owner)

    def _words_in(self, line: Line, attempt: Attempt) -> Counter[str]:
        text = line.send(self._stage.owner, attempt).text
        return +Counter({word: text.count(word) for word in self._words})
