"""Gives each writer their own part of a space that they cannot have whole."""

from collections.abc import AsyncIterator, Iterable, Mapping
from functools import partial

from msgspec import Struct

from memwarden.cli.adopt.owners import Owners
from memwarden.cli.common.tenants import TenantView
from memwarden.directory.survey import Holding, Thing, Unadoptable
from memwarden.state.claims import Claim
from memwarden.state.entries import Entries
from memwarden.state.ledger import Ledger


class Copy(Struct, frozen=True):
    space: Thing
    writer: str | None  # None where all of the space is copied
    owner: str | None = None
    messages: int = 0
    obstacle: str | None = None


async def copy_rows(
    view: TenantView,
    owners: Owners,
    holdings: Iterable[Holding],
    claims: Mapping[Thing, Claim],
    *,
    dry_run: bool,
) -> AsyncIterator[Copy]:
    """`claims` are those of this run, which `holdings` were surveyed too early to show."""
    for holding in holdings:
        space, holder, filed_under = holding.thing, holding.owner, holding.filed_under
        if claim := claims.get(space):
            holder, filed_under = claim.owner, claim.filed_under or claim.owner
        for writer in holding.writers:
            if writer == filed_under:
                continue
            try:
                owner = _recipient(view, owners, writer, holder)
            except Unadoptable as error:
                yield Copy(space, writer, obstacle=str(error))
                continue
            count = await view.surveyor.copy(
                space, writer, owner, mark_sessions=view.separate_sessions, dry_run=dry_run
            )
            yield Copy(space, writer, owner, count)


async def copy_whole(
    view: TenantView, ledger: Ledger, named: Mapping[Thing, Claim], *, dry_run: bool
) -> AsyncIterator[Copy]:
    """Those named in this run, and any whose copy was cut short.

    A finished one is marked, or each later run would bring back what its owner has deleted.
    """
    kind = str(view.surveyor.copied_kind)
    unfinished = {
        Thing(kind, claim.id): claim for claim in await ledger.claims(kind) if not claim.filed_under
    }
    for space, claim in (unfinished | dict(named)).items():
        if space.kind == kind:
            count = await view.surveyor.copy(
                space, claim.owner, claim.owner, mark_sessions=False, dry_run=dry_run
            )
            if not dry_run:
                await ledger.write(partial(_mark_copied, claim))
            yield Copy(space, None, claim.owner, count)


def _mark_copied(claim: Claim, entries: Entries) -> None:
    if (entry := entries.get(claim.kind, claim.id[0])) and entry.owner == claim.owner:
        entries.change(entry, filed_under=claim.owner)


def _recipient(view: TenantView, owners: Owners, writer: str, holder: str | None) -> str:
    if writer == view.surveyor.nobody:
        raise Unadoptable("they were written without a user id")
    owner = owners.owner_named(writer)
    if owner == holder:
        raise Unadoptable(f"{owner} has adopted the space, and so would not see a copy")
    return owner
