"""`python -m bench.streams`: what do open streams cost one worker?

Each is a user's own response, with a token of their own. It has had one event, and is silent.
"""

import asyncio
import json
import resource
from contextlib import ExitStack, closing
from statistics import median

import psutil

from bench import report
from bench.failure import Failure, run
from bench.framing import frame
from bench.ledger_kernel import STREAM_PATH
from bench.servers import Server, launching
from bench.users import PEPPER, store_users
from bench.workload import LOOPBACK

STREAMS, GOAL_MB = 1000, 100
ROUNDS, SECONDS = 3, 10
AT_ONCE = 50


def main() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4 * STREAMS, most_files))
    with launching() as launcher:
        tokens = store_users(launcher.folder / "state.db", STREAMS + 1)
        kernel = launcher.ledger_kernel()
        gateway = launcher.on_ledger("Memwarden", "openai", kernel, "state.db", PEPPER.value)
        (few_mb, few_cpu), (many_mb, many_cpu) = asyncio.run(measure(gateway, tokens))

    print(f"1 stream: {few_mb:.0f} MB, and {few_cpu:.1%} of a core while idle")
    print(f"{STREAMS + 1:,} streams: {many_mb:.0f} MB, and {many_cpu:.1%} of a core while idle")
    outcome = "met" if many_mb - few_mb < GOAL_MB else "MISSED"
    print(f"{STREAMS:,} add {many_mb - few_mb:.0f} MB. Goal, under {GOAL_MB}: {outcome}.")
    print(f"\n{report.environment()}")


async def measure(gateway: Server, tokens: list[str]) -> list[tuple[float, float]]:
    with ExitStack() as streams:
        await open_stream(gateway, tokens[0], streams)
        few = await while_idle(gateway)
        for start in range(1, len(tokens), AT_ONCE):
            batch = tokens[start : start + AT_ONCE]
            await asyncio.gather(*(open_stream(gateway, token, streams) for token in batch))
        many = await while_idle(gateway)
        sockets = gateway.process.net_connections()
        if sum(each.status == psutil.CONN_ESTABLISHED for each in sockets) != 2 * len(tokens):
            raise Failure("not every stream stayed open, on both sides")
    return [few, many]


async def open_stream(gateway: Server, token: str, streams: ExitStack) -> None:
    reader, writer = await asyncio.open_connection(LOOPBACK, gateway.port)
    streams.enter_context(closing(writer))
    body = json.dumps({"model": "m", "input": "x" * 1000, "stream": True}).encode()
    headers = ("host: gateway", f"authorization: Bearer {token}")
    writer.write(frame(f"POST {STREAM_PATH} HTTP/1.1", body, *headers))
    head = await reader.readuntil(b"\r\n\r\n")
    if b" 200 " not in head or b"response.created" not in await reader.readuntil(b"\n\n"):
        raise Failure(f"a stream did not open:\n{head.decode()}")


async def while_idle(gateway: Server) -> tuple[float, float]:
    """Its resident memory in MB, and its share of a core."""
    shares = []
    for _ in range(ROUNDS):
        before = gateway.cpu_seconds()
        await asyncio.sleep(SECONDS)
        shares.append((gateway.cpu_seconds() - before) / SECONDS)
    return gateway.process.memory_info().rss / 1e6, median(shares)


if __name__ == "__main__":
    run(main)
