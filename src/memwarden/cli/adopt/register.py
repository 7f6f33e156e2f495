"""Sets wishes against the ledger, and writes all of them or none."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from memwarden.cli.adopt.plan import Wish
from memwarden.cli.adopt.sheet import Mistake
from memwarden.directory.survey import Thing, Unadoptable
from memwarden.state.changes import changing_permissions
from memwarden.state.claims import Claim, drop_claim, find_claim, take_claims
from memwarden.state.database import Database
from memwarden.state.entries import Entries, Entry, State

Verb = Literal["adopt", "replace", "release", "keep"]


class Step(Struct, frozen=True):
    verb: Verb
    wish: Wish
    held: Claim | None  # before


NameOf = Callable[[str], str]  # of a kernel user
Judgement = Callable[[Wish, Claim | None], Verb]


def adopting(wish: Wish, held: Claim | None, *, overrides: bool, name_of: NameOf) -> Verb:
    wanted = wish.claim
    if held == wanted:
        return "keep"
    if held is None and wish.is_registered:
        if wanted.filed_under:
            raise Unadoptable("the kernel's records give it its owner, so filed_under cannot apply")
        return "keep"
    owner = held.owner if held else wish.present_owner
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


def releasing(wish: Wish, held: Claim | None) -> Verb:
    return "release" if held else "keep"


class Register:
    def __init__(self, database: Database, kernel: str, tenant: str, judge: Judgement) -> None:
        self._database, self._kernel, self._tenant, self._judge = database, kernel, tenant, judge

    def preview(self, wishes: Sequence[Wish]) -> tuple[list[Step], list[Mistake]]:
        with self._database.connected() as connection:
            return self._steps(connection, wishes)

    def apply(self, wishes: Sequence[Wish]) -> tuple[list[Step], list[Mistake]]:
        """Judges again, since another command may have written after the preview."""
        with changing_permissions(self._database, self._tenant) as connection:
            steps, mistakes = self._steps(connection, wishes)
            for step in steps if not mistakes else ():
                self._write(connection, step)
        return steps, mistakes

    def _held(self, connection: Connection, wish: Wish) -> Claim | None:
        return find_claim(connection, self._kernel, wish.claim.kind, wish.claim.id)

    def _verb(self, connection: Connection, wish: Wish, held: Claim | None) -> Verb:
        return self._judge(wish, held)

    def _write(self, connection: Connection, step: Step) -> None:
        if step.verb in ("replace", "release"):
            drop_claim(connection, self._kernel, step.wish.claim)
        if step.verb in ("adopt", "replace"):
            take_claims(connection, self._kernel, [step.wish.claim])

    def _steps(
        self, connection: Connection, wishes: Sequence[Wish]
    ) -> tuple[list[Step], list[Mistake]]:
        steps, mistakes, first_for = [], [], dict[Thing, Wish]()
        for wish in wishes:
            first, claim = first_for.setdefault(wish.thing, wish), wish.claim
            held = self._held(connection, wish)
            try:
                if first.claim != claim:
                    raise Unadoptable(f"row {first.row} says otherwise, and it has one owner")
                if held and held.tenant != self._tenant:
                    raise Unadoptable(f"it belongs to the tenant {held.tenant}")
                if first is wish:
                    steps.append(Step(self._verb(connection, wish, held), wish, held))
            except Unadoptable as error:
                mistakes.append(Mistake(wish.row, f"{wish.thing}: {error}"))
        return steps, mistakes


class EntryRegister(Register):
    """For a kernel whose owners are all in the ledger, with shares and states."""

    def _held(self, connection: Connection, wish: Wish) -> Claim | None:
        entry = self._entry(connection, wish)
        if entry is None or entry.is_vacant:
            return None
        return Claim(entry.kind, (entry.id,), entry.tenant, entry.owner)

    def _verb(self, connection: Connection, wish: Wish, held: Claim | None) -> Verb:
        entry = self._entry(connection, wish)
        if entry and entry.state == State.ERASING:
            raise Unadoptable("it is being erased")
        if entry and entry.channel and held and held != wish.claim:
            raise Unadoptable(f"it belongs to the channel {entry.channel}")
        if entry and entry.state == State.GONE and held == wish.claim:
            return "adopt"  # the kernel has it after all
        return super()._verb(connection, wish, held)

    def _write(self, connection: Connection, step: Step) -> None:
        """A released entry stays, so that nothing private is ever taken for old, shared data."""
        claim, entries = step.wish.claim, Entries(connection, self._kernel)
        earlier = self._entry(connection, step.wish)
        if step.verb == "release" and earlier:
            entries.put(replace(earlier, state=State.RELEASED))
        elif step.verb in ("adopt", "replace"):
            channel = earlier.channel if earlier and step.held else None
            paused = earlier is not None and earlier.paused
            entry = Entry(claim.kind, claim.id[0], claim.tenant, claim.owner, channel)
            entries.put(replace(entry, paused=paused))
            entries.change(entry, filed_under=None)

    def _entry(self, connection: Connection, wish: Wish) -> Entry | None:
        return Entries(connection, self._kernel).get(wish.claim.kind, wish.claim.id[0])
