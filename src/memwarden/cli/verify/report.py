"""What a run has found, and what may be concluded from it."""

from dataclasses import dataclass, field
from enum import StrEnum

from memwarden.directory.verification import Role


class Outcome(StrEnum):
    """Of all that one role tried on one route. A later one outranks an earlier."""

    NOTHING = "nothing"  # it answered, with nothing of the owner's
    REFUSED = "refused"
    LET_IN = "let in"  # the gateway accepted the owner's call, which then had nothing to work on
    OK = "ok"  # the owner's call worked, and had no marker to show
    READ = "read"  # a marker that they may see
    UNKNOWN = "unknown"  # they were not refused, and nothing shows what came of it
    BLOCKED = "BLOCKED"
    LEAKED = "LEAKED"
    CHANGED = "CHANGED"

    @property
    def is_failure(self) -> bool:
        return self in (Outcome.BLOCKED, Outcome.LEAKED, Outcome.CHANGED)


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    UNVERIFIED = "not verified"


@dataclass(frozen=True, slots=True)
class Failure:
    role: Role
    outcome: Outcome
    detail: str


@dataclass(slots=True)
class Row:
    route: str
    outcomes: dict[Role, Outcome] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    unproved: str | None = "the run ended first"  # until the route has been judged
    refusals_only: str | None = None  # why all that is proved is whom the gateway lets in

    def note(self, role: Role, outcome: Outcome, detail: str = "") -> None:
        ranked = list(Outcome)
        self.outcomes[role] = max(outcome, self.outcomes.get(role, outcome), key=ranked.index)
        is_known = any((each.role, each.outcome) == (role, outcome) for each in self.failures)
        if outcome.is_failure and not is_known:
            self.failures.append(Failure(role, outcome, detail))

    @property
    def worked_for_owner(self) -> bool:
        return self.outcomes.get(Role.OWNER) in (Outcome.OK, Outcome.READ)


@dataclass(slots=True)
class Report:
    """Of one tenant."""

    tenant: str
    profiles: list[str]
    roles: list[Role] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    left_out: int = 0  # routes that --route does not name
    failures: list[str] = field(default_factory=list)  # those of no one route
    obstacle: str | None = "the run was interrupted"  # until it has ended
    doubts: list[str] = field(default_factory=list)  # any one keeps it from passing
    gaps: list[str] = field(default_factory=list)  # what was not tried, besides routes
    left: list[str] = field(default_factory=list)
    requests: int = 0
    cache_hits: int = 0

    @property
    def unproved(self) -> list[Row]:
        return [row for row in self.rows if row.unproved and not row.failures]

    @property
    def refusals_only(self) -> list[Row]:
        return [row for row in self.rows if row.refusals_only and not row.failures]

    @property
    def why_unverified(self) -> list[str]:
        return [*filter(None, [self.obstacle]), *self.doubts]

    @property
    def verdict(self) -> Verdict:
        if self.failures or any(row.failures for row in self.rows):
            return Verdict.FAILS
        return Verdict.UNVERIFIED if self.why_unverified else Verdict.HOLDS

    def allow_no_gaps(self) -> None:
        if not self.obstacle and (self.unproved or self.refusals_only or self.gaps):
            self.doubts.append("--strict was given, and not everything was proved")


def verdict_of(reports: list[Report]) -> Verdict:
    verdicts = {report.verdict for report in reports}
    if Verdict.FAILS in verdicts:
        return Verdict.FAILS
    return Verdict.HOLDS if verdicts == {Verdict.HOLDS} else Verdict.UNVERIFIED
