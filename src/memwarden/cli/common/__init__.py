"""What all commands share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from memwarden.config.document import ConfigError
from memwarden.config.values import Secret
from memwarden.refusal import Refusal
from memwarden.state.database import StateError

DEFAULT_CONFIG = Path("gateway.toml")

Config = Annotated[Path, typer.Option("--config", "-c", help="The settings file.")]


def option(help_text: str, *names: str) -> Any:
    return typer.Option(*names, help=help_text, show_default=False)


def fail(message: str) -> NoReturn:
    typer.echo(f"error: {message}", err=True)
    raise typer.Exit(1)


def secret_from_environment(name: str) -> Secret | None:
    try:
        return Secret.read({"env": name}, Path()) if name in os.environ else None
    except ValueError as error:
        fail(str(error))


@contextmanager
def failing_plainly() -> Iterator[None]:
    """One line, and no traceback, for all that the operator can mend."""
    try:
        yield
    except ConfigError as error:
        fail(str(error))
    except Refusal as refusal:
        fail(refusal.detail)
    except StateError as error:
        fail(f"the state could not be used: {error}")
