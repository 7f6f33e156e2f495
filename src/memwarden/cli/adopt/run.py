"""One run: plan, check, write the ledger, then copy."""

from functools import partial
from pathlib import Path

from msgspec import Struct

from memwarden.cli.adopt.copies import Copy, copy_rows, copy_whole
from memwarden.cli.adopt.entries import EntryRegister
from memwarden.cli.adopt.people import LedgerRoster, Roster
from memwarden.cli.adopt.plan import Planner, Wish
from memwarden.cli.adopt.sheet import Entry, Mistake, read_entries
from memwarden.cli.adopt.store import Register, Step, adopting, releasing
from memwarden.cli.common.admin_client import record_command
from memwarden.cli.common.inventory import Inventory, take_inventory
from memwarden.cli.common.spreadsheet import Unreadable
from memwarden.cli.common.tenants import Ground
from memwarden.config.settings import Settings
from memwarden.directory.survey import Thing, Unadoptable
from memwarden.gateway.scopes import scopes_written
from memwarden.state.changes import PEOPLE, publish
from memwarden.state.claims import Claim
from memwarden.state.database import Database
from memwarden.state.ledger import Ledger


class Order(Struct, frozen=True, kw_only=True):
    file: Path | None
    ignored: list[str]
    by_writer: bool
    all_to: str | None
    copy: bool
    replace: bool
    release: bool
    dry_run: bool
    days: int

    @property
    def has_rule(self) -> bool:
        return self.by_writer or self.all_to is not None


class Outcome(Struct):
    """Filled in as the run goes, so that a failure can say what was done before it."""

    steps: list[Step] = []
    left: list[tuple[Thing, str]] = []
    copies: list[Copy] = []
    mistakes: list[Mistake] = []
    applied: bool = False
    is_copying: bool = False


class Run:
    def __init__(
        self, settings: Settings, database: Database, ground: Ground, order: Order, outcome: Outcome
    ) -> None:
        self._settings, self._database, self._ground = settings, database, ground
        self._order, self._outcome = order, outcome
        judge = releasing if order.release else partial(adopting, replace=order.replace)
        register = EntryRegister if ground.surveyor.keeps_ledger else Register
        self._register = register(database, ground.kernel, ground.tenant, judge)

    def release(self) -> None:
        """Needs no kernel, so that a mistake can be undone while that is down."""
        ground, wishes = self._ground, []
        for entry in self._read_file():
            thing = entry.thing
            claim = Claim(thing.kind, ground.surveyor.claim_id(thing), ground.tenant, "")
            wishes.append(Wish(thing, claim, entry.row))
        self._settle(wishes)

    async def adopt(self, neighbours: list[Ground]) -> None:
        ground, order = self._ground, self._order
        entries = self._read_file()
        for each in (ground, *neighbours):
            await each.require_access()
        roster = Roster(ground.stored, await ground.surveyor.users())
        if ground.surveyor.keeps_ledger:
            roster = LedgerRoster(ground.stored, self._settings, self._database, ground.tenant)
        if order.all_to:
            roster.require_no_look_alike(order.all_to)
            roster.owner_named(order.all_to)  # an ambiguous name ends the run here
        named = {each.thing: [*filter(None, (each.filed_under, each.owner))] for each in entries}
        inventory = await take_inventory([ground, *neighbours], order.days, named)
        planner = Planner(ground, neighbours, roster, inventory)
        if order.has_rule:
            entries = list(planner.by_rule(order.all_to))
        self._settle(await self._wishes(planner, entries))
        if order.copy and not self._outcome.mistakes:
            await self._copy(roster, inventory)

    def _read_file(self) -> list[Entry]:
        order = self._order
        if order.file is None:
            return []
        kinds, canonical = self._ground.surveyor.kinds, self._ground.surveyor.canonical
        entries, mistakes = read_entries(order.file, kinds, order.ignored, canonical)
        if not (entries or mistakes):
            raise Unreadable("has no rows below its header")
        if not (mistakes or order.release or order.copy or any(each.owner for each in entries)):
            raise Unreadable("names no owner; fill in the column owner")
        self._outcome.mistakes += mistakes
        return entries

    async def _wishes(self, planner: Planner, entries: list[Entry]) -> list[Wish]:
        outcome, wishes = self._outcome, []
        for entry in entries:
            if entry.owner is None:
                outcome.left.append((entry.thing, entry.note or f"row {entry.row} names no owner"))
                continue
            try:
                wish = await planner.wish(entry, entry.owner)
                is_copied = entry.thing.kind == self._ground.surveyor.copied_kind
                if is_copied and not self._order.copy and wish.present_owner != wish.claim.owner:
                    raise Unadoptable("its items reach their owner only with --copy")
                wishes.append(wish)
            except Unadoptable as error:
                if entry.row is None:  # nobody asked for this one by name
                    outcome.left.append((entry.thing, str(error)))
                else:
                    outcome.mistakes.append(Mistake(entry.row, f"{entry.thing}: {error}"))
        return wishes

    def _settle(self, wishes: list[Wish]) -> None:
        outcome = self._outcome
        outcome.steps, mistakes = self._register.preview(wishes)
        has_work = any(step.verb != "keep" for step in outcome.steps)
        if has_work and not (mistakes or outcome.mistakes or self._order.dry_run):
            outcome.steps, mistakes = self._register.apply(wishes)
            outcome.applied = not mistakes
            if self._ground.surveyor.keeps_ledger:  # has the gateway pin crons to their new owners
                publish(self._database, [PEOPLE], 0)
        outcome.mistakes = sorted([*outcome.mistakes, *mistakes], key=lambda each: each.row or 0)
        for step in outcome.steps if outcome.applied else ():
            if step.verb != "keep":
                self._record(step.verb, step.wish.thing, step.wish.claim.owner)

    async def _copy(self, roster: Roster, inventory: Inventory) -> None:
        ground, outcome, dry_run = self._ground, self._outcome, self._order.dry_run
        claims = {step.wish.thing: step.wish.claim for step in outcome.steps}
        holdings = inventory.holdings[ground.tenant]
        outcome.is_copying = not dry_run
        if ground.surveyor.copied_kind:
            ledger = Ledger(self._database, ground.kernel, ground.tenant)
            copies = copy_whole(ground, ledger, claims, dry_run=dry_run)
        else:
            copies = copy_rows(ground, roster, holdings, claims, dry_run=dry_run)
        try:
            async for copy in copies:
                outcome.copies.append(copy)
                if copy.messages and not dry_run:
                    outcome.applied = True
                    self._record("copy", copy.space, copy.owner)
        finally:
            if not dry_run:
                publish(self._database, scopes_written(ground.tenant, (), False), 0)

    def _record(self, verb: str, thing: Thing, owner: str | None) -> None:
        about = [self._ground.tenant, str(thing), *filter(None, [owner])]
        record_command(self._settings, f"adopt: {verb}", about)
