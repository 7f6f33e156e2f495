"""The ASGI app: the gateway's parts, wired together, started and closed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from os import PathLike
from pathlib import Path

from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from memwarden.admin.startup import open_state
from memwarden.audit import AuditLog
from memwarden.cache.versions import Versions
from memwarden.gateway.admission import Admission
from memwarden.gateway.deployment import Deployment, load_deployment
from memwarden.gateway.health import Health
from memwarden.gateway.own_routes import OwnRoutes
from memwarden.gateway.pipeline import Pipeline
from memwarden.gateway.quotas import Quotas
from memwarden.gateway.responder import Responder
from memwarden.gateway.shadow.runner import Shadow
from memwarden.gateway.tenants import connect_backends, connect_tenants
from memwarden.gateway.upkeep import Upkeep

_EXPOSED = (
    "etag", "location", "content-location", "retry-after", "www-authenticate", "mcp-session-id",
    "x-request-id", "x-memwarden-reason", "x-memwarden-redacted", "x-memwarden-skipped",
    "x-memwarden-cache", "x-pagination-total", "x-pagination-next",
)  # fmt: skip


def create_app(config: str | PathLike[str]) -> "Gateway":
    """The gateway that a settings file describes. Raises `ConfigError` if the file is wrong."""
    return Gateway(load_deployment(Path(config)))


class Gateway:
    def __init__(self, deployment: Deployment) -> None:
        settings = deployment.settings
        self._database = open_state(deployment.file, settings)
        versions = Versions(self._database, max(settings.cache.ttl, settings.cache.facts_ttl))
        backends = connect_backends(deployment)
        self._upstreams = {name: backend.upstream for name, backend in backends.items()}
        self._tenants = connect_tenants(deployment, backends, self._database, versions)
        self._audit, self._quotas = AuditLog(settings.audit), Quotas(settings)

        tenants, database = self._tenants, self._database
        admission = Admission(deployment, tenants, database, versions)
        own = OwnRoutes(deployment, database, admission, self._audit, self._quotas)
        pipeline = Pipeline(settings, tenants, admission, own, database, self._audit, self._quotas)
        self._shadow = deployment.candidate and Shadow(deployment, pipeline.run, self._audit)
        health = Health(deployment, self._upstreams, versions, self._audit)
        run = (self._shadow or pipeline).run
        responder = Responder(deployment, tenants, run, health, self._audit)
        self.streams = responder.streams
        in_ledger = [tenants[name] for name in tenants if deployment.is_in_ledger(name)]
        self._upkeep = Upkeep(in_ledger, database, versions)

        self.http: ASGIApp = responder.serve  # for a server that sees to the lifespan itself
        if settings.auth.cors:
            self.http = CORSMiddleware(
                responder.serve,
                settings.auth.origins,
                ["*"],
                ["*"],
                allow_credentials=True,
                expose_headers=_EXPOSED,
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            self.start()  # in case the app that mounts this one gave it no lifespan
            await self.http(scope, receive, send)
        elif scope["type"] == "lifespan":
            await Router(lifespan=self.lifespan).lifespan(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    @asynccontextmanager
    async def lifespan(self, _app: object) -> AsyncIterator[None]:
        """For an app that mounts this one, since a mount passes on no lifespan events."""
        self.start()
        try:
            yield
        finally:
            await self.close()

    def succeed(self, earlier: "Gateway") -> None:
        """Takes over what a reload must not forget."""
        self._audit.succeed(earlier._audit)
        self._quotas.succeed(earlier._quotas)

    def start(self) -> None:
        self._upkeep.start()

    async def close(self) -> None:
        await self._upkeep.stop()
        if self._shadow:
            await self._shadow.close()
        for tenant in self._tenants.values():
            await tenant.connection.close()
        for upstream in self._upstreams.values():
            await upstream.close()
        self._audit.close()
        self._database.close()
