"""Runs the kernel and the gateway, makes the attempts, and says what to try next."""

import json
import secrets
import shlex
import signal
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
from rich import box
from rich.console import Console
from rich.table import Table

from memwarden.cli import server
from memwarden.cli.common.ports import LOOPBACK, Port, listen_or_fail
from memwarden.cli.demo.attempts import Attempt, Outcome, attempts, compare
from memwarden.cli.demo.world import Kernel, World
from memwarden.gateway.app import Gateway
from memwarden.gateway.deployment import load_deployment
from memwarden.sample_kernel import create_kernel

_SETTINGS = """\
[audit]
path = "audit.jsonl"

[auth.proxy]
token = "{proxy_token}"

[upstreams.core]
profile = "tencentdb"
url = "{kernel_url}"
"""

_TENANT = """
[tenants.{name}]
upstream = "core"
service_id = "{name}"
lookup_key = "{lookup_key}"
admin_key = "{admin_key}"
"""


def demo(port: Port = 8700) -> None:
    """Show the same requests against a bare kernel and through the gateway, then stay up."""
    listener = listen_or_fail(LOOPBACK, port, "--port")
    for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    console = Console(highlight=False)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memwarden-demo-")))
        http = stack.enter_context(httpx.Client(trust_env=False))
        kernel_url = stack.enter_context(
            server.serving(create_kernel(folder / "kernel"), server.listen(LOOPBACK, 0))
        )
        world = World(Kernel(http, kernel_url), proxy_token=f"demo-{secrets.token_hex(8)}")

        deployment = load_deployment(_write_settings(folder, world))
        options = server.gateway_options(deployment.settings)
        url = stack.enter_context(server.serving(Gateway(deployment), listener, **options))

        results = [(attempt, *compare(attempt, world, url)) for attempt in attempts(world)]
        console.print(_INTRODUCTION, _table(results), sep="\n")
        console.print(_things_to_try(world, url, folder), soft_wrap=True, markup=False)
        threading.Event().wait()


_INTRODUCTION = """\
In the tenant acme, [bold]alice[/] and [bold]bob[/] are teammates and [bold]dave[/] is in another \
team. [bold]erin[/] is in the tenant globex. Alice keeps a private diary, and a handbook that she \
shares with her team."""


def _write_settings(folder: Path, world: World) -> Path:
    text = _SETTINGS.format(proxy_token=world.proxy_token, kernel_url=world.kernel.url)
    for name, keys in world.keys.items():
        text += _TENANT.format(name=name, lookup_key=keys["lookup"], admin_key=keys["admin"])
    file = folder / "gateway.toml"
    file.write_text(text)
    return file


def _table(results: list[tuple[Attempt, Outcome, Outcome]]) -> Table:
    table = Table("Who", "Tries to", "Bare kernel", "Through Memwarden", box=box.SIMPLE_HEAD)
    for attempt, *outcomes in results:
        cells = [
            f"[{'green' if outcome.achieved == attempt.is_allowed else 'bold red'}]{outcome.text}"
            for outcome in outcomes
        ]
        table.add_row(attempt.who, attempt.description, *cells)
    return table


def _things_to_try(world: World, url: str, folder: Path) -> str:
    def curl(who: str) -> str:
        headers = (f"{name}: {value}" for name, value in world.signed_in(who).items())
        return shlex.join(
            [
                *("curl", "-s", f"{url}/v3/core/read"),
                *(word for header in headers for word in ("-H", header)),
                *("-d", json.dumps(world.diary.names, separators=(",", ":"))),
            ]
        )

    return (
        f"The gateway is at {url}. Try it.\n\n"
        f"Alice reads her diary:\n  {curl('alice')}\n\n"
        f"Bob asks for the same:\n  {curl('bob')}\n\n"
        f"See who got what, and why:\n  tail -n 2 {shlex.quote(str(folder / 'audit.jsonl'))}\n\n"
        "Ctrl-C stops the gateway and the kernel, and removes their files."
    )
