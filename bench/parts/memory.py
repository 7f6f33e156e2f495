"""Does a worker's memory stop growing once its reply cache is full?"""

import sys
from collections.abc import Iterator
from itertools import count
from time import monotonic

import uvloop

from bench import workload
from bench.failure import Failure
from bench.gateways import WHOLE_RUN, before_stub
from bench.goals import Goal, Verdict
from bench.issuer import Issuer
from bench.load import Load, request
from bench.report import Findings, Options, table
from bench.servers import Launcher, Server
from bench.trials import kernel_calls
from bench.workload import OWNER, QUERY_PATH

STEP, STEPS, STEPS_A_ROW = 10_000, 100, 10
CACHE_BYTES, REPLY_KB = 64 * 2**20, 1  # the default cache, and a reply that is quick to get
AGAIN_AFTER = 50  # each query is repeated once, this many new ones later


def run(launcher: Launcher, options: Options) -> Findings:
    issuer, step = Issuer(), options.scaled(STEP)
    kernel, token = launcher.kernel(REPLY_KB, issuer.jwks()), issuer.token(OWNER)
    size = f"cache.max_bytes = {options.scaled(CACHE_BYTES)}\n"
    gateway = launcher.with_settings("Memwarden", before_stub(kernel, ttl=WHOLE_RUN) + size)
    reply = workload.page_reply(workload.page(REPLY_KB))
    load, resident, rows, excuse = Load(_each_twice(token), reply), [], [], options.excuse

    for number in range(1, STEPS + 1):
        uvloop.run(load.send(gateway, step))
        if gateway.take_audit_lines() < step:
            raise Failure("not every request left an audit line")
        is_late = monotonic() > options.deadline and number < STEPS
        if number % STEPS_A_ROW == 0 or is_late:
            resident.append(gateway.resident_mib())
            hits = 1 - kernel_calls(kernel)[0] / load.answered
            rows.append([f"{load.answered:,}", f"{resident[-1]:.1f}", f"{hits:.0%}"])
            print(f"  {rows[-1][1]} MiB after {rows[-1][0]} requests", file=sys.stderr)
        if number == STEPS_A_ROW and not _has_evicted(gateway, kernel, _query(token, 0), reply):
            raise Failure(f"the cache is not full after {load.answered:,} requests")
        if is_late:
            excuse = f"--minutes ran out after {load.answered:,} requests"
            break

    shown = rows[:1] + rows[1:-1][::3] + rows[1:][-1:]
    ratio = resident[-1] / resident[0] if len(resident) > 1 else None
    return Findings(
        [table(["Requests", "Memory, MiB", "Cache hits so far"], shown, words=())],
        verdicts=[Verdict(Goal.MEMORY, ratio, excuse=excuse)],
    )


def _query(token: str, number: int) -> bytes:
    return request(QUERY_PATH, workload.query(REPLY_KB) | {"offset": number}, token)


def _each_twice(token: str) -> Iterator[bytes]:
    for number in count():
        yield _query(token, number)
        if number >= AGAIN_AFTER:
            yield _query(token, number - AGAIN_AFTER)


def _has_evicted(gateway: Server, kernel: Server, oldest: bytes, reply: bytes) -> bool:
    """Asked twice, the oldest query must reach the kernel once: it was gone, and then is kept."""
    before = kernel_calls(kernel)[0]
    uvloop.run(Load([oldest], reply, connections=1).send(gateway, 2))
    return kernel_calls(kernel)[0] - before == 1
