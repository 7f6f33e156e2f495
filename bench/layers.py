"""Where a request's CPU goes: py-spy samples a gateway under load, and each stack names a layer."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from signal import SIGINT
from tempfile import TemporaryDirectory

import uvloop

from bench.failure import Failure
from bench.report import table
from bench.trials import Trial

_SECONDS, _SAMPLES_A_SECOND = 2.5, 400
_BUSIEST_FUNCTIONS = 12

# The innermost frame that one of these matches decides, so a helper counts for its caller.
_LAYERS = {
    "HTTP server": r"uvicorn/protocols|memwarden/(cli/protocol|gateway/client)",
    "Identity": r"memwarden/(identity/|gateway/admission)|/jwt/",
    "State": r"memwarden/(state/|cache/versions)|/sqlalchemy/",
    "Route and rewrite": r"memwarden/profiles/(re(quest|write)|route|sessions|tools)",
    "Policy and facts": r"memwarden/(policy/(?!digest)|directory/|gateway/authorize)",
    "Reply cache": r"memwarden/gateway/(replies|scopes)",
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


def profile(trials: Sequence[Trial]) -> str:
    """The samples give shares, and the turns that were not sampled give the time to share out."""
    trials, columns = [trial for trial in trials if trial.samples], []
    for trial in trials:
        stacks = _sample(trial)
        _print_busiest(trial, stacks)
        layers = Counter()
        for stack, samples in stacks.items():
            layers[layer_of(stack)] += samples * trial.typical.cpu_us / stacks.total()
        columns.append(layers)
    rows = [
        [layer, *(f"{column[layer]:,.0f}" for column in columns)]
        for layer in (_NO_LAYER, *_LAYERS)
        if any(column[layer] for column in columns)
    ]
    rows.append(["**All**", *(f"{column.total():,.0f}" for column in columns)])
    return table(["CPU a request, µs", *(trial.name for trial in trials)], rows)


def layer_of(stack: str) -> str:
    for frame in reversed(stack.split(";")):
        for layer, files in _LAYERS.items():
            if re.search(files, frame):
                return layer
    return _NO_LAYER


def _sample(trial: Trial) -> Counter[str]:
    with TemporaryDirectory() as folder:
        output = Path(folder, "stacks")
        command = [Path(sys.executable).with_name("py-spy"), "record", "--output", output]
        command += ["--pid", trial.server.process.pid, "--rate", _SAMPLES_A_SECOND]
        # To pause the process would wake its sleeping threads, which then look busy.
        command += ["--nonblocking", "--format", "raw", "--full-filenames", "--function"]
        piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen([*map(str, command)], **piped) as spy:
            try:
                said = spy.stdout.readline()  # once it has attached, or could not
                if "Sampling" in said:
                    uvloop.run(trial.load.measure(trial.server, _SECONDS))
            finally:
                spy.send_signal(SIGINT)
            said += spy.communicate()[0]
        lines = output.read_text().splitlines() if output.exists() else []
    if not lines:
        raise Failure(f"py-spy took no samples: {said.strip()}")
    stacks = Counter()
    for stack, _, samples in (line.rpartition(" ") for line in lines):
        stacks[stack] += int(samples)
    return stacks


def _print_busiest(trial: Trial, stacks: Counter[str]) -> None:
    functions = Counter()
    for stack, samples in stacks.items():
        functions[re.sub(r"\(.*/(?=[^/]+/)", "(", stack.rpartition(";")[2])] += samples
    print(f"  {trial.name}: the busiest functions in {stacks.total():,} samples", file=sys.stderr)
    for function, samples in functions.most_common(_BUSIEST_FUNCTIONS):
        print(f"  {samples / stacks.total():6.1%}  {function}", file=sys.stderr)
