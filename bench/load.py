"""A closed-loop load generator: each connection asks again as soon as it has checked a reply."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import ExitStack, asynccontextmanager, closing
from itertools import count, cycle
from time import perf_counter
from typing import NamedTuple

import psutil

from bench.failure import Failure
from bench.framing import frame, read_frame
from bench.servers import Server
from bench.workload import BASE_CONNECTIONS, LOOPBACK, TENANT, to_json

_WARM_UP = 0.2  # of the time that is measured
_PATIENCE_SECONDS = 20
_BUFFER_BYTES = 2**20

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Sample(NamedTuple):
    cpu_us: float
    per_second: float
    p50_ms: float
    p99_ms: float
    resident_mib: float
    busiest_share: float  # of the CPU time, taken by one process


def request(
    path: str, body: dict, token: str | None, *headers: str, service: str = TENANT
) -> bytes:
    headers += (f"host: {LOOPBACK}", f"x-tdai-service-id: {service}")
    headers += (f"authorization: Bearer {token}",) if token else ()
    return frame(f"POST {path} HTTP/1.1", to_json(body), *headers)


class Load:
    """The requests take turns, and each must get the expected reply."""

    answered = 0

    def __init__(
        self, requests: Iterable[bytes], expected: object, connections: int = BASE_CONNECTIONS
    ) -> None:
        self._requests = cycle(requests) if isinstance(requests, list) else iter(requests)
        self._expected, self._connections = expected, connections

    def is_right(self, sent: bytes, body: bytes) -> bool:
        return is_same(body, self._expected)

    async def measure(self, server: Server, seconds: float) -> Sample:
        async with self._connected(server) as connections:
            await self._drive(connections, _for(seconds * _WARM_UP))

            # Nothing is in flight at either reading, so the CPU time is that of these requests.
            before, started = server.cpu_by_process(), perf_counter()
            latencies = await self._drive(connections, _for(seconds))
            elapsed = perf_counter() - started
            spent = [cpu - before.get(pid, 0) for pid, cpu in server.cpu_by_process().items()]
            return Sample(
                cpu_us=sum(spent) / len(latencies) * 1e6,
                per_second=len(latencies) / elapsed,
                p50_ms=_percentile(latencies, 50) * 1e3,
                p99_ms=_percentile(latencies, 99) * 1e3,
                resident_mib=server.resident_mib(),
                busiest_share=max(spent) / sum(spent) if any(spent) else 1,
            )

    async def send(self, server: Server, requests: int) -> None:
        numbers = count()
        async with self._connected(server) as connections:
            await self._drive(connections, lambda _: next(numbers) < requests)

    @asynccontextmanager
    async def _connected(self, server: Server) -> AsyncIterator[list[Connection]]:
        try:
            with ExitStack() as cleanup:
                connections = []
                for _ in range(self._connections):
                    pair = await asyncio.open_connection(LOOPBACK, server.port, limit=_BUFFER_BYTES)
                    cleanup.enter_context(closing(pair[1]))
                    connections.append(pair)
                yield connections
        except (OSError, EOFError, ValueError, psutil.Error) as error:
            raise Failure(f"{type(error).__name__} under load: {error}") from None

    async def _drive(
        self, connections: list[Connection], goes_on: Callable[[int], bool]
    ) -> list[float]:
        """The latency of every request, shortest first."""
        askers = [asyncio.create_task(self._ask(goes_on, *each)) for each in connections]
        runs, answered = asyncio.gather(*askers), None
        try:
            while not runs.done():
                if answered == (answered := self.answered):
                    raise Failure(f"no reply for {_PATIENCE_SECONDS} s")
                await asyncio.wait([runs], timeout=_PATIENCE_SECONDS)
            return sorted(latency for run in runs.result() for latency in run)
        finally:
            for asker in askers:
                asker.cancel()
            await asyncio.gather(runs, *askers, return_exceptions=True)

    async def _ask(
        self,
        goes_on: Callable[[int], bool],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> list[float]:
        latencies = []
        while goes_on(len(latencies)):
            sent, started = next(self._requests), perf_counter()
            writer.write(sent)
            head, body = await read_frame(reader)
            latencies.append(perf_counter() - started)
            self.answered += 1
            if not (head.startswith(b"HTTP/1.1 200 ") and self.is_right(sent, body)):
                raise Failure(f"a wrong reply: {head.splitlines()[0].decode()}, {body[:120]!r}")
        return latencies


def is_same(body: bytes, expected: bytes) -> bool:
    # Equal bytes spare the parse, which would take CPU from the server on a small machine.
    return body == expected or (body[:1] == b"{" and json.loads(body) == json.loads(expected))


def _for(seconds: float) -> Callable[[int], bool]:
    """Each connection asks at least once."""
    deadline = perf_counter() + seconds
    return lambda asked: not asked or perf_counter() < deadline


def _percentile(ordered: list[float], percent: int) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]
