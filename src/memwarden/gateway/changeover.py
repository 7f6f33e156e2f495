"""Calls with the old shared bearer. They pass unfiltered, and are judged only for the audit log."""

from contextlib import nullcontext
from urllib.parse import quote, urlencode

from msgspec.structs import replace

from memwarden.audit import AuditLog, Record
from memwarden.config.settings import Settings
from memwarden.gateway.client import Client
from memwarden.gateway.judge import Judge
from memwarden.gateway.scopes import scopes_written
from memwarden.gateway.tenants import Backend, Tenant
from memwarden.identity.kernel_key import Door
from memwarden.identity.user_tokens import PREFIX
from memwarden.policy.model import Actor, Key
from memwarden.profiles.request import Call, parse_call
from memwarden.profiles.route import Endpoint
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Headers, Outbound, Reply, Request, is_id, query_pairs


class Changeover:
    def __init__(
        self, settings: Settings, tenants: dict[str, Tenant], doors: list[Door], audit: AuditLog
    ) -> None:
        self._settings, self._tenants, self._doors, self._audit = settings, tenants, doors, audit

    async def answer(self, path: tuple[str, ...], client: Client, record: Record) -> Reply:
        request = client.request
        door = self._door(request)
        tenant = self._tenants[door.tenant]
        record.tenant = tenant.name
        backend, endpoint, variables = tenant.match(request.method, path)
        record.route = endpoint.pattern.text
        if endpoint.closed and endpoint.closed.always:
            endpoint.require_open()
        if self._audit.failing:
            raise Refusal(Reason.AUDIT_FAILED)
        body = await client.read_body(backend.body_limit)

        call = None
        try:
            endpoint.require_open()
            depth = self._settings.limits.json_depth
            call = parse_call(endpoint, dict(variables), request, body, depth)
            await self._judge(door, backend, call, request, record)
        except Refusal as refusal:
            record.would_refuse, record.detail = refusal.code, refusal.detail
        record.decision, record.reason = "allow", "SHARED_BEARER"

        target = endpoint.pattern.target(variables)
        if request.raw_query:
            target += f"?{urlencode(query_pairs(request.raw_query), quote_via=quote)}"
        outbound = Outbound(request.method, target, _headers(door, request), body or None)
        scopes = scopes_written(tenant.name, (), _may_change_facts(endpoint))
        async with nullcontext() if _is_read(endpoint) else tenant.versions.changing(scopes):
            reply = await backend.upstream.send(outbound)
        relayed = backend.profile.document.envelope.headers
        return replace(reply, headers=[pair for pair in reply.headers if pair[0] in relayed])

    def _door(self, request: Request) -> Door:
        """The kernel's oldest routes take no service id."""
        for door in self._doors:
            is_default = len(self._doors) == 1 or door.tenant == self._settings.default_tenant
            unnamed = request.header(door.clients.service_header) is None
            if door.is_named_by(request) or (unnamed and is_default):
                return door
        raise Refusal(Reason.WRONG_TENANT, "the shared bearer is not admitted for this service id")

    async def _judge(
        self, door: Door, backend: Backend, call: Call, request: Request, record: Record
    ) -> None:
        """As if the caller were who they say: by their user key, or else by a field."""
        record.action = call.route.action
        key, user = request.header(door.clients.key_header), None
        if key and (user := await door.identify(key)):
            actor = Actor(door.tenant, user, key=Key(key, is_kernels=True))
        else:
            message = call.message | {"header": dict(_headers(door, request))}
            _, user = door.clients.user.first_given(message) or (None, None)
            if not (isinstance(user, str) and is_id(user)):
                raise Refusal(Reason.NO_CREDENTIAL, "the request names no user")
            actor = Actor(door.tenant, user)
        record.subject = user
        tenant = self._tenants[door.tenant]
        await Judge(self._settings.policy, tenant, backend, actor, call, record).authorize(call)


def _headers(door: Door, request: Request) -> Headers:
    clients = door.clients
    sent = {name: request.header(name) for name in (clients.key_header, *clients.headers)}
    return [
        ("content-type", "application/json"),
        (clients.service_header, door.service_id or ""),
        *((name, value) for name, value in sent.items() if value and not value.startswith(PREFIX)),
    ]


def _is_read(endpoint: Endpoint) -> bool:
    return bool(endpoint.cases) and all(route.action.changes_nothing for route in endpoint.cases)


def _may_change_facts(endpoint: Endpoint) -> bool:
    return not endpoint.cases or any(route.changes_facts for route in endpoint.cases)
