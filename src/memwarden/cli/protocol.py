"""uvicorn's fast HTTP/1.1 protocol, held to what a gateway needs of it.

As it comes, it reads trailers as headers, buffers a head of any size for any time, queues any
number of pipelined requests, answers 400 in place of a reply that is still due, and loses the body
of a request that offers an upgrade, as Java's client does by default.
"""

import asyncio
from collections.abc import Sequence
from http import HTTPStatus

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from memwarden.refusal import Reason

HEAD_TIMEOUT = 30
MAX_PIPELINED = 16


class StrictProtocol(HttpToolsProtocol):
    _unparsed = 0  # bytes since the parser last handed anything on
    _head_timer: asyncio.TimerHandle | None = None
    _exchanges: Sequence[RequestResponseCycle] = ()  # all that are unanswered, oldest first
    _has_given_up = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting_head()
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
            self._give_up(Reason.BAD_HTTP)
            return
        # The app refuses a head over the limit in the kernel's own format; this only bounds memory.
        if self._unparsed > 2 * (self.config.h11_max_incomplete_event_size or 1 << 16):
            self._give_up(Reason.HEADERS_TOO_LARGE)
        elif self.cycle is None or self.cycle.response_complete:
            self._expect_head()

    def on_headers_complete(self) -> None:
        self._unparsed = 0
        if self.parser.should_upgrade():
            return
        if len(self.pipeline) >= MAX_PIPELINED:
            raise httptools.HttpParserError
        self._stop_expecting_head()
        super().on_headers_complete()
        self._exchanges = [*self._unanswered(), self.cycle]
        self.headers = []  # trailers are added to this list, which nobody reads

    def on_body(self, body: bytes) -> None:
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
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
            self._head_timer = self.loop.call_later(HEAD_TIMEOUT, self.transport.close)

    def _stop_expecting_head(self) -> None:
        if self._head_timer is not None:
            self._head_timer.cancel()
            self._head_timer = None
