"""Reads a table from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from memwarden.wire.http import trim

_DELIMITERS = ",;\t"
_HEADER_WITHIN = 50  # rows
_SAVE_AS = 'save it as "CSV UTF-8"'


class Unreadable(Exception):
    """Names the cause, and the row if there is one."""


@dataclass(frozen=True, slots=True)
class Sheet:
    """Rows are numbered as the spreadsheet shows them, so a quoted line break starts none."""

    header_row: int
    has_title: bool
    rows: dict[int, dict[str, str]]  # empty cells and rows are left out


def read_sheet(file: Path, columns: Sequence[str], ignored: Collection[str] = ()) -> Sheet:
    """The first of `columns` is required. Any other column of the file must be `ignored`."""
    text, delimiters = _read(file), _DELIMITERS
    # Excel obeys this line, and does not show it as a row.
    if declared := re.match(r'"?sep=([^\w\r\n"])"?[,;\t]*(\r\n?|\n)', text, re.IGNORECASE):
        text, delimiters = text[declared.end() :], declared[1]
    delimiter, header_row = _find_header(text, delimiters, columns)

    records = _records(text, delimiter)
    *above, header = (cells for _, cells in islice(records, header_row))
    names = _name_columns(header, header_row, columns, ignored)
    rows = {}
    for number, cells in records:
        if any(cells) and cells != header:
            rows[number] = _label(cells, names, number)
    return Sheet(header_row, any(map(any, above)), rows)


def _read(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Unreadable(f"is not UTF-8 text; {_SAVE_AS}") from None


def _find_header(text: str, delimiters: str, columns: Sequence[str]) -> tuple[str, int]:
    """The delimiter and the row that show the most known columns, and of those the earliest."""
    known, best, found = set(map(_fold, columns)), 0, None
    for delimiter in delimiters:
        try:
            for number, cells in islice(_records(text, delimiter, strict=False), _HEADER_WITHIN):
                shown = known.intersection(map(_fold, cells))
                if _fold(columns[0]) in shown and len(shown) > best:
                    best, found = len(shown), (delimiter, number)
        except Unreadable:
            continue  # with the right delimiter, the strict reading will report it
    if found is None:
        raise Unreadable(f"has no header row with a column named {columns[0]}; {_SAVE_AS} with one")
    return found


def _records(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """Unless strict, a quote that is never closed takes the rest of the file into one cell."""
    lines, number = io.StringIO(text, newline=""), 0
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
        ):
            yield number, [trim(cell) for cell in cells]
    except csv.Error as error:
        cause = f"a quote is not closed, or not at the end of its cell ({error})"
        raise Unreadable(f"row {number + 1}: {cause}") from None


def _name_columns(
    header: list[str], row: int, columns: Sequence[str], ignored: Collection[str]
) -> list[str | None]:
    """None for a column that is ignored, and "" for one with no heading."""
    known: dict[str, str | None] = {_fold(name): name for name in columns}
    known |= dict.fromkeys(map(_fold, ignored))
    if unknown := [cell for cell in header if cell and _fold(cell) not in known]:
        raise Unreadable(
            f"row {row}: unknown column {', '.join(map(repr, unknown))}; rename it to one of "
            f"{', '.join(columns)}, or leave it out with --ignore-column"
        )
    names = [known[_fold(cell)] if cell else "" for cell in header]
    for name in columns:
        if names.count(name) > 1:
            raise Unreadable(f"row {row}: there are two columns for {name}")
    return names


def _label(cells: list[str], names: list[str | None], row: int) -> dict[str, str]:
    labelled = {}
    for index, (cell, name) in enumerate(zip_longest(cells, names, fillvalue="")):
        if cell and name == "":
            raise Unreadable(f"row {row}, column {_letters(index)}: {cell[:40]!r} has no heading")
        if cell and name:
            # Exports write ="007" so that a spreadsheet keeps the zeros.
            is_guarded = cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2
            labelled[name] = cell[2:-1] if is_guarded else cell
    return labelled


def _fold(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading).casefold()


def _letters(index: int) -> str:
    before, last = divmod(index, 26)
    return (_letters(before - 1) if before else "") + chr(ord("A") + last)
