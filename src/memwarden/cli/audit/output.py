"""Records as a table or as CSV. Callers chose much of their text, and it stays text in both."""

import csv
import re
import sys
from collections.abc import Iterable

from memwarden.audit import Record
from memwarden.cli.common.terminal import inert, print_table
from memwarden.profiles.items import Item

_COLUMNS = (
    "time", "request_id", "tenant", "user", "channel", "route", "resource",
    "decision", "reason", "detail", "status", "returned", "stripped",
)  # fmt: skip
# A spreadsheet runs a cell that starts so, and some start a cell at each semicolon.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+@-])")


def write_table(records: Iterable[Record]) -> None:
    headings = ("Time (UTC)", "Request", "Who", "Route", "Resource", "Decision", "Items")
    print_table(headings, map(_row, records))


def write_csv(records: Iterable[Record]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for record in records:
        cells = {name: getattr(record, name) for name in _COLUMNS} | {
            "time": record.time.isoformat(),
            "resource": " ".join(record.resource),
            "returned": _ids(record.returned, record.returned_more),
            "stripped": _ids(record.stripped, record.stripped_more),
        }
        writer.writerow(_FORMULA.sub(r"\1'", inert(str(cell or ""))) for cell in cells.values())


def _row(record: Record) -> list[list[str | None]]:
    returned = len(record.returned) + record.returned_more
    stripped = len(record.stripped) + record.stripped_more
    return [
        [f"{record.time:%Y-%m-%d %H:%M:%S}"],
        [record.request_id],
        [" ".join(filter(None, [record.user or "nobody", record.tenant and f"({record.tenant})"]))],
        [record.route],
        list(record.resource),
        [f"{record.decision} {record.reason}", record.detail],
        [
            f"{returned} returned" if returned else None,
            f"{stripped} stripped" if stripped else None,
        ],
    ]


def _ids(items: list[Item], more: int) -> str:
    return " ".join(
        [*(item.id or "?" for item in items), *([f"(and {more} more)"] if more else [])]
    )
