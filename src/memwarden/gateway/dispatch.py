"""An allowed call: read through the cache, or written once."""

from functools import partial

from msgspec.structs import replace

from memwarden.audit import AuditLog
from memwarden.config.settings import Settings
from memwarden.gateway.admission import Admission
from memwarden.gateway.arrival import Arrival, Inbound
from memwarden.gateway.client import Client
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.idempotency import Repeatable
from memwarden.gateway.judge import Crossing, Judge
from memwarden.gateway.promotions import hold_for_promotion, is_asked_for
from memwarden.gateway.reply_cache import ReplyCache
from memwarden.gateway.streams import Stream
from memwarden.lockstep import in_step
from memwarden.policy.model import Action
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call, drop_credentials
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.http import Reply, query_string


class Dispatcher:
    def __init__(self, settings: Settings, admission: Admission, audit: AuditLog) -> None:
        self._admission, self._audit = admission, audit
        self._replies = ReplyCache(settings.cache)

    async def send(self, arrival: Arrival, forwarding: Forwarding) -> Answer:
        client = arrival.client
        if not forwarding.route.is_read:
            return await self._write(forwarding, client)
        await in_step()
        key = self._replies.key_for(forwarding)
        answer, cache = self._replies.stored(key) if key else None, "hit"
        if answer is None:
            with client.while_connected():
                answer = await (self._replies.fetch(key, forwarding) if key else forwarding.run())
            cache = "miss"
        arrival.record.cache = cache
        reply = answer.reply
        reply = Reply(reply.status, [*reply.headers, ("x-memwarden-cache", cache)], reply.body)
        return self.guarded(replace(answer, reply=reply), forwarding, client)

    def guarded(self, answer: Answer, forwarding: Forwarding, client: Client) -> Answer:
        """A stream goes on only while its caller may have it."""
        if answer.rest is None:
            return answer
        stream = Stream(forwarding, self._admission, client.request)
        return replace(answer, rest=stream.pieces(answer.rest))

    async def in_spite_of(
        self, refusal: Refusal, arrival: Arrival, inbound: Inbound, judge: Judge
    ) -> Answer:
        """A refused write may wait as a promotion, or repeat a delete. Or else this raises."""
        call, request = inbound.call, arrival.client.request
        repeatable = Repeatable.of(arrival.tenant.database, judge.actor, call, request)
        if isinstance(refusal, Crossing) and is_asked_for(request) and not call.route.is_read:
            key = repeatable.digest if repeatable else None
            return Answer.plain(await self._hold(refusal, arrival, call, judge, key))
        was_deleted = refusal.reason is Reason.NOT_FOUND and call.route.action is Action.DELETE
        if was_deleted and repeatable and (answer := await repeatable.after_deletion(judge)):
            judge.record.decision, judge.record.reason = "allow", "REPEATED"
            return inbound.transport.addressed(answer)
        raise refusal

    async def _hold(
        self, crossing: Crossing, arrival: Arrival, call: Call, judge: Judge, key: bytes | None
    ) -> Reply:
        self._require_audit()
        body, request = call.raw_body, arrival.client.request
        # It waits in the state, where an admin or a read-only token may read it.
        had_credentials = drop_credentials(call, judge.actor)
        if await arrival.tenant.scrubber.held(call, judge.actor, judge.record) or had_credentials:
            body = strict_json.encode(call.message["body"]) if body else body
            query = query_string(call.message.get("query", {}))
            request = replace(request, raw_query=query.encode())
        return await hold_for_promotion(
            crossing.scope, arrival.standing, judge, call, request, body, key
        )

    async def _write(self, forwarding: Forwarding, client: Client) -> Answer:
        """It is seen through even if its client leaves, so that its outcome is known."""
        database, call = forwarding.tenant.database, forwarding.call_made
        repeatable = Repeatable.of(database, forwarding.actor, call, client.request)
        self._require_audit()
        send = partial(self._run, forwarding, client)
        if call.route.rule.stream and not repeatable:
            with client.while_connected():  # it may take minutes, and nobody will ask for it again
                return await send()
        return await (repeatable.once(forwarding, send) if repeatable else send())

    async def _run(self, forwarding: Forwarding, client: Client) -> Answer:
        return self.guarded(await forwarding.run(), forwarding, client)

    def _require_audit(self) -> None:
        if self._audit.failing:
            raise Refusal(Reason.AUDIT_FAILED)
