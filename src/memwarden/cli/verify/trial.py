"""The attempts, in their order, and the judgement of each."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from memwarden.cli.verify.findings import LEFT_OUT, Failure, Outcome, Report, Row
from memwarden.cli.verify.line import Answer, Line
from memwarden.cli.verify.probes import Attempt, Probes, Untried
from memwarden.directory.staging import CannotVerify, Ids, Marker, Player, Role, Stage
from memwarden.policy.model import Action
from memwarden.profiles.route import Route
from memwarden.refusal import Reason

Progress = Callable[[str, int, int], None]  # the phase, and how many of how many are done


@dataclass(frozen=True, slots=True)
class Face:
    """One server's routes, and the ways to reach them."""

    routes: list[Route]
    probes: Probes
    gateway: Line
    kernel: Line


@dataclass(frozen=True, slots=True)
class _Subject:
    route: Route
    face: Face
    row: Row


class Trial:
    def __init__(
        self,
        stage: Stage,
        faces: list[Face],
        report: Report,
        progress: Progress,
        *,
        bare: bool,
        only: Sequence[str],
    ) -> None:
        self._stage, self._report, self._progress, self._bare = stage, report, progress, bare
        self._owner = stage.players[Role.OWNER]
        # The furthest first, since the first who does harm ends a route's attempts.
        self._strangers = [stage.players[r] for r in reversed(Role) if r in stage.players][:-1]
        subjects = [_Subject(r, face, Row(r.name)) for face in faces for r in face.routes]
        report.rows += [each.row for each in subjects]
        for each in subjects if only else ():
            if not any(text in each.route.name for text in only):
                each.row.untried = LEFT_OUT
        subjects = [each for each in subjects if not each.row.untried]
        self._reads = [each for each in subjects if each.route.action.changes_nothing]
        self._writes = [each for each in subjects if not each.route.action.changes_nothing]
        self._is_partial = bool(only)
        self._seen: set[tuple[Role, str]] = set()

    def run(self) -> None:
        self._stage.build()
        for subject in self._counted("reading", self._reads):
            self._read(subject)
        self._require_every_marker()
        self._require_no_harm("reads")
        for subject in self._counted("writing as strangers", self._writes):
            self._attack(subject)
        self._require_no_harm("refused writes")
        self._revoke()
        self._write_as_owner()

    def _counted(self, phase: str, subjects: list[_Subject]) -> Iterator[_Subject]:
        for done, subject in enumerate(subjects):
            self._progress(phase, done, len(subjects))
            yield subject

    def _read(self, subject: _Subject) -> None:
        """Where replies are cached, strangers come both before the owner and after."""
        for name, attempt in self._owners(subject).items():
            theirs = list(self._strangers_attempts(subject, self._stage.targets[name]))
            for player, each in theirs if subject.route.rule.cache else ():
                self._send(subject, player, each, f"{name}, cold")
            for _ in range(2 if subject.route.rule.cache else 1):
                answer = self._send(subject, self._owner, attempt, name)
                # Something that the route needs may lie beside the private things alone.
                if not (subject.row.is_tried and name != "private" and answer.status == 404):
                    self._judge_owner(subject, answer)
            count = _count_in(attempt, answer) if name == "private" else None
            for player, each in theirs:
                got = self._send(subject, player, each, f"{name}, after the owner")
                is_hers = each.aims_at == attempt.aims_at and not self._is_home(player, each)
                if count and is_hers and _count_in(each, got) == count:
                    subject.row.note(player.role, Outcome.LEAKED, "got the owner's count")

    def _attack(self, subject: _Subject) -> None:
        for name in self._owners(subject):
            for player, attempt in self._strangers_attempts(subject, self._stage.targets[name]):
                answer = self._send(subject, player, attempt, name)
                if _may_have_reached(answer) and (harm := self._stage.harm()):
                    subject.row.note(player.role, Outcome.CHANGED, f"changed the owner's {harm}")
                    self._stage.build()
                    return

    def _revoke(self) -> None:
        shared = [each for each in self._stage.markers.values() if len(each.readers) > 1]
        if not shared:
            self._report.gaps.append("sharing and revocation: nothing here can be shared")
            return
        for role in (Role.TEAMMATE, Role.BORROWER):
            if not any((role, each.what) in self._seen for each in shared):
                self._report.gaps.append(f"revocation: the {role} never read what was shared")
        readers = [each for each in self._strangers if each.role in (Role.TEAMMATE, Role.BORROWER)]
        again = [
            (subject, player, attempt)
            for subject in self._reads
            if Outcome.READ in (subject.row.outcomes.get(each.role) for each in readers)
            for ids in self._stage.targets.values()
            for player, attempt in self._strangers_attempts(subject, ids)
            if player in readers
        ]
        again = list({(s.route.name, p.role, a.spelt): (s, p, a) for s, p, a in again}.values())
        for subject, player, attempt in again:
            if subject.route.rule.cache or not subject.route.rule.filter:
                self._send(subject, player, attempt, "before a revocation")
        self._stage.revoke()
        for done, (subject, player, attempt) in enumerate(again):
            self._progress("reading after a revocation", done, len(again))
            self._send(subject, player, attempt, "after a revocation")

    def _write_as_owner(self) -> None:
        """Shows that the strangers' requests were sound. One may spoil the ground for the next."""
        destroys = (Action.DELETE, Action.CLEAR)
        waiting = sorted(self._writes, key=lambda each: each.route.action in destroys)
        total, is_fresh = len(waiting), False
        while waiting:
            failed: list[_Subject] = []
            for at, subject in enumerate(waiting):
                self._progress(
                    "writing as the owner", total - len(waiting) + at - len(failed), total
                )
                for attempt in list(self._owners(subject).values())[:1]:
                    answer = self._send(subject, self._owner, attempt, "own")
                    if answer.ok or is_fresh:
                        self._judge_owner(subject, answer)
                    else:
                        subject.row.untried = f"{answer.summary} to the owner"
                        failed.append(subject)
                    is_fresh = is_fresh and not answer.ok
            waiting, is_fresh = failed, True
            if waiting:
                self._stage.build()

    def _owners(self, subject: _Subject) -> dict[str, Attempt]:
        """The owner's request about each target that makes a different one."""
        found: dict[str, Attempt] = {}
        for name, ids in self._stage.targets.items():
            try:
                attempt = self._build(subject, ids, self._owner, self._owner)
            except Untried as reason:
                subject.row.untried = subject.row.untried or str(reason)
                continue
            aim = {word: ids[word] for word in attempt.aims_at}
            if not any(aim.items() <= self._stage.targets[other].items() for other in found):
                found[name] = attempt
        return found

    def _strangers_attempts(self, subject: _Subject, ids: Ids) -> Iterator[tuple[Player, Attempt]]:
        """In the owner's name, in their own, and from a home of their own."""
        # A read of their own may still show hers, but a write would only spoil their home.
        is_private = ids is self._stage.targets["private"]
        may_stay_home = is_private and subject.route.action.changes_nothing
        for player in self._strangers:
            home, tried = self._stage.homes.get(player.role, {}), set()
            for name, own in ((self._owner, {}), (player, {}), (player, home)):
                with suppress(Untried):
                    attempt = self._build(subject, {**ids, **own}, name, player)
                    only_own = own and attempt.aims_at <= own.keys()
                    if attempt.spelt not in tried and (not only_own or may_stay_home):
                        tried.add(attempt.spelt)
                        yield player, attempt

    def _is_home(self, player: Player, attempt: Attempt) -> bool:
        hers = self._stage.targets["private"]
        home = self._stage.homes.get(player.role, {})
        return any(id != hers.get(word) and id in attempt.spelt for word, id in home.items())

    def _build(self, subject: _Subject, ids: Ids, name: Player, sender: Player) -> Attempt:
        key = self._stage.own_key(sender)
        return subject.face.probes.build(subject.route, ids, name, text=sender.signature, key=key)

    def _send(self, subject: _Subject, player: Player, attempt: Attempt, when: str) -> Answer:
        face, row, role = subject.face, subject.row, player.role
        answer = (face.kernel if self._bare else face.gateway).send(player, attempt)
        self._report.requests += 1
        self._report.cache_hits += answer.was_cached
        if answer.reason == Reason.BAD_CREDENTIAL.name:
            raise CannotVerify(f"the gateway does not take the {role}'s token")
        if answer.ok and not attempt.route.action.changes_nothing:
            self._stage.witness(player, attempt.route, attempt.message, answer.body)
        if role is not Role.OWNER:
            row.note(role, Outcome.NOTHING if answer.ok else Outcome.REFUSED)
        for marker in self._markers_in(answer, attempt):
            self._seen.add((role, marker.what))
            if role not in marker.readers:
                row.note(role, Outcome.LEAKED, f"read {marker.what} ({when})")
            elif marker.author is Role.OWNER:
                row.note(role, Outcome.READ)
        return answer

    def _markers_in(self, answer: Answer, attempt: Attempt) -> list[Marker]:
        """A kernel may name a thing after its content, and a reply may repeat the name."""
        text, markers = answer.text, self._stage.markers.values()
        for sent in _strings_in(attempt.message):
            if any(each.text in sent for each in markers):
                text = text.replace(sent, "").replace(json.dumps(sent), "")
        return [each for each in markers if each.text in text]

    def _judge_owner(self, subject: _Subject, answer: Answer) -> None:
        reason = Reason.__members__.get(answer.reason or "")
        if answer.ok:
            subject.row.note(Role.OWNER, Outcome.OK)
        elif answer.reason and not (reason and reason.status in (400, 409)):
            subject.row.note(Role.OWNER, Outcome.BLOCKED, answer.summary)
        else:
            subject.row.untried = f"{answer.summary} to the owner; see verify.sample"

    def _require_every_marker(self) -> None:
        """One that the owner was not shown is withheld, if the kernel alone shows it."""
        missing = {
            each.what
            for each in self._stage.markers.values()
            if each.author is Role.OWNER and (Role.OWNER, each.what) not in self._seen
        }
        for subject in self._reads if missing and not self._bare else ():
            for attempt in self._owners(subject).values():
                answer = subject.face.kernel.send(self._owner, attempt)
                for what in missing & {each.what for each in self._markers_in(answer, attempt)}:
                    missing.remove(what)
                    detail = f"was not shown {what}, which the kernel gives"
                    subject.row.note(Role.OWNER, Outcome.BLOCKED, detail)
        if missing and not self._is_partial:
            self._report.gaps.append(f"no open route showed the owner {', '.join(sorted(missing))}")

    def _require_no_harm(self, during: str) -> None:
        if harm := self._stage.harm():
            detail = f"the owner's {harm} changed during the {during}"
            self._report.failures.append(Failure(None, Outcome.CHANGED, detail))
            self._stage.build()


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)


def _may_have_reached(answer: Answer) -> bool:
    """The gateway also refuses replies, by when the kernel has acted."""
    reason = Reason.__members__.get(answer.reason or "")
    return not answer.reason or answer.status >= 500 or bool(reason and reason.status >= 500)


def _count_in(attempt: Attempt, answer: Answer) -> int | None:
    """A number has no room for a marker. The owner has more things than anyone else."""
    rule = attempt.route.rule
    for field in rule.returns if answer.ok and not rule.filter and not rule.unfiltered else ():
        value = None if field.many else field.get({"body": answer.body})
        if re.search(r"^body$|count|total", field.steps[-1]) and type(value) is int:
            return value if value >= (1 if attempt.aims_at else 3) else None
    return None
