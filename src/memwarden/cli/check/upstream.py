"""Runs the survey, prints it, and drafts a file for `memwarden adopt`."""

import asyncio
import json
from pathlib import Path
from typing import Annotated

import typer

from memwarden.cli.adopt.sheet import Entry, write_entries
from memwarden.cli.check import output, undecided
from memwarden.cli.check.findings import Report, Stray, TenantReport, examine
from memwarden.cli.common import fail, failing_plainly
from memwarden.cli.common.tenants import grounds_of, state_of
from memwarden.gateway.deployment import Deployment
from memwarden.state.database import Database

DEFAULT_DAYS = 360
Days = Annotated[
    int, typer.Option(min=1, max=3650, help="How far back to search the kernel's logs.")
]


def check_upstream(deployment: Deployment, days: int, drafts: Path | None, as_json: bool) -> None:
    async def survey(database: Database) -> Report:
        async with grounds_of(deployment, database) as grounds:
            return await examine(grounds, deployment.settings.policy, days)

    with failing_plainly(), state_of(deployment, to_change=False) as database:
        report = asyncio.run(survey(database))
    surfaces = asyncio.run(undecided.survey_surfaces(deployment))
    if as_json:
        typer.echo(json.dumps(undecided.added_to(output.as_json(report), surfaces)))
    else:
        for line in (*output.as_lines(report), *undecided.as_lines(surfaces)):
            output.say(line)
    for tenant in report.tenants:
        if drafts and tenant.strays:
            _write_draft(drafts / f"adopt-{tenant.ground.tenant}.csv", tenant)
    if broken := [tenant.ground.tenant for tenant in report.tenants if not tenant.works]:
        fail(f"the kernel cannot be used with the settings of: {', '.join(broken)}")
    if unlisted := [name for name, surface in surfaces.items() if surface.problems]:
        fail(f"the routes or tools could not be listed at: {', '.join(unlisted)}")


def _write_draft(file: Path, tenant: TenantReport) -> None:
    surveyor = tenant.ground.surveyor
    entries = [_proposal(stray, surveyor.nobody) for stray in tenant.strays]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8-sig", newline="") as stream:
            written = write_entries(stream, surveyor.kinds, entries, owner_column="owner")
    except OSError as error:
        # It may hold an afternoon of somebody's edits.
        cause = "is in the way" if isinstance(error, FileExistsError) else "cannot be written"
        fail(f"--drafts: {error.filename or file} {cause}: {error.strerror}")
    unfit = len(entries) - written
    left_out = f", without {unfit} whose id no cell can hold" if unfit else ""
    output.say(f"wrote {written} row(s) to {file}{left_out}", err=True)


def _proposal(stray: Stray, nobody: str | None) -> Entry:
    holding = stray.holding
    if stray.obstacle:
        return Entry(holding.thing, note=stray.obstacle)
    writer = holding.writers[0] if holding.writers else None
    if writer in (None, nobody):
        made_by = f"last written by {holding.people[0]}" if holding.involved else "writer unknown"
        return Entry(holding.thing, filed_under=writer, note=made_by)
    return Entry(holding.thing, writer, filed_under=writer, note="one writer")
