"""The phases of a run, in their order."""

from collections.abc import Callable, Iterator

from memwarden.cli.verify.api import Api
from memwarden.cli.verify.attempts import PRIVATE, Attempts, RouteState
from memwarden.cli.verify.connection import Answer
from memwarden.cli.verify.evaluator import Evaluator, count_in, items_in, markers_in
from memwarden.cli.verify.options import Options
from memwarden.cli.verify.report import Outcome, Report, Row
from memwarden.cli.verify.requests import Attempt
from memwarden.directory.verification import MEMBERS, Fixture, Marker, Role
from memwarden.policy.model import Action
from memwarden.profiles.route import Route
from memwarden.wire.http import Outbound

Progress = Callable[[str, int, int], None]  # the phase, and how many of how many are done


class Phases:
    def __init__(
        self,
        options: Options,
        fixture: Fixture,
        apis: list[Api],
        rows: dict[Route, Row],
        report: Report,
        progress: Progress,
    ) -> None:
        self._options, self._fixture, self._apis, self._owner = (
            options,
            fixture,
            apis,
            fixture.owner,
        )
        self._report, self._progress = report, progress
        self._attempts, self._evaluator = (
            Attempts(fixture),
            Evaluator(fixture, report, bare=options.bare),
        )
        states = [RouteState(r, api, rows[r]) for api in apis for r in api.routes if r in rows]
        self._reads = [each for each in states if each.route.action.changes_nothing]
        self._writes = [each for each in states if not each.route.action.changes_nothing]

    def run(self) -> None:
        self._build()
        for state in self._counted("reading", self._reads):
            self._read(state)
        self._read_public_pages()
        self._require_every_marker()
        self._require_no_change("reads", self._reads)
        for state in self._counted("writing as strangers", self._writes):
            self._write_as_strangers(state)
        self._require_no_change("refused writes", self._writes)
        self._revoke()
        self._write_as_owner()
        self._evaluator.conclude([*self._reads, *self._writes])

    def _build(self) -> None:
        self._fixture.build()
        self._fixture.save_baseline()

    def _counted(self, phase: str, states: list[RouteState]) -> Iterator[RouteState]:
        for done, state in enumerate(states):
            self._progress(phase, done, len(states))
            yield state

    def _read(self, state: RouteState) -> None:
        """Where replies are cached, strangers come both before the owner and after."""
        evaluator, is_cached = self._evaluator, state.route.rule.cache
        for name, attempt in self._attempts.owners(state).items():
            theirs = list(self._attempts.strangers(state, name))
            for each in theirs if is_cached else ():
                evaluator.send_as_stranger(state, each, name, f"{name}, cold")
            for _ in range(2 if is_cached else 1):
                answer = evaluator.send(state, self._owner, attempt, name)
            count = count_in(answer, attempt) if name in self._fixture.private else None
            state.is_observable |= bool(count)
            for each in theirs:
                got = evaluator.send_as_stranger(state, each, name, name)
                is_the_same = each.is_aimed or not attempt.aims_at
                if count and is_the_same and count_in(got, each.attempt) == count:
                    state.row.note(each.tester.role, Outcome.LEAKED, "got the owner's count")
            # Something that the route needs may lie beside the private things alone.
            if not (state.row.worked_for_owner and name != PRIVATE and answer.status == 404):
                evaluator.record_owners_answer(state, attempt, answer)
            self._require_owners_items(state, attempt, answer)

    def _require_owners_items(self, state: RouteState, attempt: Attempt, answer: Answer) -> None:
        """A filter that strips everything leaks nothing either."""
        is_empty = answer.ok and not self._owners_markers_in(answer.text, attempt)
        if is_empty and state.route.rule.filter and not self._options.bare:
            given = state.api.kernel.send(self._owner, attempt)
            for marker in self._owners_markers_in(items_in(given, attempt), attempt):
                _note_withheld(state, marker)

    def _require_every_marker(self) -> None:
        """One that the owner was not shown is withheld, if the kernel alone shows it."""
        missing = {
            each.what
            for each in self._fixture.markers.values()
            if each.author is Role.OWNER and (Role.OWNER, each.what) not in self._evaluator.seen
        }
        for state in self._reads if missing and not self._options.bare else ():
            for attempt in self._attempts.owners(state).values():
                given = state.api.kernel.send(self._owner, attempt)
                for marker in self._owners_markers_in(given.text, attempt):
                    if marker.what in missing:
                        missing.remove(marker.what)
                        _note_withheld(state, marker)
        if missing and not self._options.only:
            self._report.gaps.append(f"{', '.join(sorted(missing))}: no open route shows it")

    def _owners_markers_in(self, text: str, attempt: Attempt) -> list[Marker]:
        found = markers_in(text, attempt, self._fixture.markers.values())
        return [each for each in found if each.author is Role.OWNER]

    def _read_public_pages(self) -> None:
        """They ask for no credential. Each variable in a path is tried with each private id."""
        ids = [str(each) for each in self._fixture.targets[PRIVATE].values()]
        for api in self._apis if not self._options.bare else ():
            for pattern in (each.pattern for each in api.profile.table.endpoints if each.public):
                targets = {
                    pattern.target(dict.fromkeys(pattern.variables.values(), id)): id for id in ids
                }
                for target, id in targets.items() if self._options.includes(pattern.text) else ():
                    page = api.gateway.exchange(self._owner, Outbound("GET", target, [], None))
                    text = page.text.replace(id, "") if pattern.variables else page.text
                    self._report.requests += 1
                    if shown := [m.what for m in self._fixture.markers.values() if m.text in text]:
                        self._report.failures.append(f"{pattern.text} shows anybody {shown[0]}")

    def _write_as_strangers(self, state: RouteState) -> None:
        for name in self._attempts.owners(state):
            for each in self._attempts.strangers(state, name):
                answer = self._evaluator.send_as_stranger(state, each, name, name)
                if answer.may_have_reached_kernel and (changed := self._fixture.changes()):
                    detail = f"changed the owner's {changed}"
                    state.row.note(each.tester.role, Outcome.CHANGED, detail)
                    self._build()
                    return

    def _require_no_change(self, during: str, states: list[RouteState]) -> None:
        if states and (changed := self._fixture.changes()):
            self._report.failures.append(f"the owner's {changed} changed during the {during}")
            self._build()

    def _revoke(self) -> None:
        shared = [each for each in self._fixture.markers.values() if len(each.readers) > 1]
        if not shared:
            self._report.gaps.append("sharing and revocation: nothing here can be shared")
            return
        for role in MEMBERS:
            if not any((role, each.what) in self._evaluator.seen for each in shared):
                self._report.gaps.append(f"revocation: the {role} never read what was shared")
        again = {
            (state.route, each.tester.role, each.attempt.as_json): (state, each)
            for state in (*self._reads, *self._writes)
            if state.route.action.only_shows  # a copy too, such as a response that is continued
            if Outcome.READ in map(state.row.outcomes.get, MEMBERS)
            for name in self._fixture.targets
            for each in self._attempts.strangers(state, name)
            if each.tester.role in MEMBERS
        }.values()
        for state, each in again:
            if state.route.rule.cache or not state.route.rule.filter:
                self._evaluator.send(state, each.tester, each.attempt, "before a revocation")
        self._fixture.revoke()
        for done, (state, each) in enumerate(again):
            self._progress("reading after a revocation", done, len(again))
            self._evaluator.send(state, each.tester, each.attempt, "after a revocation")

    def _write_as_owner(self) -> None:
        """Shows that the strangers' requests were sound. One may remove what the next needs."""
        destroys = (Action.DELETE, Action.CLEAR)
        waiting = sorted(self._writes, key=lambda each: each.route.action in destroys)
        total, is_fresh = len(waiting), False
        while waiting:
            failed: list[RouteState] = []
            for at, state in enumerate(waiting):
                done = total - len(waiting) + at - len(failed)
                self._progress("writing as the owner", done, total)
                for attempt in list(self._attempts.owners(state).values())[:1]:
                    answer, had_effect = self._write(state, attempt)
                    if had_effect or is_fresh:
                        self._evaluator.record_owners_answer(state, attempt, answer)
                    else:
                        failed.append(state)
                    is_fresh = is_fresh and not answer.ok
            waiting, is_fresh = failed, True
            if waiting:
                self._fixture.build()

    def _write(self, state: RouteState, attempt: Attempt) -> tuple[Answer, bool]:
        """Where a stranger's write worked and changed nothing, the owner's must show a change."""
        is_watched = bool(state.succeeded) and not state.row.failures
        if is_watched:
            self._fixture.save_baseline()
        answer = self._evaluator.send(state, self._owner, attempt, "own")
        if not (answer.ok and is_watched):
            return answer, answer.ok or (
                self._evaluator.has_no_effect(attempt) and not answer.reason
            )
        state.is_observable |= self._fixture.changes() is not None
        return answer, state.is_observable


def _note_withheld(state: RouteState, marker: Marker) -> None:
    detail = f"was not shown {marker.what}, which the kernel gives"
    state.row.note(Role.OWNER, Outcome.BLOCKED, detail)
