"""An issuer's signing keys: fetched when needed, one fetch at a time, and kept through outages."""

import asyncio
import logging
import math
import ssl
from collections.abc import Iterator, Sequence
from functools import cache
from time import monotonic
from typing import Any, get_args

import httpx
import jwt
import msgspec

from memwarden.config.sso import Algorithm, JwtAuth
from memwarden.config.values import KeyUrl
from memwarden.refusal import Reason, Refusal
from memwarden.wire.compression import inflate

log = logging.getLogger(__name__)

FETCH_TIMEOUT = 5
FETCH_ERRORS = (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, RecursionError)
_PATIENCE = 1  # how long a request waits for a refresh when the keys in hand would do
_MAX_DOCUMENT_BYTES = 1 << 20


class NotServed(ValueError):
    def __init__(self, url: str, status: int) -> None:
        super().__init__(f"{url} answered {status}")
        self.status = status


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeyDocument(msgspec.Struct):
    keys: list[Any]


class KeySet:
    def __init__(self, config: JwtAuth) -> None:
        self._config = config
        self._keys: tuple[jwt.PyJWK, ...] = ()
        self._entries: list[Any] = []
        self._fetched_at = self._tried_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def current(self) -> Sequence[jwt.PyJWK]:
        """The same object for as long as the issuer publishes the same keys."""
        age = monotonic() - self._fetched_at
        if age <= self._config.keys_refresh:
            return self._keys
        if age > self._config.keys_max_age:
            return await self.refetched()
        in_outage = self._tried_at > self._fetched_at
        if (fetch := self._start_fetch()) and not in_outage:
            await asyncio.wait([fetch], timeout=_PATIENCE)
        return self._keys

    async def refetched(self) -> Sequence[jwt.PyJWK]:
        """For a token that no known key signed: the issuer may just have rotated."""
        if fetch := self._start_fetch():
            await asyncio.wait([fetch])
        if monotonic() - self._fetched_at > self._config.keys_max_age:
            raise Refusal(Reason.ISSUER_UNAVAILABLE)
        return self._keys

    def _start_fetch(self) -> asyncio.Task[None] | None:
        if self._fetching and not self._fetching.done():
            return self._fetching
        if monotonic() - self._tried_at < self._config.keys_cooldown:
            return None
        self._fetching = asyncio.create_task(self._fetch())
        return self._fetching

    async def _fetch(self) -> None:
        try:
            async with asyncio.timeout(FETCH_TIMEOUT):
                url = self._config.jwks_url or await self._discover()
                entries = msgspec.json.decode(await download(url), type=_KeyDocument).keys
            if entries != self._entries:
                self._keys = tuple(key for entry in entries for key in self._usable_keys(entry))
                self._entries = entries
            if not self._keys:
                log.warning("%s lists no usable signing key", self._config.issuer)
        except FETCH_ERRORS as error:
            log.warning("keys of %s not fetched: %r", self._config.issuer, error)
            self._tried_at = monotonic()
        else:
            self._tried_at = self._fetched_at = monotonic()

    async def _discover(self) -> KeyUrl:
        issuer = self._config.issuer
        document = await download(KeyUrl(f"{issuer.rstrip('/')}/.well-known/openid-configuration"))
        discovered = msgspec.json.decode(document, type=_Discovery)
        if discovered.issuer != issuer:
            raise ValueError(f"its discovery document is for {discovered.issuer!r}")
        url = KeyUrl(discovered.jwks_uri)
        if issuer.startswith("https://") and not url.startswith("https://"):
            raise ValueError("its jwks_uri is not https")
        return url

    def _usable_keys(self, entry: Any) -> Iterator[jwt.PyJWK]:
        """One key for each algorithm that the entry may verify. An odd entry spoils no other."""
        if not isinstance(entry, dict) or entry.get("use", "sig") != "sig" or "d" in entry:
            return
        for algorithm in self._config.algorithms or get_args(Algorithm):
            if entry.get("alg", algorithm) == algorithm:
                try:
                    yield jwt.PyJWK(entry, algorithm)
                except (jwt.PyJWTError, ValueError, TypeError, KeyError):
                    continue


@cache
def _trusted_authorities() -> ssl.SSLContext:
    """Loading them holds up the event loop, and a stranger's token can cause a fetch."""
    return httpx.create_ssl_context()


async def download(url: KeyUrl) -> bytes:
    # Redirects are not followed: their target would become a source of trusted keys.
    tls, by_proxy = _trusted_authorities(), not url.is_loopback
    async with (
        httpx.AsyncClient(verify=tls, trust_env=by_proxy, timeout=None) as client,  # noqa: S113
        client.stream("GET", url, headers={"accept-encoding": "identity"}) as response,
    ):
        if response.status_code != 200:
            raise NotServed(url, response.status_code)
        document = b""
        async for chunk in response.aiter_raw():  # httpx would inflate without a limit
            document = _within_limit(url, document + chunk)
        coding = response.headers.get("content-encoding", "")
        return _within_limit(url, inflate(document, coding, _MAX_DOCUMENT_BYTES))


def _within_limit(url: KeyUrl, document: bytes) -> bytes:
    if len(document) > _MAX_DOCUMENT_BYTES:
        raise ValueError(f"{url} sent over {_MAX_DOCUMENT_BYTES} bytes")
    return document
