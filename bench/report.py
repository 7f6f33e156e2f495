"""What a part is given and what it gives back, and the tables that all parts share."""

import platform
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path
from statistics import median

import psutil

from bench.goals import Verdict, ratios, span
from bench.trials import Trial

_PACKAGES = "aiohttp fastapi httpx uvicorn"


@dataclass(frozen=True)
class Options:
    rounds: int
    seconds: float
    scale: float
    deadline: float  # by the monotonic clock
    profile: bool
    kernel: str | None
    api_key: str | None
    panel: str | None

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @property
    def excuse(self) -> str | None:
        """For a goal that names a count."""
        return None if self.scale == 1 else f"run at {self.scale:g} of the size"


@dataclass
class Findings:
    blocks: list[str]  # of Markdown
    trials: Sequence[Trial] = ()
    verdicts: list[Verdict] = field(default_factory=list)
    profiled: Sequence[Trial] = ()  # those whose profile would explain a verdict
    chart: str | None = None
    failures: list[str] = field(default_factory=list)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], words: Sequence[int] = (0,)
) -> str:
    """Markdown that is also aligned for a terminal. `words` are the columns without figures."""
    cells = [headings, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]

    def line(row: Sequence[str]) -> str:
        padded = (
            cell.ljust(width) if number in words else cell.rjust(width)
            for number, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        return f"| {' | '.join(padded)} |"

    rule = ["-" * (width - 1) + ("-" if n in words else ":") for n, width in enumerate(widths)]
    return "\n".join(map(line, [headings, rule, *cells[1:]]))


def cpu(trial: Trial) -> str:
    if trial.failure:
        return "failed"
    return f"{trial.typical.cpu_us:,.0f} ({span(trial.figures(), ',.0f')})"


def against(trial: Trial | None, other: Trial | None, figure: str = "cpu_us") -> str:
    by_round = ratios(trial, other, figure)
    return f"{median(by_round):#.3g}" if by_round and trial is not other else ""


def typical(trial: Trial | None, figure: str, style: str) -> str:
    if trial is None:
        return ""
    return "failed" if trial.failure else f"{getattr(trial.typical, figure):{style}}"


def look_ups(trial: Trial) -> str:
    return "" if trial.failure else f"{median(trial.look_ups):.2f}"


def environment() -> str:
    versions = {each.name.lower(): each.version for each in distributions()}
    packages = ", ".join(
        f"{name} {versions[name]}" for name in _PACKAGES.split() if name in versions
    )
    return (
        f"{_processor()}, {psutil.cpu_count()} logical cores, {platform.system()}, "
        f"Python {platform.python_version()}, {packages}"
    )


def _processor() -> str:
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return model[1]
    return platform.machine()
