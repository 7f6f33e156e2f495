"""A well-formed call from a known caller: judged, then read through the cache or written once."""

from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from memwarden.audit import AuditLog, Record
from memwarden.config.settings import Settings
from memwarden.gateway.admission import Admission
from memwarden.gateway.authorize import Crossing, Judge
from memwarden.gateway.client import Client
from memwarden.gateway.courier import Courier
from memwarden.gateway.errand import Errand
from memwarden.gateway.promotions import hold_for_promotion, is_asked_for
from memwarden.gateway.repeats import Repeatable
from memwarden.gateway.replies import Replies
from memwarden.gateway.streams import Stream
from memwarden.gateway.tenants import Face, Tenant
from memwarden.identity.standing import Standing
from memwarden.policy.model import Action, Actor
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json


@dataclass(frozen=True, slots=True)
class Arrival:
    """A request whose caller, tenant and kernel are known."""

    client: Client
    record: Record
    standing: Standing
    tenant: Tenant
    actor: Actor
    face: Face


class Dispatcher:
    def __init__(self, settings: Settings, admission: Admission, audit: AuditLog) -> None:
        self._settings, self._admission, self._audit = settings, admission, audit
        self._replies = Replies(settings.cache)

    async def run(self, arrival: Arrival, call: Call, body: bytes, courier: Courier) -> Answer:
        judge, courier.trace = await self._judge(arrival, call), arrival.client.request.trace()
        if call.route.action.changes_nothing:
            return await self._read(arrival, judge, call, courier)
        return await self._write(arrival, judge, call, body, courier)

    async def allow(self, arrival: Arrival, call: Call) -> Errand:
        """For a caller that sends it by itself."""
        judge, courier = (
            await self._judge(arrival, call),
            Courier(self._settings, arrival.client.exits),
        )
        return Errand(judge, arrival.face, call, await judge.authorize(call), courier)

    def guarded(self, answer: Answer, errand: Errand, client: Client) -> Answer:
        if answer.rest is None:
            return answer
        stream = Stream(errand, self._admission, client.request)
        return replace(answer, rest=stream.pieces(answer.rest))

    async def _judge(self, arrival: Arrival, call: Call) -> Judge:
        record = arrival.record
        record.action, record.thread = call.route.action, call.thread
        judge = Judge(
            self._settings.policy, arrival.tenant, arrival.face, arrival.actor, call, record
        )
        await judge.enter_channel_of(call)
        await self._admission.hold_to_channel(arrival.standing, judge.actor, arrival.client.request)
        return judge

    async def _read(self, arrival: Arrival, judge: Judge, call: Call, courier: Courier) -> Answer:
        with arrival.client.while_connected():
            errand = Errand(judge, arrival.face, call, await judge.authorize(call), courier)
            answer, hit = await self._replies.read(errand)
        arrival.record.cache = cache = "hit" if hit else "miss"
        reply = replace(answer.reply, headers=[*answer.reply.headers, ("x-memwarden-cache", cache)])
        return self.guarded(replace(answer, reply=reply), errand, arrival.client)

    async def _write(
        self, arrival: Arrival, judge: Judge, call: Call, body: bytes, courier: Courier
    ) -> Answer:
        """It is seen through even if its client leaves, so that its outcome is known."""
        client, request = arrival.client, arrival.client.request
        repeatable = Repeatable.of(arrival.tenant.database, judge.actor, call, request, body)
        try:
            with client.while_connected():
                errand = Errand(judge, arrival.face, call, await judge.authorize(call), courier)
        except Crossing as crossing:
            if not is_asked_for(request):
                raise
            self._require_audit()
            # It waits in the state, and an admin may read it there.
            if (await arrival.tenant.scrubber.request(call, judge.actor, judge.record)).counts:
                body = strict_json.encode(call.message["body"]) if body else body
            key, standing = repeatable.digest if repeatable else None, arrival.standing
            return Answer.plain(
                await hold_for_promotion(crossing.scope, standing, judge, call, request, body, key)
            )
        except Refusal as refusal:
            was_deleted = refusal.reason is Reason.NOT_FOUND and call.route.action is Action.DELETE
            if was_deleted and repeatable and (answer := await repeatable.after_deletion(judge)):
                judge.record.decision, judge.record.reason = "allow", "REPEATED"
                return answer
            raise
        self._require_audit()
        send = partial(self._send, errand, client)
        if call.route.rule.stream and not repeatable:
            with client.while_connected():  # it may take minutes, and nobody will ask for it again
                return await send()
        return await (repeatable.once(errand, send) if repeatable else send())

    async def _send(self, errand: Errand, client: Client) -> Answer:
        return self.guarded(await errand.run(), errand, client)

    def _require_audit(self) -> None:
        if self._audit.failing:
            raise Refusal(Reason.AUDIT_FAILED)
