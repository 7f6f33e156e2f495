"""Reaches each upstream as the gateway would: by its socket, or with its certificates."""

import ssl
from collections.abc import Iterable

import httpx

from memwarden.config.settings import Upstream
from memwarden.config.tls import context_for
from memwarden.directory.verification import CannotVerify

_TIMEOUT = 60

_Origin = tuple[str, bytes]


class _ByOrigin(httpx.BaseTransport):
    """httpx's own `mounts` would take a URL without a port for every port of its host."""

    def __init__(self, upstreams: Iterable[Upstream]) -> None:
        self._upstreams: dict[_Origin, Upstream] = {}
        self._pools: dict[_Origin, httpx.HTTPTransport] = {}
        for upstream in upstreams:
            origin = _origin(httpx.URL(upstream.url or ""))
            if self._upstreams.setdefault(origin, upstream).socket != upstream.socket:
                raise CannotVerify("two of its upstreams have one url; give each socket its own")

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if (origin := _origin(request.url)) not in self._pools:
            self._pools[origin] = _pool(request.url.scheme, self._upstreams.get(origin))
        return self._pools[origin].handle_request(request)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()


def client_for(upstreams: Iterable[Upstream]) -> httpx.Client:
    return httpx.Client(transport=_ByOrigin(upstreams), trust_env=False, timeout=_TIMEOUT)


def _pool(scheme: str, upstream: Upstream | None) -> httpx.HTTPTransport:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # plain HTTP needs no authorities loaded
    if scheme == "https":
        context = (upstream and context_for(upstream)) or ssl.create_default_context()
    socket = str(upstream.socket) if upstream and upstream.socket else None
    return httpx.HTTPTransport(uds=socket, verify=context)


def _origin(url: httpx.URL) -> _Origin:
    return url.scheme, url.netloc
