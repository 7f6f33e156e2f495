"""Runs the kernel and the gateway, plays the scenes, and says what to try next."""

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
from memwarden.cli.demo.cast import Cast, Kernel
from memwarden.cli.demo.scenes import Outcome, Scene, play, scenes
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
        cast = Cast(Kernel(http, kernel_url), proxy_token=f"demo-{secrets.token_hex(8)}")

        deployment = load_deployment(_write_settings(folder, cast))
        options = server.gateway_options(deployment.settings)
        url = stack.enter_context(server.serving(Gateway(deployment), listener, **options))

        results = [(scene, *play(scene, cast, url)) for scene in scenes(cast)]
        console.print(_INTRODUCTION, _table(results), sep="\n")
        console.print(_invitation(cast, url, folder), soft_wrap=True, markup=False)
        threading.Event().wait()


_INTRODUCTION = """\
In the tenant acme, [bold]alice[/] and [bold]bob[/] are teammates and [bold]dave[/] is in another \
team. [bold]erin[/] is in the tenant globex. Alice keeps a private diary, and a handbook that she \
shares with her team."""


def _write_settings(folder: Path, cast: Cast) -> Path:
    text = _SETTINGS.format(proxy_token=cast.proxy_token, kernel_url=cast.kernel.url)
    for name, keys in cast.keys.items():
        text += _TENANT.format(name=name, lookup_key=keys["lookup"], admin_key=keys["admin"])
    file = folder / "gateway.toml"
    file.write_text(text)
    return file


def _table(results: list[tuple[Scene, Outcome, Outcome]]) -> Table:
    table = Table("Who", "Tries to", "Bare kernel", "Through Memwarden", box=box.SIMPLE_HEAD)
    for scene, *outcomes in results:
        cells = [
            f"[{'green' if outcome.achieved == scene.rightful else 'bold red'}]{outcome.text}"
            for outcome in outcomes
        ]
        table.add_row(scene.who, scene.attempt, *cells)
    return table


def _invitation(cast: Cast, url: str, folder: Path) -> str:
    def curl(who: str) -> str:
        headers = (f"{name}: {value}" for name, value in cast.signed_in(who).items())
        return shlex.join(
            [
                *("curl", "-s", f"{url}/v3/core/read"),
                *(word for header in headers for word in ("-H", header)),
                *("-d", json.dumps(cast.diary.names, separators=(",", ":"))),
            ]
        )

    return (
        f"The gateway is at {url}. Try it.\n\n"
        f"Alice reads her diary:\n  {curl('alice')}\n\n"
        f"Bob asks for the same:\n  {curl('bob')}\n\n"
        f"See who got what, and why:\n  tail -n 2 {shlex.quote(str(folder / 'audit.jsonl'))}\n\n"
        "Ctrl-C stops the gateway and the kernel, and removes their files."
    )
