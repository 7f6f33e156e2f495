"""A table's and a CSV file's cells. Callers chose much of their text, and it stays text in both."""

import csv
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from memwarden.cli.common.terminal import Cell, inert
from memwarden.profiles.items import Item

T = TypeVar("T")

# A spreadsheet runs a cell that starts so, and some start a cell at each semicolon.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+@-])")


@dataclass(frozen=True)
class Layout(Generic[T]):
    """How one kind of line is shown: in a table, and in CSV."""

    headings: Sequence[str]
    row: Callable[[T], Sequence[Cell]]
    columns: Sequence[str]  # in CSV: the names of attributes
    formatted: Callable[[T], Mapping[str, str]] = lambda _: {}  # those that are not plain values


def write_csv(layout: Layout[T], lines: Iterable[T]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(layout.columns)
    for line in lines:
        formatted = layout.formatted(line)
        cells = (formatted.get(name, getattr(line, name)) for name in layout.columns)
        texts = ("" if cell is None else str(cell) for cell in cells)
        writer.writerow(_FORMULA.sub(r"\1'", inert(text)) for text in texts)


def who(user: str | None, tenant: str | None) -> Cell:
    return [" ".join(filter(None, [user or "nobody", tenant and f"({tenant})"]))]


def ids(items: list[Item], more: int) -> str:
    return " ".join([*(item.id or "?" for item in items), *([f"(and {more} more)"] * bool(more))])


def how_many(items: list[Item], more: int, what: str) -> str | None:
    return f"{len(items) + more} {what}" if items or more else None
