"""One run: plan, check, write the ledger, then copy."""

from functools import partial
from pathlib import Path

from msgspec import Struct

from memwarden.cli.adopt.copies import Copy, copy_rows, copy_whole
from memwarden.cli.adopt.owners import LedgerOwners, Owners
from memwarden.cli.adopt.plan import Planner, Proposal
from memwarden.cli.adopt.sheet import Assignment, Mistake, read_assignments
from memwarden.cli.adopt.writers import (
    ClaimWriter,
    EntryWriter,
    NameOf,
    Step,
    verb_to_adopt,
    verb_to_release,
)
from memwarden.cli.common.admin_client import record_command
from memwarden.cli.common.inventory import Inventory, take_inventory
from memwarden.cli.common.spreadsheet import Unreadable
from memwarden.cli.common.tenants import TenantView
from memwarden.config.settings import Settings
from memwarden.directory.survey import Thing, Unadoptable
from memwarden.gateway.scopes import scopes_written
from memwarden.state.changes import PEOPLE, publish
from memwarden.state.claims import Claim
from memwarden.state.database import Database
from memwarden.state.ledger import Ledger


class Options(Struct, frozen=True, kw_only=True):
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
    name_of: NameOf = str


class Run:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        view: TenantView,
        options: Options,
        outcome: Outcome,
    ) -> None:
        self._settings, self._database, self._view = settings, database, view
        self._options, self._outcome = options, outcome
        outcome.name_of = view.name_of
        choose_verb = (
            verb_to_release
            if options.release
            else partial(verb_to_adopt, overrides=options.replace, name_of=view.name_of)
        )
        writer = EntryWriter if view.surveyor.keeps_ledger else ClaimWriter
        self._writer = writer(database, view.kernel, view.tenant, choose_verb)

    def release(self) -> None:
        """Needs no kernel, so that a mistake can be undone while that is down."""
        view, proposals = self._view, []
        for assignment in self._read_file():
            thing = assignment.thing
            claim = Claim(thing.kind, view.surveyor.claim_id(thing), view.tenant, "")
            proposals.append(Proposal(thing, claim, assignment.row))
        self._write_ledger(proposals)

    async def adopt(self, other_tenants: list[TenantView]) -> None:
        view, options = self._view, self._options
        assignments = self._read_file()
        for each in (view, *other_tenants):
            await each.require_access()
        owners = Owners(view.stored, await view.surveyor.users())
        if view.surveyor.keeps_ledger:
            owners = LedgerOwners(view.stored, self._settings, self._database, view.tenant)
        if options.all_to:
            owners.require_no_look_alike(options.all_to)
            owners.owner_named(options.all_to)  # an ambiguous name ends the run here
        named = {
            each.thing: [*filter(None, (each.filed_under, each.owner))] for each in assignments
        }
        inventory = await take_inventory([view, *other_tenants], options.days, named)
        planner = Planner(view, other_tenants, owners, inventory)
        if options.has_rule:
            assignments = list(planner.by_rule(options.all_to))
        self._write_ledger(await self._proposals(planner, assignments))
        if options.copy and not self._outcome.mistakes:
            await self._copy(owners, inventory)

    def _read_file(self) -> list[Assignment]:
        options = self._options
        if options.file is None:
            return []
        kinds, canonical = self._view.surveyor.kinds, self._view.surveyor.canonical
        assignments, mistakes = read_assignments(options.file, kinds, options.ignored, canonical)
        if not (assignments or mistakes):
            raise Unreadable("has no rows below its header")
        if not (
            mistakes or options.release or options.copy or any(each.owner for each in assignments)
        ):
            raise Unreadable("names no owner; fill in the column owner")
        self._outcome.mistakes += mistakes
        return assignments

    async def _proposals(self, planner: Planner, assignments: list[Assignment]) -> list[Proposal]:
        outcome, proposals = self._outcome, []
        for assignment in assignments:
            if assignment.owner is None:
                outcome.left.append(
                    (assignment.thing, assignment.note or f"row {assignment.row} names no owner")
                )
                continue
            try:
                proposal = await planner.propose(assignment, assignment.owner)
                is_copied = assignment.thing.kind == self._view.surveyor.copied_kind
                if (
                    is_copied
                    and not self._options.copy
                    and proposal.present_owner != proposal.claim.owner
                ):
                    raise Unadoptable("its items reach their owner only with --copy")
                proposals.append(proposal)
            except Unadoptable as error:
                if assignment.row is None:  # nobody asked for this one by name
                    outcome.left.append((assignment.thing, str(error)))
                else:
                    outcome.mistakes.append(Mistake(assignment.row, f"{assignment.thing}: {error}"))
        return proposals

    def _write_ledger(self, proposals: list[Proposal]) -> None:
        outcome = self._outcome
        outcome.steps, mistakes = self._writer.preview(proposals)
        has_work = any(step.verb != "keep" for step in outcome.steps)
        if has_work and not (mistakes or outcome.mistakes or self._options.dry_run):
            outcome.steps, mistakes = self._writer.apply(proposals)
            outcome.applied = not mistakes
            if self._view.surveyor.keeps_ledger:  # has the gateway pin crons to their new owners
                publish(self._database, {PEOPLE: 0})
        outcome.mistakes = sorted([*outcome.mistakes, *mistakes], key=lambda each: each.row or 0)
        for step in outcome.steps if outcome.applied else ():
            if step.verb != "keep":
                self._record(step.verb, step.proposal.thing, step.proposal.claim.owner)

    async def _copy(self, owners: Owners, inventory: Inventory) -> None:
        view, outcome, dry_run = self._view, self._outcome, self._options.dry_run
        claims = {step.proposal.thing: step.proposal.claim for step in outcome.steps}
        holdings = inventory.holdings[view.tenant]
        outcome.is_copying = not dry_run
        if view.surveyor.copied_kind:
            ledger = Ledger(self._database, view.kernel, view.tenant)
            copies = copy_whole(view, ledger, claims, dry_run=dry_run)
        else:
            copies = copy_rows(view, owners, holdings, claims, dry_run=dry_run)
        try:
            async for copy in copies:
                outcome.copies.append(copy)
                if copy.messages and not dry_run:
                    outcome.applied = True
                    self._record("copy", copy.space, copy.owner)
        finally:
            if not dry_run:
                publish(self._database, dict.fromkeys(scopes_written(view.tenant, (), False), 0))

    def _record(self, verb: str, thing: Thing, owner: str | None) -> None:
        about = [self._view.tenant, str(thing), *filter(None, [owner])]
        record_command(self._settings, f"adopt: {verb}", about)
