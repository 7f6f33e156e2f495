"""What an import takes and gives, and the checks that a row needs no other row for."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from memwarden.admin.fields import Input, check_ids
from memwarden.admin.users.models import Identity, check_contact, check_username
from memwarden.config.bounded import ROLE_RULE, Role

_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]+)?[Ee]\+[0-9]+")
# A spreadsheet keeps 15 digits. In a shorter number, zeros after them may well be real.
_ROUNDED = re.compile(r"[0-9]{15}0{5,}")
_AS_A_FLOAT = re.compile(r"[0-9]{2,}\.0")  # as an export writes a column of numbers with gaps
_FAILED_FORMULA = re.compile(r"#(?:N/A|(?:REF|VALUE|NUM|NULL|DIV/0|SPILL)!|NAME\?)")


class Row(Input, frozen=True):
    """What is left out stays as it is. Checked later, so that one mistake hides no other."""

    row: Annotated[int | None, Meta(description="For errors. Default: its place, from 1")] = None
    username: str = ""
    name: str | None = None
    email: str | None = None
    tenant: str | None = None
    roles: tuple[str, ...] = ()
    subject: str | None = None
    realm: str | None = None
    issuer: str | None = None
    kernel_user: str | None = None

    @property
    def identity(self) -> Identity:
        return Identity(self.subject, self.realm, self.issuer)


class Import(Input, frozen=True):
    rows: list[Row]
    dry_run: bool = False


class Mistake(Struct, frozen=True, order=True):
    row: int
    column: str
    cause: str


class Added(Struct):
    users: int
    memberships: int
    links: int
    kernel_users: int
    contact_details: Annotated[int, Meta(description="Stored users who gained a name or address")]


class Report(Struct):
    applied: bool
    rows: int
    added: Annotated[Added, Meta(description="In a dry run, what would be")]
    error_count: int
    errors: Annotated[list[Mistake], Meta(description="The first 100")]


def faults(row: Row) -> Iterator[tuple[str, str]]:
    """Each column that is wrong in itself, and why."""
    if not row.username:
        yield "username", "is empty"
    for column, check in _CHECKS.items():
        # An empty username has been reported; any other empty string fails its check.
        if (value := getattr(row, column)) is not None and (value or column != "username"):
            try:
                check_intact(value)
                check(value)
            except ValueError as error:
                yield column, str(error)
    for role in row.roles:
        try:
            msgspec.convert(role, Role)
        except ValueError:
            yield "roles", f"{role[:70]!r} is not a role, which is {ROLE_RULE}"


def check_intact(value: str) -> None:
    """Refuses what a spreadsheet makes of an id that it has taken for a number or a formula."""
    if _SCIENTIFIC.fullmatch(value):
        harm = "is in scientific notation"
    elif _ROUNDED.fullmatch(value):
        harm = "has been rounded to 15 digits"
    elif _AS_A_FLOAT.fullmatch(value):
        harm = "has gained a decimal point"
    elif _FAILED_FORMULA.fullmatch(value):
        raise ValueError(f"{value} is a spreadsheet's error, from a formula that failed")
    else:
        return
    raise ValueError(
        f"{value[:40]} {harm}: a spreadsheet took it for a number, and digits may be lost; "
        "format the column as text, and fill it again from its source"
    )


def _check_linked(column: str, id: str) -> None:
    """Some editors store an accent apart from its letter, and such a link would match nobody."""
    check_ids(**{column: id})
    if not unicodedata.is_normalized("NFC", id):
        raise ValueError("has a loose accent; retype it, or if it is meant, use `user link`")


_CHECKS: dict[str, Callable[[str], None]] = {
    "username": check_username,
    "name": lambda value: check_contact(value, None),
    "email": lambda value: check_contact(None, value),
    "tenant": lambda value: check_ids(tenant=value),
    "subject": lambda value: _check_linked("subject", value),
    "realm": lambda value: check_ids(realm=value),
    "issuer": lambda value: check_ids(issuer=value),
    "kernel_user": lambda value: _check_linked("kernel_user", value),
}
