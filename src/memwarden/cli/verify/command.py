"""The command and its flags."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bars

from memwarden.cli.common import (
    DEFAULT_CONFIG,
    Config,
    Json,
    fail,
    option,
    secret_from_environment,
)
from memwarden.cli.common.admin_client import Url
from memwarden.cli.common.environment import ROOT_TOKEN_VARIABLE
from memwarden.cli.common.terminal import inert, print_json, say
from memwarden.cli.verify import output
from memwarden.cli.verify.gateway import GatewayUnderTest
from memwarden.cli.verify.interrupts import signals_as_interrupts
from memwarden.cli.verify.options import Options, Spare
from memwarden.cli.verify.phases import Progress
from memwarden.cli.verify.report import Verdict, verdict_of
from memwarden.cli.verify.run import Run
from memwarden.config.values import HttpUrl
from memwarden.gateway.deployment import Deployment, load_deployment

_EXIT = {Verdict.HOLDS: 0, Verdict.FAILS: 1, Verdict.UNVERIFIED: 3}
_INTERRUPTED = 130


def verify(
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    bare: Annotated[
        bool, option("Leave the gateway out: what leaks without it?", "--bare")
    ] = False,
    tenant: Annotated[list[str] | None, option("Only this one; may be repeated.")] = None,
    route: Annotated[list[str] | None, option("Only routes whose name holds this.")] = None,
    spend: Annotated[
        bool, option("Also try what calls a model or runs a graph.", "--spend")
    ] = False,
    model: Annotated[
        str | None, option("With --spend: the model to ask, where a request must name one.")
    ] = None,
    spare: Annotated[
        list[str] | None,
        option("One of a tenant's people who has no real data.", metavar="TENANT/PERSON"),
    ] = None,
    strict: Annotated[bool, option("Exit 0 only if everything was proved.", "--strict")] = False,
    as_json: Json = False,
    junit: Annotated[Path | None, option("Also write JUnit's XML to this file.")] = None,
) -> None:
    """Try every open route as throwaway users, and exit 0 only if isolation holds."""
    if junit:
        _write(junit, b"")  # fails early, and leaves no older result to be taken for this one
    if url and bare:
        fail("--bare leaves the gateway out, so it takes no --url")
    if model is not None and not spend:
        fail("--model is only asked with --spend")
    deployment = load_deployment(config)
    known = list(deployment.settings.tenants)
    for name in set(tenant or ()) - set(known):
        fail(f"--tenant: no tenant is named {name!r}; known: {', '.join(known)}")
    running, tenants = _running(url, deployment) if url else None, dict.fromkeys(tenant or known)
    options = Options(
        deployment, running, bare, spend, model, route or [], _spares(spare or [], deployment)
    )
    _require_matches(options, list(tenants))

    runs, was_interrupted = [Run(options, name) for name in tenants], False
    try:
        with signals_as_interrupts():
            for run in runs:
                with _progress(run.report.tenant) as progress:
                    run.execute(progress)
    except KeyboardInterrupt:
        was_interrupted = True

    reports = [run.report for run in runs]
    for report in reports if strict else ():
        report.allow_no_gaps()
    verdict = verdict_of(reports)
    if junit:
        _write(junit, output.as_junit(reports))
    if as_json:
        print_json(output.as_json(reports, verdict, bare=bare))
    else:
        for report in reports:
            output.print_report(report)
        say(_last_line(verdict, bare))
    raise typer.Exit(_INTERRUPTED if was_interrupted else _EXIT[verdict])


def _spares(given: list[str], deployment: Deployment) -> list[Spare]:
    tenants = deployment.settings.tenants
    known = {f"{name}/{who}": Spare(name, who) for name in tenants for who in tenants[name].people}
    for text in set(given) - known.keys():
        fail(f"--spare: {text!r} is not TENANT/PERSON, for one of that tenant's people")
    spares = [known[text] for text in dict.fromkeys(given)]
    for name in tenants:
        if sum(each.tenant == name for each in spares) > 2:
            fail(f"--spare: two accounts of {name} are enough")
    return spares


def _require_matches(options: Options, tenants: list[str]) -> None:
    """A mistyped one would otherwise pass for a route that holds."""
    profiles = [
        options.deployment.profiles[each] for t in tenants for each in options.upstreams_of(t)
    ]
    names = [route.name for each in profiles for route in each.table.routes]
    names += [e.pattern.text for each in profiles for e in each.table.endpoints if e.public]
    for text in options.only:
        if not any(text in name for name in names):
            fail(f"--route: no open route has {text!r} in its name; see `memwarden routes`")


def _last_line(verdict: Verdict, bare: bool) -> str:
    word = {Verdict.HOLDS: "ok", Verdict.FAILS: "FAILED", Verdict.UNVERIFIED: "NOT VERIFIED"}
    return word[verdict] + ", without the gateway" * bare


def _running(url: str, deployment: Deployment) -> GatewayUnderTest:
    try:
        base = HttpUrl(url.rstrip("/"))
    except ValueError as error:
        fail(f"--url: {error}")
    auth = deployment.settings.auth
    token = secret_from_environment(ROOT_TOKEN_VARIABLE) or auth.root_token
    if token is None or auth.token_pepper is None:
        fail("--url needs auth.root_token and auth.token_pepper, to give throwaway users tokens")
    return GatewayUnderTest(base, token, deployment, is_temporary=False)


def _write(file: Path, content: bytes) -> None:
    try:
        file.write_bytes(content)
    except OSError as error:
        fail(f"--junit: {file} cannot be written: {error.strerror}")


@contextmanager
def _progress(tenant: str) -> Iterator[Progress]:
    """A bar on a terminal, and elsewhere a line for each phase."""
    console, phases = Console(stderr=True), set()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Bars(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task("")

        def advance(phase: str, done: int, total: int) -> None:
            text = inert(f"{tenant}: {phase}")
            bars.update(task, description=text, completed=done, total=total)
            if not console.is_terminal and phase not in phases:
                phases.add(phase)
                typer.echo(text, err=True)

        yield advance
