"""The table, the verdict and what they were measured on."""

import platform
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import median

import psutil

from bench.load import Sample
from bench.servers import Server

GOAL_RATIO, GOAL_REPLY_KB, GOAL_CONNECTIONS = 8, 8, 32

_ROW = "{:<34}  {:>14}  {:>15}  {:>10}  {:>7}  {:>7}  {:>7}"
_HEADINGS = ("", "CPU µs/request", "(min-max)", "requests/s", "p50 ms", "p99 ms", "RSS MiB")
# httpx does not require sniffio, but without it retries the import several times a request.
_PACKAGES = "memwarden aiohttp fastapi httpx sniffio uvicorn uvloop httptools pyjwt"


def table(samples: dict[Server, list[Sample]]) -> str:
    rows = [_row(server.name, rounds) for server, rounds in samples.items()]
    return "\n".join([_ROW.format(*_HEADINGS), *rows])


def verdict(
    ours: list[Sample], usual: list[Sample], tuned: list[Sample], *, goal_applies: bool
) -> str:
    outcome = "met" if cpu_ratio(ours, usual) >= GOAL_RATIO else "MISSED"
    return (
        f"With its reply cache off, Memwarden takes {_share(ours, usual)} of the usual proxy's "
        f"CPU,\nand {_share(ours, tuned)} of the tuned one's.\n"
        f"Goal, at most 1/{GOAL_RATIO} of the usual one's on {GOAL_REPLY_KB} KB at "
        f"{GOAL_CONNECTIONS} connections: {outcome if goal_applies else 'not this run'}."
    )


def environment() -> str:
    memory_gib = psutil.virtual_memory().total / 2**30
    packages = ", ".join(f"{name} {_version(name)}" for name in _PACKAGES.split())
    return (
        f"{_processor()}, {psutil.cpu_count()} logical cores, {memory_gib:.1f} GiB, "
        f"{platform.system()} {platform.release()}, Python {platform.python_version()}\n{packages}"
    )


def cpu_ratio(ours: list[Sample], theirs: list[Sample]) -> float:
    return _medians(theirs).cpu_us / _medians(ours).cpu_us


def _share(ours: list[Sample], theirs: list[Sample]) -> str:
    by_round = [other.cpu_us / mine.cpu_us for mine, other in zip(ours, theirs, strict=True)]
    spread = f"by round, 1/{min(by_round):.1f} to 1/{max(by_round):.1f}"
    return f"1/{cpu_ratio(ours, theirs):.1f} ({spread})"


def _row(name: str, rounds: list[Sample]) -> str:
    typical, cpu = _medians(rounds), [sample.cpu_us for sample in rounds]
    return _ROW.format(
        name,
        f"{typical.cpu_us:,.0f}",
        f"({min(cpu):,.0f}-{max(cpu):,.0f})",
        f"{typical.per_second:,.0f}",
        f"{typical.p50_ms:,.1f}",
        f"{typical.p99_ms:,.1f}",
        f"{typical.rss_mib:,.0f}",
    )


def _medians(rounds: list[Sample]) -> Sample:
    return Sample(*map(median, zip(*rounds, strict=True)))


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "absent"


def _processor() -> str:
    with suppress(OSError):
        if model := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return model[1]
    return platform.machine()
