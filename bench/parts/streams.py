"""What do open streams cost one worker? Each has had one event, and is silent."""

import asyncio
from contextlib import ExitStack, closing

import psutil
import uvloop

from bench.failure import Failure
from bench.gateways import on_ledger, store_users
from bench.load import request
from bench.report import Findings, Options, table
from bench.servers import Launcher, Server
from bench.workload import LOOPBACK, RESPONSES_PATH

STREAMS, AT_ONCE = 1000, 50
IDLE_TURNS = 5  # by default as long as two of the gateway's checks on each stream
_PATIENCE_SECONDS = 60


def run(launcher: Launcher, options: Options) -> Findings:
    state = launcher.folder / "state.db"
    tokens = store_users(state, options.scaled(STREAMS) + 1)
    gateway = launcher.with_settings("Memwarden", on_ledger(launcher.kernel(1), "openai", state))
    rows = uvloop.run(_measure(gateway, tokens, IDLE_TURNS * options.seconds))
    return Findings([table(["Open streams", "Memory, MiB", "CPU while idle, of a core"], rows, ())])


async def _measure(gateway: Server, tokens: list[str], seconds: float) -> list[list[str]]:
    rows = []
    with ExitStack() as streams:
        for opened, wanted in ((0, 1), (1, len(tokens))):
            for start in range(opened, wanted, AT_ONCE):
                batch = tokens[start : min(start + AT_ONCE, wanted)]
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await asyncio.gather(*(_open(gateway, token, streams) for token in batch))
            before = gateway.cpu_seconds()
            await asyncio.sleep(seconds)
            share = (gateway.cpu_seconds() - before) / seconds
            rows.append([f"{wanted:,}", f"{gateway.resident_mib():.0f}", f"{share:.1%}"])
            sockets = gateway.process.net_connections()
            if sum(each.status == psutil.CONN_ESTABLISHED for each in sockets) != 2 * wanted:
                raise Failure("not every stream stayed open, on both sides")
    return rows


async def _open(gateway: Server, token: str, streams: ExitStack) -> None:
    reader, writer = await asyncio.open_connection(LOOPBACK, gateway.port)
    streams.enter_context(closing(writer))
    writer.write(
        request(RESPONSES_PATH, {"model": "m", "input": "x" * 1000, "stream": True}, token)
    )
    head = await reader.readuntil(b"\r\n\r\n")
    if b" 200 " not in head or b"response.created" not in await reader.readuntil(b"\n\n"):
        raise Failure(f"a stream did not open:\n{head.decode()}")
