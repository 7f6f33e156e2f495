"""Flags that mean the same in every command that has them."""

from pathlib import Path
from typing import Annotated, Any

import typer

DEFAULT_CONFIG = Path("gateway.toml")


def option(help_text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help_text, show_default=False, **more)


def argument(metavar: str, help_text: str) -> Any:
    return typer.Argument(metavar=metavar, help=help_text, show_default=False)


Config = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The settings file.")]
Json = Annotated[bool, option("Print the result as JSON.", "--json")]
DryRun = Annotated[bool, option("Report, and change nothing.", "--dry-run")]
IfVersion = Annotated[int | None, option("Change nothing unless it is still at this version.")]
IgnoredColumns = Annotated[
    list[str] | None,
    option("A column to leave out; may be repeated.", "--ignore-column", metavar="HEADING"),
]
MyTenant = Annotated[str | None, option("Which of your tenants, if you have several.")]
