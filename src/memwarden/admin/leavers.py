"""What becomes of the things that somebody owned in the ledger, once they have left."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta, Struct
from sqlalchemy import Connection, delete, select

from memwarden.admin.context import RootContext
from memwarden.admin.fields import Input, check_ids
from memwarden.admin.names import ledger_ids, person_named
from memwarden.identity.kernel_ids import in_one_space
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import changing_people
from memwarden.state.entries import NAMESPACE, PERSONAL_SPACE, Entries, Entry, State
from memwarden.state.people import Person, find_person
from memwarden.state.schema import attempts, claims, promotions, users


class LeaverRequest(Input, frozen=True):
    tenant: Annotated[str | None, Meta(description="Default: the default or only one")] = None
    dry_run: bool = False


class TransferRequest(LeaverRequest, frozen=True, kw_only=True):
    to: str
    realm: Annotated[str | None, Meta(description="Of `to`, where there are several")] = None

    def __post_init__(self) -> None:
        check_ids(to=self.to, realm=self.realm)


class LeaverReport(Struct):
    username: str
    tenant: str
    counts: Annotated[dict[str, int], Meta(description="By kind")]
    erasing: Annotated[
        int, Meta(description="Left for the kernel to delete; a store counts as one")
    ]
    applied: bool


def transfer(root: RootContext, username: str, request: TransferRequest) -> LeaverReport:
    """Give all that a leaver owns to another user. Its shares end."""
    with _acting_on_leaver(root, username, request) as (db, entries, ids, report):
        new_owner = person_named(db, root.settings, report.tenant, request.to, request.realm)
        person = find_person(db, *new_owner)
        if person and _has_left(person, report.tenant):
            raise Refusal(Reason.BAD_FIELD, "to names somebody who has left as well")
        owned = _owned(entries, report.tenant, ids, State.HELD)
        held = [entry for entry in owned if entry.kind != NAMESPACE]  # the store stays the leaver's
        report.counts = Counter(entry.kind for entry in held)
        for entry in held if report.applied else ():
            entries.set_shares(entry, ())
            entries.change(entry, owner=in_one_space(report.tenant, *new_owner))
    return report


def erase(root: RootContext, username: str, request: LeaverRequest) -> LeaverReport:
    """Have the kernel delete all that is a leaver's own. What belongs to a channel stays."""
    with _acting_on_leaver(root, username, request) as (db, entries, ids, report):
        tenant = report.tenant
        owned = _owned(entries, tenant, ids, State.HELD, State.GONE)
        own = [entry for entry in owned if entry.channel is None]
        report.counts = Counter(entry.kind for entry in own if entry.state == State.HELD)
        if report.applied:
            for entry in (*own, *(Entry(PERSONAL_SPACE, id, tenant, id) for id in ids)):
                entries.put(Entry(entry.kind, entry.id, tenant, entry.owner, state=State.ERASING))
            # Both hold text of theirs.
            for table in (attempts, promotions):
                db.execute(delete(table).filter_by(tenant=tenant).where(table.c.author.in_(ids)))
    return report


@contextmanager
def _acting_on_leaver(
    root: RootContext, username: str, request: LeaverRequest
) -> Iterator[tuple[Connection, Entries, list[str], LeaverReport]]:
    tenant = root.ledger_tenant(request.tenant)
    with changing_people(root.database) as db:
        entries = Entries(db, root.settings.tenants[tenant].upstream)
        ids = _leavers_ids(db, username, tenant)
        report = LeaverReport(username, tenant, {}, 0, applied=not request.dry_run)
        yield db, entries, ids, report
        report.erasing = len(_owned(entries, tenant, ids, State.ERASING))


def _owned(entries: Entries, tenant: str, ids: list[str], *states: State) -> list[Entry]:
    return entries.where(
        claims.c.tenant == tenant, claims.c.owner.in_(ids), claims.c.state.in_(states)
    )


def _leavers_ids(db: Connection, username: str, tenant: str) -> list[str]:
    realm = db.scalar(select(users.c.realm).filter_by(username=username))
    person = find_person(db, realm, username) if realm else None
    if person is None:
        raise Refusal(Reason.NOT_FOUND, "no stored user has that name; add and suspend them first")
    if not _has_left(person, tenant):
        raise Refusal(Reason.STILL_ACTIVE)
    return ledger_ids(db, tenant, person.realm, username)


def _has_left(person: Person, tenant: str) -> bool:
    membership = person.memberships.get(tenant)
    return person.suspended or (membership is not None and not membership.active)
