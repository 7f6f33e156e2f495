"""Sends an attempt, looks for markers in its answer, and concludes what a route has proved."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from memwarden.cli.verify.attempts import RouteState, StrangerAttempt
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
                state.is_observable |= role is Role.OWNER and not attempt.is_generated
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
            if answer.ok and attempt.route.action.changes_nothing:
                state.answers_anyone = True
                state.shows_unknown_records |= self._has_unknown_records(answer, stranger.tester)
        elif stranger.is_aimed and not self._may_ask(role, attempt, target):
            state.refusals.add((role, answer.reason))
            if answer.ok and not self.has_no_effect(attempt):
                state.succeeded.add(role)
        return answer

    def record_owners_answer(self, state: RouteState, attempt: Attempt, answer: Answer) -> None:
        row, has_no_effect = state.row, self.has_no_effect(attempt)
        reason = Reason.__members__.get(answer.reason or "")
        is_malformed = reason is not None and reason.status in (400, 409)
        state.obstacle = f"{answer.summary} to the owner; see verify.sample"
        if attempt.invented:
            state.obstacle = f"path.{attempt.invented} needs a value in verify.sample"
        elif attempt.is_invalid:
            state.obstacle = "a valid request would start work that could not be undone"
        elif has_no_effect:
            state.obstacle = f"there is no {min(attempt.aims_at & self._fixture.made_up)} to aim at"

        if answer.ok and not has_no_effect:
            row.note(Role.OWNER, Outcome.OK)
        elif is_malformed or (attempt.invented and not answer.may_have_reached_kernel):
            return
        elif not answer.reason or (has_no_effect and answer.status != 403):
            state.owners_reason = answer.reason
            if has_no_effect or not answer.is_server_error:
                row.note(Role.OWNER, Outcome.LET_IN)
        elif not self._kernel_fails(state, attempt, reason):
            row.note(Role.OWNER, Outcome.BLOCKED, f"was refused with {answer.reason}")

    def has_no_effect(self, attempt: Attempt) -> bool:
        """It can show and change nothing, so all that it tells is whom the gateway lets in."""
        is_made_up = attempt.invented or attempt.aims_at & self._fixture.made_up
        return attempt.is_invalid or bool(is_made_up)

    def conclude(self, states: list[RouteState]) -> None:
        suspects: dict[str, list[str]] = defaultdict(list)
        for state in states:
            if self._conclude(state):
                suspects[str(state.row.unproved)].append(state.row.route)
        doubts = self._report.doubts
        doubts += [f"{', '.join(routes)}: {why}" for why, routes in suspects.items()]
        wanted = [each.row for each in states if not each.is_skipped]
        judged = sum(bool(row.failures) or not row.unproved for row in wanted)
        if not any(role is Role.OWNER for role, _ in self.seen):
            doubts.append("no route showed the owner a marker, so nothing was proved")
        elif judged < len(wanted) / 4:
            doubts.append(
                f"only {judged} of {len(wanted)} routes were proved, less than a quarter; "
                "give the others a verify.sample or a verify.skip"
            )

    def _conclude(self, state: RouteState) -> bool:
        """No sign of a leak proves something only if a leak would have left one.

        Returns whether the route looks unguarded, although no marker was seen to leak.
        """
        row = state.row
        row.unproved = None
        if row.failures:
            return False
        if not row.worked_for_owner or state.had_server_error:
            return self._conclude_from_refusals(state)
        if state.is_observable:
            return False
        if state.succeeded:
            return self._note_let_in(state, state.succeeded)
        if state.shows_unknown_records:
            row.unproved = (
                "a new user is shown records that this run did not make; "
                "if they are meant for everybody, say so in verify.skip"
            )
        elif state.answers_anyone:
            row.unproved = "anyone is answered, and the owner's reply held no marker to look for"
        return state.shows_unknown_records

    def _conclude_from_refusals(self, state: RouteState) -> bool:
        """Each stranger must have been stopped sooner than the owner was."""
        row = state.row
        let_in = {role for role, why in state.refusals if why in (None, state.owners_reason)}
        # A filter judges the reply, so there a stranger's request may rightly be passed on.
        if state.succeeded or (let_in and not state.route.rule.filter):
            return self._note_let_in(state, state.succeeded or let_in)
        if state.had_server_error:
            row.unproved = "a stranger's attempt ended in a server's error, which is no refusal"
        elif row.outcomes.get(Role.OWNER) is Outcome.LET_IN and state.refusals and not let_in:
            row.refusals_only = state.obstacle
        else:
            row.unproved = state.obstacle or "no request could be made"
        return False

    def _note_let_in(self, state: RouteState, roles: set[Role]) -> bool:
        state.row.unproved = "strangers are not refused, and nothing shows what they got or did"
        for role in roles:
            state.row.note(role, Outcome.UNKNOWN)
        return not self._fixture.is_personal

    def _has_unknown_records(self, answer: Answer, tester: Tester) -> bool:
        """On a kernel with much real data, a list's first page may have no room for a marker."""
        context = self._fixture.context
        if tester.role in MEMBERS or tester.account or context.settings.policy.unowned == "shared":
            return False
        own = (context.keyword, tester.user, tester.username)
        return any(not any(word in each for word in own) for each in _records_in(answer.body))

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
            target not in self._fixture.private and action.only_shows
        )


def markers_in(text: str, attempt: Attempt, markers: Iterable[Marker]) -> list[Marker]:
    """A reply may repeat what it was sent, and a kernel may name a thing after its content."""
    # A stranger's earlier write may have stored one of the owner's ids in a space of their own.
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


def _records_in(value: object) -> Iterator[str]:
    """The outermost objects that are in a list, as JSON."""
    if isinstance(value, list):
        yield from (json.dumps(each) for each in value if isinstance(each, dict) and each)
    elif isinstance(value, dict):
        for each in value.values():
            yield from _records_in(each)


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)
