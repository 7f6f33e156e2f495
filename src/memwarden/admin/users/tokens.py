"""Issuing and ending user tokens, within the caller's transaction."""

from time import time

from msgspec.structs import asdict
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from memwarden.admin.users.models import DEFAULT_LABEL, NewToken, User
from memwarden.config.values import Secret
from memwarden.identity.user_tokens import hash_token, new_token, pepper_id
from memwarden.refusal import Reason, Refusal
from memwarden.state.schema import tokens


def issue(db: Connection, username: str, new: NewToken, pepper: Secret | None) -> str:
    if db.scalar(select(tokens.c.label).filter_by(username=username, label=new.label)):
        raise Refusal(Reason.CONFLICT, f"the user already has a token labelled {new.label}")
    token, fresh = _fresh(pepper)
    db.execute(insert(tokens), {"username": username, **asdict(new), **fresh})
    return token


def rotate(db: Connection, user: User, label: str | None, pepper: Secret | None) -> str:
    """The new token has the old one's limits and a whole lifetime, and is not expired."""
    if label is None and not user.tokens:
        return issue(db, user.username, NewToken(), pepper)
    label = label or (user.tokens[0].label if len(user.tokens) == 1 else DEFAULT_LABEL)
    token, fresh = _fresh(pepper)
    db.execute(update(tokens).where(*_which(user, label)).values(fresh))
    return token


def expire(db: Connection, user: User, label: str | None) -> None:
    first_time = func.coalesce(tokens.c.expired_at, time())
    db.execute(update(tokens).where(*_which(user, label)).values(expired_at=first_time))


def revive(db: Connection, user: User, label: str | None) -> None:
    """Undoes the last expiry only: a token that was stopped before it may have been stolen."""
    which = _which(user, label)
    last = db.scalar(select(func.max(tokens.c.expired_at)).where(*which))
    db.execute(update(tokens).where(*which, tokens.c.expired_at == last).values(expired_at=None))


def remove(db: Connection, user: User, label: str) -> None:
    db.execute(delete(tokens).where(*_which(user, label)))


def count_of_other_peppers(db: Connection, pepper: Secret | None) -> int:
    return db.execute(select(func.count()).where(_has_other_pepper(pepper))).scalar_one()


def forget_of_other_peppers(db: Connection, pepper: Secret | None) -> int:
    """Drops the tokens that were hashed with another pepper, and says how many."""
    return db.execute(delete(tokens).where(_has_other_pepper(pepper))).rowcount


def _has_other_pepper(pepper: Secret | None) -> ColumnElement[bool]:
    return tokens.c.pepper_id != (pepper_id(pepper) if pepper else "")


def _fresh(pepper: Secret | None) -> tuple[str, dict[str, object]]:
    if pepper is None:
        raise Refusal(Reason.NO_PEPPER)
    token = new_token()
    hashed = {"hash": hash_token(token, pepper), "pepper_id": pepper_id(pepper)}
    return token, {**hashed, "created_at": time(), "expired_at": None}


def _which(user: User, label: str | None) -> list[ColumnElement[bool]]:
    labels = [token.label for token in user.tokens]
    if not labels:
        raise Refusal(Reason.NOT_FOUND, "the user has no token; to stop their SSO, suspend them")
    if label is None:
        return [tokens.c.username == user.username]
    if label not in labels:
        raise Refusal(Reason.NOT_FOUND, f"label must be one of: {', '.join(labels)}")
    return [tokens.c.username == user.username, tokens.c.label == label]
