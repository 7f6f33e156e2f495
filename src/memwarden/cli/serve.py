"""`memwarden serve`: the gateway, at the address in its settings."""

import socket

import typer

from memwarden.admin.opening import open_state
from memwarden.cli import server
from memwarden.cli.check.summary import print_warnings
from memwarden.cli.common import DEFAULT_CONFIG, Config, fail
from memwarden.cli.common.ports import listen_or_fail
from memwarden.gateway.deployment import Deployment, load_deployment


def serve(config: Config = DEFAULT_CONFIG) -> None:
    """Run the gateway until SIGINT or SIGTERM. SIGHUP reloads its settings."""
    deployment = load_deployment(config)
    print_warnings(deployment)
    open_state(config, deployment.settings)
    listener, scheme = (
        _listen(deployment),
        "https" if deployment.settings.server.tls_cert else "http",
    )
    url = server.url_of(listener).replace("http:", f"{scheme}:")
    typer.echo(f"memwarden is listening on {url}", err=True)
    server.serve_gateway(deployment, listener)


def _listen(deployment: Deployment) -> socket.socket:
    file, own = deployment.file, deployment.settings.server
    if own.socket is None:
        return listen_or_fail(own.listen.host, own.listen.port, f"{file}: server.listen")
    try:
        return server.listen_at(own.socket)
    except OSError as error:
        fail(f"{file}: server.socket: cannot listen on {own.socket}: {error.strerror or error}")
