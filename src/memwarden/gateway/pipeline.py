"""The way of a request. Each step either raises a refusal or hands its result to the next."""

from msgspec.structs import replace

from memwarden.audit import AuditLog, Record
from memwarden.config.settings import Settings
from memwarden.gateway.authorize import Judge
from memwarden.gateway.client import Client
from memwarden.gateway.relay import Errand, Relay
from memwarden.gateway.tenants import Tenant
from memwarden.identity.caller import kernel_user
from memwarden.identity.ladder import Ladder
from memwarden.identity.root import ROOT
from memwarden.policy.model import Actor
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call, parse_call
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Reply, Request, path_segments


class Pipeline:
    def __init__(
        self, settings: Settings, tenants: dict[str, Tenant], relay: Relay, audit: AuditLog
    ) -> None:
        self._settings, self._tenants, self._relay, self._audit = settings, tenants, relay, audit
        self._ladder = Ladder(settings.auth)

    async def run(self, client: Client, record: Record) -> Reply:
        client.check_head()
        path = path_segments(client.request.raw_path)
        tenant, actor = await self._identify(client.request, record)
        call = await self._read_call(tenant, path, client, record)
        judge = Judge(self._settings.policy, tenant, actor)

        with client.while_connected():
            resources = await judge.authorize(call, record)
            errand = Errand(judge, call, resources)
            if call.route.action.changes_nothing:
                answer, hit = await self._relay.read(errand)
                return self._deliver(answer, "hit" if hit else "miss", record)

        # A write is seen through even if its client leaves, so that its outcome is known.
        if self._audit.failing:
            raise Refusal(Reason.AUDIT_FAILED)
        return self._deliver(await self._relay.fetch(errand), None, record)

    async def _identify(self, request: Request, record: Record) -> tuple[Tenant, Actor]:
        caller = await self._ladder.identify(request)
        record.rung, record.realm, record.user = caller.rung, caller.realm, caller.id
        default = self._settings.auth.default_tenant
        record.tenant = default if caller.tenants is None else next(iter(caller.tenants), None)
        record.agent = caller.agent
        record.channel = request.label("x-memory-channel")
        record.message_id = request.label("x-memory-message")

        if caller.rung == ROOT:
            raise Refusal(Reason.ROOT_NOT_ALLOWED)
        if record.tenant is None:
            raise Refusal(Reason.NO_TENANT, caller.tenant_source)
        tenant = self._tenants.get(record.tenant)
        if tenant is None or request.header("x-memory-tenant") not in (None, tenant.name):
            raise Refusal(Reason.WRONG_TENANT)
        # To ignore it would show a person's private memory to the group that they ask in.
        if request.header_values("x-memory-channel"):
            raise Refusal(Reason.NOT_IN_CHANNEL, "there are no channels; leave out the header")

        has_users = tenant.profile.document.directory is not None
        user = kernel_user(caller, tenant.name, kernel_has_users=has_users)
        return tenant, Actor(tenant.name, user)

    async def _read_call(
        self, tenant: Tenant, path: tuple[str, ...], client: Client, record: Record
    ) -> Call:
        route, variables = tenant.profile.match(client.request.method, path)
        record.route, record.action = route.pattern.text, route.action
        body = await client.read_body(tenant.body_limit)
        call = parse_call(route, variables, client.request, body, self._settings.limits.json_depth)
        record.thread = call.thread
        return call

    def _deliver(self, answer: Answer, cache: str | None, record: Record) -> Reply:
        self._audit.list_items(record, answer.tally)
        record.cache = cache
        if cache is None:
            return answer.reply
        return replace(answer.reply, headers=[*answer.reply.headers, ("x-memwarden-cache", cache)])
