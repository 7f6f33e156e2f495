"""`memwarden redact`: the redaction rules, for files and standard input."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from memwarden.cli.common import fail
from memwarden.config.redaction import load_redactor
from memwarden.redaction import Redactor, Sanitized

STANDARD_INPUT = Path("-")
_LINE_END = re.compile(r"\r\n?|\n")
FOUND = 3  # 1 is an error, and 2 a wrong command line


def redact(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Default, or `-`: standard input.")
    ] = None,
    contacts: Annotated[
        bool, typer.Option("--contacts", help="Also remove e-mail addresses and phone numbers.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help=f"List the places instead; exit with {FOUND} if any.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a report, as one line of JSON for each input.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Settings with your own rules.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of the input, and so of the output.")] = "utf-8",
) -> None:
    """Print files with their secrets removed. The files themselves are not changed."""
    redactor = load_redactor(config) if config else Redactor()
    # Everything is read first, so that an error leaves no partial output.
    inputs = [(file, _read(file, encoding)) for file in files or [STANDARD_INPUT]]
    found = False
    for file, text in inputs:
        # A byte-order mark is no part of the first line.
        body = text.removeprefix("\ufeff")
        result = redactor.sanitize(body, contacts)
        found |= result.applied
        if as_json:
            report = _report(file, body, result)
            typer.echo(json.dumps(report if check else report | {"text": result.text}))
        elif check:
            name = str(file) if str(file).isprintable() else ascii(str(file))
            for place in _places(body, result):
                typer.echo(f"{name}:{place['line']}:{place['column']}: {place['kind']}")
        else:
            mark = text[: len(text) - len(body)]
            typer.echo((mark + result.text).encode(encoding), nl=False)
    if check and found:
        raise typer.Exit(FOUND)


def _read(file: Path, encoding: str) -> str:
    """In a wrong encoding the rules would find nothing, so that is an error."""
    name = "standard input" if file == STANDARD_INPUT else file
    advice = "name its encoding with --encoding, such as utf-16-le, gb18030 or cp1252"
    try:
        data = sys.stdin.buffer.read() if file == STANDARD_INPUT else file.read_bytes()
        text = data.decode(encoding)
        written_back = text.encode(encoding)
    except OSError as error:
        fail(f"{name}: cannot be read: {error.strerror}")
    except LookupError:
        fail(f"--encoding: no text encoding is named {encoding!r}")
    except UnicodeError:
        fail(f"{name}: is not {encoding} text; {advice}")
    if "\0" in text:
        fail(f"{name}: holds NUL bytes, so it is not {encoding} text; {advice}")
    if written_back != data:
        fail(f"{name}: {encoding} would not write it back byte for byte; {advice}")
    return text


def _report(file: Path, text: str, result: Sanitized) -> dict[str, Any]:
    return {
        "file": str(file),
        "applied": result.applied,
        "high_risk": result.high_risk,
        "counts": result.counts,
        "redactions": list(_places(text, result)),
    }


def _places(text: str, result: Sanitized) -> Iterator[dict[str, Any]]:
    line, line_start, at = 1, 0, 0
    for each in result.redactions:
        for line_end in _LINE_END.finditer(text, at, each.start):
            line, line_start = line + 1, line_end.end()
        at = each.start
        column = at - line_start + 1
        yield {"kind": each.kind, "line": line, "column": column, "high_risk": each.high_risk}
