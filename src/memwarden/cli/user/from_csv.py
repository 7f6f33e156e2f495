"""`memwarden user import`: many people at once, from a spreadsheet."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any

import typer

from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, argument, fail
from memwarden.cli.common.admin_client import Url, administer
from memwarden.cli.common.failing import fail_with_mistakes
from memwarden.cli.common.flags import DryRun, IgnoredColumns
from memwarden.cli.common.spreadsheet import Unreadable, read_sheet
from memwarden.cli.common.terminal import print_json

COLUMNS = (
    "username", "name", "email", "tenant", "roles", "subject", "realm", "issuer", "kernel_user"
)  # fmt: skip


def import_users(
    file: Annotated[Path, argument("FILE.csv", "A header, and a row for each person or link.")],
    dry_run: DryRun = False,
    ignore_column: IgnoredColumns = None,
    config: Config = DEFAULT_CONFIG,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Add users, memberships and links from a CSV file: all of them, or none.

    Columns: username, and any of name, email, tenant, roles, subject, realm, issuer, kernel_user.
    """
    rows = _read_rows(file, ignore_column or [])
    # Only a dry run lists every mistake, and it keeps no other writer waiting.
    report = administer(config, url, "import_users", rows=rows, dry_run=True)
    if not (dry_run or report["error_count"]) and any(report["added"].values()):
        report = administer(config, url, "import_users", rows=rows)

    if as_json:
        print_json(report)
    if report["error_count"]:
        first = [f"{file}: row {e['row']}, {e['column']}: {e['cause']}" for e in report["errors"]]
        fail_with_mistakes(first, report["error_count"])
    if not as_json:
        typer.echo(_summary(report))


def _read_rows(file: Path, ignored: list[str]) -> list[dict[str, Any]]:
    try:
        sheet = read_sheet(file, COLUMNS, ignored)
    except Unreadable as error:
        fail(f"{file}: {error}")
    if not sheet.rows:
        fail(f"{file}: has no rows below its header")
    if sheet.has_title:
        typer.echo(f"note: the header is row {sheet.header_row}; all above is skipped", err=True)
    return [_as_row(number, cells) for number, cells in sheet.rows.items()]


def _as_row(number: int, cells: dict[str, str]) -> dict[str, Any]:
    row: dict[str, Any] = {"row": number, **cells}
    if "name" in cells:
        row["name"] = unicodedata.normalize("NFC", " ".join(cells["name"].split()))
    if "roles" in cells:
        row["roles"] = re.findall(r"[^\s,;|]+", cells["roles"])
    return row


def _summary(report: dict[str, Any]) -> str:
    added = [
        f"{count} {kind.removesuffix('s').replace('_', ' ')}(s)"
        for kind, count in report["added"].items()
        if count
    ]
    if not added:
        return f"nothing to change: all {report['rows']} row(s) are already stored"
    if report["applied"]:
        return f"added {', '.join(added)}"
    return f"would add {', '.join(added)}; nothing was changed"
