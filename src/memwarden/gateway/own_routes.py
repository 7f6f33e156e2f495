"""The gateway's own API: `/admin/` for root, and `/memwarden/` for everyone who is signed in."""

from typing import Any

import msgspec

from memwarden.admin.accounts import Accounts
from memwarden.admin.openapi import describe_api
from memwarden.admin.operations import concerned, find_operation
from memwarden.audit import AuditLog, Record
from memwarden.gateway.client import Client
from memwarden.identity.root import ROOT
from memwarden.identity.shared_bearer import SHARED_BEARER
from memwarden.identity.standing import Registrar, Standing
from memwarden.profiles.request import decode_body
from memwarden.profiles.schema import Envelope
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import BodyLimit, Reply, Request, group, query_pairs

PREFIXES = ("admin", "memwarden")
ENVELOPE = Envelope(
    refusal={"error": "{code}", "message": "{message}", "request_id": "{request_id}"}
)

# Room for an import of some 100,000 users. Only root's bodies are read.
_BODY_LIMIT = BodyLimit(64 << 20, "the admin API's limit")
_JSON_DEPTH = 10


class OwnRoutes:
    def __init__(self, accounts: Accounts, registrar: Registrar, audit: AuditLog) -> None:
        self._accounts, self._registrar, self._audit = accounts, registrar, audit

    async def answer(
        self, path: tuple[str, ...], standing: Standing, client: Client, record: Record
    ) -> Reply:
        result: object
        if path[0] == "admin":
            if standing.caller.rung != ROOT:
                raise Refusal(Reason.ROOT_ONLY)
            result = await self._administer(path, client, record)
        elif (client.request.method, path[1:]) == ("GET", ("whoami",)):
            record.route = "GET /memwarden/whoami"
            result = await self._whoami(standing, client.request)
        else:
            raise Refusal(Reason.ROUTE_CLOSED)
        record.decision, record.reason = "allow", "ROOT" if path[0] == "admin" else "SIGNED_IN"
        return Reply(200, (), msgspec.json.encode(result))

    async def _administer(self, path: tuple[str, ...], client: Client, record: Record) -> object:
        request = client.request
        if (request.method, path[1:]) == ("GET", ("openapi.json",)):
            record.route = "GET /admin/openapi.json"
            return describe_api()
        operation, variables = find_operation(request.method, path)
        record.route = operation.pattern.text

        fields: Any = group(query_pairs(request.raw_query))
        if not operation.changes_nothing:
            if fields:
                raise Refusal(Reason.BAD_QUERY, "this route takes its fields in the body")
            if self._audit.failing:
                raise Refusal(Reason.AUDIT_FAILED)
            body = await client.read_body(_BODY_LIMIT)
            fields = decode_body(body, _JSON_DEPTH) if body else {}
        record.resource = concerned(variables, fields)
        accounts = self._accounts
        return await accounts.database.in_background(
            lambda: operation.perform(accounts, variables, fields)
        )

    async def _whoami(self, standing: Standing, request: Request) -> dict[str, object]:
        """Also for someone who could not act, since they are the one who needs to know."""
        caller, token = standing.caller, standing.caller.token
        actor, problem = None, None
        if caller.rung not in (ROOT, SHARED_BEARER):
            try:
                actor = await self._registrar.actor(standing, request.header("x-memory-tenant"))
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
