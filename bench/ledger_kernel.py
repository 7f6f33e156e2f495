"""A stub with two routes: a stream that falls silent, and a search that finds what it is asked."""

import asyncio
import json
import sys
from contextlib import closing, suppress
from itertools import islice
from uuid import NAMESPACE_OID, uuid4, uuid5

import uvloop

from bench.framing import frame, read_frame
from bench.workload import LOOPBACK

STREAM_PATH, SEARCH_PATH = "/v1/responses", "/threads/search"

_STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"


def thread_id(number: int) -> str:
    return str(uuid5(NAMESPACE_OID, str(number)))


def answer(head: bytes, body: bytes) -> bytes:
    path = head.split(b" ", 2)[1].decode()
    if path == STREAM_PATH:
        created = {"type": "response.created", "response": {"id": f"resp_{uuid4().hex}"}}
        return _STREAM + b"data: %b\n\n" % json.dumps(created).encode()
    if path == SEARCH_PATH:
        search = json.loads(body)
        ids = search.get("ids") or map(thread_id, range(search["limit"]))
        page = [{"thread_id": id, "metadata": {}} for id in islice(ids, search["limit"])]
        return frame("HTTP/1.1 200 OK", json.dumps(page).encode())
    return frame("HTTP/1.1 404 Not Found", b"{}")


async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            writer.write(answer(*await read_frame(reader)))


async def serve(port: int) -> None:
    await (await asyncio.start_server(converse, LOOPBACK, port, backlog=2048)).serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
