"""A stub kernel, which also publishes the issuer's keys. Its replies are built once, at start."""

import asyncio
import json
import sys
from contextlib import closing, suppress

import uvloop

from bench import workload
from bench.framing import frame, read_frame
from bench.workload import AGENT, OWNER, TEAM, envelope, page_reply

JWKS_PATH = "/keys"

_OWNED = {"team_id": TEAM, "owner_user_id": OWNER, "status": "active"}
_AGENT = {"agent_id": AGENT, **_OWNED}
_ASSET = {
    "asset_id": f"chat_memory-{TEAM}-{AGENT}",
    "asset_type": "chat_memory",
    **_OWNED,
}


def _ok(body: bytes) -> bytes:
    return frame("HTTP/1.1 200 OK", body)


class Kernel:
    def __init__(self, reply_kb: int, jwks: str, visibility: str) -> None:
        page = workload.page(reply_kb)
        foreign = workload.message(len(page), "Not for the owner's eyes.", workload.STRANGER)
        self._pages = {
            (OWNER, workload.SESSION): _ok(page_reply(page)),
            (OWNER, workload.LEAKY_SESSION): _ok(page_reply([foreign, *page])),
        }
        self._fixed = {
            "/health": _ok(b'{"status":"ok"}'),
            "/v3/meta/agent/get": _ok(envelope(_AGENT)),
            "/v3/meta/asset/get": _ok(envelope(_ASSET | {"visibility": visibility})),
            "/v3/meta/team/list": _ok(envelope({"items": [_OWNED], "total": 1})),
            workload.REMEMBER_PATH: _ok(workload.REMEMBERED),
            JWKS_PATH: _ok(jwks.encode()),
        }
        self._empty_page = _ok(page_reply([]))
        self._not_found = frame("HTTP/1.1 404 Not Found", b'{"code":404,"message":"not found"}')

    async def serve(self, port: int) -> None:
        server = await asyncio.start_server(self._converse, workload.LOOPBACK, port, backlog=2048)
        await server.serve_forever()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                writer.write(self._answer(*await read_frame(reader)))

    def _answer(self, head: bytes, body: bytes) -> bytes:
        path = head.split(b" ", 2)[1].decode()
        if path != workload.QUERY_PATH:
            return self._fixed.get(path, self._not_found)
        if f"x-tdai-service-id: {workload.TENANT}\r\n".encode() not in head.lower():
            return self._empty_page
        query = json.loads(body)
        return self._pages.get((query.get("user_id"), query.get("session_id")), self._empty_page)


if __name__ == "__main__":
    _, port, reply_kb, jwks, visibility = sys.argv
    uvloop.run(Kernel(int(reply_kb), jwks, visibility).serve(int(port)))
