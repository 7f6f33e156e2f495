"""Memwarden beside other proxies: in the base case, and with one thing changed at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from bench import rivals, workload
from bench.chart import Bar, bar_chart
from bench.failure import Failure
from bench.gateways import WHOLE_RUN, before_stub
from bench.goals import Goal, judge
from bench.issuer import Issuer
from bench.load import Load, request
from bench.parity import Inspector
from bench.report import Findings, Options, against, cpu, table, typical
from bench.rivals import NGINX, OAUTH2_PROXY, TUNED, USUAL
from bench.servers import ROOT, Launcher, Server
from bench.trials import BRIEF, Trial, take_turns
from bench.workload import ADD_PATH, BASE_CONNECTIONS, BASE_KB, EVENTS_PATH, MCP_PATH, QUERY_PATH

KERNEL, OURS = "Kernel alone", "Memwarden"
HIT, MISS = "Memwarden, cache hit", "Memwarden, cache miss"
JOBS = {
    KERNEL: "a stub, with no proxy",
    NGINX: "relays",
    OAUTH2_PROXY: "checks the token",
    USUAL: "token, owner, filter, audit",
    TUNED: "token, owner, filter, audit",
    OURS: "its whole job, reply cache off",
    MISS: "its whole job, and stores the reply",
    HIT: "its whole job, from the cache",
}
COLUMNS = (KERNEL, NGINX, OAUTH2_PROXY, USUAL, TUNED, OURS)


@dataclass(frozen=True)
class Case:
    name: str
    kb: int = BASE_KB
    path: str = QUERY_PATH
    connections: int = BASE_CONNECTIONS
    workers: int = 1

    def load(self, token: str) -> Load:
        query, page = workload.query(self.kb), workload.page(self.kb)
        body, expected = {
            QUERY_PATH: (query, workload.page_reply(page)),
            ADD_PATH: (workload.addition(self.kb), workload.ADDED),
            MCP_PATH: (workload.tool_call(query), workload.tool_reply(page)),
            EVENTS_PATH: (query, b"".join(workload.events(page))),
        }[self.path]
        return Load([request(self.path, body, token)], expected, self.connections)


CASES = (
    BASE := Case("Base case"),
    Case("1 KB reply", kb=1),
    MEDIUM := Case("40 KB reply", kb=40),
    LARGE := Case("400 KB reply", kb=400),
    WRITE := Case("8 KB write", path=ADD_PATH),
    MCP := Case("MCP tool call", path=MCP_PATH),
    STREAM := Case("Stream of 20 events", path=EVENTS_PATH),
    Case("1 connection", connections=1),
    CROWD := Case("512 connections", connections=512),
    TWO_WORKERS := Case("2 workers", workers=2),
)

Grid = dict[tuple[Case, str], Trial]


def run(launcher: Launcher, options: Options) -> Findings:
    issuer, failures = Issuer(), []
    kernel, token = launcher.kernel(LARGE.kb, issuer.jwks()), issuer.token(workload.OWNER)
    inspector = Inspector(kernel, issuer)

    def memwarden(settings: str, *paths: str) -> Server:
        gateway = launcher.with_settings(OURS, settings)
        for path in paths or [QUERY_PATH]:
            inspector.require(inspector.whole_job, gateway, path)
        return gateway

    def start_all(workers: int) -> dict[str, Server]:
        servers = [memwarden(f"server.workers = {workers}{before_stub(kernel)}")]
        for start, duties in (
            (rivals.oauth2_proxy, inspector.signing_in),
            (rivals.usual, inspector.isolating),
            (rivals.tuned, inspector.isolating),
            (rivals.nginx, inspector.relaying),
        ):
            try:
                inspector.require(duties, rival := start(launcher, kernel, workers))
                servers.append(rival)
            except Failure as failure:
                failures.append(str(failure))
        return {server.name: server for server in servers}

    one, two = start_all(1) | {KERNEL: kernel}, start_all(2)
    profile = str(ROOT / "bench" / "profile.toml")
    extended = {name: one[name] for name in one if name not in (USUAL, TUNED)}
    extended[OURS] = memwarden(before_stub(kernel, profile=profile), MCP_PATH, EVENTS_PATH)
    caching = memwarden(before_stub(kernel, ttl=WHOLE_RUN))

    grid: Grid = {}
    grid[BASE, HIT] = Trial("Cache hit", caching, BASE.load(token), kernel, hits=True)
    novel = Load(_never_the_same(token), workload.page_reply(workload.page(BASE_KB)))
    grid[BASE, MISS] = Trial("Cache miss", caching, novel, kernel)
    for case in CASES:
        servers = two if case is TWO_WORKERS else extended if case in (MCP, STREAM) else one
        for name, server in servers.items():
            is_judged = case is BASE or (name == OURS and case in (MEDIUM, LARGE))
            title = case.name if name == OURS else f"{name}, {case.name}"
            length = 1 if is_judged else BRIEF
            grid[case, name] = Trial(title, server, case.load(token), kernel, length=length)
    take_turns(grid.values(), options.rounds, options.seconds)

    ours = grid[BASE, OURS]
    # That a rival gives way under a load is a result, and no fault of the run.
    gave_way = [
        each for (case, name), each in grid.items() if case is CROWD and name in (USUAL, TUNED)
    ]
    return Findings(
        [_base_table(grid), *_case_tables(grid), *_notes(grid, gave_way)],
        trials=[trial for trial in grid.values() if trial not in gave_way],
        verdicts=[
            judge(Goal.OAUTH2_PROXY, ours, grid.get((BASE, OAUTH2_PROXY))),
            judge(Goal.FASTAPI, ours, grid.get((BASE, USUAL))),
            judge(Goal.HIT, grid[BASE, HIT], grid[BASE, MISS]),
            judge(Goal.LARGE_REPLY, grid[LARGE, OURS], grid[MEDIUM, OURS]),
        ],
        profiled=[
            ours,
            grid[BASE, MISS],
            grid[BASE, HIT],
            *(grid[case, OURS] for case in (MEDIUM, LARGE, WRITE, MCP, STREAM)),
        ],
        chart=_chart(grid),
        failures=list(dict.fromkeys(failures)),
    )


def _never_the_same(token: str) -> Iterator[bytes]:
    return (request(QUERY_PATH, workload.query() | {"offset": each}, token) for each in count(1))


def _base_table(grid: Grid) -> str:
    headings = ["Base case", "CPU a request, µs (by round)", "Memwarden against it", "Requests/s"]
    rows = [
        [
            name,
            cpu(trial),
            against(grid[BASE, OURS], trial) if name in COLUMNS[1:] else "",
            typical(trial, "per_second", ",.0f"),
            typical(trial, "p50_ms", ",.1f"),
            typical(trial, "p99_ms", ",.1f"),
            typical(trial, "resident_mib", ",.0f"),
        ]
        for name in JOBS
        if (trial := grid.get((BASE, name)))
    ]
    return table([*headings, "p50, ms", "p99, ms", "Memory, MiB"], rows)


def _case_tables(grid: Grid) -> Iterator[str]:
    by_load = [
        case for case in CASES if case is BASE or (case.kb, case.path) == (BASE.kb, BASE.path)
    ]
    for heading, figure, style, cases in (
        ("CPU a request, µs", "cpu_us", ",.0f", CASES),
        ("Requests/s", "per_second", ",.0f", by_load),
        ("p99, ms", "p99_ms", ",.1f", by_load),
    ):
        rows = [
            [case.name, *(typical(grid.get((case, name)), figure, style) for name in COLUMNS)]
            for case in cases
        ]
        yield table([heading, *COLUMNS], rows)


def _notes(grid: Grid, gave_way: list[Trial]) -> Iterator[str]:
    if (shared := grid[TWO_WORKERS, OURS]).samples:
        share = shared.typical.busiest_share
        yield f"The busier of Memwarden's two workers took {share:.0%} of their CPU."
    yield from (f"{trial.name}: {trial.failure}" for trial in gave_way if trial.failure)


def _chart(grid: Grid) -> str | None:
    bars = [
        Bar(name, job, trial.typical.cpu_us, name.startswith(OURS))
        for name, job in JOBS.items()
        if name != MISS and (trial := grid.get((BASE, name))) and trial.samples
    ]
    subtitle = (
        f"A read of {BASE_KB} KB, {BASE_CONNECTIONS} connections, one worker. Less is better."
    )
    return bar_chart("CPU a request, in microseconds", subtitle, bars) if bars else None
