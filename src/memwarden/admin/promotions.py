"""Promotions as their authors and deciders see them. Each docstring is an operation's summary."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct, msgpack
from sqlalchemy import ColumnElement, Connection, or_

from memwarden.admin.fields import Next, Page, to_the_second
from memwarden.admin.visit import Visit
from memwarden.policy.model import Action, Home
from memwarden.refusal import Reason, Refusal
from memwarden.state.promotions import Promotion, Status, find_promotions, move_promotion
from memwarden.state.schema import promotions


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


class Promoted(Struct):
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
    promotions: list[Promoted]
    next: Next


def list_promotions(visit: Visit, page: StatusPage) -> Promotions:
    """List the promotions that the caller asked for, or may decide on."""
    visit.require_alone(Action.READ)
    wanted = (_concerns(visit), promotions.c.status == page.status, promotions.c.id > page.after)
    with visit.database.connected() as db:
        found = find_promotions(db, visit.actor.tenant, *wanted, limit=page.limit)
    described = list(map(describe_promotion, found))
    return Promotions(described, found[-1].id if len(found) == page.limit else None)


def show_promotion(visit: Visit, id: str) -> Promoted:
    """Show one promotion, with the write that it would make."""
    visit.require_alone(Action.READ)
    with visit.database.connected() as db:
        return describe_promotion(_find(visit, db, id))


def reject_promotion(visit: Visit, id: str) -> Promoted:
    """Reject a promotion, or withdraw one's own. Nothing is written."""
    visit.require_alone(Action.WRITE)
    with visit.database.writing() as (db, _):
        rejected = move_promotion(
            db, _find(visit, db, id), Status.PENDING, Status.REJECTED, visit.name
        )
    if rejected is None:
        raise Refusal(Reason.ALREADY_DECIDED)
    return describe_promotion(rejected)


def promotion_to_confirm(visit: Visit, id: str) -> Promotion:
    visit.require_alone(Action.WRITE)
    with visit.database.connected() as db:
        promotion = _find(visit, db, id)
    if promotion.scope == Home.TENANT and not visit.settings.policy.writes_for_tenant(visit.actor):
        raise Refusal(Reason.NOT_ADMIN, "only a role in policy.tenant_writers may confirm this")
    if promotion.status != Status.PENDING:
        raise Refusal(Reason.ALREADY_DECIDED, f"the promotion is already {promotion.status}")
    return promotion


def describe_promotion(promotion: Promotion, kernel_status: int | None = None) -> Promoted:
    write = None
    if promotion.request:
        held = msgpack.decode(promotion.request, type=HeldRequest)
        target = held.path + b"?" * bool(held.query) + held.query
        write = Write(held.method, _text(target), held.headers, _text(held.body))
    return Promoted(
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


def _find(visit: Visit, db: Connection, id: str) -> Promotion:
    for promotion in find_promotions(
        db, visit.actor.tenant, _concerns(visit), promotions.c.id == id
    ):
        return promotion
    raise Refusal(Reason.NOT_FOUND)


def _concerns(visit: Visit) -> ColumnElement[bool]:
    """A personal one is its author's alone: nobody writes another person's memory."""
    is_own = promotions.c.author == visit.actor.user
    if visit.settings.policy.writes_for_tenant(visit.actor):
        return or_(is_own, promotions.c.scope == Home.TENANT)
    return is_own


def _text(sent: bytes) -> str:
    """One body that could not be shown would hide the whole list from those who decide."""
    return sent.decode(errors="backslashreplace")
