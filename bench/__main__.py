"""`python -m bench`: run each part, report it, and go on to the next whatever became of it."""

import argparse
import os
import sys
import textwrap
import traceback
from datetime import date
from importlib import import_module
from time import monotonic

import bench
from bench import layers, page, report
from bench.failure import Failure, run
from bench.report import Findings, Options
from bench.servers import launching

# The last takes longer than all the others together.
PARTS = ("proxies", "panel", "tenants", "users", "streams", "search", "memory")


def main() -> None:
    flags = parse_flags()
    options = Options(
        rounds=flags.rounds,
        seconds=flags.seconds,
        scale=flags.scale,
        deadline=monotonic() + 60 * flags.minutes,
        profile=flags.profile,
        kernel=flags.kernel,
        api_key=flags.api_key,
        panel=flags.panel,
    )
    verdicts, failures = [], []
    for part in (part for part in PARTS if part in flags.only):
        print(f"\n## {part}\n", flush=True)
        if part == "panel" and not options.panel:
            print("Skipped: it needs a real MemoryCore and Panel (--kernel, --api-key, --panel).")
            continue
        try:
            if monotonic() > options.deadline:
                raise Failure("not started, because --minutes ran out")
            findings = run_part(part, options)
            print(*findings.blocks, sep="\n\n", flush=True)
            verdicts += findings.verdicts
            failures += [f"{part}: {failure}" for failure in findings.failures]
            if flags.write:
                page.write(part, findings)
        except Exception as error:
            print(error if isinstance(error, Failure) else traceback.format_exc(), file=sys.stderr)
            failures.append(f"{part}: {error}")

    if verdicts:
        print(f"\n## goals\n\n{page.verdicts_table(verdicts)}")
    if failures:
        raise Failure("\n  ".join(["not everything was measured", *failures]))


def run_part(part: str, options: Options) -> Findings:
    started, load_before = monotonic(), os.getloadavg()[0]
    with launching(sampled=options.profile) as launcher:
        findings = import_module(f"bench.parts.{part}").run(launcher, options)
        findings.failures += [
            f"{each.name}: {each.failure}" for each in findings.trials if each.failure
        ]
        if options.profile and findings.profiled:
            layers.add_profile(findings)
    turns = f"{options.rounds} rounds, turns of {options.seconds:g} s. " if findings.trials else ""
    findings.blocks += [f"Not measured: {failure}" for failure in findings.failures]
    footer = (
        f"{date.today()}. {turns}{report.environment()}. Load average before: {load_before:.1f}."
    )
    findings.blocks.append(textwrap.fill(f"<sub>{footer}</sub>", 100))
    print(f"  took {monotonic() - started:.0f} s\n", file=sys.stderr)
    return findings


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=bench.__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    add("--profile", action="store_true", help="also show where the gateway's CPU goes")
    add("--write", action="store_true", help="put the results into docs/performance.md")
    for flag, kind, default, meaning in (
        ("--rounds", int, 5, "how many turns each server gets"),
        ("--seconds", float, 1, "a turn's length where a goal is judged; others get a third"),
        ("--scale", float, 1, "multiplies the counts of users, streams, claims and requests"),
        ("--minutes", float, 30, "after this long the memory part stops, and no other starts"),
    ):
        add(flag, type=kind, default=default, metavar="N", help=f"{meaning} ({default})")
    real = parser.add_argument_group("the panel part, which leaves test data in the kernel")
    real.add_argument("--kernel", metavar="URL", help="a running MemoryCore")
    real.add_argument("--api-key", metavar="KEY", help="its bearer")
    real.add_argument("--panel", metavar="URL", help="a MemoryPanel in front of it")

    flags = parser.parse_args()
    if min(flags.rounds, flags.seconds, flags.scale, flags.minutes) <= 0:
        parser.error("--rounds, --seconds, --scale and --minutes must be above 0")
    if any(addresses := (flags.kernel, flags.api_key, flags.panel)) and not all(addresses):
        parser.error("--kernel, --api-key and --panel go together")
    return flags


if __name__ == "__main__":
    run(main)
