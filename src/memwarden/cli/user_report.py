"""Users, as a table."""

import json
from datetime import UTC, datetime
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_outcome(outcome: dict[str, Any], as_json: bool) -> None:
    """A new token is alone on standard output, so that a script can take it."""
    if as_json:
        typer.echo(json.dumps(outcome))
    elif token := outcome.get("token"):
        typer.echo(f"The token of {outcome['username']}, which cannot be shown again:", err=True)
        typer.echo(token)
    else:
        print_users([outcome["user"]])


def print_users(users: list[dict[str, Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in ("User", "Tenants", "Tokens", "Links"):
        table.add_column(heading, overflow="fold")
    for user in users:
        cells = (
            [
                _noted(user["username"], user["suspended_at"] and "SUSPENDED"),
                user["name"],
                user["email"],
            ],
            map(_membership, user["memberships"]),
            map(_token, user["tokens"]),
            (f"{link['subject']} in {link['realm']}" for link in user["links"]),
        )
        table.add_row(*(Text("\n".join(filter(None, lines))) for lines in cells))
    console = Console()
    # Nothing is folded on its way to a file or to grep.
    console.width = console.width if console.is_terminal else 10_000
    console.print(table)


def _membership(membership: dict[str, Any]) -> str:
    standing = membership["roles"] if membership["active"] else ["LEFT"]
    linked = membership["kernel_user"] and f"as {membership['kernel_user']}"
    return _noted(membership["tenant"], *standing, linked)


def _token(token: dict[str, Any]) -> str:
    end = token["expires_at"] and datetime.fromisoformat(token["expires_at"])
    is_over = token["expired_at"] or (end and end <= datetime.now(UTC))
    until = f"until {end:%Y-%m-%d %H:%M} UTC" if end else None
    return _noted(
        token["label"],
        "EXPIRED" if is_over else until,
        token["read_only"] and "read-only",
        token["agent"] and f"agent {token['agent']}",
        token["tenant"] and f"in {token['tenant']}",
    )


def _noted(name: str, *notes: str | None) -> str:
    return f"{name} ({', '.join(filter(None, notes))})" if any(notes) else name
