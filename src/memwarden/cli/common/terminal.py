"""Tables and lines in which other people's text can do nothing to a terminal."""

import json
from collections.abc import Iterable, Sequence

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from memwarden.config.bounded import MAIN_REALM

Cell = Iterable[str | None]  # its lines; an empty one is left out


def inert(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(*lines: str, err: bool = False) -> None:
    for line in lines:
        typer.echo(inert(line), err=err)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value))


def noted(name: str, *notes: str | None) -> str:
    return f"{name} ({', '.join(filter(None, notes))})" if any(notes) else name


def unless_main(realm: str) -> str | None:
    """A note for a person's name."""
    return None if realm == MAIN_REALM else f"in {realm}"


def print_table(headings: Sequence[str], rows: Iterable[Iterable[Cell]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for cells in rows:
        table.add_row(*(Text("\n".join(map(inert, filter(None, lines)))) for lines in cells))
    console = Console()
    # Nothing is folded on its way to a file or to grep.
    console.width = console.width if console.is_terminal else 10_000
    console.print(table)
