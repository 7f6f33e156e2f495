"""A write that would cross scopes waits for somebody with the right, and then runs at most once."""

import secrets
from contextlib import ExitStack
from dataclasses import dataclass
from time import time

from msgspec import json, msgpack
from msgspec.structs import replace

from memwarden.admin.context import UserContext
from memwarden.admin.promotions import (
    HeldRequest,
    PromotionView,
    describe_promotion,
    promotion_to_confirm,
)
from memwarden.audit import Record
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.judge import Judge
from memwarden.gateway.tenants import Tenant
from memwarden.gateway.transport import Transport
from memwarden.identity.standing import Standing
from memwarden.policy.model import Home
from memwarden.profiles.request import Call, parse_call
from memwarden.refusal import Reason, Refusal
from memwarden.state.promotions import Promotion, Status, add_promotion, move_promotion
from memwarden.wire.http import BodyLimit, Reply, Request, path_segments

MOST_PENDING = 100
_HELD_BODY = BodyLimit(1 << 20, "the limit for a promotion")


def is_asked_for(request: Request) -> bool:
    wish = request.header("x-memory-promote")
    if wish not in (None, "true", "false"):
        raise Refusal(Reason.BAD_HEADER, "x-memory-promote must be true or false")
    return wish == "true"


class _Held(HeldRequest, frozen=True):
    agent: str | None = None  # the one that its author's token was tied to


@dataclass(frozen=True)
class LiveContext(UserContext):
    """With what it takes to reach the kernel."""

    tenant: Tenant
    record: Record


async def hold_for_promotion(
    scope: Home,
    standing: Standing,
    judge: Judge,
    call: Call,
    request: Request,
    body: bytes,
    key: bytes | None,
) -> Reply:
    """With the `key` of an earlier one, the reply is about that one."""
    if call.route.rule.stream or not call.route.pattern.is_http:
        raise Refusal(Reason.PROMOTION_REQUIRED, "neither a stream nor a tool call can be promoted")
    if request.method == "GET":  # it uses up what it returns, and a confirmation returns nothing
        raise Refusal(Reason.PROMOTION_REQUIRED, "a GET cannot be promoted")
    await judge.require_confirmable(call)
    _HELD_BODY.enforce(len(body))
    tenant, record, (realm, subject) = judge.tenant, judge.record, standing.identity
    secret = {
        each.key_header for backend in tenant.backends if (each := backend.profile.document.clients)
    }
    headers = {
        name: value for name in call.route.headers - secret if (value := request.header(name))
    }
    held = _Held(
        request.method, request.raw_path, request.raw_query, headers, body, judge.actor.agent
    )
    promotion = Promotion(
        id=key.hex()[:32] if key else secrets.token_hex(16),
        tenant=tenant.name,
        scope=scope,
        author=judge.actor.user,
        realm=realm,
        subject=subject,
        channel=judge.actor.channel,
        thread=request.label("x-memory-thread") or call.thread,
        message_id=record.message_id,
        route=call.route.pattern.text,
        request=msgpack.encode(held),
        created_at=time(),
    )
    stored = await tenant.database.write(lambda db: add_promotion(db, promotion, MOST_PENDING))
    if stored is None:
        raise Refusal(Reason.TOO_MANY_PROMOTIONS)
    record.decision, record.reason, record.thread = "deny", "PROMOTION_PENDING", stored.thread
    record.resource.append(f"promotion:{stored.id}")
    # A kernel may answer 202 too, for a write that it has taken.
    marks = [
        ("location", f"/memwarden/promotions/{stored.id}"),
        ("x-memwarden-promotion", str(stored.status)),
    ]
    return Reply(202, marks, json.encode(describe_promotion(stored)))


async def confirm_promotion(context: LiveContext, id: str) -> PromotionView:
    """Confirm a promotion. It is judged afresh as the confirmer's own write, and sent once."""
    database = context.database
    promotion = await database.in_background(lambda: promotion_to_confirm(context, id))
    if await context.tenant.roster.active(promotion.realm, promotion.subject) is None:
        raise Refusal(Reason.SUSPENDED, "its author is suspended, or has left the tenant")

    async def move(old: Status, new: Status) -> Promotion | None:
        return await database.write(
            lambda db: move_promotion(db, promotion, old, new, context.name)
        )

    with ExitStack() as exits:
        forwarding = await _allowed(context, promotion, exits)
        # From here on a crash leaves it "unknown", which nobody can confirm again.
        if not await move(Status.PENDING, Status.UNKNOWN):
            raise Refusal(Reason.ALREADY_DECIDED)
        try:
            answer = await forwarding.run()
        except Refusal:
            if not forwarding.may_have_written:
                await move(Status.UNKNOWN, Status.PENDING)
            raise
    status = Status.CONFIRMED if answer.succeeded else Status.FAILED
    decided = await move(Status.UNKNOWN, status if answer.reply.status < 500 else Status.UNKNOWN)
    context.record.resource.append(f"kernel_status:{answer.reply.status}")
    return describe_promotion(decided or promotion, kernel_status=answer.reply.status)


async def _allowed(context: LiveContext, promotion: Promotion, exits: ExitStack) -> Forwarding:
    settings, tenant, record = context.settings, context.tenant, context.record
    held = msgpack.decode(promotion.request or b"", type=_Held)
    headers = {name.encode(): [value.encode()] for name, value in held.headers.items()}
    request = Request(held.method, held.path, held.query, headers, None)
    backend, endpoint, variables = tenant.match(held.method, path_segments(held.path))
    endpoint.require_open()
    call = parse_call(endpoint, variables, request, held.body, settings.limits.json_depth)
    record.action, record.channel = call.route.action, promotion.channel
    record.thread, record.message_id = promotion.thread, promotion.message_id
    record.resource.append(f"author:{promotion.subject}")
    # A hook too may hold a tied token to its agent, and hooks run only now.
    actor = replace(context.actor, agent=held.agent)
    judge = Judge(settings.policy, tenant, backend, actor, call, record)
    resources = await judge.authorize(call)
    # An admin confirms for the tenant, and nothing of their own may be written by it. Nor may a
    # channel's thing, which could have taken the id since.
    homes = {None if each.channel else each.home for each in resources} or {Home.PERSON}
    if homes != {Home(promotion.scope)}:
        raise Refusal(Reason.NOT_OWNER, "the write no longer goes where it was meant to")
    return Forwarding(
        judge,
        tenant.backend_for((promotion.realm, promotion.subject), backend),
        call,
        resources,
        Transport(settings, exits),
    )
