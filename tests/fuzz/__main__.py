"""`make fuzz`: each target in turn under atheris, which is guided by coverage.

.fuzz keeps the corpus, so that a run goes on from the last, and each input that fails.
"""

import argparse
import io
import multiprocessing
import os
import re
import signal
import sys
from contextlib import redirect_stderr
from pathlib import Path

import atheris

with redirect_stderr(io.StringIO()), atheris.instrument_imports(["memwarden", "tests", "tomllib"]):
    from tests.fuzz import profiles, wire  # noqa: F401
    from tests.fuzz.target import TARGETS

FOLDER = Path(".fuzz")
STOP = signal.SIGUSR1  # libFuzzer then ends after the input in hand


def fuzz(name, seconds, log):
    """libFuzzer ends the process."""
    target, corpus, tokens = TARGETS[name], FOLDER / name, FOLDER / f"{name}.dict"
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    escaped = ("".join(f"\\x{byte:02x}" for byte in token) for token in target.tokens)
    tokens.write_text("".join(f'"{token}"\n' for token in escaped))
    options = {
        "print_final_stats": 1,
        "max_len": 256 + max(map(len, target.seeds)),
        "timeout": 30,
        "dict": tokens,
        "artifact_prefix": f"{corpus}-",
    }
    with log.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    flags = (f"-{key}={value}" for key, value in options.items())
    atheris.Setup([name, str(corpus), *flags], target.check)
    # libFuzzer's own limit is by the clock, so a busy machine would cut the run short.
    signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal(STOP))
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    atheris.Fuzz()


def survives(name, seconds):
    log, before = FOLDER / f"{name}.log", os.times()
    process = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, seconds, log))
    process.start()
    process.join()
    if process.exitcode:
        print(f"{name:14} FAILED: see {log}", flush=True)
        return False
    edges, runs = re.search(rb"(?s).* cov: (\d+).*executed_units: (\d+)", log.read_bytes()).groups()
    cpu = os.times().children_user - before.children_user
    print(f"{name:14} {int(runs):10,} inputs {int(edges):6,} edges {cpu:5.0f} s of CPU", flush=True)
    return True


parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", help=f"of: {', '.join(TARGETS)}; by default, all")
parser.add_argument("--seconds", type=int, default=600, help="of CPU, shared among the targets")
given = parser.parse_args()
names = given.targets or list(TARGETS)
if unknown := set(names) - set(TARGETS):
    parser.error(f"there is no target named {min(unknown)}")
FOLDER.mkdir(exist_ok=True)
sys.exit(sum(not survives(name, max(1, given.seconds // len(names))) for name in names))
