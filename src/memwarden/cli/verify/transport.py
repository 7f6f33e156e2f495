"""Reaches each upstream as the gateway would: by its socket, or with its certificates."""

from collections.abc import Iterable

import httpx

from memwarden.config.settings import Upstream
from memwarden.config.tls import context_for
from memwarden.directory.staging import CannotVerify

_TIMEOUT = 60


class _ByOrigin(httpx.BaseTransport):
    """httpx's own `mounts` would take a URL without a port for every port of its host."""

    def __init__(self, upstreams: Iterable[Upstream]) -> None:
        self._usual = httpx.HTTPTransport()
        self._own: dict[tuple[str, bytes], httpx.HTTPTransport] = {}
        sockets: dict[tuple[str, bytes], str | None] = {}
        for upstream in upstreams:
            origin = _origin(httpx.URL(upstream.url or ""))
            socket = str(upstream.socket) if upstream.socket else None
            if sockets.setdefault(origin, socket) != socket:
                raise CannotVerify("two of its upstreams have one url; give each socket its own")
            self._own[origin] = httpx.HTTPTransport(
                uds=socket, verify=context_for(upstream) or True
            )

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return self._own.get(_origin(request.url), self._usual).handle_request(request)

    def close(self) -> None:
        for transport in (self._usual, *self._own.values()):
            transport.close()


def client_for(upstreams: Iterable[Upstream]) -> httpx.Client:
    return httpx.Client(transport=_ByOrigin(upstreams), trust_env=False, timeout=_TIMEOUT)


def _origin(url: httpx.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc
