"""The connection pool to one kernel. It sends each request exactly once, and exactly as built."""

import asyncio

import aiohttp
from yarl import URL

from memwarden.config import settings
from memwarden.refusal import Reason, Refusal
from memwarden.wire.compression import Corrupt, UnknownCoding, inflate
from memwarden.wire.http import Outbound, Reply

_POOL_WAIT = 2
# Node and uvicorn close idle connections after 5 seconds; reusing one just then loses a request.
_KEEPALIVE = 2


class Upstream:
    def __init__(
        self, name: str, config: settings.Upstream, token: str | None, reply_bytes: int
    ) -> None:
        self.name = name
        self._base = str(URL(config.url)).rstrip("/")
        self._timeout = config.timeout
        self._reply_bytes = reply_bytes
        self._slots = asyncio.Semaphore(config.max_connections)
        self._headers = [
            ("accept", "application/json"),
            ("accept-encoding", "identity"),
            ("user-agent", "memwarden"),
        ]
        if token:
            self._headers.append(("authorization", f"Bearer {token}"))
        self._session: aiohttp.ClientSession | None = None

    async def send(self, outbound: Outbound) -> Reply:
        await self._take_slot()
        try:
            async with asyncio.timeout(self._timeout):
                return await self._exchange(outbound)
        except TimeoutError:
            raise Refusal(
                Reason.UPSTREAM_TIMEOUT, f"the kernel did not answer within {self._timeout:g} s"
            ) from None
        except aiohttp.ClientConnectorError as error:
            raise Refusal(Reason.UPSTREAM_UNREACHABLE) from error
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            # Not given as the cause, which is logged: the text of these errors may quote the reply.
            raise Refusal(Reason.BAD_REPLY, "the kernel's reply was cut off, or not HTTP") from None
        finally:
            self._slots.release()

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _take_slot(self) -> None:
        if not self._slots.locked():
            await self._slots.acquire()
            return
        try:
            async with asyncio.timeout(_POOL_WAIT):
                await self._slots.acquire()
        except TimeoutError:
            raise Refusal(Reason.UPSTREAM_BUSY) from None

    async def _exchange(self, outbound: Outbound) -> Reply:
        # A session belongs to the running event loop, so it cannot be made at start-up.
        self._session = self._session or _new_session()
        async with self._session.request(
            outbound.method,
            URL(self._base + outbound.target, encoded=True),
            headers=[*self._headers, *outbound.headers],
            data=outbound.body,
            allow_redirects=False,
        ) as response:
            body = bytearray()
            while chunk := await response.content.readany():
                body += chunk
                self._require_within_limit(body)
        coding = ", ".join(response.headers.getall("content-encoding", ()))
        try:
            plain = inflate(bytes(body), coding, self._reply_bytes)
        except (UnknownCoding, Corrupt) as error:
            raise Refusal(Reason.BAD_REPLY, f"{Reason.BAD_REPLY.meaning}: {error}") from None
        self._require_within_limit(plain)
        headers = [
            (k.decode("latin-1").lower(), v.decode("latin-1")) for k, v in response.raw_headers
        ]
        return Reply(response.status, headers, plain)

    def _require_within_limit(self, body: bytes | bytearray) -> None:
        if len(body) > self._reply_bytes:
            raise Refusal(
                Reason.REPLY_TOO_LARGE,
                f"the kernel's reply is over limits.reply_bytes ({self._reply_bytes})",
            )


def _new_session() -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEPALIVE),
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )
    # aiohttp would send a PUT or DELETE again when a connection drops, and has no public switch.
    session._retry_connection = False
    return session
