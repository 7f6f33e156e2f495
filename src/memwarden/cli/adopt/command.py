"""The command's flags, and how it ends."""

import asyncio
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from memwarden.admin.names import tenant_named
from memwarden.admin.startup import open_state
from memwarden.cli.adopt import output
from memwarden.cli.adopt.run import Options, Outcome, Run
from memwarden.cli.adopt.sheet import Assignment, write_assignments
from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, argument, fail
from memwarden.cli.common.failing import fail_with_mistakes
from memwarden.cli.common.flags import DryRun, IgnoredColumns
from memwarden.cli.common.inventory import DEFAULT_DAYS, Days
from memwarden.cli.common.spreadsheet import Unreadable
from memwarden.cli.common.state import state_to_read
from memwarden.cli.common.tenants import TenantView, tenant_views
from memwarden.cli.common.terminal import print_json, say
from memwarden.directory.survey import Thing, Unadoptable
from memwarden.gateway.deployment import Deployment, load_deployment
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.state.ledger import Ledger
from memwarden.wire.http import is_id

_MAX_MISTAKES = 50


def adopt(
    file: Annotated[
        Path | None,
        argument("FILE.csv", "Who gets what; `check --upstream --drafts` starts one."),
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Needed if there are several.")] = None,
    by_writer: Annotated[
        bool, typer.Option("--by-writer", help="Give each space to its one writer.")
    ] = False,
    all_to: Annotated[
        str | None, typer.Option(metavar="USER", help="Give this user all but what several wrote.")
    ] = None,
    copy: Annotated[
        bool, typer.Option("--copy", help="Copy each writer's memories to their personal space.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Let the file override earlier adoptions.")
    ] = False,
    release: Annotated[
        bool, typer.Option("--release", help="Undo the adoption of what the file names.")
    ] = False,
    show: Annotated[bool, typer.Option("--list", help="Print all adoptions as CSV.")] = False,
    dry_run: DryRun = False,
    days: Days = DEFAULT_DAYS,
    ignore_column: IgnoredColumns = None,
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Give owners to data that has none, from a CSV file or by a rule: all of it, or none.

    Columns: kind, the parts of its id (team and agent, or id), owner, and filed_under.
    """
    options = Options(
        file=file,
        ignored=ignore_column or [],
        by_writer=by_writer,
        all_to=all_to,
        copy=copy,
        replace=replace,
        release=release,
        dry_run=dry_run,
        days=days,
    )
    _check_flags(options, show, as_json)
    outcome = Outcome()
    deployment = load_deployment(config)
    name = tenant_named(deployment.settings, tenant)
    with (
        state_to_read(deployment)
        if dry_run or show
        else closing(open_state(config, deployment.settings))
    ) as database:
        try:
            asyncio.run(_perform(deployment, database, name, None if show else options, outcome))
        except Unreadable as error:
            fail(f"{file}: {error}")
        except Unadoptable as error:
            fail(f"--all-to: {error}")
        except Refusal as refusal:
            if not outcome.is_copying:
                raise
            say(*output.as_lines(outcome), err=True)
            fail(f"copying stopped: {refusal.detail}; what is done stays, so run this again")
    if not show:
        _report(file, outcome, as_json)


def _check_flags(options: Options, show: bool, as_json: bool) -> None:
    ways = sum((options.file is not None, options.by_writer, options.all_to is not None, show))
    if ways > 1 or not (ways or options.copy):
        fail("give one of: a file, --by-writer, --all-to, --copy, --list")
    if (options.replace or options.release) and options.file is None:
        fail("--replace and --release need a file; `memwarden adopt --list` prints one to edit")
    if options.release and (options.replace or options.copy):
        fail("--release cannot go with --replace or --copy")
    if show and (options.copy or as_json):
        fail("--list cannot go with --copy or --json")
    if options.all_to is not None and not is_id(options.all_to):
        fail("--all-to must be 1 to 512 printable characters")


async def _perform(
    deployment: Deployment,
    database: Database,
    tenant: str,
    options: Options | None,
    outcome: Outcome,
) -> None:
    async with tenant_views(deployment, database) as views:
        (view,) = (each for each in views if each.tenant == tenant)
        if not view.surveyor.kinds:
            raise Refusal(Reason.BAD_FIELD, f"the profile of {tenant} has nothing to adopt")
        if options is None:
            return await _print_claims(database, view)
        if options.copy and not view.surveyor.can_copy:
            fail(f"--copy needs personal spaces, and the profile of {tenant} has none")
        run = Run(deployment.settings, database, view, options, outcome)
        if options.release:
            return run.release()
        others = (each for each in views if each is not view)
        return await run.adopt([each for each in others if each.address == view.address])


async def _print_claims(database: Database, view: TenantView) -> None:
    ledger, kinds = Ledger(database, view.kernel, view.tenant), view.surveyor.kinds
    assignments = [
        Assignment(Thing(kind, claim.id[-len(parts) :]), claim.owner, filed_under=claim.filed_under)
        for kind, parts in kinds.items()
        for claim in await ledger.claims(kind)
    ]
    if unfit := len(assignments) - write_assignments(sys.stdout, kinds, assignments, "kernel_user"):
        say(f"warning: {unfit} more have an id that no cell can hold safely", err=True)


def _report(file: Path | None, outcome: Outcome, as_json: bool) -> None:
    if as_json:
        print_json(output.as_json(outcome))
    if mistakes := outcome.mistakes:
        lines = [
            f"{file}: row {each.row}: {each.cause}" if each.row else each.cause for each in mistakes
        ]
        fail_with_mistakes(lines[:_MAX_MISTAKES], len(lines))
    if not as_json:
        say(*output.as_lines(outcome), output.summary(outcome))
