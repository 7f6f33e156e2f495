"""The way of a request. Each step either raises a refusal or hands its result to the next."""

from msgspec.structs import replace

from memwarden.admin.accounts import Accounts
from memwarden.audit import AuditLog, Record
from memwarden.cache.versions import Versions
from memwarden.gateway import own_routes
from memwarden.gateway.authorize import Judge
from memwarden.gateway.changeover import Changeover
from memwarden.gateway.client import Client
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.entrances import Entrances
from memwarden.gateway.errand import Errand
from memwarden.gateway.own_routes import OwnRoutes
from memwarden.gateway.replies import Replies
from memwarden.gateway.tenants import Face, Tenant
from memwarden.identity.ladder import Ladder
from memwarden.identity.people import People
from memwarden.identity.root import ROOT
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.identity.standing import Registrar, Standing
from memwarden.policy.model import Actor
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call, parse_call
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.wire.http import Reply, Request, path_segments


class Pipeline:
    def __init__(
        self,
        deployment: Deployment,
        tenants: dict[str, Tenant],
        database: Database,
        versions: Versions,
        audit: AuditLog,
    ) -> None:
        settings = self._settings = deployment.settings
        self._tenants, self._versions, self._audit = tenants, versions, audit
        people = People(database, versions)
        doors = [door for tenant in tenants.values() if (door := tenant.door())]
        shared = [door for door in doors if settings.auth.admits_shared_bearer(door.tenant)]
        has_users = {name: deployment.has_directory(name) for name in tenants}
        faces = {face.upstream.name: face for each in tenants.values() for face in each.faces}
        self._entrances = Entrances(faces.values(), settings.limits)
        self._ladder = Ladder(settings.auth, people, doors)
        self._registrar = Registrar(people, has_users, settings.default_tenant)
        self._own_routes = OwnRoutes(Accounts(settings, database), self._registrar, audit)
        self._changeover = Changeover(settings, tenants, shared, audit)
        self._replies = Replies(settings.cache)

    async def run(self, client: Client, record: Record) -> Reply:
        client.check_head()
        path = path_segments(client.request.raw_path)
        if page := await self._entrances.admit(path, client, record):
            return page
        await self._versions.catch_up()
        standing = await self._identify(client.request, record)
        if path[0] in own_routes.PREFIXES:
            return await self._own_routes.answer(path, standing, client, record)
        if standing.caller.rung == SHARED_BEARER:
            return await self._changeover.answer(path, client, record)
        tenant, actor = await self._place(standing, client.request, record)
        face, call = await self._read_call(tenant, path, client, record)

        with client.while_connected():
            judge = Judge(self._settings.policy, tenant, face, actor, call, record)
            resources = await judge.authorize(call)
            errand = Errand(judge, face, call, resources, self._settings.limits)
            if call.route.action.changes_nothing:
                answer, hit = await self._replies.read(errand)
                return self._deliver(answer, "hit" if hit else "miss", record)

        # A write is seen through even if its client leaves, so that its outcome is known.
        if self._audit.failing:
            raise Refusal(Reason.AUDIT_FAILED)
        return self._deliver(await errand.run(), None, record)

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

    async def _place(
        self, standing: Standing, request: Request, record: Record
    ) -> tuple[Tenant, Actor]:
        if standing.caller.rung == ROOT:
            raise Refusal(Reason.ROOT_NOT_ALLOWED)
        actor = await self._registrar.actor(standing, request.header("x-memory-tenant"))
        tenant = self._tenants[actor.tenant]
        record.tenant = tenant.name
        # To ignore it would show a person's private memory to the group that they ask in.
        if request.header_values("x-memory-channel"):
            record.channel = request.label("x-memory-channel")
            raise Refusal(Reason.NOT_IN_CHANNEL, "there are no channels; leave out the header")
        if tenant.config.create_users:
            await tenant.connection.enrol(actor.user, standing.name)
        return tenant, actor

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

    def _deliver(self, answer: Answer, cache: str | None, record: Record) -> Reply:
        self._audit.list_items(record, answer.tally)
        record.cache = cache
        if cache is None:
            return answer.reply
        return replace(answer.reply, headers=[*answer.reply.headers, ("x-memwarden-cache", cache)])
