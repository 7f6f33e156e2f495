"""The ASGI app. Each request but a probe gets an audit record, and a stream one more at its end."""

import asyncio
import logging
import secrets
import traceback
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import cast

from cachetools import TTLCache
from msgspec.structs import replace
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from memwarden.admin.startup import open_state
from memwarden.audit import AuditLog, Record
from memwarden.cache.versions import Versions
from memwarden.gateway import own_routes
from memwarden.gateway.admission import Admission
from memwarden.gateway.client import Client
from memwarden.gateway.counting import count_items, count_request
from memwarden.gateway.deployment import Deployment, load_deployment
from memwarden.gateway.health import Health
from memwarden.gateway.own_routes import OwnRoutes
from memwarden.gateway.pipeline import Pipeline
from memwarden.gateway.refusals import render
from memwarden.gateway.shadow.runner import Shadow
from memwarden.gateway.tenants import connect_backends, connect_tenants
from memwarden.gateway.upkeep import Upkeep
from memwarden.profiles.reply import Answer
from memwarden.profiles.schema import Envelope
from memwarden.refusal import Reason, Refusal
from memwarden.wire import sse
from memwarden.wire.http import Reply, Request, path_segments

log = logging.getLogger(__name__)

_WARN_EVERY = 60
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
        self._deployment = deployment
        backends = connect_backends(deployment)
        self._upstreams = {name: backend.upstream for name, backend in backends.items()}
        self._tenants = connect_tenants(deployment, backends, self._database, versions)
        self._audit = AuditLog(settings.audit)
        self._health = Health(deployment, self._upstreams, versions, self._audit)
        self.streams: set[object] = set()  # the tasks whose reply has begun, and has no set end
        self._warned: TTLCache[object, bool] = TTLCache(maxsize=1000, ttl=_WARN_EVERY)

        tenants, database = self._tenants, self._database
        admission = Admission(deployment, tenants, database, versions)
        own = OwnRoutes(deployment, database, admission, self._audit)
        pipeline = Pipeline(settings, tenants, admission, own, database, self._audit)
        self._shadow = deployment.candidate and Shadow(deployment, pipeline.run, self._audit)
        self._pipeline = self._shadow or pipeline
        in_ledger = [tenants[name] for name in tenants if deployment.is_in_ledger(name)]
        self._upkeep = Upkeep(in_ledger, database, versions)

        self._http: ASGIApp = self._exchange
        if settings.auth.cors:
            self._http = CORSMiddleware(
                self._exchange,
                settings.auth.origins,
                ["*"],
                ["*"],
                allow_credentials=True,
                expose_headers=_EXPOSED,
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            self.start()  # in case the app that mounts this one gave it no lifespan
            await self._http(scope, receive, send)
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

    async def _exchange(self, scope: Scope, receive: Receive, send: Send) -> None:
        client = Client(scope, receive, send, self._deployment.settings.limits)
        with client.exits:
            await self._serve(client)

    async def _serve(self, client: Client) -> None:
        record = Record(request_id=secrets.token_hex(12))
        if Health.is_probe(client.request):
            await client.answer(
                await self._health.answer(client.request, record), record.request_id
            )
            return
        answer = None
        try:
            answer = await self._pipeline.run(client, record)
            reply = answer.reply
            self._audit.list_items(record, answer.tally)
        except Refusal as refusal:
            reply = self._refuse(refusal, client, record)
        except asyncio.CancelledError:
            reply = self._refuse(Refusal(Reason.INTERRUPTED), client, record)
            self._audit.write(record)
            await client.answer(reply, record.request_id)
            raise
        except Exception as error:
            reply = self._refuse(_internal(error, record), client, record)

        record.status = reply.status
        if record.redaction == "redact" or record.redacted_in_reply:
            reply = _telling_of_redaction(reply, record)
            answer = answer and replace(answer, reply=reply)
        count_request(record)
        if answer and not answer.rest:
            count_items(record, answer.tally)
        # Nothing is shown unrecorded. But a write is done by now, and its client must hear so.
        if not self._audit.write(record) and _is_allowed_read(record):
            reply = self._refuse(Refusal(Reason.AUDIT_FAILED), client, record)
        elif answer and answer.rest:
            await self._stream(client, answer, record)
            return
        await client.answer(reply, record.request_id)

    async def _stream(self, client: Client, answer: Answer, record: Record) -> None:
        pieces = cast("AsyncGenerator[bytes]", answer.rest)
        refusal: Refusal | None = Refusal(Reason.INTERRUPTED)
        self.streams.add(task := asyncio.current_task())
        try:
            async with aclosing(pieces):
                await client.stream(answer.reply, pieces, record.request_id)
            refusal = None
        except Refusal as raised:
            refusal = raised
        except Exception as error:
            refusal = _internal(error, record)
        finally:
            self.streams.discard(task)
            record.time, record.reason = datetime.now(UTC), "STREAM_ENDED"
            last_word = self._refuse(refusal, client, record).body if refusal else b""
            self._audit.list_items(record, answer.tally)
            count_items(record, answer.tally)
            self._audit.write(record)
        # Any other body is left unfinished, so that the client cannot take it for a whole one.
        if refusal is None:
            await client.end()
        elif ("content-type", sse.MEDIA_TYPE) in answer.reply.headers:
            await client.end(
                sse.Event(b"message" if client.errors else b"error", last_word).encode()
            )

    def _refuse(self, refusal: Refusal, client: Client, record: Record) -> Reply:
        record.note(refusal)
        if refusal.reason.status > Reason.INTERNAL_ERROR.status:
            self._warn(record.tenant, refusal)
        if client.errors:
            return client.errors(refusal, record.request_id)
        return render(refusal, self._envelope_for(client.request, record.tenant), record.request_id)

    def _warn(self, tenant: str | None, refusal: Refusal) -> None:
        """These are the operator's to mend, and come in floods."""
        if (tenant, refusal.reason) not in self._warned:
            self._warned[tenant, refusal.reason] = True
            cause = f" ({refusal.__cause__})" if refusal.__cause__ else ""
            log.warning("%s%s%s", f"tenant {tenant}: " if tenant else "", refusal, cause)

    def _envelope_for(self, request: Request, tenant: str | None) -> Envelope:
        """Before the tenant is known, the path is the best guess at which client is calling."""
        profiles = list(self._deployment.profiles.values())
        with suppress(Refusal):
            path = path_segments(request.raw_path)
            if path[0] in own_routes.PREFIXES:
                return own_routes.ENVELOPE
            profiles.sort(key=lambda profile: profile.table.find(request.method, path) is None)
        if tenant in self._tenants:
            return self._tenants[tenant].backends[0].profile.document.envelope
        return profiles[0].document.envelope


def _telling_of_redaction(reply: Reply, record: Record) -> Reply:
    removed = record.redacted if record.redaction == "redact" else {}
    count = sum(removed.values()) + sum(record.redacted_in_reply.values())
    headers = [*reply.headers, ("x-memwarden-redacted", str(count))]
    headers += [("x-memwarden-skipped", str(record.skipped))] if record.skipped else []
    return replace(reply, headers=headers)


def _internal(error: Exception, record: Record) -> Refusal:
    # An exception's text may quote a request or a reply, so only its type is logged.
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("request %s: %s at\n%s", record.request_id, type(error).__name__, where)
    return Refusal(Reason.INTERNAL_ERROR)


def _is_allowed_read(record: Record) -> bool:
    return record.decision == "allow" and bool(record.action and record.action.changes_nothing)
