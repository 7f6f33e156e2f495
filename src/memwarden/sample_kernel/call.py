"""One request as a handler sees it.

A handler's parameters after the first are its request schema: each is read from the body field
of that name and checked against its annotation. Unknown fields are ignored, and null is an error.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Annotated, Any, TypedDict

import msgspec
from msgspec import Meta

from .failure import Failure
from .store import Instance, Row, timestamp

Name = Annotated[str, Meta(min_length=1)]
Names = Annotated[list[Name], Meta(min_length=1)]
Limit = Annotated[int, Meta(ge=1, le=100)]
Offset = Annotated[int, Meta(ge=0)]
Instant = Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?Z$")]

Handler = Callable[..., Row | None]


class Pagination(TypedDict, total=False):
    limit: Annotated[int, Meta(ge=1, le=1000)]
    offset: Offset


@cache
def fields_of(handler: Handler) -> list[inspect.Parameter]:
    return list(inspect.signature(handler).parameters.values())[1:]


@dataclass(frozen=True)
class Call:
    db: Instance
    headers: Mapping[str, str]
    body: Any
    caller: Row  # The user key's owner; empty on routes that take no user key.

    def run(self, handler: Handler) -> Row | None:
        fields = fields_of(handler)
        given = self.optional({field.name: field.annotation for field in fields}) if fields else {}
        for field in fields:
            if field.default is field.empty and field.name not in given:
                raise Failure(400, f"{field.name}: this field is required")
        return handler(self, **given)

    def optional(self, schema: Mapping[str, Any]) -> Row:
        """Those of the schema's fields that the body has."""
        if not isinstance(self.body, dict):
            raise Failure(400, "(root): the body must be an object")
        return {
            name: _convert(name, self.body[name], kind)
            for name, kind in schema.items()
            if name in self.body
        }

    def page(self, rows: list[Row]) -> Row:
        window = {"limit": 20, "offset": 0} | self.optional({"limit": Limit, "offset": Offset})
        return {"items": rows[window["offset"] :][: window["limit"]], "total": len(rows), **window}

    def nested_page(self, rows: list[Row], default_limit: int) -> Row:
        """For the routes that take their window in a `pagination` object."""
        window = self.optional({"pagination": Pagination}).get("pagination", {})
        items = rows[window.get("offset", 0) :][: window.get("limit", default_limit)]
        return {"items": items, "total": len(rows)}


def _convert(name: str, value: object, kind: Any) -> Any:
    if value is None:
        raise Failure(400, f"{name}: null is not allowed")
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        reason, _, inner_path = str(error).partition(" - at `$")
        field = ".".join([name, *re.findall(r"\w+", inner_path)])
        raise Failure(400, f"{field}: {reason}") from error


def comparable(instant: str) -> str:
    """An `Instant` in the form that stored timestamps have."""
    try:
        return timestamp(datetime.fromisoformat(instant))
    except ValueError as error:
        raise Failure(400, f"(root): {instant} is not on the calendar") from error


def filters(**values: object) -> Row:
    """The filters that were given a value."""
    return {name: value for name, value in values.items() if value}
