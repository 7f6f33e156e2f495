"""The gateway's own API: `/admin/` for root, and `/memwarden/` for everyone who is signed in."""

import inspect
import re
from typing import Any

import msgspec

from memwarden import metrics
from memwarden.admin import channels, preferences, promotions, sharing
from memwarden.admin.context import RootContext
from memwarden.admin.openapi import describe_api
from memwarden.admin.operations import (
    OPERATIONS,
    Operation,
    audited_names,
    find_operation,
    table_of,
)
from memwarden.audit import AuditLog, Record
from memwarden.gateway.admission import Admission
from memwarden.gateway.client import Client
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.promotions import LiveContext, confirm_promotion
from memwarden.gateway.quotas import Quotas
from memwarden.identity.root import ROOT
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.identity.standing import Standing
from memwarden.policy.model import Action
from memwarden.profiles.request import decode_body
from memwarden.profiles.schema import Envelope
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.wire.http import BodyLimit, Reply, Request, group, query_pairs

PREFIXES = ("admin", "memwarden")
ENVELOPE = Envelope(
    refusal={"error": "{code}", "message": "{message}", "request_id": "{request_id}"}
)

_RESOURCE, _PROMOTION = "/memwarden/resources/{kind}/{id}", "/memwarden/promotions/{id}"

USER_OPERATIONS = table_of(
    Operation("GET /memwarden/resources", sharing.list_resources),
    Operation("GET /memwarden/shared-by-me", sharing.list_shared_by_me),
    Operation("GET /memwarden/shared-with-me", sharing.list_shared_with_me),
    Operation(f"GET {_RESOURCE}", sharing.show_resource),
    Operation(f"POST {_RESOURCE}/share", sharing.share),
    Operation(f"POST {_RESOURCE}/unshare", sharing.unshare),
    Operation("GET /memwarden/channels", channels.list_my_channels),
    Operation("GET /memwarden/channels/{channel}", channels.show_my_channel),
    Operation("PUT /memwarden/channels/{channel}", channels.manage_members),
    Operation("GET /memwarden/preferences", preferences.show_preferences),
    Operation("PUT /memwarden/preferences", preferences.set_preferences),
    Operation("GET /memwarden/promotions", promotions.list_promotions),
    Operation(f"GET {_PROMOTION}", promotions.show_promotion),
    Operation(f"POST {_PROMOTION}/confirm", confirm_promotion),
    Operation(f"POST {_PROMOTION}/reject", promotions.reject_promotion),
)

# Root's has room for an import of some 100,000 users.
_BODY_LIMITS = {
    "admin": BodyLimit(64 << 20, "the admin API's limit"),
    "memwarden": BodyLimit(1 << 20, "the limit under /memwarden/"),
}
_JSON_DEPTH = 10


class OwnRoutes:
    def __init__(
        self,
        deployment: Deployment,
        database: Database,
        admission: Admission,
        audit: AuditLog,
        quotas: Quotas,
    ) -> None:
        self._deployment, self._database = deployment, database
        self._admission, self._audit, self._quotas = admission, audit, quotas
        self._root = RootContext(deployment.settings, database, deployment.is_in_ledger)

    async def answer(
        self, path: tuple[str, ...], standing: Standing, client: Client, record: Record
    ) -> Reply:
        request, api = client.request, path[0]
        if api == "admin" and standing.caller.rung != ROOT:
            raise Refusal(Reason.ROOT_ONLY)
        if (request.method, path) == ("GET", ("admin", "metrics")):
            record.route, record.decision, record.reason = "GET /admin/metrics", "allow", "ROOT"
            return Reply(200, [("content-type", metrics.MEDIA_TYPE)], metrics.exposition())
        operations = OPERATIONS if api == "admin" else USER_OPERATIONS
        result: object
        if (request.method, path[1:]) == ("GET", ("openapi.json",)):
            record.route, result = f"GET /{api}/openapi.json", describe_api(api, operations)
        elif (request.method, path) == ("GET", ("memwarden", "whoami")):
            record.route, result = "GET /memwarden/whoami", await self._whoami(standing, request)
        else:
            operation, variables = find_operation(operations, request.method, path)
            record.route = operation.pattern.text
            if operation.changes_nothing:
                record.action = Action.READ  # so that nothing is shown unrecorded
            caller = self._root if api == "admin" else await self._context(standing, client, record)
            fields = await self._fields(operation, client, _BODY_LIMITS[api])
            record.resource = audited_names(variables, fields)
            result = await self._database.in_background(
                lambda: operation.perform(caller, variables, fields)
            )
            result = await result if inspect.isawaitable(result) else result
        record.decision, record.reason = "allow", "ROOT" if api == "admin" else "SIGNED_IN"
        version = getattr(result, "version", None)
        return Reply(
            200, [("etag", f'"{version}"')] if version else (), msgspec.json.encode(result)
        )

    async def _context(self, standing: Standing, client: Client, record: Record) -> LiveContext:
        caller, request = standing.caller, client.request
        if caller.rung == SHARED_BEARER:
            raise Refusal(
                Reason.BAD_CREDENTIAL, "the shared bearer is nobody's; use a person's credential"
            )
        tenant, actor = await self._admission.place(standing, request, record)
        self._quotas.admit(actor, client.exits)
        in_channel = actor.channel or await self._admission.channel_of_message(actor, request)
        return LiveContext(
            settings=self._deployment.settings,
            database=self._database,
            actor=actor,
            name=standing.name,
            kinds=self._deployment.profile_of(tenant.name).document.kinds,
            may_reach_channel=bool(in_channel or caller.require_channel),
            manages_channels=bool(caller.token and caller.token.manage_channels),
            tenant=tenant,
            record=record,
        )

    async def _fields(self, operation: Operation, client: Client, limit: BodyLimit) -> Any:
        query = group(query_pairs(client.request.raw_query))
        if operation.changes_nothing:
            return query
        if query:
            raise Refusal(Reason.BAD_QUERY, "this route takes its fields in the body")
        if self._audit.failing:
            raise Refusal(Reason.AUDIT_FAILED)
        body = await client.read_body(limit)
        fields = decode_body(body, _JSON_DEPTH) if body else {}
        tag = client.request.header("if-match") if operation.is_versioned else None
        if tag not in (None, "*") and isinstance(fields, dict):
            if not (found := re.fullmatch(r'(?:W/)?"?([0-9]{1,18})"?', str(tag))):
                raise Refusal(Reason.BAD_HEADER, 'if-match must be one ETag, such as "3"')
            if fields.setdefault("version", int(found[1])) != int(found[1]):
                raise Refusal(Reason.BAD_HEADER, "if-match differs from the body's version")
        return fields

    async def _whoami(self, standing: Standing, request: Request) -> dict[str, object]:
        """Also for someone who could not act, since they are the one who needs to know."""
        caller, token = standing.caller, standing.caller.token
        actor, problem = None, None
        if caller.rung not in (ROOT, SHARED_BEARER):
            try:
                actor = await self._admission.actor(standing, request)
            except Refusal as refusal:
                problem = str(refusal)
        return {
            "user": standing.name,
            "rung": caller.rung,
            "realm": caller.realm,
            "subject": caller.id,
            "stored": standing.person is not None,
            "tenant": actor.tenant if actor else None,
            "roles": actor.roles if actor else (),
            "kernel_user": actor.user if actor else None,
            "tenants": sorted(standing.tenants),
            "token": token
            and {"label": token.label, "read_only": token.read_only, "agent": token.agent},
            "problem": problem,
        }
