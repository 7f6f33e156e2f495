"""Stands between the gateway and a real server, records each request, and streams each reply."""

import asyncio
from contextlib import contextmanager

import aiohttp
from starlette.requests import Request
from yarl import URL

from memwarden.cli.server import listen, serving
from tests.support.servers import Seen

_OF_ONE_HOP = {"host", "connection", "content-length", "transfer-encoding", "date"}
_READS = ("/search", "/count", "/namespaces", "/history", "/versions", "/checkpoint")


class Relay:
    def __init__(self, target):
        self.target, self.url, self.session = target, None, None
        self.reset()

    def reset(self):
        self.seen, self.gates, self.failures, self.open = [], {}, {}, 0

    def hold(self, method, path, gate):
        """Until the gate opens. With its `act_first`, the server has acted by then."""
        self.gates[method, path] = gate

    def fail(self, method, path):
        self.failures[method, path] = 500

    def sent(self, method, path):
        return [each for each in self.seen if (each.method, each.path) == (method, path)]

    @property
    def writes(self):
        return [
            each for each in self.seen if each.method != "GET" and not each.path.endswith(_READS)
        ]

    def heard_of(self, text):
        return [
            each for each in self.seen if text in f"{each.path}?{each.query} {each.raw.decode()}"
        ]

    async def __call__(self, scope, receive, send):
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        seen = Seen(
            scope["method"],
            scope["raw_path"].decode(),
            scope["query_string"].decode(),
            [(name.decode(), value.decode()) for name, value in scope["headers"]],
            await Request(scope, receive).body(),
        )
        self.seen.append(seen)
        self.open += 1
        tasks = [asyncio.ensure_future(each) for each in (self._pass(seen, send), receive())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            self.open = max(self.open - 1, 0)
            for task in tasks:
                task.cancel()
        return None

    async def _pass(self, seen, send):
        if status := self.failures.get((seen.method, seen.path)):
            await send({"type": "http.response.start", "status": status})
            return await send({"type": "http.response.body"})
        gate = self.gates.get((seen.method, seen.path))
        if gate and not gate.act_first:
            await _wait_at(gate)
        url = URL(f"{self.target}{seen.path}?{seen.query}".rstrip("?"), encoded=True)
        headers = [(name, value) for name, value in seen.headers if name not in _OF_ONE_HOP]
        async with self.session.request(
            seen.method, url, headers=headers, data=seen.raw or None, allow_redirects=False
        ) as reply:
            if gate and gate.act_first:
                await _wait_at(gate)
            kept = [pair for pair in reply.raw_headers if pair[0].decode() not in _OF_ONE_HOP]
            await send({"type": "http.response.start", "status": reply.status, "headers": kept})
            async for chunk in reply.content.iter_any():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        return await send({"type": "http.response.body"})

    async def _live(self, receive, send):
        await receive()
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=1)
        async with aiohttp.ClientSession(
            connector=connector, auto_decompress=False
        ) as self.session:
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


async def _wait_at(gate):
    gate.arrived += 1
    while not gate._open.is_set():  # noqa: ASYNC110
        await asyncio.sleep(0.005)


@contextmanager
def relayed(target):
    relay, options = Relay(target), {"timeout_keep_alive": 75, "timeout_graceful_shutdown": 1}
    with serving(relay, listen("127.0.0.1", 0), interface="asgi3", **options) as relay.url:
        yield relay
