"""`memwarden serve`: the gateway, at the address in its settings."""

import socket

from memwarden.admin.startup import open_state
from memwarden.cli import server
from memwarden.cli.common import DEFAULT_CONFIG, Config, fail
from memwarden.cli.common.ports import listen_or_fail
from memwarden.cli.common.terminal import say
from memwarden.cli.common.warnings import print_warnings
from memwarden.gateway.deployment import Deployment, load_deployment
from memwarden.gateway.reloading import reloads_held


@reloads_held()
def serve(config: Config = DEFAULT_CONFIG) -> None:
    """Run the gateway until SIGINT or SIGTERM. SIGHUP reloads its settings."""
    deployment = load_deployment(config)
    print_warnings(deployment)
    own = deployment.settings.server
    if own.workers > 1:  # or each of them would fail on a wrong one, and be started again
        open_state(config, deployment.settings)
    with _listen(deployment) as listener:
        url = server.url_of(listener).replace("http:", "https:" if own.tls_cert else "http:")
        server.serve_gateway(
            deployment, listener, lambda: say(f"memwarden is listening on {url}", err=True)
        )


def _listen(deployment: Deployment) -> socket.socket:
    file, own = deployment.file, deployment.settings.server
    if own.socket is None:
        return listen_or_fail(own.listen.host, own.listen.port, f"{file}: server.listen")
    try:
        return server.listen_at(own.socket)
    except OSError as error:
        fail(f"{file}: server.socket: cannot listen on {own.socket}: {error.strerror or error}")
