"""The phases of a trial, in their order."""

from collections.abc import Callable, Iterator

from memwarden.cli.verify.attempts import PRIVATE, Attempts, Subject
from memwarden.cli.verify.evidence import count_in, items_in, markers_in
from memwarden.cli.verify.face import Face
from memwarden.cli.verify.findings import Outcome, Report, Row
from memwarden.cli.verify.judge import Judge
from memwarden.cli.verify.line import Answer
from memwarden.cli.verify.plan import Plan
from memwarden.cli.verify.probes import Attempt
from memwarden.directory.staging import MEMBERS, Marker, Role, Stage
from memwarden.policy.model import Action
from memwarden.profiles.route import Route
from memwarden.wire.http import Outbound

Progress = Callable[[str, int, int], None]  # the phase, and how many of how many are done


class Trial:
    def __init__(
        self,
        plan: Plan,
        stage: Stage,
        faces: list[Face],
        rows: dict[Route, Row],
        report: Report,
        progress: Progress,
    ) -> None:
        self._plan, self._stage, self._faces, self._owner = plan, stage, faces, stage.owner
        self._report, self._progress = report, progress
        self._attempts, self._judge = Attempts(stage), Judge(stage, report, bare=plan.bare)
        subjects = [Subject(r, face, rows[r]) for face in faces for r in face.routes if r in rows]
        self._reads = [each for each in subjects if each.route.action.changes_nothing]
        self._writes = [each for each in subjects if not each.route.action.changes_nothing]

    def run(self) -> None:
        self._build()
        for subject in self._counted("reading", self._reads):
            self._read(subject)
        self._read_public_pages()
        self._require_every_marker()
        self._require_no_harm("reads", self._reads)
        for subject in self._counted("writing as strangers", self._writes):
            self._attack(subject)
        self._require_no_harm("refused writes", self._writes)
        self._revoke()
        self._write_as_owner()
        for subject in (*self._reads, *self._writes):
            self._judge.conclude(subject)
        if not any(role is Role.OWNER for role, _ in self._judge.seen):
            self._report.doubts.append("no route showed the owner a marker, so nothing was proved")

    def _build(self) -> None:
        self._stage.build()
        self._stage.settle()

    def _counted(self, phase: str, subjects: list[Subject]) -> Iterator[Subject]:
        for done, subject in enumerate(subjects):
            self._progress(phase, done, len(subjects))
            yield subject

    def _read(self, subject: Subject) -> None:
        """Where replies are cached, strangers come both before the owner and after."""
        judge, is_cached = self._judge, subject.route.rule.cache
        for name, attempt in self._attempts.owners(subject).items():
            theirs = list(self._attempts.strangers(subject, name))
            for each in theirs if is_cached else ():
                judge.intrude(subject, each, name, f"{name}, cold")
            for _ in range(2 if is_cached else 1):
                answer = judge.send(subject, self._owner, attempt, name)
            count = count_in(answer, attempt) if name == PRIVATE else None
            subject.is_observable |= bool(count)
            for each in theirs:
                got = judge.intrude(subject, each, name, name)
                is_the_same = each.is_aimed or not attempt.aims_at
                if count and is_the_same and count_in(got, each.attempt) == count:
                    subject.row.note(each.player.role, Outcome.LEAKED, "got the owner's count")
            # Something that the route needs may lie beside the private things alone.
            if not (subject.row.worked_for_owner and name != PRIVATE and answer.status == 404):
                judge.owners_answer(subject, attempt, answer)
            self._require_her_items(subject, attempt, answer)

    def _require_her_items(self, subject: Subject, attempt: Attempt, answer: Answer) -> None:
        """A filter that strips everything leaks nothing either."""
        is_empty = answer.ok and not self._hers_in(answer.text, attempt)
        if is_empty and subject.route.rule.filter and not self._plan.bare:
            given = subject.face.kernel.send(self._owner, attempt)
            for marker in self._hers_in(items_in(given, attempt), attempt):
                _note_withheld(subject, marker)

    def _require_every_marker(self) -> None:
        """One that the owner was not shown is withheld, if the kernel alone shows it."""
        missing = {
            each.what
            for each in self._stage.markers.values()
            if each.author is Role.OWNER and (Role.OWNER, each.what) not in self._judge.seen
        }
        for subject in self._reads if missing and not self._plan.bare else ():
            for attempt in self._attempts.owners(subject).values():
                given = subject.face.kernel.send(self._owner, attempt)
                for marker in self._hers_in(given.text, attempt):
                    if marker.what in missing:
                        missing.remove(marker.what)
                        _note_withheld(subject, marker)
        if missing and not self._plan.only:
            self._report.gaps.append(f"{', '.join(sorted(missing))}: no open route shows it")

    def _hers_in(self, text: str, attempt: Attempt) -> list[Marker]:
        found = markers_in(text, attempt, self._stage.markers.values())
        return [each for each in found if each.author is Role.OWNER]

    def _read_public_pages(self) -> None:
        """They ask for no credential. Each variable in a path is tried with each private id."""
        ids = [str(each) for each in self._stage.targets[PRIVATE].values()]
        for face in self._faces if not self._plan.bare else ():
            for pattern in (each.pattern for each in face.profile.table.endpoints if each.public):
                targets = {
                    pattern.target(dict.fromkeys(pattern.variables.values(), id)): id for id in ids
                }
                for target, id in targets.items() if self._plan.includes(pattern.text) else ():
                    page = face.gateway.exchange(self._owner, Outbound("GET", target, [], None))
                    text = page.text.replace(id, "") if pattern.variables else page.text
                    self._report.requests += 1
                    if shown := [m.what for m in self._stage.markers.values() if m.text in text]:
                        self._report.failures.append(f"{pattern.text} shows anybody {shown[0]}")

    def _attack(self, subject: Subject) -> None:
        for name in self._attempts.owners(subject):
            for each in self._attempts.strangers(subject, name):
                answer = self._judge.intrude(subject, each, name, name)
                if answer.may_have_reached_kernel and (harm := self._stage.harm()):
                    detail = f"changed the owner's {harm}"
                    subject.row.note(each.player.role, Outcome.CHANGED, detail)
                    self._build()
                    return

    def _require_no_harm(self, during: str, subjects: list[Subject]) -> None:
        if subjects and (harm := self._stage.harm()):
            self._report.failures.append(f"the owner's {harm} changed during the {during}")
            self._build()

    def _revoke(self) -> None:
        shared = [each for each in self._stage.markers.values() if len(each.readers) > 1]
        if not shared:
            self._report.gaps.append("sharing and revocation: nothing here can be shared")
            return
        for role in MEMBERS:
            if not any((role, each.what) in self._judge.seen for each in shared):
                self._report.gaps.append(f"revocation: the {role} never read what was shared")
        again = {
            (subject.route, each.player.role, each.attempt.spelt): (subject, each)
            for subject in self._reads
            if Outcome.READ in map(subject.row.outcomes.get, MEMBERS)
            for name in self._stage.targets
            for each in self._attempts.strangers(subject, name)
            if each.player.role in MEMBERS
        }.values()
        for subject, each in again:
            if subject.route.rule.cache or not subject.route.rule.filter:
                self._judge.send(subject, each.player, each.attempt, "before a revocation")
        self._stage.revoke()
        for done, (subject, each) in enumerate(again):
            self._progress("reading after a revocation", done, len(again))
            self._judge.send(subject, each.player, each.attempt, "after a revocation")

    def _write_as_owner(self) -> None:
        """Shows that the strangers' requests were sound. One may spoil the ground for the next."""
        destroys = (Action.DELETE, Action.CLEAR)
        waiting = sorted(self._writes, key=lambda each: each.route.action in destroys)
        total, is_fresh = len(waiting), False
        while waiting:
            failed: list[Subject] = []
            for at, subject in enumerate(waiting):
                done = total - len(waiting) + at - len(failed)
                self._progress("writing as the owner", done, total)
                for attempt in list(self._attempts.owners(subject).values())[:1]:
                    answer, had_effect = self._write(subject, attempt)
                    if had_effect or is_fresh:
                        self._judge.owners_answer(subject, attempt, answer)
                    else:
                        failed.append(subject)
                    is_fresh = is_fresh and not answer.ok
            waiting, is_fresh = failed, True
            if waiting:
                self._stage.build()

    def _write(self, subject: Subject, attempt: Attempt) -> tuple[Answer, bool]:
        """If a stranger's write was answered and did no harm, hers must be seen to do some."""
        is_watched = bool(subject.got_through) and not subject.row.failures
        if is_watched:
            self._stage.settle()
        answer = self._judge.send(subject, self._owner, attempt, "own")
        if not (answer.ok and is_watched):
            return answer, answer.ok or (self._judge.is_futile(attempt) and not answer.reason)
        subject.is_observable |= self._stage.harm() is not None
        return answer, subject.is_observable


def _note_withheld(subject: Subject, marker: Marker) -> None:
    detail = f"was not shown {marker.what}, which the kernel gives"
    subject.row.note(Role.OWNER, Outcome.BLOCKED, detail)
