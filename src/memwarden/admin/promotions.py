"""Promotions as their authors and deciders see them. Each docstring is an operation's summary."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, msgpack
from sqlalchemy import ColumnElement, Connection, exists, or_

from memwarden.admin.context import UserContext
from memwarden.admin.fields import Next, Page, to_the_second
from memwarden.policy.model import Action, Home
from memwarden.refusal import Reason, Refusal
from memwarden.state.promotions import Promotion, Status, find_promotions, move_promotion
from memwarden.state.schema import identities, promotions


class HeldRequest(Struct, frozen=True):
    method: str
    path: bytes
    query: bytes
    headers: dict[str, str]
    body: bytes


class StatusPage(Page, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 20
    status: Status = Status.PENDING


class Source(Struct):
    channel: str | None
    thread: str | None
    message: str | None


class Write(Struct):
    method: str
    target: str
    headers: Annotated[dict[str, str], Meta(description="Those that the route reads")]
    body: str


class PromotionView(Struct):
    id: str
    status: Status
    scope: str
    author: str
    source: Source
    route: str
    write: Annotated[Write | None, Meta(description="Kept only while it is pending")]
    created_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    kernel_status: Annotated[int | None, Meta(description="In the reply to a confirmation")]


class Promotions(Struct):
    promotions: list[PromotionView]
    next: Next


def list_promotions(context: UserContext, page: StatusPage) -> Promotions:
    """List the promotions that the caller asked for, or may decide on."""
    context.require_private(Action.READ)
    wanted = (_concerns(context), promotions.c.status == page.status, promotions.c.id > page.after)
    with context.database.connected() as db:
        found = find_promotions(db, context.actor.tenant, *wanted, limit=page.limit)
    described = list(map(describe_promotion, found))
    return Promotions(described, found[-1].id if len(found) == page.limit else None)


def show_promotion(context: UserContext, id: str) -> PromotionView:
    """Show one promotion, with the write that it would make."""
    context.require_private(Action.READ)
    with context.database.connected() as db:
        return describe_promotion(_find(context, db, id))


def reject_promotion(context: UserContext, id: str) -> PromotionView:
    """Reject a promotion, or withdraw one's own. Nothing is written."""
    context.require_private(Action.WRITE)
    with context.database.writing() as (db, _):
        rejected = move_promotion(
            db, _find(context, db, id), Status.PENDING, Status.REJECTED, context.name
        )
    if rejected is None:
        raise Refusal(Reason.ALREADY_DECIDED)
    return describe_promotion(rejected)


def promotion_to_confirm(context: UserContext, id: str) -> Promotion:
    context.require_private(Action.WRITE)
    with context.database.connected() as db:
        promotion = _find(context, db, id)
    if promotion.scope == Home.TENANT and not context.settings.policy.writes_for_tenant(
        context.actor
    ):
        raise Refusal(Reason.NOT_ADMIN, "only a role in policy.tenant_writers may confirm this")
    if promotion.status != Status.PENDING:
        raise Refusal(Reason.ALREADY_DECIDED, f"the promotion is already {promotion.status}")
    return promotion


def describe_promotion(promotion: Promotion, kernel_status: int | None = None) -> PromotionView:
    write = None
    if promotion.request:
        held = msgpack.decode(promotion.request, type=HeldRequest)
        target = held.path + b"?" * bool(held.query) + held.query
        write = Write(held.method, _text(target), held.headers, _text(held.body))
    return PromotionView(
        id=promotion.id,
        status=Status(promotion.status),
        scope=promotion.scope,
        author=promotion.subject,
        source=Source(promotion.channel, promotion.thread, promotion.message_id),
        route=promotion.route,
        write=write,
        created_at=to_the_second(promotion.created_at),
        decided_by=promotion.decided_by,
        decided_at=to_the_second(promotion.decided_at) if promotion.decided_at else None,
        kernel_status=kernel_status,
    )


def _find(context: UserContext, db: Connection, id: str) -> Promotion:
    for promotion in find_promotions(
        db, context.actor.tenant, _concerns(context), promotions.c.id == id
    ):
        return promotion
    raise Refusal(Reason.NOT_FOUND)


def _concerns(context: UserContext) -> ColumnElement[bool]:
    """A personal one is its author's alone: nobody writes another person's memory."""
    # A kernel user may have been linked to somebody else since.
    is_anothers = exists().where(
        identities.c.realm == promotions.c.realm,
        identities.c.subject == promotions.c.subject,
        identities.c.username != context.name,
    )
    is_own = (promotions.c.author == context.actor.user) & ~is_anothers
    if context.settings.policy.writes_for_tenant(context.actor):
        return or_(is_own, promotions.c.scope == Home.TENANT)
    return is_own


def _text(sent: bytes) -> str:
    """One body that could not be shown would hide the whole list from those who decide."""
    return sent.decode(errors="backslashreplace")
