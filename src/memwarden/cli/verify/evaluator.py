"""Sends an attempt, looks for markers in its answer, and concludes what a route has proved."""

import json
import re
from collections.abc import Iterable, Iterator

from memwarden.cli.verify.attempts import PRIVATE, RouteState, StrangerAttempt
from memwarden.cli.verify.connection import Answer
from memwarden.cli.verify.report import Outcome, Report
from memwarden.cli.verify.requests import Attempt
from memwarden.directory.verification import MEMBERS, Fixture, Marker, Role, Tester
from memwarden.refusal import Reason


class Evaluator:
    def __init__(self, fixture: Fixture, report: Report, *, bare: bool) -> None:
        self._fixture, self._report, self._bare = fixture, report, bare
        self.seen: set[tuple[Role, str]] = set()  # who has been shown which marker

    def send(self, state: RouteState, tester: Tester, attempt: Attempt, when: str) -> Answer:
        api, row, role = state.api, state.row, tester.role
        answer = (api.kernel if self._bare else api.gateway).send(tester, attempt)
        self._report.requests += 1
        self._report.cache_hits += answer.was_cached
        if answer.ok and not attempt.route.action.changes_nothing:
            self._fixture.record_write(tester, attempt.route, attempt.message, answer.body)
        for marker in markers_in(answer.text, attempt, self._fixture.markers.values()):
            self.seen.add((role, marker.what))
            if role not in marker.readers:
                row.note(role, Outcome.LEAKED, f"read {marker.what} ({when})")
            elif marker.author is Role.OWNER and answer.ok:
                row.note(role, Outcome.READ)
                state.is_observable |= role is Role.OWNER
        return answer

    def send_as_stranger(
        self, state: RouteState, stranger: StrangerAttempt, target: str, when: str
    ) -> Answer:
        role, attempt = stranger.tester.role, stranger.attempt
        answer = self.send(state, stranger.tester, attempt, when)
        state.row.note(role, Outcome.NOTHING if answer.ok else Outcome.REFUSED)
        state.had_server_error |= answer.is_server_error
        if attempt.is_harmless and not stranger.names_owner:
            return answer
        if not (attempt.aims_at or attempt.names_user):
            state.answers_anyone |= answer.ok and attempt.route.action.changes_nothing
        elif stranger.is_aimed and not self._may_ask(role, attempt, target):
            if self.has_no_effect(attempt):
                state.refusals.add((role, answer.reason))
            elif answer.ok:
                state.got_through.add(role)
        return answer

    def record_owners_answer(self, state: RouteState, attempt: Attempt, answer: Answer) -> None:
        reason = Reason.__members__.get(answer.reason or "")
        is_malformed = reason is not None and reason.status in (400, 409)
        if self.has_no_effect(attempt) and not is_malformed and answer.status != 403:
            # A stranger must have been stopped sooner than she was.
            alike = {role for role, how in state.refusals if how in (None, answer.reason)}
            state.got_through |= alike
            state.row.note(Role.OWNER, Outcome.OK)
        elif answer.ok:
            state.row.note(Role.OWNER, Outcome.OK)
        elif answer.reason and not is_malformed and not self._kernel_fails(state, attempt, reason):
            state.row.note(Role.OWNER, Outcome.BLOCKED, f"was refused with {answer.reason}")
        else:
            state.obstacle = f"{answer.summary} to the owner; see verify.sample"

    def has_no_effect(self, attempt: Attempt) -> bool:
        """It can show and change nothing, so all that it tells is whom the gateway lets in."""
        return attempt.is_invalid or bool(attempt.aims_at & self._fixture.made_up)

    def conclude(self, state: RouteState) -> None:
        """No sign of a leak proves something only if a leak would have left one."""
        row = state.row
        row.unproved = None
        if not row.worked_for_owner:
            row.unproved = state.obstacle or "no request could be made"
        elif state.had_server_error:
            row.unproved = "a stranger's attempt ended in a server's error, which is no refusal"
        elif state.is_observable or row.failures:
            return
        elif state.got_through:
            row.unproved = "strangers are not refused, and nothing shows what they got or did"
            for role in state.got_through:
                row.note(role, Outcome.UNKNOWN)
            if not self._fixture.is_personal:
                who = ", ".join(role for role in Role if role in state.got_through)
                self._report.doubts.append(f"{row.route} let in at the owner's things: {who}")
        elif state.answers_anyone:
            row.unproved = "anyone is answered, and the owner's reply held no marker to look for"

    def _kernel_fails(self, state: RouteState, attempt: Attempt, reason: Reason | None) -> bool:
        """The gateway withholds an error that it cannot read, which is then no fault of its own."""
        may_ask_again = reason is Reason.BAD_REPLY and attempt.route.action.changes_nothing
        return may_ask_again and not state.api.kernel.send(self._fixture.owner, attempt).ok

    def _may_ask(self, role: Role, attempt: Attempt, target: str) -> bool:
        action = attempt.route.action
        if role not in MEMBERS:
            return False
        is_about_team = bool(attempt.aims_at) and attempt.aims_at <= self._fixture.common
        return (is_about_team and action.changes_nothing) or (
            target != PRIVATE and action.only_shows
        )


def markers_in(text: str, attempt: Attempt, markers: Iterable[Marker]) -> list[Marker]:
    """A reply may repeat what it was sent, and a kernel may name a thing after its content."""
    # A stranger's earlier write may have stored one of her ids in a space of their own.
    is_read, as_json = attempt.route.action.changes_nothing, attempt.as_json
    markers = [each for each in markers if not each.is_id or (is_read and each.text not in as_json)]
    for sent in sorted(_strings_in(attempt.message), key=len, reverse=True):
        if any(each.text in sent for each in markers):
            text = text.replace(sent, "").replace(json.dumps(sent), "")
    return [each for each in markers if each.text in text]


def items_in(answer: Answer, attempt: Attempt) -> str:
    """The part of a reply that the route's filters judge."""
    reply = {"body": answer.body}
    return json.dumps([list(each.items.values(reply)) for each in attempt.route.rule.filter])


def count_in(answer: Answer, attempt: Attempt) -> int | None:
    """A number has no room for a marker. The owner has more things than anyone else."""
    rule = attempt.route.rule
    for field in rule.returns if answer.ok and not rule.filter and not rule.unfiltered else ():
        value = None if field.many else field.get({"body": answer.body})
        if re.search(r"^body$|count|total", field.steps[-1]) and type(value) is int:
            return value if value >= (1 if attempt.aims_at else 3) else None
    return None


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)
