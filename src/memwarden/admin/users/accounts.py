"""Users, their memberships and their links. Each change is one transaction.

Each function's docstring is its summary, in the API and in `--help`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from time import time
from typing import Any

from msgspec import UNSET
from sqlalchemy import Connection, delete, func, insert, select, update

from memwarden.admin.context import RootContext
from memwarden.admin.fields import Page
from memwarden.admin.names import realm_of, tenant_named
from memwarden.admin.users import tokens
from memwarden.admin.users.models import (
    DEFAULT_ROLES,
    Link,
    MembershipChange,
    NewLink,
    NewToken,
    NewUser,
    OldLink,
    Outcome,
    User,
    Users,
    WhichToken,
)
from memwarden.admin.users.stored import describe_users
from memwarden.config.bounded import MAIN_REALM
from memwarden.identity.kernel_ids import among_own_users
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import changing_people
from memwarden.state.people import find_holder
from memwarden.state.schema import identities, memberships, users


def list_users(root: RootContext, page: Page) -> Users:
    """List users by name, a page at a time."""
    with root.database.connected() as db:
        found = describe_users(db, users.c.username > page.after, page.limit)
    return Users(found, found[-1].username if len(found) == page.limit else None)


def show(root: RootContext, username: str) -> Outcome:
    """Show one user."""
    with root.database.connected() as db:
        return Outcome(username, _user(db, username))


def add(root: RootContext, new: NewUser) -> Outcome:
    """Add a user to a tenant, and issue their first token."""
    username, realm = new.username, root.settings.auth.user_realm
    tenant = tenant_named(root.settings, new.tenant)
    with changing_people(root.database) as db:
        if holder := _holder(db, realm, username) or _named(db, username):
            raise _taken("the username", holder)
        row = {"username": username, "realm": realm, "name": new.name, "email": new.email}
        db.execute(insert(users), row | {"created_at": time()})
        db.execute(insert(identities), {"realm": realm, "subject": username, "username": username})
        _set_membership(db, username, tenant, MembershipChange(roles=new.roles))
        token = (
            tokens.issue(db, username, NewToken(), root.settings.auth.token_pepper)
            if new.token
            else None
        )
        return Outcome(username, _user(db, username), token)


def suspend(root: RootContext, username: str) -> Outcome:
    """Refuse the user, however they sign in."""
    return _update(root, username, suspended_at=func.coalesce(users.c.suspended_at, time()))


def resume(root: RootContext, username: str) -> Outcome:
    """End a suspension."""
    return _update(root, username, suspended_at=None)


def set_membership(
    root: RootContext, username: str, tenant: str, change: MembershipChange
) -> Outcome:
    """Add the user to a tenant, or change their roles, standing or kernel user there."""
    with _changing(root, username) as (db, outcome):
        if tenant not in (each.tenant for each in outcome.user.memberships):
            tenant_named(root.settings, tenant)
        _set_membership(db, username, tenant, change)
    return outcome


def link(root: RootContext, username: str, link: NewLink) -> Outcome:
    """Link the user to an SSO subject, to an existing kernel user, or to both."""
    with _changing(root, username) as (db, outcome):
        if link.subject:
            realm = realm_of(root.settings, link.realm, link.issuer)
            if (holder := _holder(db, realm, link.subject)) is None:
                row = {"realm": realm, "subject": link.subject, "username": username}
                db.execute(insert(identities), row)
            elif holder != username:
                raise _taken("the subject", holder)
        if link.kernel_user:
            theirs = [each.tenant for each in outcome.user.memberships]
            tenant = link.tenant or (theirs[0] if len(theirs) == 1 else "")
            if tenant not in theirs:
                cause = f"tenant must be one that the user has joined: {', '.join(theirs)}"
                raise Refusal(Reason.BAD_FIELD, cause)
            _set_membership(db, username, tenant, MembershipChange(kernel_user=link.kernel_user))
    return outcome


def unlink(root: RootContext, username: str, link: OldLink) -> Outcome:
    """Undo a link to an SSO subject, or to the kernel user in a tenant."""
    # A realm is taken as given, since its source may have left the settings.
    realm = (
        realm_of(root.settings, link.realm, link.issuer)
        if link.issuer
        else link.realm or MAIN_REALM
    )
    with _changing(root, username) as (db, outcome):
        user = outcome.user
        if link.subject and Link(realm, link.subject) in user.links:
            db.execute(delete(identities).filter_by(realm=realm, subject=link.subject))
        elif link.tenant and any(
            m.kernel_user for m in user.memberships if m.tenant == link.tenant
        ):
            _set_membership(db, username, link.tenant, MembershipChange(kernel_user=None))
        else:
            raise Refusal(Reason.NOT_FOUND, "the user has no such link")
    return outcome


def add_token(root: RootContext, username: str, new: NewToken) -> Outcome:
    """Issue a further token."""
    with _changing(root, username) as (db, outcome):
        if new.tenant not in (None, *(each.tenant for each in outcome.user.memberships)):
            raise Refusal(Reason.BAD_FIELD, "the user is not a member of that tenant")
        outcome.token = tokens.issue(db, username, new, root.settings.auth.token_pepper)
    return outcome


def rotate_token(root: RootContext, username: str, which: WhichToken) -> Outcome:
    """Replace a token, by default the only one or `default`, with one of the same limits."""
    with _changing(root, username) as (db, outcome):
        outcome.token = tokens.rotate(
            db, outcome.user, which.label, root.settings.auth.token_pepper
        )
    return outcome


def expire(root: RootContext, username: str, which: WhichToken) -> Outcome:
    """Stop one of the user's tokens, or by default all of them."""
    with _changing(root, username) as (db, outcome):
        tokens.expire(db, outcome.user, which.label)
    return outcome


def revive(root: RootContext, username: str, which: WhichToken) -> Outcome:
    """Let one expired token work again, or by default those that were expired last."""
    with _changing(root, username) as (db, outcome):
        tokens.revive(db, outcome.user, which.label)
    return outcome


def remove_token(root: RootContext, username: str, label: str) -> Outcome:
    """End a token for good."""
    with _changing(root, username) as (db, outcome):
        tokens.remove(db, outcome.user, label)
    return outcome


def _update(root: RootContext, username: str, **values: Any) -> Outcome:
    with _changing(root, username) as (db, outcome):
        db.execute(update(users).filter_by(username=username).values(values))
    return outcome


@contextmanager
def _changing(root: RootContext, username: str) -> Iterator[tuple[Connection, Outcome]]:
    """The outcome holds the user as they were, and after the block as they are."""
    with changing_people(root.database) as db:
        outcome = Outcome(username, _user(db, username))
        yield db, outcome
        outcome.user = _user(db, username)


def _user(db: Connection, username: str) -> User:
    if found := describe_users(db, users.c.username == username, limit=1):
        return found[0]
    raise Refusal(Reason.NOT_FOUND, "no stored user has that name; add them first")


def _named(db: Connection, username: str) -> str | None:
    return db.scalars(select(users.c.username).filter_by(username=username)).first()


def _holder(db: Connection, realm: str, subject: str) -> str | None:
    return db.scalars(select(identities.c.username).filter_by(realm=realm, subject=subject)).first()


def _set_membership(db: Connection, username: str, tenant: str, change: MembershipChange) -> None:
    key = {"username": username, "tenant": tenant}
    stored = db.execute(select(memberships).filter_by(**key)).mappings().first()
    row: dict[str, Any] = (
        {**stored} if stored else {"roles": " ".join(DEFAULT_ROLES), "active": True}
    )
    if change.roles is not UNSET:
        row["roles"] = " ".join(sorted(set(change.roles)))
    if change.active is not UNSET:
        row["active"] = change.active
    if change.kernel_user is not UNSET or not stored:
        realm = db.execute(select(users.c.realm).filter_by(username=username)).scalar_one()
        row["linked"] = bool(change.kernel_user)
        row["kernel_user"] = change.kernel_user or among_own_users(realm, username)

    if (holder := find_holder(db, tenant, row["kernel_user"])) not in (None, username):
        raise _taken("in that tenant the kernel user", holder)
    statement = update(memberships).filter_by(**key) if stored else insert(memberships)
    db.execute(statement.values(row | key))


def _taken(what: str, holder: str | None) -> Refusal:
    return Refusal(Reason.CONFLICT, f"{what} already belongs to the user {holder}")
