"""Checks the gateway against a running MemoryCore that you can afford to fill with test data.

The kernel needs `python -m conformance.model` as its model, no deduplication, and a pipeline that
runs after every conversation with delays of one second. The official client must be importable.
It needs skills switched on, nobody else in the service id `default`, and for a second run a higher
TDAI_METADATA_MAX_TEAMS. A Panel needs the instance `default`, and for each run 30 empty ones
whose ids start with `conformance-`. To have its kernel calls counted, give it another whose id
starts with `counted-`, and whose endpoint is a free port on 127.0.0.1: the run listens there.
"""

import argparse
import sys
from importlib import import_module
from importlib.util import find_spec

import httpx
from rich.console import Console

SUITES = {
    "owner": "owner",
    "baseline": "baseline",
    "sharing": "sharing",
    "routes": "surface.owners",
    "strangers": "surface.strangers",
    "personal": "surface.personal",
    "visibility": "surface.visibility",
    "rules": "surface.rules",
    "panel-leaks": "surface.panel_leaks",
    "scale": "surface.scale",
    "cost": "surface.cost",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("--kernel", required=True, metavar="URL")
    parser.add_argument("--api-key", required=True, metavar="KEY", help="the kernel's bearer")
    parser.add_argument("--panel", metavar="URL", help="a MemoryPanel in front of that kernel")
    parser.add_argument("--only", choices=SUITES, nargs="+", help="run these suites")
    options = parser.parse_args()
    if not find_spec("tencentdb_agent_memory"):
        parser.error("the official client, tencentdb_agent_memory, is not importable")

    from conformance.clients import Access
    from conformance.stack import Stack

    kernel = Access(options.kernel.rstrip("/"), options.api_key, service_id="default")
    stack = Stack(kernel, options.panel and options.panel.rstrip("/"))
    console, tables = Console(width=None if sys.stdout.isatty() else 200), []
    try:
        for suite in options.only or SUITES:
            for table in import_module(f"conformance.{SUITES[suite]}").run(stack):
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
