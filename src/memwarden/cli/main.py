"""The commands and their flags."""

import socket
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from memwarden.admin.opening import inspect_state, open_state
from memwarden.cli import channels, promotions, server, sharing, state, users
from memwarden.cli import check as report
from memwarden.cli.adopt.command import adopt
from memwarden.cli.audit.command import audit
from memwarden.cli.common import DEFAULT_CONFIG, Config, fail, failing_plainly
from memwarden.cli.common.admin_client import Json
from memwarden.cli.connect.command import connect
from memwarden.cli.demo import run_demo
from memwarden.cli.explain import explain
from memwarden.cli.init import init
from memwarden.cli.redact import redact
from memwarden.cli.routes import ProfileName, named_profile, routes
from memwarden.cli.survey.command import DEFAULT_DAYS, Days, check_upstream
from memwarden.cli.verify.command import verify
from memwarden.gateway.deployment import Deployment, load_deployment
from memwarden.sample_kernel import create_kernel

LOOPBACK = "127.0.0.1"

# A pretty traceback can show local variables, and those hold secrets.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(users.app, name="user")
app.add_typer(channels.app, name="channel")
app.add_typer(sharing.tenant_app, name="tenant")
app.add_typer(promotions.app, name="promotion")
app.command()(init)
app.command()(connect)
app.command()(routes)
app.command()(verify)
app.command()(adopt)
app.command()(explain)
app.command()(audit)
app.add_typer(state.app, name="state")
app.command()(redact)
app.command()(sharing.share)
app.command()(sharing.unshare)
app.command()(sharing.resources)

Port = Annotated[int, typer.Option(min=0, max=65535, help="On loopback; 0 takes any free port.")]


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"memwarden {version('memwarden')}")
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """A reverse proxy that makes an unauthenticated agent-memory server safe to share."""


@app.command()
def serve(config: Config = DEFAULT_CONFIG) -> None:
    """Run the gateway until SIGINT or SIGTERM. SIGHUP reloads its settings."""
    deployment = _load(config)
    with failing_plainly():
        open_state(config, deployment.settings)
    own = deployment.settings.server
    if own.socket is None:
        listener = _listen(own.listen.host, own.listen.port, f"{config}: server.listen")
    else:
        try:
            listener = server.listen_at(own.socket)
        except OSError as error:
            fail(
                f"{config}: server.socket: cannot listen on {own.socket}: {error.strerror or error}"
            )
    url = server.url_of(listener).replace("http:", "https:" if own.tls_cert else "http:")
    typer.echo(f"memwarden is listening on {url}", err=True)
    with failing_plainly():
        server.serve_gateway(deployment, listener)


@app.command()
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
        typer.echo(f"{report.profile_summary(named_profile(profile))}\nok")
        return
    deployment = _load(config)
    with failing_plainly():
        standing = inspect_state(config, deployment.settings)
    for line in () if as_json else report.summary(deployment, standing):
        typer.echo(line)
    if upstream:
        check_upstream(deployment, days, drafts, as_json)
    else:
        typer.echo("ok")


@app.command()
def sample_kernel(
    data: Annotated[Path, typer.Option(file_okay=False, help="The folder to keep its data in.")],
    port: Port = 8420,
    api_key: Annotated[
        str | None, typer.Option(envvar="TDAI_GATEWAY_API_KEY", help="A bearer to require.")
    ] = None,
) -> None:
    """Run a small stand-in for TencentDB's kernel, which trusts everyone as that one does."""
    try:
        kernel = create_kernel(data, api_key)
    except OSError as error:
        fail(f"--data: {data} cannot be used: {error.strerror}")
    listener = _listen(LOOPBACK, port, "--port")
    typer.echo(f"the sample kernel is listening on {server.url_of(listener)}", err=True)
    server.serve(kernel, listener)


@app.command()
def demo(port: Port = 8700) -> None:
    """Show the same requests against a bare kernel and through the gateway, then stay up."""
    run_demo(_listen(LOOPBACK, port, "--port"))


def _load(config: Path) -> Deployment:
    with failing_plainly():
        deployment = load_deployment(config)
    for warning in report.warnings(deployment):
        typer.echo(f"warning: {warning}", err=True)
    return deployment


def _listen(host: str, port: int, setting: str) -> socket.socket:
    try:
        return server.listen(host, port)
    except OSError as error:
        fail(f"{setting}: cannot listen on {host}:{port}: {error.strerror}")
