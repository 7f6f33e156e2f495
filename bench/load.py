"""A closed-loop load generator: each connection asks again as soon as it has checked a reply."""

import asyncio
import json
import math
import sys
from contextlib import ExitStack
from itertools import cycle
from time import perf_counter
from typing import NamedTuple

import uvloop

from bench.failure import Failure
from bench.framing import frame, read_frame
from bench.servers import Server
from bench.workload import LOOPBACK, QUERY_PATH, TENANT, page_reply, query, to_json

_WARM_UP_SECONDS = 0.5
_PATIENCE_SECONDS = 30

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Sample(NamedTuple):
    cpu_us: float
    per_second: float
    p50_ms: float
    p99_ms: float
    rss_mib: float


class Load:
    def __init__(self, tokens: list[str], page: list[dict], connections: int) -> None:
        """The tokens take turns."""
        self._connections = connections
        self._expected = page_reply(page)
        start, body = f"POST {QUERY_PATH} HTTP/1.1", to_json(query())
        headers = (f"host: {LOOPBACK}", f"x-tdai-service-id: {TENANT}")
        self._requests = cycle(
            [frame(start, body, *headers, f"authorization: Bearer {token}") for token in tokens]
        )

    async def measure(self, server: Server, seconds: float) -> Sample:
        try:
            async with asyncio.timeout(seconds + _PATIENCE_SECONDS):
                return await self._measure(server, seconds)
        except (OSError, EOFError, ValueError) as error:
            raise Failure(f"{server.name} failed under load: {error!r}") from None

    async def _measure(self, server: Server, seconds: float) -> Sample:
        with ExitStack() as cleanup:
            connections = []
            for _ in range(self._connections):
                reader, writer = await asyncio.open_connection(LOOPBACK, server.port)
                cleanup.callback(writer.close)
                connections.append((reader, writer))
            await self._drive(connections, _WARM_UP_SECONDS)

            # Nothing is in flight at either reading, so the CPU time is that of these requests.
            cpu_before, started = server.cpu_seconds(), perf_counter()
            latencies = await self._drive(connections, seconds)
            cpu, elapsed = server.cpu_seconds() - cpu_before, perf_counter() - started
            return Sample(
                cpu_us=cpu / len(latencies) * 1e6,
                per_second=len(latencies) / elapsed,
                p50_ms=_percentile(latencies, 50) * 1e3,
                p99_ms=_percentile(latencies, 99) * 1e3,
                rss_mib=server.process.memory_info().rss / 2**20,
            )

    async def _drive(self, connections: list[Connection], seconds: float) -> list[float]:
        """The latency of every request, shortest first."""
        deadline = perf_counter() + seconds
        runs = await asyncio.gather(*(self._ask_until(deadline, *each) for each in connections))
        return sorted(latency for run in runs for latency in run)

    async def _ask_until(
        self, deadline: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> list[float]:
        latencies = []
        while (sent := perf_counter()) < deadline or not latencies:
            writer.write(next(self._requests))
            head, body = await read_frame(reader)
            latencies.append(perf_counter() - sent)
            if not (head.startswith(b"HTTP/1.1 200 ") and self._is_right(body)):
                raise ValueError(f"wrong reply: {head.splitlines()[0]!r} {body[:200]!r}")
        return latencies

    def _is_right(self, body: bytes) -> bool:
        # Equal bytes spare the parse, which would take CPU from the server on a small machine.
        return body == self._expected or json.loads(body) == json.loads(self._expected)


def measure_in_turns(
    loads: dict[Server, Load], rounds: int, seconds: int
) -> dict[Server, list[Sample]]:
    """Taking turns spreads the machine's changes of pace over all of them."""
    samples: dict[Server, list[Sample]] = {server: [] for server in loads}
    for number in range(1, rounds + 1):
        print(f"Round {number} of {rounds}", file=sys.stderr)
        for server, load in loads.items():
            samples[server].append(uvloop.run(load.measure(server, seconds)))
    return samples


def _percentile(ordered: list[float], percent: int) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]
