"""The port of a command that runs a server."""

import socket
from typing import Annotated

import typer

from memwarden.cli import server
from memwarden.cli.common import fail

LOOPBACK = "127.0.0.1"

Port = Annotated[int, typer.Option(min=0, max=65535, help="On loopback; 0 takes any free port.")]


def listen_or_fail(host: str, port: int, setting: str) -> socket.socket:
    try:
        return server.listen(host, port)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]  # the address, once more
        fail(f"{setting}: cannot listen on {host}:{port}: {cause}")
