"""The command and its flags."""

from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import typer

from memwarden.cli.audit import comparisons, records
from memwarden.cli.audit.log import LogReader
from memwarden.cli.audit.output import Layout, write_csv
from memwarden.cli.audit.query import Query
from memwarden.cli.common import DEFAULT_CONFIG, Config, fail, option
from memwarden.cli.common.terminal import print_json, print_table, say
from memwarden.cli.common.times import seconds_in

T = TypeVar("T")

_TABLE_ROWS = 100


Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="FILE...",
        help="Logs, or - for standard input. Default: audit.path, and what it was rotated to.",
        show_default=False,
    ),
]


def _moment(text: str) -> datetime:
    try:
        if (age := seconds_in(text)) is not None:
            return datetime.now(UTC) - timedelta(seconds=age)
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        cause = "expected a date or a time, such as 2027-01-31T09:00, or an age: 30m, 12h, 7d"
        raise typer.BadParameter(cause) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def audit(
    files: Files = None,
    item: Annotated[str | None, option("Who reached this item or resource, by its id.")] = None,
    user: Annotated[str | None, option("What this user did.")] = None,
    tenant: Annotated[str | None, option("Only in this tenant.")] = None,
    refused: Annotated[bool, option("Only what was refused.", "--refused")] = False,
    reason: Annotated[str | None, option("Only with this code, such as NOT_OWNER.")] = None,
    since: Annotated[
        datetime | None,
        option("From this time (UTC by default) or age, as 12h.", parser=_moment, metavar="TIME"),
    ] = None,
    until: Annotated[
        datetime | None, option("Only before this time or age.", parser=_moment, metavar="TIME")
    ] = None,
    shadow: Annotated[
        bool, option("What the candidate in shadow.config would do otherwise.", "--shadow")
    ] = False,
    summary: Annotated[bool, option("Count the matches, by kind.", "--summary")] = False,
    as_json: Annotated[bool, option("Print each match as a line of JSON.", "--json")] = False,
    as_csv: Annotated[bool, option("Print CSV.", "--csv")] = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Answer from the audit log: who read an item, what a user reached, what was refused."""
    if as_json and as_csv:
        fail("give --json or --csv, not both")
    log, form = LogReader(files or (), config), "json" if as_json else "csv" if as_csv else "table"
    query = Query(item, user, tenant, refused, reason and reason.upper(), since, until)
    if shadow and summary:
        has_any = _write(comparisons.counted(query.comparisons(log)), comparisons.COUNTS, form)
    elif shadow:
        found = (each for each in query.comparisons(log) if each.shadow != "same")
        has_any = _write(found, comparisons.LINES, form)
    elif summary:
        has_any = _write(records.counted(query.records(log)), records.COUNTS, form)
    else:
        has_any = _write(query.records(log), records.LINES, form)
    if not has_any:
        hint = "; --summary counts those that were the same" if shadow and not summary else ""
        say(f"no record matches in {len(log.files)} file(s){hint}", err=True)
    if query.unsure:
        say(f"warning: {query.unsure} more record(s) had items beyond audit.max_items", err=True)
    if log.damaged:
        say(f"warning: {log.damaged} line(s) are not audit records, and were left out", err=True)


def _write(found: Iterable[T], layout: Layout[T], form: str) -> bool:
    """Whether a table had any rows. A script's reader sees that for itself."""
    if form == "csv":
        write_csv(layout, found)
    elif form == "json":
        for each in found:
            print_json(msgspec.to_builtins(each))
    elif last := deque(enumerate(found, 1), None if type(found) is list else _TABLE_ROWS):
        print_table(layout.headings, (layout.row(each) for _, each in last))
        if (total := last[-1][0]) > len(last):
            say(f"these are the last {len(last)} of {total}; --csv and --json give all", err=True)
    else:
        return False
    return True
