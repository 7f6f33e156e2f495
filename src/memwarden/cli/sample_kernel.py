"""`memwarden sample-kernel`: something to put the gateway in front of."""

import sqlite3
from pathlib import Path
from typing import Annotated

import typer

from memwarden.cli import server
from memwarden.cli.common import fail
from memwarden.cli.common.ports import LOOPBACK, Port, listen_or_fail
from memwarden.sample_kernel import create_kernel


def sample_kernel(
    data: Annotated[Path, typer.Option(file_okay=False, help="The folder to keep its data in.")],
    port: Port = 8420,
    api_key: Annotated[
        str | None, typer.Option(envvar="TDAI_GATEWAY_API_KEY", help="A bearer to require.")
    ] = None,
) -> None:
    """Run a small stand-in for TencentDB's kernel, which trusts everyone as that one does."""
    with listen_or_fail(LOOPBACK, port, "--port") as listener:
        try:
            kernel = create_kernel(data, api_key)
        except (OSError, sqlite3.Error) as error:
            fail(f"--data: {data} cannot be used: {getattr(error, 'strerror', error)}")
        typer.echo(f"the sample kernel is listening on {server.url_of(listener)}", err=True)
        server.serve(kernel, listener)
