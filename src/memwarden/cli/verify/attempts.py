"""The requests that the owner and the strangers make of one route."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from memwarden.cli.verify.face import Face
from memwarden.cli.verify.findings import Row
from memwarden.cli.verify.probes import Attempt, Untried
from memwarden.directory.staging import Ids, Player, Role, Stage
from memwarden.profiles.route import Route

PRIVATE = "private"


@dataclass(frozen=True, slots=True)
class Intrusion:
    player: Player
    attempt: Attempt
    is_aimed: bool  # at something of the owner's, and at nothing of their own
    names_owner: bool


@dataclass(slots=True)
class Subject:
    """A route under trial, and what is known of it so far."""

    route: Route
    face: Face
    row: Row
    obstacle: str | None = None  # why the owner's request was not made, or did not work
    # Whether a stranger's success would have been noticed, since the owner's was.
    is_observable: bool = False
    got_through: set[Role] = field(default_factory=set)  # to something that is not theirs
    answers_anyone: bool = False  # it names nothing, and a stranger was answered
    broke_down: bool = False  # for a stranger, which is no refusal
    # For a request that cannot work, how the gateway refused each stranger.
    refusals: set[tuple[Role, str | None]] = field(default_factory=set)


class Attempts:
    def __init__(self, stage: Stage) -> None:
        self._stage, players = stage, stage.players
        # The furthest first, since the first who does harm ends a route's attempts.
        self._strangers = [players[role] for role in reversed(Role) if role in players][:-1]

    def owners(self, subject: Subject) -> dict[str, Attempt]:
        """The owner's request about each target that makes a different one."""
        found: dict[str, Attempt] = {}
        owner, targets = self._stage.owner, self._stage.targets
        for name, ids in targets.items():
            try:
                attempt = self._build(subject, ids, owner, owner)
            except Untried as reason:
                subject.obstacle = subject.obstacle or str(reason)
                continue
            aim = {word: ids[word] for word in attempt.aims_at}
            if not any(aim.items() <= targets[other].items() for other in found):
                found[name] = attempt
        return found

    def strangers(self, subject: Subject, target: str) -> Iterator[Intrusion]:
        """In the owner's name, in their own, and from a home of their own."""
        ids, owner = self._stage.targets[target], self._stage.owner
        # A read of their own may still show hers, but a write would only spoil their home.
        may_stay_home = target == PRIVATE and subject.route.action.changes_nothing
        for player in self._strangers:
            home, tried = self._stage.homes.get(player.role, {}), set()
            for name, own in ((owner, {}), (player, {}), (player, home)):
                with suppress(Untried):
                    attempt = self._build(subject, {**ids, **own}, name, player)
                    only_own = own and attempt.aims_at <= own.keys()
                    if attempt.spelt not in tried and (not only_own or may_stay_home):
                        tried.add(attempt.spelt)
                        names_owner = attempt.names_user and name is owner
                        is_aimed = bool(attempt.aims_at or names_owner) and not own
                        yield Intrusion(player, attempt, is_aimed, names_owner)

    def _build(self, subject: Subject, ids: Ids, name: Player, sender: Player) -> Attempt:
        key = self._stage.own_key(sender)
        return subject.face.probes.build(subject.route, ids, name, text=sender.signature, key=key)
