"""The command's flags, and which records they choose."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from memwarden.audit import Record
from memwarden.cli.audit import output
from memwarden.cli.audit.log import LogReader
from memwarden.cli.common import DEFAULT_CONFIG, Config, fail, failing_plainly, option

_TABLE_ROWS = 100

Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[FILE]...",
        help="Default: audit.path, and what it was rotated to.",
        show_default=False,
    ),
]


@dataclass(slots=True)
class Question:
    item: str | None
    user: str | None
    tenant: str | None
    refused: bool
    reason: str | None
    since: datetime | None
    until: datetime | None
    unsure: int = 0  # records that might concern the item, but did not list all of theirs

    def answers(self, records: Iterable[Record]) -> Iterator[Record]:
        return (each for each in records if self._fits(each) and self._concerns_item(each))

    def _fits(self, record: Record) -> bool:
        return (
            self.user in (None, record.user, record.subject)
            and self.tenant in (None, record.tenant)
            and self.reason in (None, record.reason)
            and (record.decision == "deny" or not self.refused)
            and (self.since is None or record.time >= self.since)
            and (self.until is None or record.time < self.until)
        )

    def _concerns_item(self, record: Record) -> bool:
        if self.item is None:
            return True
        if self.refused:
            return self.item in record.resource
        is_reached = record.decision == "allow" and self.item in record.resource
        if is_reached or any(each.id == self.item for each in record.returned):
            return True
        self.unsure += bool(record.returned_more)
        return False


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("expected a date or a time, such as 2027-01-31T09:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def audit(
    files: Files = None,
    item: Annotated[str | None, option("Who reached this item or resource, by its id.")] = None,
    user: Annotated[str | None, option("What this user did.")] = None,
    tenant: Annotated[str | None, option("Only in this tenant.")] = None,
    refused: Annotated[bool, option("Only what was refused.", "--refused")] = False,
    reason: Annotated[str | None, option("Only with this code, such as NOT_OWNER.")] = None,
    since: Annotated[
        datetime | None, typer.Option(parser=_moment, metavar="TIME", help="In UTC by default.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(parser=_moment, metavar="TIME", help="And before this.")
    ] = None,
    as_json: Annotated[
        bool, option("Print each whole record as a line of JSON.", "--json")
    ] = False,
    as_csv: Annotated[bool, option("Print CSV.", "--csv")] = False,
    config: Config = DEFAULT_CONFIG,
) -> None:
    """Answer from the audit log: who read an item, what a user reached, what was refused."""
    if as_json and as_csv:
        fail("give --json or --csv, not both")
    with failing_plainly():
        log = LogReader(files or (), config)
    question = Question(item, user, tenant, refused, reason and reason.upper(), since, until)
    found = question.answers(log)
    if as_json:
        for record in found:
            typer.echo(json.dumps(msgspec.to_builtins(record)))
    elif as_csv:
        output.write_csv(found)
    elif last := deque(enumerate(found, 1), _TABLE_ROWS):
        output.write_table(record for _, record in last)
        if (total := last[-1][0]) > _TABLE_ROWS:
            typer.echo(
                f"these are the last {_TABLE_ROWS} of {total}; --csv and --json give all", err=True
            )
    else:
        typer.echo(f"no record matches in {len(log.files)} file(s)", err=True)
    if question.unsure:
        typer.echo(
            f"warning: {question.unsure} more record(s) had items beyond audit.max_items", err=True
        )
    if log.damaged:
        typer.echo(
            f"warning: {log.damaged} line(s) are not audit records, and were left out", err=True
        )
