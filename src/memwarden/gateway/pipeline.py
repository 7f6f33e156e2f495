"""The way of a request. Each step either raises a refusal or hands its result to the next."""

from functools import partial

from msgspec.structs import replace

from memwarden.audit import AuditLog, Record
from memwarden.cache.versions import Versions
from memwarden.config.settings import Settings
from memwarden.gateway import own_routes
from memwarden.gateway.admission import Admission
from memwarden.gateway.authorize import Crossing, Judge
from memwarden.gateway.changeover import Changeover
from memwarden.gateway.client import Client
from memwarden.gateway.entrances import Entrances
from memwarden.gateway.errand import Errand
from memwarden.gateway.own_routes import OwnRoutes
from memwarden.gateway.promotions import hold_for_promotion, is_asked_for
from memwarden.gateway.repeats import Repeatable
from memwarden.gateway.replies import Replies
from memwarden.gateway.streams import Stream
from memwarden.gateway.tenants import Face, Tenant
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.identity.standing import Standing
from memwarden.policy.model import Action
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call, parse_call
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.wire.http import Reply, path_segments


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        tenants: dict[str, Tenant],
        admission: Admission,
        own: OwnRoutes,
        database: Database,
        versions: Versions,
        audit: AuditLog,
    ) -> None:
        self._settings, self._admission, self._own_routes = settings, admission, own
        self._database, self._versions, self._audit = database, versions, audit
        doors = [door for tenant in tenants.values() if (door := tenant.door())]
        shared = [door for door in doors if settings.auth.admits_shared_bearer(door.tenant)]
        faces = {face.upstream.name: face for each in tenants.values() for face in each.faces}
        self._entrances = Entrances(faces.values(), settings.limits)
        self._changeover = Changeover(settings, tenants, shared, audit)
        self._replies = Replies(settings.cache)

    async def run(self, client: Client, record: Record) -> Answer:
        request, admission = client.request, self._admission
        client.check_head()
        path = path_segments(request.raw_path)
        if page := await self._entrances.admit(path, client, record):
            return _plain(page)
        await self._versions.catch_up()
        standing = await admission.identify(request, record)
        if path[0] in own_routes.PREFIXES:
            return _plain(await self._own_routes.answer(path, standing, client, record))
        if standing.caller.rung == SHARED_BEARER:
            return _plain(await self._changeover.answer(path, client, record))
        tenant, actor = await admission.place(standing, request, record)
        face, call = await self._read_call(tenant, path, client, record)

        judge = Judge(self._settings.policy, tenant, face, actor, call, record)
        await judge.enter_channel_of(call)
        await admission.hold_to_channel(standing, judge.actor, request)
        if call.route.action.changes_nothing:
            return await self._read(judge, face, call, client)
        return await self._write(standing, judge, face, call, client)

    async def _read(self, judge: Judge, face: Face, call: Call, client: Client) -> Answer:
        with client.while_connected():
            errand = await self._allowed(judge, face, call, client)
            answer, hit = await self._replies.read(errand)
        judge.record.cache = cache = "hit" if hit else "miss"
        reply = replace(answer.reply, headers=[*answer.reply.headers, ("x-memwarden-cache", cache)])
        return self._guarded(replace(answer, reply=reply), errand, client)

    async def _write(
        self, standing: Standing, judge: Judge, face: Face, call: Call, client: Client
    ) -> Answer:
        """It is seen through even if its client leaves, so that its outcome is known."""
        request, body = client.request, await client.read_body(face.body_limit)
        repeatable = Repeatable.of(self._database, judge.actor, call, request, body)
        try:
            with client.while_connected():
                errand = await self._allowed(judge, face, call, client)
        except Crossing as crossing:
            if not is_asked_for(request):
                raise
            self._require_audit()
            key = repeatable.digest if repeatable else None
            promote = hold_for_promotion(crossing.scope, standing, judge, call, request, body, key)
            return _plain(await promote)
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

    async def _allowed(self, judge: Judge, face: Face, call: Call, client: Client) -> Errand:
        return Errand(judge, face, call, await judge.authorize(call), self._settings, client.exits)

    async def _send(self, errand: Errand, client: Client) -> Answer:
        return self._guarded(await errand.run(), errand, client)

    def _guarded(self, answer: Answer, errand: Errand, client: Client) -> Answer:
        if answer.rest is None:
            return answer
        return replace(
            answer, rest=Stream(errand, self._admission, client.request).pieces(answer.rest)
        )

    def _require_audit(self) -> None:
        if self._audit.failing:
            raise Refusal(Reason.AUDIT_FAILED)

    async def _read_call(
        self, tenant: Tenant, path: tuple[str, ...], client: Client, record: Record
    ) -> tuple[Face, Call]:
        face, endpoint, variables = tenant.match(client.request.method, path)
        record.route = endpoint.pattern.text
        endpoint.require_open()
        record.action = endpoint.cases[0].action
        body = await client.read_body(face.body_limit)
        call = parse_call(
            endpoint, variables, client.request, body, self._settings.limits.json_depth
        )
        record.action, record.thread = call.route.action, call.thread
        return face, call


def _plain(reply: Reply) -> Answer:
    return Answer(reply, reply.status < 300, Tally())
