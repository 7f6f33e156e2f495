"""CPU time by size and kind of text, and while RE2 is still building its automata."""

import time

from bench import report
from bench.redaction.texts import CHAT, hostile, ordinary, repeated
from memwarden import sanitize

SIZES = {"1 KB": 1 << 10, "64 KB": 1 << 16, "1 MB": 1 << 20, "8 MB": 1 << 23}


def warming():
    """Must run first, in a process that has read no other text."""
    writes = ordinary(8192)["code"]
    sanitize("")
    unseen, seen = (sum(_cpu(each, rounds=1) for each in writes) / len(writes) for _ in range(2))
    print(f"The first {len(writes)} writes of 8 KB of code: {unseen:,.0f} µs each.", end=" ")
    print(f"The same again: {seen:,.0f} µs.\n")


def by_size(largest):
    sizes = {name: size for name, size in SIZES.items() if size <= largest}
    rows = [
        [name, *(f"{_per_kb(unit, size):,.0f}" for size in sizes.values())]
        for name, unit in ({"chat": CHAT} | hostile()).items()
    ]
    print(report.table(("CPU, µs per KB", *sizes), rows))


def _per_kb(unit, size):
    return _cpu(repeated(unit, size), rounds=max(1, (1 << 15) // size)) * 1024 / size


def _cpu(text, rounds):
    if rounds > 1:
        sanitize(text)
    start = time.process_time()
    for _ in range(rounds):
        sanitize(text)
    return (time.process_time() - start) / rounds * 1e6
