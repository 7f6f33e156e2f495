"""Users, as a table."""

from datetime import UTC, datetime
from typing import Any

import typer

from memwarden.cli.common.terminal import noted, print_json, print_table
from memwarden.cli.common.times import in_utc


def print_outcome(outcome: dict[str, Any], as_json: bool) -> None:
    """A new token is alone on standard output, so that a script can take it."""
    if as_json:
        print_json(outcome)
    elif token := outcome.get("token"):
        typer.echo(f"The token of {outcome['username']}, which cannot be shown again:", err=True)
        typer.echo(token)
    else:
        print_users([outcome["user"]])


def print_users(users: list[dict[str, Any]]) -> None:
    rows = (
        (
            [
                noted(user["username"], user["suspended_at"] and "SUSPENDED"),
                user["name"],
                user["email"],
            ],
            map(_membership, user["memberships"]),
            map(_token, user["tokens"]),
            (f"{link['subject']} in {link['realm']}" for link in user["links"]),
        )
        for user in users
    )
    print_table(("User", "Tenants", "Tokens", "Links"), rows)


def _membership(membership: dict[str, Any]) -> str:
    standing = membership["roles"] if membership["active"] else ["LEFT"]
    linked = membership["kernel_user"] and f"as {membership['kernel_user']}"
    return noted(membership["tenant"], *standing, linked)


def _token(token: dict[str, Any]) -> str:
    end = token["expires_at"] and datetime.fromisoformat(token["expires_at"])
    is_over = token["expired_at"] or (end and end <= datetime.now(UTC))
    until = f"until {in_utc(token['expires_at'])}" if end else None
    return noted(
        token["label"],
        "EXPIRED" if is_over else until,
        token["read_only"] and "read-only",
        token["agent"] and f"agent {token['agent']}",
        token["tenant"] and f"in {token['tenant']}",
        token["require_channel"] and "only in channels",
        token["manage_channels"] and "manages channels",
    )
