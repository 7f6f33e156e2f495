"""`python -m bench`: start the servers, check them, measure them in turns, and report."""

import argparse

import bench
from bench import report, workload
from bench.failure import run
from bench.issuer import Issuer
from bench.load import Load, measure_in_turns
from bench.parity import check_job
from bench.report import GOAL_CONNECTIONS, GOAL_REPLY_KB
from bench.servers import running


def main() -> None:
    flags = parse_flags()
    issuer, page = Issuer(), workload.page(flags.reply_kb)
    load = Load([issuer.token(workload.OWNER)], page, flags.connections)

    with running(flags.reply_kb, issuer.jwks()) as servers:
        kernel, *proxies = servers
        for proxy in proxies:
            duties = check_job(proxy, kernel, issuer, page)
        print(f"Each proxy {', '.join(duties)}.", flush=True)
        samples = measure_in_turns(dict.fromkeys(servers, load), flags.rounds, flags.seconds)

    goal_applies = (flags.reply_kb, flags.connections) == (GOAL_REPLY_KB, GOAL_CONNECTIONS)
    ours, usual, tuned = (
        samples[each] for each in (servers.memwarden, servers.usual, servers.tuned)
    )
    print(
        f"\nA reply of {len(workload.page_reply(page)):,} bytes ({len(page)} messages), "
        f"{flags.connections} connections, medians of {flags.rounds} x {flags.seconds} s",
        report.table(samples),
        report.verdict(ours, usual, tuned, goal_applies=goal_applies),
        report.environment(),
        sep="\n\n",
    )


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description=bench.__doc__)
    for flag, default, meaning in (
        # As long as facts are cached, so that each round pays for one refresh.
        ("--seconds", 5, "how long each server is measured in a round"),
        ("--rounds", 5, "how many turns each server gets"),
        ("--connections", GOAL_CONNECTIONS, "how many requests are in flight"),
        ("--reply-kb", GOAL_REPLY_KB, "the size of the kernel's reply"),
    ):
        parser.add_argument(
            flag, type=positive_int, default=default, metavar="N", help=f"{meaning} ({default})"
        )
    return parser.parse_args()


def positive_int(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    run(main)
