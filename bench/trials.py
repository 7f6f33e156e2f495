"""Servers under load take turns, which spreads the machine's changes of pace over all of them."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import median
from time import monotonic

import uvloop

from bench.failure import Failure
from bench.kernel import CALLS_PATH
from bench.load import Load, Sample
from bench.servers import Server, http

BRIEF = 1 / 3  # the turn of a trial that no goal is judged by; it also sits out even rounds

# A server that needs this much longer than its turn, to answer what is in flight, gets no other.
_OVERRUN_SECONDS = 4


@dataclass
class Trial:
    name: str
    server: Server
    load: Load
    stub: Server | None = None  # whose count of calls shows whether the cache answered
    hits: bool = False
    length: float = 1  # of its turn, against the usual one
    samples: list[Sample] = field(default_factory=list)
    look_ups: list[float] = field(default_factory=list)  # for each request, by turn
    failure: str | None = None

    @property
    def typical(self) -> Sample:
        return Sample(*map(median, zip(*self.samples, strict=True)))

    def figures(self, name: str = "cpu_us") -> list[float]:
        return [getattr(sample, name) for sample in self.samples]

    def take_turn(self, seconds: float) -> None:
        server, load = self.server, self.load
        if self.hits:
            uvloop.run(load.send(server, 1))
        if server.audit:
            server.take_audit_lines()
        answered, before = load.answered, kernel_calls(self.stub)
        sample = uvloop.run(load.measure(server, seconds * self.length))
        answered, after = load.answered - answered, kernel_calls(self.stub)

        if server.audit and (lines := server.take_audit_lines()) < answered:
            raise Failure(f"{answered:,} requests left {lines:,} audit lines")
        if self.stub and (calls := after[0] - before[0]) != (0 if self.hits else answered):
            raise Failure(f"{calls:,} of {answered:,} requests reached the kernel")
        self.samples.append(sample)
        self.look_ups.append((after[1] - before[1]) / answered)


def take_turns(trials: Collection[Trial], rounds: int, seconds: float) -> None:
    """A trial that fails keeps no figures, and the others go on."""
    left = list(trials)
    for number in range(1, rounds + 1):
        print(f"  round {number} of {rounds}", file=sys.stderr)
        for trial in [each for each in left if number % 2 or each.length != BRIEF]:
            started = monotonic()
            try:
                trial.take_turn(seconds)
            except Failure as failure:
                trial.samples, trial.failure = [], str(failure)
                print(f"  {trial.name}: {failure}", file=sys.stderr)
                trial.server.wait_until_idle()
            if (
                trial.failure
                or monotonic() - started > 2 * seconds * trial.length + _OVERRUN_SECONDS
            ):
                left = [each for each in left if each is not trial]


def kernel_calls(stub: Server | None) -> tuple[int, int]:
    """For data, and for facts."""
    calls = http.get(stub.url + CALLS_PATH).json() if stub else {}
    return calls.get("data", 0), calls.get("facts", 0)
