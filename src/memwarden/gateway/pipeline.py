"""The way of a request. Each step either raises a refusal or hands its result to the next."""

from memwarden.audit import AuditLog, Record
from memwarden.cache.versions import Versions
from memwarden.config.settings import Settings
from memwarden.gateway import own_routes
from memwarden.gateway.admission import Admission
from memwarden.gateway.changeover import Changeover
from memwarden.gateway.client import Client
from memwarden.gateway.courier import Courier
from memwarden.gateway.dispatch import Arrival, Dispatcher
from memwarden.gateway.entrances import Entrances
from memwarden.gateway.mcp.endpoint import McpEndpoint
from memwarden.gateway.mcp.errors import RpcErrors
from memwarden.gateway.mcp.resource import ProtectedResource
from memwarden.gateway.own_routes import OwnRoutes
from memwarden.gateway.quotas import Quotas
from memwarden.gateway.tenants import Tenant
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import parse_call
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
        self._versions, self._quotas = versions, Quotas(settings)
        doors = [door for tenant in tenants.values() if (door := tenant.door())]
        shared = [door for door in doors if settings.auth.admits_shared_bearer(door.tenant)]
        faces = {face.upstream.name: face for each in tenants.values() for face in each.faces}
        self._entrances = Entrances(faces.values(), settings.limits)
        self._resource = ProtectedResource(settings, (face.profile for face in faces.values()))
        self._changeover = Changeover(settings, tenants, shared, audit)
        self._dispatcher = Dispatcher(settings, admission, audit)
        self._mcp = McpEndpoint(settings, database, self._dispatcher)

    async def run(self, client: Client, record: Record) -> Answer:
        request = client.request
        client.check_head()
        path = path_segments(request.raw_path)
        if page := await self._before_signing_in(path, client, record):
            return Answer.plain(page)
        await self._versions.catch_up()
        standing = await self._admission.identify(request, record)
        if path[0] in own_routes.PREFIXES:
            return Answer.plain(await self._own_routes.answer(path, standing, client, record))
        if standing.caller.rung == SHARED_BEARER:
            return Answer.plain(await self._changeover.answer(path, client, record))
        tenant, actor = await self._admission.place(standing, request, record)
        if client.watch is not None:
            tenant = client.watch(tenant, actor)
        self._quotas.admit(actor, client.exits)

        face, endpoint, variables = tenant.match(request.method, path)
        arrival = Arrival(
            client, record, standing, tenant, actor, tenant.face_for(standing.identity, face)
        )
        record.route = endpoint.pattern.text
        endpoint.require_open()
        if endpoint.is_mcp and isinstance(client.errors, RpcErrors):
            return await self._mcp.answer(arrival, endpoint, variables, client.errors)
        client.errors, record.action = None, endpoint.cases[0].action
        body = await client.read_body(face.body_limit)
        call = parse_call(endpoint, variables, request, body, self._settings.limits.json_depth)
        return await self._dispatcher.run(
            arrival, call, body, Courier(self._settings, client.exits)
        )

    async def _before_signing_in(
        self, path: tuple[str, ...], client: Client, record: Record
    ) -> Reply | None:
        request, resource = client.request, self._resource
        if metadata := resource.metadata(request, path):
            record.route = "GET /.well-known/oauth-protected-resource"
            record.decision, record.reason = "allow", "PUBLIC"
            return metadata
        if resource.is_endpoint(request.method, path):
            client.errors = RpcErrors(resource.challenge(path))
            resource.check_origin(request)
        return await self._entrances.admit(path, client, record)
