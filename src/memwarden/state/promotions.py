"""Writes that would cross scopes, kept until somebody with the right decides on them."""

from enum import StrEnum
from time import time

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from memwarden.state.schema import promotions


class Status(StrEnum):
    PENDING = "pending"
    CONFIRMED = "confirmed"
    REJECTED = "rejected"
    FAILED = "failed"  # the kernel refused the write
    UNKNOWN = "unknown"  # it was sent, and may or may not have happened


class Promotion(Struct, frozen=True, kw_only=True):
    id: str
    tenant: str
    scope: str
    author: str
    realm: str
    subject: str
    channel: str | None
    thread: str | None
    message_id: str | None
    route: str
    request: bytes | None
    status: str = Status.PENDING
    created_at: float
    decided_by: str | None = None
    decided_at: float | None = None


def add_promotion(db: Connection, promotion: Promotion, most_pending: int) -> Promotion | None:
    """The one that has its id afterwards. None if the author has too many pending."""
    for earlier in find_promotions(db, promotion.tenant, promotions.c.id == promotion.id):
        return earlier
    theirs = {"tenant": promotion.tenant, "status": Status.PENDING, "author": promotion.author}
    if (
        db.execute(select(func.count()).select_from(promotions).filter_by(**theirs)).scalar_one()
        >= most_pending
    ):
        return None
    db.execute(insert(promotions), structs.asdict(promotion))
    return promotion


def find_promotions(
    db: Connection, tenant: str, *conditions: ColumnElement[bool], limit: int = 1
) -> list[Promotion]:
    """In the order of their ids."""
    found = select(promotions).filter_by(tenant=tenant).where(*conditions)
    rows = db.execute(found.order_by(promotions.c.id).limit(limit))
    return [Promotion(**row) for row in rows.mappings()]


def move_promotion(
    db: Connection, promotion: Promotion, old: Status, new: Status, by: str
) -> Promotion | None:
    """None if it was no longer `old`, so that of two who decide at once only one does."""
    if new is Status.PENDING:
        moved = promotion
    else:
        moved = structs.replace(
            promotion, status=new, request=None, decided_by=by, decided_at=time()
        )
    still_old = update(promotions).filter_by(id=promotion.id, status=old)
    return moved if db.execute(still_old.values(structs.asdict(moved))).rowcount else None
