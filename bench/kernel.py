"""A stub kernel, which also publishes the issuer's keys and counts the calls that reach it."""

import asyncio
import json
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache, partial
from itertools import islice
from uuid import uuid4

import uvloop

from bench import workload
from bench.framing import frame, frame_events, read_frame
from bench.workload import OWNER, STRANGER, TEAM, envelope, owner_of, to_json

JWKS_PATH, CALLS_PATH, LAST_WRITE_PATH = "/keys", "/calls", "/last-write"

_ok = partial(frame, "HTTP/1.1 200 OK")
_NOT_FOUND = frame("HTTP/1.1 404 Not Found", b'{"code":404,"message":"not found"}')


class Kernel:
    """Each memory holds `stored_kb` of messages, and a query's `limit` cuts them short."""

    def __init__(self, stored_kb: int, jwks: str) -> None:
        self._messages, self._last_write = workload.page(stored_kb), b"{}"
        self._calls = Counter(data=0, facts=0)
        self._built = cache(self._build)
        self._pages = {
            JWKS_PATH: jwks.encode,
            CALLS_PATH: lambda: to_json(self._calls),
            LAST_WRITE_PATH: lambda: self._last_write,
        }
        self._data = {
            workload.QUERY_PATH: partial(self._read, _as_page),
            workload.EVENTS_PATH: partial(self._read, _as_events),
            workload.MCP_PATH: self._call_tool,
            workload.ADD_PATH: self._add,
            workload.REMEMBER_PATH: lambda *_: _ok(workload.REMEMBERED),
            workload.RESPONSES_PATH: _fall_silent,
            workload.THREADS_PATH: _find_threads,
        }

    async def serve(self, port: int) -> None:
        server = await asyncio.start_server(self._converse, workload.LOOPBACK, port, backlog=2048)
        await server.serve_forever()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                writer.write(self._answer(*await read_frame(reader)))

    def _answer(self, head: bytes, body: bytes) -> bytes:
        path = head.split(b" ", 2)[1].decode()
        if route := self._data.get(path):
            self._calls["data"] += 1
            return route(head, body)
        if fact := _FACTS.get(path):
            self._calls["facts"] += 1
            return _ok(envelope(fact(json.loads(body))))
        return _ok(self._pages[path]()) if path in self._pages else _NOT_FOUND

    def _read(self, shape: Callable[[list[dict]], bytes], head: bytes, body: bytes) -> bytes:
        return self._query(shape, head, json.loads(body))

    def _call_tool(self, head: bytes, body: bytes) -> bytes:
        return self._query(_as_result, head, json.loads(body)["params"]["arguments"])

    def _query(self, shape: Callable[[list[dict]], bytes], head: bytes, query: dict) -> bytes:
        user = owner_of(query["agent_id"])
        service = f"x-tdai-service-id: {workload.tenant_of(user)}\r\n".encode()
        if query.get("user_id") != user or service not in head.lower():
            return shape([])
        reply = self._built(shape, query["limit"], query["session_id"] == workload.LEAKY_SESSION)
        return reply if user == OWNER else workload.as_users(reply, user)

    def _build(self, shape: Callable[[list[dict]], bytes], limit: int, leaks: bool) -> bytes:
        foreign = [workload.message(limit, "Not for the owner's eyes.", STRANGER)] if leaks else []
        return shape(foreign + self._messages[:limit])

    def _add(self, _head: bytes, body: bytes) -> bytes:
        self._last_write = body
        return _ok(workload.ADDED)


def _as_page(messages: list[dict]) -> bytes:
    return _ok(workload.page_reply(messages))


def _as_result(messages: list[dict]) -> bytes:
    return _ok(workload.tool_reply(messages))


def _as_events(messages: list[dict]) -> bytes:
    return frame_events(workload.events(messages))


def _fall_silent(_head: bytes, _body: bytes) -> bytes:
    created = {"type": "response.created", "response": {"id": f"resp_{uuid4().hex}"}}
    return frame_events([b"data: %b\n\n" % to_json(created)], ends=False)


def _find_threads(_head: bytes, body: bytes) -> bytes:
    search = json.loads(body)
    ids = search.get("ids") or map(workload.thread_id, range(search["limit"]))
    return _ok(to_json([{"thread_id": id, "metadata": {}} for id in islice(ids, search["limit"])]))


def _owned(owner: str) -> dict:
    return {"team_id": TEAM, "owner_user_id": owner, "status": "active"}


def _teams(asked: dict) -> dict:
    teams = [] if asked["user_id"] == STRANGER else [_owned(OWNER)]
    return {"items": teams, "total": len(teams)}


_SHARED_MEMORY = {"asset_type": "chat_memory", "visibility": "team"}
_FACTS = {
    "/v3/meta/agent/get": lambda asked: asked | _owned(owner_of(asked["agent_id"])),
    "/v3/meta/asset/get": lambda asked: (
        asked | _owned(owner_of(asked["asset_id"])) | _SHARED_MEMORY
    ),
    "/v3/meta/team/list": _teams,
}

if __name__ == "__main__":
    _, port, stored_kb, jwks = sys.argv
    uvloop.run(Kernel(int(stored_kb), jwks).serve(int(port)))
