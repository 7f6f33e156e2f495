"""Streams that a test writes piece by piece, and reads event by event."""

import asyncio
import json
from contextlib import contextmanager


def event(**data):
    return b"data: %b\n\n" % json.dumps(data).encode()


class Feed:
    """A script that answers each request with all the pieces that have been or will be sent."""

    def __init__(self, *pieces, headers=None):
        self.pieces = list(pieces)
        self.headers = {"content-type": "text/event-stream"} | (headers or {})
        self.opened = self.abandoned = self.written = 0
        self._ending = None

    def send(self, *pieces):
        self.pieces += pieces

    def end(self):
        self._ending = "whole"

    def cut(self):
        self._ending = "cut"

    async def __call__(self, _exchange):
        return self._respond

    async def _respond(self, _scope, receive, send):
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        self.opened += 1
        hang_up, done = asyncio.ensure_future(receive()), 0
        while not hang_up.done() and (not self._ending or done < len(self.pieces)):
            if done < len(self.pieces):
                piece, done = self.pieces[done], done + 1
                await send({"type": "http.response.body", "body": piece, "more_body": True})
                self.written += len(piece)
            await asyncio.wait([hang_up], timeout=0 if done < len(self.pieces) else 0.005)
        if not hang_up.cancel():
            self.abandoned += 1
        elif self._ending == "whole":
            await send({"type": "http.response.body"})


@contextmanager
def listening(gateway, who, path, body=None):
    """The data of each event as it comes, of a POST if there is a body."""
    method = "GET" if body is None else "POST"
    with gateway.http.stream(method, gateway.url + path, json=body, headers=who) as response:
        assert response.status_code == 200, response.read()
        lines = response.iter_lines()
        yield (json.loads(line[6:]) for line in lines if line.startswith("data: "))
