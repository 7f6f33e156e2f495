"""The way of a request. Each step either raises a refusal or hands its result to the next."""

from msgspec.structs import replace

from memwarden.admin.accounts import Accounts
from memwarden.audit import AuditLog, Record
from memwarden.cache.versions import Versions
from memwarden.config.settings import Settings
from memwarden.gateway import own_routes
from memwarden.gateway.authorize import Judge
from memwarden.gateway.client import Client
from memwarden.gateway.own_routes import OwnRoutes
from memwarden.gateway.relay import Errand, Relay
from memwarden.gateway.tenants import Tenant
from memwarden.identity.ladder import Ladder
from memwarden.identity.people import People
from memwarden.identity.root import ROOT
from memwarden.identity.standing import Registrar, Standing
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call, parse_call
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.wire.http import Reply, Request, path_segments


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        tenants: dict[str, Tenant],
        database: Database,
        versions: Versions,
        audit: AuditLog,
    ) -> None:
        self._settings, self._tenants, self._versions, self._audit = (
            settings,
            tenants,
            versions,
            audit,
        )
        people = People(database, versions)
        has_users = {name: bool(each.profile.document.directory) for name, each in tenants.items()}
        self._ladder = Ladder(settings.auth, people)
        self._registrar = Registrar(people, has_users, settings.default_tenant)
        self._own_routes = OwnRoutes(Accounts(settings, database), self._registrar, audit)
        self._relay = Relay(settings, versions)

    async def run(self, client: Client, record: Record) -> Reply:
        client.check_head()
        path = path_segments(client.request.raw_path)
        await self._versions.catch_up()
        standing = await self._identify(client.request, record)
        if path[0] in own_routes.PREFIXES:
            return await self._own_routes.answer(path, standing, client, record)
        judge = await self._judge_for(standing, client.request, record)
        call = await self._read_call(judge.tenant, path, client, record)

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

    async def _identify(self, request: Request, record: Record) -> Standing:
        caller = await self._ladder.identify(request)
        standing = await self._registrar.standing(caller)
        record.user, record.realm, record.subject = standing.name, caller.realm, caller.id
        record.rung, record.agent = caller.rung, caller.agent
        record.token = caller.token.label if caller.token else None
        record.message_id = request.label("x-memory-message")
        if standing.person and standing.person.suspended:
            raise Refusal(Reason.SUSPENDED)
        return standing

    async def _judge_for(self, standing: Standing, request: Request, record: Record) -> Judge:
        if standing.caller.rung == ROOT:
            raise Refusal(Reason.ROOT_NOT_ALLOWED)
        actor = await self._registrar.actor(standing, request.header("x-memory-tenant"))
        record.tenant = actor.tenant
        # To ignore it would show a person's private memory to the group that they ask in.
        if request.header_values("x-memory-channel"):
            record.channel = request.label("x-memory-channel")
            raise Refusal(Reason.NOT_IN_CHANNEL, "there are no channels; leave out the header")
        return Judge(self._settings.policy, self._tenants[actor.tenant], actor)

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
