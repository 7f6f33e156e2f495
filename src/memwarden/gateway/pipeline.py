"""The way of a request. Each step either raises a refusal or hands its result to the next."""

from memwarden.audit import AuditLog, Record
from memwarden.config.settings import Settings
from memwarden.gateway import own_routes
from memwarden.gateway.admission import Admission
from memwarden.gateway.arrival import Arrival, Inbound
from memwarden.gateway.changeover import Changeover
from memwarden.gateway.client import Client
from memwarden.gateway.dispatch import Dispatcher
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.judge import Judge
from memwarden.gateway.mcp.endpoint import McpEndpoint
from memwarden.gateway.mcp.errors import RpcErrors
from memwarden.gateway.own_routes import OwnRoutes
from memwarden.gateway.public_routes import PublicRoutes
from memwarden.gateway.quotas import Quotas
from memwarden.gateway.tenants import Tenant
from memwarden.gateway.transport import Transport
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.identity.standing import Standing
from memwarden.lockstep import in_step
from memwarden.policy.model import Resource
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import parse_call
from memwarden.refusal import Refusal
from memwarden.state.database import Database


class Pipeline:
    def __init__(
        self,
        settings: Settings,
        tenants: dict[str, Tenant],
        admission: Admission,
        own: OwnRoutes,
        database: Database,
        audit: AuditLog,
        quotas: Quotas,
    ) -> None:
        self._settings, self._admission, self._own_routes = settings, admission, own
        doors = [door for tenant in tenants.values() if (door := tenant.door())]
        shared = [door for door in doors if settings.auth.admits_shared_bearer(door.tenant)]
        backends = {
            backend.upstream.name: backend for each in tenants.values() for backend in each.backends
        }
        self._public_routes = PublicRoutes(backends.values(), settings)
        self._quotas = quotas
        self._changeover = Changeover(settings, tenants, shared, audit)
        self._dispatcher = Dispatcher(settings, admission, audit)
        self._mcp = McpEndpoint(settings, database, admission, self._dispatcher)

    async def run(self, client: Client, record: Record) -> Answer:
        """Whatever comes of this, the `Responder` records it and then replies."""
        path = client.parse_head()
        if page := await self._public_routes.public_page(path, client, record):
            return Answer.plain(page)
        standing = await self._admission.identify(client.request, record)
        if path[0] in own_routes.PREFIXES:
            return Answer.plain(await self._own_routes.answer(path, standing, client, record))
        if standing.caller.rung == SHARED_BEARER:
            return Answer.plain(await self._changeover.answer(path, client, record))

        arrival = await self._match_route(path, standing, client, record)
        inbound = await self._parse_call(arrival)
        judge = await self._admission.judge_for(arrival, inbound.call)
        try:
            with client.while_connected():
                resources = await judge.authorize(inbound.call)  # look up facts, and decide
        except Refusal as refusal:
            return await self._dispatcher.in_spite_of(refusal, arrival, inbound, judge)
        forwarding = await _rewrite(arrival, inbound, judge, resources)
        return await inbound.respond(arrival, forwarding)  # from the cache, or forward and filter

    async def _match_route(
        self, path: tuple[str, ...], standing: Standing, client: Client, record: Record
    ) -> Arrival:
        await in_step()
        tenant, actor = await self._admission.place(standing, client.request, record)
        if client.watch is not None:
            tenant = client.watch(tenant, actor)
        self._quotas.admit(actor, client.exits)
        backend, endpoint, variables = tenant.match(client.request.method, path)
        backend = tenant.backend_for(standing.identity, backend)
        record.route = endpoint.pattern.text
        endpoint.require_open()
        return Arrival(client, record, standing, tenant, actor, backend, endpoint, variables)

    async def _parse_call(self, arrival: Arrival) -> Inbound:
        await in_step()
        client, endpoint, settings = arrival.client, arrival.endpoint, self._settings
        if endpoint.is_mcp and isinstance(client.errors, RpcErrors):
            body = await client.read_body(arrival.backend.body_limit)
            return await self._mcp.read(arrival, body, client.errors)
        client.errors, arrival.record.action = None, endpoint.cases[0].action
        request, body = client.request, await client.read_body(arrival.backend.body_limit)
        await in_step()
        call = parse_call(endpoint, arrival.variables, request, body, settings.limits.json_depth)
        transport = Transport(settings, client.exits, request.trace())
        return Inbound(call, transport, self._dispatcher.send)


async def _rewrite(
    arrival: Arrival, inbound: Inbound, judge: Judge, resources: list[Resource]
) -> Forwarding:
    await in_step()
    return Forwarding(judge, arrival.backend, inbound.call, resources, inbound.transport)
