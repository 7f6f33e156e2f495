"""What a deployment would do with a request. The same judge, rewrite and filter, and no send."""

import dataclasses
from contextlib import ExitStack
from functools import partial

from msgspec import Struct

from memwarden.audit import Record
from memwarden.cache.versions import Versions
from memwarden.directory.interface import Connection
from memwarden.gateway import own_routes
from memwarden.gateway.admission import Admission
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.judge import Crossing, Judge
from memwarden.gateway.mcp.catalogue import callable_tools
from memwarden.gateway.mcp.endpoint import call_in, is_conversation
from memwarden.gateway.mcp.resource import ProtectedResource
from memwarden.gateway.promotions import is_asked_for
from memwarden.gateway.read_only import Gap, LookupsOnly, Unknowable
from memwarden.gateway.tenants import Backend, Tenant, connect_backends, connect_tenants
from memwarden.gateway.transport import Transport
from memwarden.identity.caller import Caller
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.identity.standing import Standing
from memwarden.policy.model import Actor, Relation, Resource
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Parsed
from memwarden.profiles.request import Call, decode_body, parse_call, to_outbound
from memwarden.profiles.route import Route
from memwarden.profiles.terms import RPC, Pattern
from memwarden.refusal import Refusal
from memwarden.state.database import Database
from memwarden.wire.fields import Message
from memwarden.wire.http import Outbound, Request, path_segments
from memwarden.wire.jsonrpc import Rpc, read_rpc


class Rehearsal(Struct):
    """Filled in as far as the request gets."""

    record: Record
    actor: Actor | None = None
    facts: dict[Resource, dict[Relation, bool]] = {}  # with the relations that the decision needed
    door: Pattern | None = None  # the HTTP route; for a tool, its endpoint
    is_conversation: bool = False  # of MCP's own messages
    forwarding: Forwarding | None = None  # once it has been rewritten, and would be sent
    tally: Tally | None = None  # once a reply has been filtered
    gap: Gap | None = None


class Script:
    """Stands in for the kernel's part. This one has no reply, so a rehearsal ends at the send."""

    def connection(self, tenant: Tenant) -> Connection:
        """Where facts come from."""
        return tenant.connection

    async def reply(self, forwarding: Forwarding) -> Parsed:
        raise Unknowable(Gap.NO_REPLY)

    def tools(self) -> list[str]:
        """The names in an MCP server's list."""
        raise Unknowable(Gap.NO_REPLY)


class Stage:
    """A deployment whose kernels can only be asked."""

    def __init__(
        self,
        deployment: Deployment,
        database: Database,
        *,
        kernels_of: Deployment | None = None,
        may_mint_keys: bool = False,
    ) -> None:
        """Look-ups go only to addresses that `kernels_of` names too."""
        self.deployment = deployment
        self._settings = settings = deployment.settings
        upstreams = (kernels_of or deployment).settings.upstreams.values()
        admin_keys = {each.admin_key.value for each in settings.tenants.values() if each.admin_key}
        connect = partial(
            LookupsOnly,
            addresses={each.address for each in upstreams},
            admin_keys=() if may_mint_keys else admin_keys,
        )
        self._database, self._backends = database, connect_backends(deployment, connect)
        self._versions = Versions(self._database, 0)
        self._tenants = connect_tenants(deployment, self._backends, self._database, self._versions)
        self._admission = Admission(deployment, self._tenants, self._database, self._versions)
        self._resource = ProtectedResource(settings, deployment.profiles.values())

    async def close(self) -> None:
        for tenant in self._tenants.values():
            await tenant.connection.close()
        for backend in self._backends.values():
            await backend.upstream.close()
        self._database.close()

    async def rehearse(
        self,
        rehearsal: Rehearsal,
        request: Request,
        body: bytes | None,
        script: Script,
        caller: Caller | None = None,
    ) -> None:
        """A body of None was never read. A `caller` is taken in place of any credential."""
        record = rehearsal.record
        try:
            path = path_segments(request.raw_path)
            if self._is_public(request, path, record):
                record.decision, record.reason = "allow", "PUBLIC"
                return
            standing = await self._identify(request, caller, record)
            if path[0] in own_routes.PREFIXES:
                raise Unknowable(Gap.OWN_ROUTE)
            if standing.caller.rung == SHARED_BEARER:
                raise Unknowable(Gap.SHARED_BEARER)
            await self._call(rehearsal, standing, request, body, script)
        except Refusal as refusal:
            record.note(refusal)
        except Unknowable as unknowable:
            rehearsal.gap = unknowable.gap

    def _is_public(self, request: Request, path: tuple[str, ...], record: Record) -> bool:
        if self._resource.metadata(request, path):
            record.route = "GET /.well-known/oauth-protected-resource"
            return True
        if self._resource.is_endpoint(request.method, path):
            self._resource.check_origin(request)
        for backend in self._backends.values():
            if (found := backend.profile.table.find(request.method, path)) and found[0].public:
                record.route = found[0].pattern.text
                return True
        return False

    async def _identify(self, request: Request, caller: Caller | None, record: Record) -> Standing:
        if caller:
            await self._versions.catch_up()
            return await self._admission.admit(caller, request, record)
        return await self._admission.identify(request, record)

    async def _call(
        self,
        rehearsal: Rehearsal,
        standing: Standing,
        request: Request,
        body: bytes | None,
        script: Script,
    ) -> None:
        async def intercept(forwarding: Forwarding) -> Parsed:
            rehearsal.forwarding = forwarding
            return await script.reply(forwarding)

        record = rehearsal.record
        tenant, actor = await self._admission.place(standing, request, record, changing=False)
        rehearsal.actor = actor
        connection = script.connection(tenant)
        tenant = dataclasses.replace(tenant, connection=connection, intercept=intercept)
        backend, call, rpc = self._read(rehearsal, tenant, standing, request, body)

        judge = Judge(self._settings.policy, tenant, backend, actor, call, record)
        record.action, record.thread = call.route.action, call.thread
        rehearsal.facts = judge.consulted
        await self._admission.settle_channel(standing, judge, call, request, changing=False)
        try:
            resources = await judge.authorize(call)
        except Crossing:
            route = call.route
            if not is_asked_for(request) or route.rule.stream or not route.pattern.is_http:
                raise
            await judge.require_confirmable(call)
            await tenant.scrubber.request(call, judge.actor, record)
            record.reason = "PROMOTION_PENDING"
            return

        if not rehearsal.is_conversation:
            transport = _Packer(self._settings, ExitStack())
            transport.door = rehearsal.door
            rehearsal.tally = (
                await Forwarding(judge, backend, call, resources, transport).run()
            ).tally
        elif rpc and rpc.id is not None and rpc.method:
            record.route = f"{RPC} {rpc.method}"
            if rpc.method == "tools/list":
                listed, tally = {"tools": [{"name": name} for name in script.tools()]}, Tally()
                table = backend.profile.table
                await callable_tools(listed, table, judge, call.route, resources, tally)
                rehearsal.tally = tally

    def _read(
        self,
        rehearsal: Rehearsal,
        tenant: Tenant,
        standing: Standing,
        request: Request,
        body: bytes | None,
    ) -> tuple[Backend, Call, Rpc | None]:
        record, depth = rehearsal.record, self._settings.limits.json_depth
        backend, door, variables = tenant.match(request.method, path_segments(request.raw_path))
        backend = tenant.backend_for(standing.identity, backend)
        rehearsal.door, record.route = door.pattern, door.pattern.text
        door.require_open()
        if body is None:
            raise Unknowable(Gap.BODY_UNREAD)
        backend.body_limit.enforce(len(body))
        if not door.is_mcp:
            return backend, parse_call(door, variables, request, body, depth), None
        rpc = read_rpc(decode_body(body, depth), request) if request.method == "POST" else None
        if rpc and not is_conversation(rpc):
            return (
                backend,
                call_in(rpc, backend.profile.table, variables, request, depth, record),
                rpc,
            )
        rehearsal.is_conversation = True
        return backend, parse_call(door, variables, request, b"", depth), rpc


class _Packer(Transport):
    """A tool has no path of its own, and goes by its endpoint's."""

    door: Pattern | None = None

    def pack(self, route: Route, message: Message) -> Outbound:
        return to_outbound(route, message, self.door)
