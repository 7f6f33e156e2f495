"""The command and its flags."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from memwarden.admin.startup import inspect_state
from memwarden.cli.check.summary import profile_summary, summary
from memwarden.cli.check.upstream import check_upstream
from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, fail
from memwarden.cli.common.inventory import DEFAULT_DAYS, Days
from memwarden.cli.common.profiles import ProfileName, named_profile
from memwarden.cli.common.terminal import print_json, say
from memwarden.cli.common.warnings import print_warnings, warnings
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
    if not upstream and (drafts or days != DEFAULT_DAYS):
        fail("--days and --drafts need --upstream")
    if profile is not None:
        if upstream or config != DEFAULT_CONFIG:
            fail("--profile checks a profile alone, without --config or --upstream")
        _report([profile_summary(named_profile(profile))], [], as_json)
        return
    deployment = load_deployment(config)
    print_warnings(deployment)
    lines = summary(deployment, inspect_state(config, deployment.settings))
    if upstream:
        say(*([] if as_json else lines))
        check_upstream(deployment, days, drafts, as_json)
    else:
        _report(lines, warnings(deployment), as_json)


def _report(lines: Iterable[str], warned: Iterable[str], as_json: bool) -> None:
    if as_json:
        print_json({"ok": True, "summary": list(lines), "warnings": list(warned)})
    else:
        say(*lines, "ok")
