"""The register of a kernel whose owners are all in the ledger, with shares and states."""

from msgspec.structs import replace
from sqlalchemy import Connection

from memwarden.cli.adopt.plan import Wish
from memwarden.cli.adopt.store import Register, Step, Verb
from memwarden.directory.survey import Unadoptable
from memwarden.state.claims import Claim
from memwarden.state.entries import Entries, Entry, State


class EntryRegister(Register):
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
