"""Checks the gateway against a running MemoryCore that you can afford to fill with test data.

The kernel needs `python -m conformance.model` as its model, no deduplication, and a pipeline that
runs after every conversation with delays of one second. The official client must be importable.
"""

import argparse
import sys
from importlib import import_module
from importlib.util import find_spec

import httpx
from rich.console import Console

SUITES = ("owner", "baseline", "sharing")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("--kernel", required=True, metavar="URL")
    parser.add_argument("--api-key", required=True, metavar="KEY", help="the kernel's bearer")
    parser.add_argument("--only", choices=SUITES, help="run one suite")
    options = parser.parse_args()
    if not find_spec("tencentdb_agent_memory"):
        parser.error("the official client, tencentdb_agent_memory, is not importable")

    from conformance.clients import Access

    kernel = Access(options.kernel.rstrip("/"), options.api_key, service_id="default")
    console, tables = Console(width=None if sys.stdout.isatty() else 200), []
    try:
        for suite in [options.only] if options.only else SUITES:
            for table in import_module(f"conformance.{suite}").run(kernel):
                table.show(console)
                tables.append(table)
    except (RuntimeError, TimeoutError, httpx.TransportError) as error:
        print(f"error: the run stopped: {error}", file=sys.stderr)
        return 2

    failed = sum(len(table.failures) for table in tables)
    print("", *(table.score for table in tables), f"{failed} FAILED" if failed else "ok", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
