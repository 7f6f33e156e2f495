"""What the fields of all operations have in common: ids, versions, pages and times."""

import re
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from memwarden.identity.user_tokens import PREFIX
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id

Next = Annotated[str | None, Meta(description="Null on the last page")]


def is_credential(text: str) -> bool:
    """One is easily pasted where a name belongs, and names are shown and logged."""
    return bool(re.search(rf"({PREFIX}|\bsk-)[\w-]{{20}}|\beyJ[\w=-]+\.[\w=-]+\.", text))


def check_ids(**values: object) -> None:
    for field, value in values.items():
        if isinstance(value, str) and not (is_id(value) and value == value.strip()):
            raise ValueError(f"{field} must be 1 to 512 printable characters, and not padded")
        if isinstance(value, str) and is_credential(value):
            raise ValueError(f"{field} looks like a token or a key, and must be an id")


class Input(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Versioned(Input, frozen=True, kw_only=True):
    version: Annotated[
        int | None, Meta(description="Like If-Match: only if this is still its version")
    ] = None

    def require_version(self, present: int) -> None:
        if self.version not in (None, present):
            raise Refusal(
                Reason.VERSION_MISMATCH, f"it has changed, and is now at version {present}"
            )


class Page(Input, frozen=True):
    after: Annotated[str, Meta(description="The `next` of the page before")] = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 1000

    def __post_init__(self) -> None:
        check_ids(after=self.after or None)


def to_the_second(stored: float) -> datetime:
    return datetime.fromtimestamp(int(stored), UTC)
