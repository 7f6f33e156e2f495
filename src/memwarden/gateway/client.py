"""The client's side of one ASGI exchange."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from typing import Any, cast

from starlette.types import Receive, Scope, Send

from memwarden.config.settings import Limits
from memwarden.refusal import Reason, Refusal
from memwarden.wire.compression import Corrupt, UnknownCoding, inflate
from memwarden.wire.http import BodyLimit, Reply, Request, path_segments

# A key of the scope, under which a server puts what is unread of a body once it has all arrived.
BODY_IS_HERE = "memwarden.body_is_here"
# Most calls are over sooner than this, and so never pay for a watcher.
_WATCH_AFTER = 0.05
# A send waits for the one before it. So a large reply counts against its caller's concurrency
# until it has been taken, and `limits.send_timeout` is for each part and not for the whole.
_PART = 1 << 20


class Client:
    # In shadow mode: given the tenant and the actor, returns the tenant to use for this request.
    watch: Callable[[Any, Any], Any] | None = None

    def __init__(self, scope: Scope, receive: Receive, send: Send, limits: Limits) -> None:
        self._scope, self._receive, self._send, self._limits = scope, receive, send, limits
        self.body: bytes | None = None  # once it has been read
        self.exits = ExitStack()  # closed when the exchange is over, however it ends
        # Writes a refusal, given the request's id, where that is not done in the kernel's format.
        self.errors: Callable[[Refusal, str], Reply] | None = None
        raw_path = scope["raw_path"].removeprefix(scope.get("root_path", "").encode())
        headers: dict[bytes, list[bytes]] = {}
        self._head_bytes = len(raw_path) + len(scope["query_string"])
        for name, value in scope["headers"]:
            headers.setdefault(name, []).append(value)
            self._head_bytes += len(name) + len(value) + len(": \r\n")
        peer = scope["client"][0] if scope.get("client") else None
        self.request = Request(scope["method"], raw_path, scope["query_string"], headers, peer)

    def parse_head(self) -> tuple[str, ...]:
        """The segments of the path."""
        if self._head_bytes > self._limits.header_bytes:
            raise Refusal(
                Reason.HEADERS_TOO_LARGE,
                f"the headers are over limits.header_bytes ({self._limits.header_bytes})",
            )
        return path_segments(self.request.raw_path)

    async def read_body(self, limit: BodyLimit) -> bytes:
        """The body, inflated. Its declared type is ignored: it is JSON or it is refused."""
        if self.body is not None:
            return self.body
        limit.enforce(int((self.request.header("content-length") or "").lstrip("0") or 0))
        try:
            if BODY_IS_HERE in self._scope:
                # ASGI would withhold it once the client has hung up, as some do at once.
                body = bytes(self._scope.pop(BODY_IS_HERE))
                await self._receive()  # so that the next event is the hang-up
                limit.enforce(len(body))
            else:
                async with asyncio.timeout(self._limits.body_timeout):
                    body = await self._receive_body(limit)
            body = inflate(body, self.request.header("content-encoding") or "", limit.size)
        except TimeoutError:
            raise Refusal(
                Reason.BODY_TIMEOUT,
                f"the body took over limits.body_timeout ({self._limits.body_timeout:g} s)",
            ) from None
        except UnknownCoding:
            raise Refusal(Reason.UNSUPPORTED_ENCODING) from None
        except Corrupt as error:
            raise Refusal(Reason.BAD_ENCODING, f"the body cannot be read: {error}") from None
        limit.enforce(len(body))
        self.body = body
        return body

    def while_connected(self) -> "_HangUpWatch":
        """For use once the body has been read."""
        return _HangUpWatch(self._receive)

    async def answer(self, reply: Reply, request_id: str) -> None:
        headers = _head(reply, request_id)
        if reply.status != 204:
            if all(name != "content-type" for name, _ in reply.headers):
                headers.append((b"content-type", b"application/json"))
            headers.append((b"content-length", b"%d" % len(reply.body)))
        await self._send(
            {"type": "http.response.start", "status": reply.status, "headers": headers}
        )
        last = reply.body if len(reply.body) <= _PART else await self._send_parts(reply.body)
        await self._send({"type": "http.response.body", "body": last})

    async def stream(self, head: Reply, pieces: AsyncIterator[bytes], request_id: str) -> None:
        """Takes each piece only when the client has room for it. `end` completes the reply."""
        headers = _head(head, request_id)
        await self._send({"type": "http.response.start", "status": head.status, "headers": headers})
        with self.while_connected():
            async for piece in pieces:
                if piece:
                    last = piece if len(piece) <= _PART else await self._send_parts(piece)
                    await self._send(
                        {"type": "http.response.body", "body": last, "more_body": True}
                    )

    async def end(self, last_piece: bytes = b"") -> None:
        await self._send({"type": "http.response.body", "body": last_piece})

    async def _send_parts(self, body: bytes) -> bytes:
        """Gives back the last, unsent."""
        starts = range(0, len(body), _PART)
        for start in starts[:-1]:
            part = body[start : start + _PART]
            await self._send({"type": "http.response.body", "body": part, "more_body": True})
        return body[starts[-1] :]

    async def _receive_body(self, limit: BodyLimit) -> bytes:
        body = bytearray()
        while True:
            event = await self._receive()
            if event["type"] != "http.request":
                raise Refusal(Reason.CLIENT_LEFT)
            body += event.get("body", b"")
            limit.enforce(len(body))
            if not event.get("more_body"):
                return bytes(body)


def _head(reply: Reply, request_id: str) -> list[tuple[bytes, bytes]]:
    return [
        (b"x-request-id", request_id.encode()),
        (b"cache-control", b"no-store"),
        (b"x-content-type-options", b"nosniff"),
        *((name.encode(), value.encode("latin-1")) for name, value in reply.headers),
    ]


class _HangUpWatch:
    """Abandons a block when the client hangs up. ASGI would let it run on.

    First a timer is pending, then the task that it starts. That task runs only while the block is
    suspended, so its cancellation always lands inside the block, and `__exit__` takes it back.
    """

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._task = cast("asyncio.Task[None]", asyncio.current_task())
        self._hung_up = False

    def __enter__(self) -> None:
        self._pending: asyncio.Handle | asyncio.Task[None]
        self._pending = self._task.get_loop().call_later(_WATCH_AFTER, self._start)

    def __exit__(self, *_: object) -> None:
        self._pending.cancel()
        # A further cancellation is the server's own, and goes on its way.
        if self._hung_up and not self._task.uncancel():
            raise Refusal(Reason.CLIENT_LEFT) from None

    def _start(self) -> None:
        self._pending = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        if (await self._receive())["type"] == "http.disconnect":
            self._hung_up = self._task.cancel()
