"""The file that says who gets what: a kind, the parts of an id, and an owner."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TextIO

from msgspec import Struct
from msgspec.structs import replace

from memwarden.cli.common.spreadsheet import read_sheet
from memwarden.directory.survey import Thing, Unadoptable
from memwarden.wire.http import is_id, trim

Kinds = Mapping[str, tuple[str, ...]]

_ABOUT_THE_OWNER = ("owner", "kernel_user", "filed_under")
_NOT_TEXT_TO_A_SPREADSHEET = re.compile(r"""[=+@'"-]|[\d.,:/eE+-]+$""")


class Assignment(Struct, frozen=True):
    thing: Thing
    owner: str | None = None  # a username, or a kernel user id
    is_kernel_user: bool = False  # it is certainly the latter
    filed_under: str | None = None
    note: str = ""
    row: int | None = None


class Mistake(Struct, frozen=True):
    row: int | None
    cause: str


def read_assignments(
    file: Path, kinds: Kinds, ignored: Collection[str], canonical: Callable[[Thing], Thing]
) -> tuple[list[Assignment], list[Mistake]]:
    """Raises `Unreadable`."""
    sheet = read_sheet(file, ["kind", *_parts(kinds), *_ABOUT_THE_OWNER, "note"], ignored)
    assignments, mistakes = [], []
    for row, cells in sheet.rows.items():
        try:
            assignment = _assignment(row, cells, kinds)
            assignments.append(replace(assignment, thing=canonical(assignment.thing)))
        except Unadoptable as error:
            mistakes.append(Mistake(row, str(error)))
    return assignments, mistakes


def write_assignments(
    stream: TextIO, kinds: Kinds, assignments: Iterable[Assignment], owner_column: str
) -> int:
    """Counts the rows. An assignment that would not be read back as it is gets none."""
    columns = ["kind", *_parts(kinds), owner_column, "filed_under", "note"]
    writer, written = csv.DictWriter(stream, columns, lineterminator="\n"), 0
    writer.writeheader()
    for assignment in assignments:
        ids = dict(zip(kinds[assignment.thing.kind], assignment.thing.id, strict=True))
        given = ids | {owner_column: assignment.owner, "filed_under": assignment.filed_under}
        cells = {name: _cell(value) for name, value in given.items() if value is not None}
        if all(cells.values()):
            # A semicolon or a tab starts a cell in some spreadsheets, and so could start a formula.
            note = "".join(c if c.isprintable() and c != ";" else "?" for c in assignment.note)
            writer.writerow({"kind": assignment.thing.kind, "note": note, **cells})
            written += 1
    return written


def _assignment(row: int, cells: dict[str, str], kinds: Kinds) -> Assignment:
    kind = cells.get("kind", "").casefold()
    if kind not in kinds:
        wrong = f"unknown kind {cells['kind'][:40]!r}" if kind else "kind is empty"
        raise Unadoptable(f"{wrong}; it must be one of: {', '.join(kinds)}")
    if {name for name in _parts(kinds) if name in cells} != set(kinds[kind]):
        raise Unadoptable(f"a {kind} is named by {' and '.join(kinds[kind])}, and nothing else")
    for name in (*kinds[kind], *_ABOUT_THE_OWNER):
        if name in cells and not is_id(cells[name]):
            raise Unadoptable(f"{name} must be 1 to 512 printable characters")
    if "owner" in cells and "kernel_user" in cells:
        raise Unadoptable("give owner or kernel_user, not both")
    thing = Thing(kind, tuple(cells[name] for name in kinds[kind]))
    owner = cells.get("owner") or cells.get("kernel_user")
    return Assignment(thing, owner, "kernel_user" in cells, cells.get("filed_under"), row=row)


def _parts(kinds: Kinds) -> list[str]:
    return list(dict.fromkeys(name for names in kinds.values() for name in names))


def _cell(value: str) -> str | None:
    """Whoever could reach the kernel chose its ids, and a spreadsheet must not run them."""
    if not is_id(value) or re.search(r";\s*[=+@\"-]", value):
        return None
    if value == trim(value) and not _NOT_TEXT_TO_A_SPREADSHEET.match(value):
        return value
    return None if '"' in value else f'="{value}"'
