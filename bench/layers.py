"""Where a request's CPU goes: a gateway is sampled under load, and each stack names a layer."""

import re
import sys
from collections import Counter

import psutil
import uvloop

from bench.failure import Failure
from bench.report import Findings, table
from bench.sampled import TOGGLE
from bench.trials import Trial

_SECONDS = 2.5
_BUSIEST_FUNCTIONS = 12
_FRAME = re.compile(r'File "(.+)", line \S+ in (.+)')

Stack = tuple[tuple[str, str], ...]  # files and functions, from the innermost

# The innermost frame that one of these matches decides, so a helper counts for its caller.
LAYERS = {
    "HTTP server": r"uvicorn/protocols|memwarden/(cli/protocol|gateway/client)",
    "Identity": r"memwarden/(identity/|gateway/admission)|/jwt/",
    "State": r"memwarden/(state/|cache/versions)|/sqlalchemy/",
    "Route and rewrite": r"memwarden/profiles/(re(quest|write)|route|sessions|tools)",
    "Policy and facts": r"memwarden/(policy/(?!digest)|directory/|gateway/judge)",
    "Reply cache": r"memwarden/gateway/(reply_cache|scopes)",
    "Upstream client": r"/aiohttp/|memwarden/upstream",
    "JSON": r"memwarden/wire/(strict_json|shape)",
    "Filter": r"memwarden/profiles/(reply|items)",
    "Redaction": r"memwarden/(redaction/|gateway/scrubber|profiles/(stored|spared))",
    "MCP and events": r"memwarden/(gateway/(mcp/|streams)|wire/(sse|jsonrpc|tool_results))",
    "Audit and metrics": r"memwarden/(audit|metrics|gateway/counting)|/prometheus_client/",
    "Pipeline": r"memwarden/gateway/",
}
# uvloop and its reads and writes, to clients and to the kernel, have no Python frame.
_NO_LAYER = "Event loop, sockets"


def add_profile(findings: Findings) -> None:
    """The samples give shares, and the turns that were not sampled give the time to share out."""
    columns, counts = {}, []
    for trial in (trial for trial in findings.profiled if trial.samples):
        try:
            stacks = _sample(trial)
        except (Failure, psutil.Error) as failure:
            findings.failures.append(f"the profile of {trial.name}: {failure}")
            continue
        _print_busiest(trial, stacks)
        counts.append(stacks.total())
        columns[trial.name] = layers = Counter()
        for stack, samples in stacks.items():
            layers[layer_of(stack)] += samples * trial.typical.cpu_us / counts[-1]
    rows = [
        [layer, *(f"{column[layer]:,.0f}" for column in columns.values())]
        for layer in (_NO_LAYER, *LAYERS)
        if any(column[layer] for column in columns.values())
    ]
    rows.append(["**All**", *(f"{column.total():,.0f}" for column in columns.values())])
    rows.append(["Samples", *(f"{count:,}" for count in counts)])
    if columns:
        findings.blocks.append(table(["Memwarden's profile, µs", *columns], rows))


def layer_of(stack: Stack) -> str:
    for file, _ in stack:
        for layer, files in LAYERS.items():
            if re.search(files, file):
                return layer
    return _NO_LAYER


def _sample(trial: Trial) -> Counter[Stack]:
    server = trial.server
    uvloop.run(trial.load.send(server, 1))  # a hit's reply may have been evicted
    server.stacks.write_bytes(b"")
    server.process.send_signal(TOGGLE)
    try:
        uvloop.run(trial.load.measure(server, _SECONDS))
    finally:
        server.process.send_signal(TOGGLE)
    dumps = server.stacks.read_text(errors="replace").split("Stack (most recent call first):")
    if stacks := Counter(filter(None, (tuple(_FRAME.findall(dump)) for dump in dumps))):
        return stacks
    raise Failure("the gateway wrote no samples")


def _print_busiest(trial: Trial, stacks: Counter[Stack]) -> None:
    functions = Counter()
    for ((file, function), *_), samples in stacks.items():
        functions[f"{'/'.join(file.split('/')[-2:])}: {function}"] += samples
    print(f"  {trial.name}: the busiest functions", file=sys.stderr)
    for function, samples in functions.most_common(_BUSIEST_FUNCTIONS):
        print(f"  {samples / stacks.total():6.1%}  {function}", file=sys.stderr)
