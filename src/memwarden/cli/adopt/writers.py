"""Compares proposals with the ledger, and writes all of them or none."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from memwarden.cli.adopt.plan import Proposal
from memwarden.cli.adopt.sheet import Mistake
from memwarden.directory.survey import Thing, Unadoptable
from memwarden.state.changes import changing_permissions
from memwarden.state.claims import Claim, drop_claim, find_claim, take_claims
from memwarden.state.database import Database
from memwarden.state.entries import Entries, Entry, State

Verb = Literal["adopt", "replace", "release", "keep"]


class Step(Struct, frozen=True):
    verb: Verb
    proposal: Proposal
    held: Claim | None  # before


NameOf = Callable[[str], str]  # of a kernel user
ChooseVerb = Callable[[Proposal, Claim | None], Verb]


def verb_to_adopt(
    proposal: Proposal, held: Claim | None, *, overrides: bool, name_of: NameOf
) -> Verb:
    wanted = proposal.claim
    if held == wanted:
        return "keep"
    if held is None and proposal.is_registered:
        if wanted.filed_under:
            raise Unadoptable("the kernel's records give it its owner, so filed_under cannot apply")
        return "keep"
    owner = held.owner if held else proposal.present_owner
    if held is None and owner in (None, wanted.owner):
        return "adopt"
    if not overrides:
        filed = (
            f", filed under {held.filed_under or owner}" if held and owner == wanted.owner else ""
        )
        raise Unadoptable(
            f"it already belongs to {name_of(str(owner))}{filed}; --replace overrides that"
        )
    return "replace"


def verb_to_release(proposal: Proposal, held: Claim | None) -> Verb:
    return "release" if held else "keep"


class ClaimWriter:
    def __init__(
        self, database: Database, kernel: str, tenant: str, choose_verb: ChooseVerb
    ) -> None:
        self._database, self._kernel, self._tenant = database, kernel, tenant
        self._choose_verb = choose_verb

    def preview(self, proposals: Sequence[Proposal]) -> tuple[list[Step], list[Mistake]]:
        with self._database.connected() as connection:
            return self._steps(connection, proposals)

    def apply(self, proposals: Sequence[Proposal]) -> tuple[list[Step], list[Mistake]]:
        """Compares again, since another command may have written after the preview."""
        with changing_permissions(self._database, self._tenant) as connection:
            steps, mistakes = self._steps(connection, proposals)
            for step in steps if not mistakes else ():
                self._write(connection, step)
        return steps, mistakes

    def _held(self, connection: Connection, proposal: Proposal) -> Claim | None:
        return find_claim(connection, self._kernel, proposal.claim.kind, proposal.claim.id)

    def _verb(self, connection: Connection, proposal: Proposal, held: Claim | None) -> Verb:
        return self._choose_verb(proposal, held)

    def _write(self, connection: Connection, step: Step) -> None:
        if step.verb in ("replace", "release"):
            drop_claim(connection, self._kernel, step.proposal.claim)
        if step.verb in ("adopt", "replace"):
            take_claims(connection, self._kernel, [step.proposal.claim])

    def _steps(
        self, connection: Connection, proposals: Sequence[Proposal]
    ) -> tuple[list[Step], list[Mistake]]:
        steps, mistakes, first_for = [], [], dict[Thing, Proposal]()
        for proposal in proposals:
            first, claim = first_for.setdefault(proposal.thing, proposal), proposal.claim
            held = self._held(connection, proposal)
            try:
                if first.claim != claim:
                    raise Unadoptable(f"row {first.row} says otherwise, and it has one owner")
                if held and held.tenant != self._tenant:
                    raise Unadoptable(f"it belongs to the tenant {held.tenant}")
                if first is proposal:
                    steps.append(Step(self._verb(connection, proposal, held), proposal, held))
            except Unadoptable as error:
                mistakes.append(Mistake(proposal.row, f"{proposal.thing}: {error}"))
        return steps, mistakes


class EntryWriter(ClaimWriter):
    """For a kernel whose owners are all in the ledger, with shares and states."""

    def _held(self, connection: Connection, proposal: Proposal) -> Claim | None:
        entry = self._entry(connection, proposal)
        if entry is None or entry.is_vacant:
            return None
        return Claim(entry.kind, (entry.id,), entry.tenant, entry.owner)

    def _verb(self, connection: Connection, proposal: Proposal, held: Claim | None) -> Verb:
        entry = self._entry(connection, proposal)
        if entry and entry.state == State.ERASING:
            raise Unadoptable("it is being erased")
        if entry and entry.channel and held and held != proposal.claim:
            raise Unadoptable(f"it belongs to the channel {entry.channel}")
        if entry and entry.state == State.GONE and held == proposal.claim:
            return "adopt"  # the kernel has it after all
        return super()._verb(connection, proposal, held)

    def _write(self, connection: Connection, step: Step) -> None:
        """A released entry stays, so that nothing private is ever taken for old, shared data."""
        claim, entries = step.proposal.claim, Entries(connection, self._kernel)
        earlier = self._entry(connection, step.proposal)
        if step.verb == "release" and earlier:
            entries.put(replace(earlier, state=State.RELEASED))
        elif step.verb in ("adopt", "replace"):
            channel = earlier.channel if earlier and step.held else None
            paused = earlier is not None and earlier.paused
            entry = Entry(claim.kind, claim.id[0], claim.tenant, claim.owner, channel)
            entries.put(replace(entry, paused=paused))
            entries.change(entry, filed_under=None)

    def _entry(self, connection: Connection, proposal: Proposal) -> Entry | None:
        return Entries(connection, self._kernel).get(proposal.claim.kind, proposal.claim.id[0])
