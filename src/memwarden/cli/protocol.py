"""uvicorn's fast HTTP/1.1 protocol, held to what a gateway needs of it.

As it comes, it reads trailers as headers, buffers a head of any size for any time, queues any
number of pipelined requests, waits for ever on a client that does not read, answers 400 in place of
a reply that is still due, and loses the body of a request that offers an upgrade, as Java's client
does by default.
"""

import asyncio
import socket
import struct
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, NamedTuple, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from memwarden.gateway.client import BODY_IS_HERE
from memwarden.refusal import Reason

MAX_PIPELINED = 16
MAX_HEADERS = 500  # once parsed, the shortest takes some 25 times its size
_LOOKS = 4  # at a connection, in each `send_timeout`
_SIZED = b"\r\ncontent-length: "
_DISCARD_ON_CLOSE = struct.pack("ii", 1, 0)


class Bounds(NamedTuple):
    header_bytes: int
    header_timeout: float
    send_timeout: float


class _HeadWithBody:
    """A reply of known length goes out in one system call, where uvicorn makes two."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.close, self.is_closing = transport.close, transport.is_closing
        self._has_begun = False

    def write(self, data: bytes) -> None:
        if not self._has_begun and _SIZED in data:
            self._head = data
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)
        self._has_begun = True


class StrictProtocol(HttpToolsProtocol):
    _unparsed = 0  # bytes since the parser last handed anything on
    _head_timer: asyncio.TimerHandle | None = None
    _exchanges: Sequence[RequestResponseCycle] = ()  # all that are unanswered, oldest first
    _has_given_up = False
    _stalls = 0  # looks in a row that found the client not reading

    def __init__(self, bounds: Bounds, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._bounds, self.headers = bounds, []

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_head()
        self._watch_reader()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting_head()
        self._next_look.cancel()
        for exchange in self._unanswered():
            exchange.disconnected = True
            exchange.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._has_given_up:
            return
        self._unset_keepalive_if_required()
        self._unparsed += len(data)
        try:
            self._feed(data)
        except httptools.HttpParserError:
            is_crowded = len(self.headers) > MAX_HEADERS
            self._give_up(Reason.HEADERS_TOO_LARGE if is_crowded else Reason.BAD_HTTP)
            return
        # The app refuses a head over the limit in the kernel's own format; this only bounds memory.
        if self._unparsed > 2 * self._bounds.header_bytes or len(self.headers) > MAX_HEADERS:
            self._give_up(Reason.HEADERS_TOO_LARGE)
        elif self.cycle is None or self.cycle.response_complete:
            self._expect_head()

    def resume_writing(self) -> None:
        self._stalls = 0
        super().resume_writing()

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        if self.parser.should_upgrade():
            return
        if len(self.pipeline) >= MAX_PIPELINED or len(self.headers) > MAX_HEADERS:
            raise httptools.HttpParserError
        self._stop_expecting_head()
        super().on_headers_complete()
        if self.scope["method"] != "HEAD":
            self.cycle.transport = cast("asyncio.Transport", _HeadWithBody(self.transport))
        self._exchanges = [*self._unanswered(), self.cycle]
        self.headers = []  # trailers are added to this list, which nobody reads

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self.scope[BODY_IS_HERE] = self.cycle.body  # type: ignore[literal-required]
            super().on_message_complete()

    def _feed(self, data: bytes) -> None:
        """A request that offers an upgrade is parsed again without the offer."""
        while True:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":
                    raise httptools.HttpParserError from None
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            else:
                return

    def _head_without_offer(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        lines = [b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade"]
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self.url, version, b"".join(lines))

    def _give_up(self, reason: Reason) -> None:
        """Reads no more. Requests that arrived whole still get their own replies."""
        self._has_given_up = True
        self.headers.clear()
        if whole := [exchange for exchange in self._unanswered() if not exchange.more_body]:
            whole[-1].keep_alive = False
            return
        self.transport.write(
            f"HTTP/1.1 {reason.status} {HTTPStatus(reason.status).phrase}\r\n"
            f"x-memwarden-reason: {reason.name}\r\n"
            "connection: close\r\ncontent-length: 0\r\n\r\n".encode()
        )
        self.transport.close()

    def _unanswered(self) -> list[RequestResponseCycle]:
        return [exchange for exchange in self._exchanges if not exchange.response_complete]

    def _expect_head(self) -> None:
        if self._head_timer is None:
            self._head_timer = self.loop.call_later(self._bounds.header_timeout, self._head_is_late)

    def _head_is_late(self) -> None:
        """Where no request has begun, a client would take a 408 for the reply to its next."""
        if self.scope is (self.cycle and self.cycle.scope):
            self.transport.close()
        elif not self.transport.is_closing():
            self._give_up(Reason.HEADER_TIMEOUT)

    def _stop_expecting_head(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None

    def _watch_reader(self) -> None:
        """One timer for each connection, so that a request pays nothing.

        A transport that is closing waits until its last bytes are taken, however few they are.
        """
        self._next_look = self.loop.call_later(
            self._bounds.send_timeout / _LOOKS, self._watch_reader
        )
        if self.flow.write_paused or self.transport.is_closing():
            self._stalls += 1
        if self._stalls > _LOOKS:
            # Or the system would keep megabytes for the client, which would hear of no end.
            if connection := self.transport.get_extra_info("socket"):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _DISCARD_ON_CLOSE)
            self.transport.abort()
