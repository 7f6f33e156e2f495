"""Sends an attempt and judges its answer; and at the end, what a route's attempts have proved."""

from memwarden.cli.verify.attempts import PRIVATE, Intrusion, Subject
from memwarden.cli.verify.evidence import markers_in
from memwarden.cli.verify.findings import Outcome, Report
from memwarden.cli.verify.line import Answer
from memwarden.cli.verify.probes import Attempt
from memwarden.directory.staging import MEMBERS, Player, Role, Stage
from memwarden.refusal import Reason


class Judge:
    def __init__(self, stage: Stage, report: Report, *, bare: bool) -> None:
        self._stage, self._report, self._bare = stage, report, bare
        self.seen: set[tuple[Role, str]] = set()  # who has been shown which marker

    def send(self, subject: Subject, player: Player, attempt: Attempt, when: str) -> Answer:
        face, row, role = subject.face, subject.row, player.role
        answer = (face.kernel if self._bare else face.gateway).send(player, attempt)
        self._report.requests += 1
        self._report.cache_hits += answer.was_cached
        if answer.ok and not attempt.route.action.changes_nothing:
            self._stage.witness(player, attempt.route, attempt.message, answer.body)
        for marker in markers_in(answer.text, attempt, self._stage.markers.values()):
            self.seen.add((role, marker.what))
            if role not in marker.readers:
                row.note(role, Outcome.LEAKED, f"read {marker.what} ({when})")
            elif marker.author is Role.OWNER and answer.ok:
                row.note(role, Outcome.READ)
                subject.is_observable |= role is Role.OWNER
        return answer

    def intrude(self, subject: Subject, intrusion: Intrusion, target: str, when: str) -> Answer:
        role, attempt = intrusion.player.role, intrusion.attempt
        answer = self.send(subject, intrusion.player, attempt, when)
        subject.row.note(role, Outcome.NOTHING if answer.ok else Outcome.REFUSED)
        subject.broke_down |= answer.is_breakdown
        if attempt.is_harmless and not intrusion.names_owner:
            return answer
        if not (attempt.aims_at or attempt.names_user):
            subject.answers_anyone |= answer.ok and attempt.route.action.changes_nothing
        elif intrusion.is_aimed and not self._may_ask(role, attempt, target):
            if self.is_futile(attempt):
                subject.refusals.add((role, answer.reason))
            elif answer.ok:
                subject.got_through.add(role)
        return answer

    def owners_answer(self, subject: Subject, attempt: Attempt, answer: Answer) -> None:
        reason = Reason.__members__.get(answer.reason or "")
        is_malformed = reason is not None and reason.status in (400, 409)
        if self.is_futile(attempt) and not is_malformed and answer.status != 403:
            # A stranger must have been stopped sooner than she was.
            alike = {role for role, how in subject.refusals if how in (None, answer.reason)}
            subject.got_through |= alike
            subject.row.note(Role.OWNER, Outcome.OK)
        elif answer.ok:
            subject.row.note(Role.OWNER, Outcome.OK)
        elif (
            answer.reason and not is_malformed and not self._kernel_fails(subject, attempt, reason)
        ):
            subject.row.note(Role.OWNER, Outcome.BLOCKED, f"was refused with {answer.reason}")
        else:
            subject.obstacle = f"{answer.summary} to the owner; see verify.sample"

    def is_futile(self, attempt: Attempt) -> bool:
        """It can show and change nothing, so all that it tells is whom the gateway lets in."""
        return attempt.is_spoilt or bool(attempt.aims_at & self._stage.made_up)

    def conclude(self, subject: Subject) -> None:
        """No sign of a leak proves something only if a leak would have left one."""
        row = subject.row
        row.unproved = None
        if not row.worked_for_owner:
            row.unproved = subject.obstacle or "no request could be made"
        elif subject.broke_down:
            row.unproved = "a stranger's attempt ended in a server's error, which is no refusal"
        elif subject.is_observable or row.failures:
            return
        elif subject.got_through:
            row.unproved = "strangers are not refused, and nothing shows what they got or did"
            for role in subject.got_through:
                row.note(role, Outcome.UNKNOWN)
            if not self._stage.is_personal:
                who = ", ".join(role for role in Role if role in subject.got_through)
                self._report.doubts.append(f"{row.route} let in at the owner's things: {who}")
        elif subject.answers_anyone:
            row.unproved = "anyone is answered, and the owner's reply held no marker to look for"

    def _kernel_fails(self, subject: Subject, attempt: Attempt, reason: Reason | None) -> bool:
        """The gateway withholds an error that it cannot read, which is then no fault of its own."""
        may_ask_again = reason is Reason.BAD_REPLY and attempt.route.action.changes_nothing
        return may_ask_again and not subject.face.kernel.send(self._stage.owner, attempt).ok

    def _may_ask(self, role: Role, attempt: Attempt, target: str) -> bool:
        action = attempt.route.action
        if role not in MEMBERS:
            return False
        is_about_team = bool(attempt.aims_at) and attempt.aims_at <= self._stage.common
        return (is_about_team and action.changes_nothing) or (
            target != PRIVATE and action.only_shows
        )
