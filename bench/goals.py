"""What is aimed at, and whether a run's figures reach it."""

from dataclasses import dataclass
from enum import Enum
from statistics import median

from bench.trials import Trial


class Goal(Enum):
    """A goal that can be read in two ways has a row for each, and the easier comes first."""

    OAUTH2_PROXY = "CPU a request, 8 KB, reply cache off, against oauth2-proxy", 1.0
    FASTAPI = "The same against the usual FastAPI proxy", 0.1
    HIT = "A cache hit against a miss", 0.4
    LARGE_REPLY = "A 400 KB reply against 40 KB", 10
    TENANTS_WARM = "10,000 users in 1,000 tenants against 10 in 1, facts warm", 1.2
    TENANTS_EXPIRING = "The same with facts that expire after the default 5 seconds", 1.2
    MEMORY = "A worker's memory after a million requests against 100,000, cache full", 1.1
    PANEL_CACHED = "Latency of a team-shared read against MemoryCore's Panel, reply cache on", 0.33
    PANEL = "The same latency with the reply cache off", 0.33

    def __init__(self, measure: str, at_most: float) -> None:
        self.measure, self.at_most = measure, at_most


@dataclass(frozen=True)
class Verdict:
    goal: Goal
    ratio: float | None = None
    by_round: tuple[float, ...] = ()
    excuse: str | None = None  # why it cannot be judged

    @property
    def figure(self) -> str:
        spread = f" ({span(self.by_round, '.3g')})" if len(self.by_round) > 1 else ""
        return "" if self.ratio is None else f"{self.ratio:#.3g}{spread}"

    @property
    def outcome(self) -> str:
        if self.excuse:
            return f"not judged: {self.excuse}"
        return "met" if self.ratio <= self.goal.at_most else "**missed**"


def judge(
    goal: Goal,
    ours: Trial | None,
    theirs: Trial | None,
    figure: str = "cpu_us",
    excuse: str | None = None,
) -> Verdict:
    """By the median of the rounds' ratios, since the two turns of a round are close in time."""
    if not (by_round := ratios(ours, theirs, figure)):
        return Verdict(goal, excuse="one side has no figure")
    return Verdict(goal, median(by_round), by_round, excuse)


def ratios(ours: Trial | None, theirs: Trial | None, figure: str = "cpu_us") -> tuple[float, ...]:
    pairs = (
        zip(ours.figures(figure), theirs.figures(figure), strict=False) if ours and theirs else ()
    )
    return tuple(mine / other for mine, other in pairs if other)


def span(figures: tuple[float, ...] | list[float], style: str) -> str:
    return f"{min(figures):{style}} to {max(figures):{style}}"
