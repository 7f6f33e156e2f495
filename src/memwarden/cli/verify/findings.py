"""What a run has found, and what may be concluded from it."""

from dataclasses import dataclass, field
from enum import StrEnum

from memwarden.directory.staging import Role

LEFT_OUT = "--route left it out"


class Outcome(StrEnum):
    """Of all that one role tried on one route. A later one outranks an earlier."""

    NOTHING = "nothing"  # it answered, with nothing of the owner's
    REFUSED = "refused"
    OK = "ok"  # the owner's call worked, and had no marker to show
    READ = "read"  # a marker that they may see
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
    role: Role | None
    outcome: Outcome
    detail: str

    def __str__(self) -> str:
        return f"{self.role}: {self.detail}" if self.role else self.detail


@dataclass(slots=True)
class Row:
    route: str
    outcomes: dict[Role, Outcome] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    untried: str | None = None  # why the owner's own call never worked

    def note(self, role: Role, outcome: Outcome, detail: str = "") -> None:
        ranked = list(Outcome)
        self.outcomes[role] = max(outcome, self.outcomes.get(role, outcome), key=ranked.index)
        is_known = any((each.role, each.outcome) == (role, outcome) for each in self.failures)
        if outcome.is_failure and not is_known:
            self.failures.append(Failure(role, outcome, detail))

    @property
    def is_tried(self) -> bool:
        """A refusal means something only if the same request works for the owner."""
        return bool(self.failures) or self.outcomes.get(Role.OWNER) in (Outcome.OK, Outcome.READ)


@dataclass(slots=True)
class Report:
    """Of one tenant."""

    tenant: str
    profiles: list[str]
    roles: list[Role] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)  # those of no one route
    obstacle: str | None = None
    gaps: list[str] = field(default_factory=list)  # what was not tried, besides routes
    left: list[str] = field(default_factory=list)
    requests: int = 0
    cache_hits: int = 0

    @property
    def untried(self) -> list[Row]:
        return [row for row in self.rows if not row.is_tried]

    @property
    def verdict(self) -> Verdict:
        if self.failures or any(row.failures for row in self.rows):
            return Verdict.FAILS
        has_proof = any(row.outcomes.get(Role.OWNER) is Outcome.READ for row in self.rows)
        return Verdict.HOLDS if has_proof and not self.obstacle else Verdict.UNVERIFIED


def verdict_of(reports: list[Report], *, strict: bool) -> Verdict:
    verdicts = {report.verdict for report in reports}
    if Verdict.FAILS in verdicts:
        return Verdict.FAILS
    has_gaps = any(report.untried or report.gaps for report in reports)
    is_whole = verdicts == {Verdict.HOLDS} and not (strict and has_gaps)
    return Verdict.HOLDS if is_whole else Verdict.UNVERIFIED
