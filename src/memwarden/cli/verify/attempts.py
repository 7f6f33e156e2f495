"""The requests that the owner and the strangers make of one route."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from memwarden.cli.verify.api import Api
from memwarden.cli.verify.report import Row
from memwarden.cli.verify.requests import Attempt, Skipped, Untried
from memwarden.directory.verification import Fixture, Ids, Role, Tester
from memwarden.profiles.route import Route

PRIVATE = "private"


@dataclass(frozen=True, slots=True)
class StrangerAttempt:
    tester: Tester
    attempt: Attempt
    is_aimed: bool  # at something of the owner's, and at nothing of their own
    names_owner: bool


@dataclass(slots=True)
class RouteState:
    """A route under test, and what is known of it so far."""

    route: Route
    api: Api
    row: Row
    obstacle: str | None = None  # why the owner's request was not made, or did not work
    is_skipped: bool = False  # on purpose
    # Whether a stranger's success would have been noticed, since the owner's was.
    is_observable: bool = False
    # For each attempt at what is not theirs, the gateway's reason; None if it passed it on.
    refusals: set[tuple[Role, str | None]] = field(default_factory=set)
    succeeded: set[Role] = field(default_factory=set)  # in such an attempt
    answers_anyone: bool = False  # it names nothing, and a stranger was answered
    shows_unknown_records: bool = False  # in that answer, which this run did not make
    had_server_error: bool = False  # for a stranger, which is no refusal
    owners_reason: str | None = None  # where the owner was let in, and the gateway answered


class Attempts:
    def __init__(self, fixture: Fixture) -> None:
        self._fixture, testers = fixture, fixture.testers
        # The furthest first, since the first who does harm ends a route's attempts.
        self._strangers = [testers[role] for role in reversed(Role) if role in testers][:-1]

    def owners(self, state: RouteState) -> dict[str, Attempt]:
        """The owner's request about each target that makes a different one."""
        found: dict[str, Attempt] = {}
        owner, targets = self._fixture.owner, self._fixture.targets
        for name, ids in targets.items():
            try:
                attempt = self._build(state, ids, owner, owner)
            except Untried as reason:
                state.obstacle = state.obstacle or str(reason)
                state.is_skipped = isinstance(reason, Skipped)
                continue
            aim = {word: ids[word] for word in attempt.aims_at}
            if not any(aim.items() <= targets[other].items() for other in found):
                found[name] = attempt
        return found

    def strangers(self, state: RouteState, target: str) -> Iterator[StrangerAttempt]:
        """In the owner's name, in their own, and from a home of their own."""
        ids, owner = self._fixture.targets[target], self._fixture.owner
        # A read of their own may still show the owner's, but a write would only change theirs.
        may_stay_home = target == PRIVATE and state.route.action.changes_nothing
        for tester in self._strangers:
            home, tried = self._fixture.homes.get(tester.role, {}), set()
            for name, own in ((owner, {}), (tester, {}), (tester, home)):
                with suppress(Untried):
                    attempt = self._build(state, {**ids, **own}, name, tester)
                    only_own = own and attempt.aims_at <= own.keys()
                    if attempt.as_json not in tried and (not only_own or may_stay_home):
                        tried.add(attempt.as_json)
                        names_owner = attempt.names_user and name is owner
                        is_aimed = bool(attempt.aims_at or names_owner) and not own
                        yield StrangerAttempt(tester, attempt, is_aimed, names_owner)

    def _build(self, state: RouteState, ids: Ids, name: Tester, sender: Tester) -> Attempt:
        key = self._fixture.own_key(sender)
        return state.api.requests.build(state.route, ids, name, text=sender.signature, key=key)
