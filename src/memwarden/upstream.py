"""The connection pool to one kernel. It sends each request exactly once, and exactly as built."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from copy import copy
from io import BytesIO
from ssl import SSLContext
from time import perf_counter
from typing import NoReturn

import aiohttp
from yarl import URL

from memwarden import metrics
from memwarden.config import settings
from memwarden.config.tls import context_for
from memwarden.lockstep import in_step
from memwarden.refusal import Reason, Refusal
from memwarden.wire.compression import Corrupt, UnknownCoding, inflate
from memwarden.wire.http import Headers, Outbound, Reply

_POOL_WAIT = 2
# Node and uvicorn close idle connections after 5 seconds; reusing one just then loses a request.
_KEEPALIVE = 2
_FAILURES = (TimeoutError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)
_AT_ONCE = 1 << 20  # aiohttp warns about more, unless it may send it in pieces


class _Pool:
    """Streams have slots of their own, so that they cannot starve other calls."""

    def __init__(self, name: str, config: settings.Upstream) -> None:
        self.seconds, self.tls = metrics.UPSTREAM_SECONDS.labels(name), context_for(config)
        self.calls = asyncio.Semaphore(config.max_connections)
        self.streams = asyncio.Semaphore(config.max_streams)
        self.session: aiohttp.ClientSession | None = None


class Opened:
    """A reply whose head has come."""

    def __init__(self, response: aiohttp.ClientResponse, max_bytes: int) -> None:
        self._response, self._max_bytes = response, max_bytes
        self._coding = ", ".join(response.headers.getall("content-encoding", ()))
        self.status = response.status
        self.headers = [
            (k.decode("latin-1").lower(), v.decode("latin-1")) for k, v in response.raw_headers
        ]

    @property
    def media_type(self) -> str:
        return self._response.content_type

    async def whole(self) -> Reply:
        content, chunks, size = self._response.content, [], 0
        while chunk := await content.readany():
            chunks.append(chunk)
            self._require_within_limit(size := size + len(chunk))
            if content.at_eof():
                break
        try:
            plain = inflate(b"".join(chunks), self._coding, self._max_bytes)
        except (UnknownCoding, Corrupt) as error:
            raise Refusal(Reason.BAD_REPLY, f"{Reason.BAD_REPLY.meaning}: {error}") from None
        self._require_within_limit(len(plain))
        return Reply(self.status, self.headers, plain)

    def chunks(self, pause: float) -> AsyncIterator[bytes]:
        """As they come, and no faster than they are taken. An empty one follows each `pause`."""
        if self._coding not in ("", "identity"):
            raise Refusal(Reason.BAD_REPLY, "the kernel's stream is compressed")
        return self._chunks(pause)

    async def _chunks(self, pause: float) -> AsyncIterator[bytes]:
        content = self._response.content
        while not content.at_eof():
            try:
                async with asyncio.timeout(pause):
                    chunk = await content.readany()
            except TimeoutError:
                chunk = b""
            except _FAILURES as error:
                _refuse(error, pause)
            yield chunk

    def _require_within_limit(self, size: int) -> None:
        if size > self._max_bytes:
            raise Refusal(
                Reason.REPLY_TOO_LARGE,
                f"the kernel's reply is over limits.reply_bytes ({self._max_bytes})",
            )


class Upstream:
    def __init__(
        self, name: str, config: settings.Upstream, token: str | None, reply_bytes: int
    ) -> None:
        self.name, self.config = name, config
        self._base = _base_of(config.url or "")
        self._reply_bytes = reply_bytes
        self._pool = _Pool(name, config)
        self._headers = _headers_with(token)

    def with_token(self, token: str) -> "Upstream":
        """The same connections, under another credential."""
        other = copy(self)
        other._headers = _headers_with(token)
        return other

    def of_person(self, name: str, url: str | None, token: str | None) -> "Upstream":
        other = self.with_token(token) if token else copy(self)
        other.name, other._base = f"{self.name}/{name}", _base_of(url) if url else self._base
        return other

    async def send(self, outbound: Outbound) -> Reply:
        await in_step()
        await _take(self._pool.calls)
        try:
            async with asyncio.timeout(self.config.timeout):
                response = await self._request(outbound)
                try:
                    return await Opened(response, self._reply_bytes).whole()
                except BaseException:
                    response.close()  # one that was read to its end has gone back to the pool
                    raise
        except _FAILURES as error:
            _refuse(error, self.config.timeout)
        finally:
            self._pool.calls.release()

    async def open(
        self, outbound: Outbound, exits: ExitStack, is_stream: Callable[[Opened], bool]
    ) -> Opened | Reply:
        """For a call that may take long. A stream stays open until `exits` closes."""
        await _take(self._pool.streams)
        exits.callback(self._pool.streams.release)
        try:
            async with asyncio.timeout(self.config.stream_timeout):
                response = await self._request(outbound)
                exits.callback(response.close)
                opened = Opened(response, self._reply_bytes)
                return opened if is_stream(opened) else await opened.whole()
        except _FAILURES as error:
            _refuse(error, self.config.stream_timeout)

    async def close(self) -> None:
        session, self._pool.session = self._pool.session, None
        if session:
            await session.close()

    async def _request(self, outbound: Outbound) -> aiohttp.ClientResponse:
        # A session belongs to the running event loop, so it cannot be made at start-up.
        session = self._pool.session = self._pool.session or _new_session(
            self.config, self._pool.tls
        )
        body, started = outbound.body, perf_counter()
        try:
            return await session.request(
                outbound.method,
                URL(self._base + outbound.target, encoded=True),
                headers=dict([*self._headers, *outbound.headers]),
                data=BytesIO(body) if body and len(body) > _AT_ONCE else body,
                allow_redirects=False,
            )
        finally:
            self._pool.seconds.observe(perf_counter() - started)


def _base_of(url: str) -> str:
    return str(URL(url)).rstrip("/")


def _headers_with(token: str | None) -> Headers:
    return [
        ("accept", "application/json"),
        ("accept-encoding", "identity"),
        ("user-agent", "memwarden"),
        *([("authorization", f"Bearer {token}")] if token else []),
    ]


async def _take(slots: asyncio.Semaphore) -> None:
    if not slots.locked():
        await slots.acquire()
        return
    try:
        async with asyncio.timeout(_POOL_WAIT):
            await slots.acquire()
    except TimeoutError:
        raise Refusal(Reason.UPSTREAM_BUSY) from None


def _refuse(error: Exception, timeout: float) -> NoReturn:
    if isinstance(error, TimeoutError):
        detail = f"the kernel did not answer within {timeout:g} s"
        raise Refusal(Reason.UPSTREAM_TIMEOUT, detail) from None
    if isinstance(error, aiohttp.ClientConnectorError):
        raise Refusal(Reason.UPSTREAM_UNREACHABLE) from error
    # Not given as the cause, which is logged: the text of these errors may quote the reply.
    raise Refusal(Reason.BAD_REPLY, "the kernel's reply was cut off, or not HTTP") from None


def _new_session(config: settings.Upstream, tls: SSLContext | None) -> aiohttp.ClientSession:
    connector: aiohttp.BaseConnector
    if config.socket:
        connector = aiohttp.UnixConnector(str(config.socket), limit=0, keepalive_timeout=_KEEPALIVE)
    else:
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEPALIVE, ssl=tls or True)
    session = aiohttp.ClientSession(
        connector=connector,
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )
    # aiohttp would send a PUT or DELETE again when a connection drops, and has no public switch.
    session._retry_connection = False
    return session
