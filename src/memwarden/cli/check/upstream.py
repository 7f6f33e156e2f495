"""Runs the survey, prints it, and drafts a file for `memwarden adopt`."""

import asyncio
from pathlib import Path

from memwarden.cli.adopt.sheet import Assignment, write_assignments
from memwarden.cli.check import output, undecided
from memwarden.cli.check.findings import Report, TenantReport, Unowned, examine
from memwarden.cli.common import fail
from memwarden.cli.common.state import state_to_read
from memwarden.cli.common.tenants import tenant_views
from memwarden.cli.common.terminal import print_json, say
from memwarden.gateway.deployment import Deployment
from memwarden.state.database import Database


def check_upstream(deployment: Deployment, days: int, drafts: Path | None, as_json: bool) -> None:
    async def survey(database: Database) -> Report:
        async with tenant_views(deployment, database) as views:
            return await examine(views, deployment.settings.policy, days)

    with state_to_read(deployment) as database:
        report = asyncio.run(survey(database))
    surfaces = asyncio.run(undecided.survey_surfaces(deployment))
    if as_json:
        print_json(undecided.added_to(output.as_json(report), surfaces))
    else:
        say(*output.as_lines(report), *undecided.as_lines(surfaces))
    for tenant in report.tenants:
        if drafts and tenant.unowned:
            _write_draft(drafts / f"adopt-{tenant.view.tenant}.csv", tenant)
    if broken := [tenant.view.tenant for tenant in report.tenants if not tenant.works]:
        fail(f"the kernel cannot be used with the settings of: {', '.join(broken)}")
    if unlisted := [name for name, surface in surfaces.items() if surface.problems]:
        fail(f"the routes or tools could not be listed at: {', '.join(unlisted)}")


def _write_draft(file: Path, tenant: TenantReport) -> None:
    surveyor = tenant.view.surveyor
    assignments = [_proposal(unowned, surveyor.nobody) for unowned in tenant.unowned]
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8-sig", newline="") as stream:
            written = write_assignments(stream, surveyor.kinds, assignments, owner_column="owner")
    except OSError as error:
        # It may hold an afternoon of somebody's edits.
        cause = "is in the way" if isinstance(error, FileExistsError) else "cannot be written"
        fail(f"--drafts: {error.filename or file} {cause}: {error.strerror}")
    unfit = len(assignments) - written
    left_out = f", without {unfit} whose id no cell can hold" if unfit else ""
    say(f"wrote {written} row(s) to {file}{left_out}", err=True)


def _proposal(unowned: Unowned, nobody: str | None) -> Assignment:
    holding = unowned.holding
    if unowned.obstacle:
        return Assignment(holding.thing, note=unowned.obstacle)
    writer = holding.writers[0] if holding.writers else None
    if writer in (None, nobody):
        made_by = f"last written by {holding.people[0]}" if holding.involved else "writer unknown"
        return Assignment(holding.thing, filed_under=writer, note=made_by)
    return Assignment(holding.thing, writer, filed_under=writer, note="one writer")
