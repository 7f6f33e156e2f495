"""The command and its flags."""

from pathlib import Path
from typing import Annotated

import typer

from memwarden.admin.opening import inspect_state
from memwarden.cli.check.summary import print_warnings, profile_summary, summary
from memwarden.cli.check.upstream import check_upstream
from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, fail
from memwarden.cli.common.inventory import DEFAULT_DAYS, Days
from memwarden.cli.routes import ProfileName, named_profile
from memwarden.gateway.deployment import load_deployment


def check(
    config: Config = DEFAULT_CONFIG,
    profile: ProfileName = None,
    upstream: Annotated[
        bool,
        typer.Option(
            "--upstream", help="Also read the kernel: what is undecided, and who would lose what?"
        ),
    ] = False,
    days: Days = DEFAULT_DAYS,
    drafts: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write a file for `adopt` for each tenant."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check the settings, their secrets, their profiles and the state, and change nothing."""
    if not upstream and (drafts or as_json or days != DEFAULT_DAYS):
        fail("--days, --drafts and --json need --upstream")
    if profile is not None:
        if upstream or config != DEFAULT_CONFIG:
            fail("--profile checks a profile alone, without --config or --upstream")
        typer.echo(f"{profile_summary(named_profile(profile))}\nok")
        return
    deployment = load_deployment(config)
    print_warnings(deployment)
    standing = inspect_state(config, deployment.settings)
    for line in () if as_json else summary(deployment, standing):
        typer.echo(line)
    if upstream:
        check_upstream(deployment, days, drafts, as_json)
    else:
        typer.echo("ok")
