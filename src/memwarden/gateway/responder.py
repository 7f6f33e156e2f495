"""Whatever the pipeline makes of a request is recorded, and then sent.

Each request but a probe gets an audit record, and a stream one more at its end.
"""

import asyncio
import logging
import os
import traceback
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import cast

from cachetools import TTLCache
from msgspec.structs import replace
from starlette.types import Receive, Scope, Send

from memwarden.audit import AuditLog, Record
from memwarden.gateway import own_routes
from memwarden.gateway.client import Client
from memwarden.gateway.counting import count_items, count_request
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.health import Health
from memwarden.gateway.refusals import render
from memwarden.gateway.tenants import Tenant
from memwarden.lockstep import in_step
from memwarden.profiles.reply import Answer
from memwarden.profiles.schema import Envelope
from memwarden.refusal import Reason, Refusal
from memwarden.wire import sse
from memwarden.wire.http import Reply, Request, path_segments

log = logging.getLogger(__name__)

_WARN_EVERY = 60


class Responder:
    def __init__(
        self,
        deployment: Deployment,
        tenants: dict[str, Tenant],
        pipeline: Callable[[Client, Record], Awaitable[Answer]],
        health: Health,
        audit: AuditLog,
    ) -> None:
        self._deployment, self._tenants, self._pipeline = deployment, tenants, pipeline
        self._health, self._audit = health, audit
        self.streams: set[object] = set()  # the tasks whose reply has begun, and has no set end
        self._warned: TTLCache[object, bool] = TTLCache(maxsize=1000, ttl=_WARN_EVERY)

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        client = Client(scope, receive, send, self._deployment.settings.limits)
        record = Record(request_id=os.urandom(12).hex())
        if Health.is_probe(client.request):
            reply = await self._health.answer(client.request, record)
            return await client.answer(reply, record.request_id)
        with client.exits:
            try:
                answer = await self._pipeline(client, record)
                await in_step()
            except Refusal as refusal:
                answer = Answer.plain(self._refuse(refusal, client, record))
            except asyncio.CancelledError:
                reply = self._refuse(Refusal(Reason.INTERRUPTED), client, record)
                self._audit.write(record)
                await client.answer(reply, record.request_id)
                raise
            except Exception as error:
                answer = Answer.plain(self._refuse(_internal(error, record), client, record))
            answer = self._recorded(answer, client, record)
            if answer.rest:
                return await self._stream(client, answer, record)
            await in_step()
            return await client.answer(answer.reply, record.request_id)

    def _recorded(self, answer: Answer, client: Client, record: Record) -> Answer:
        record.status = answer.reply.status
        self._audit.list_items(record, answer.tally)
        if not answer.rest:
            count_items(record, answer.tally)
        # Nothing is shown unrecorded. But a write is done by now, and its client must hear so.
        if not self._audit.write(record) and _is_allowed_read(record):
            answer = Answer.plain(self._refuse(Refusal(Reason.AUDIT_FAILED), client, record))
        elif record.redaction == "redact" or record.redacted_in_reply:
            answer = replace(answer, reply=_telling_of_redaction(answer.reply, record))
        count_request(record)
        return answer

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
