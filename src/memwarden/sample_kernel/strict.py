"""How the prompt and generation-log routes read a request, be it a body or a query string."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta

from .call import Call, Handler, fields_of
from .failure import Failure
from .scope import BLANKS
from .store import Row, now_ms

Layer = Literal["l1", "l2", "l3"]
Order = Literal["asc", "desc"]
Moment = Annotated[datetime, Meta(tz=True)]

WEEK_MS = 7 * 24 * 3600 * 1000


@dataclass(frozen=True)
class StrictRoute:
    """Refuses any field that the handler does not name."""

    handler: Handler

    def __call__(self, call: Call) -> Row | None:
        if isinstance(call.body, dict):
            if unknown := call.body.keys() - {field.name for field in fields_of(self.handler)}:
                raise Failure(400, f"request: unknown fields {', '.join(sorted(unknown))}")
            call = replace(call, body={name: _reconcile(name, v) for name, v in call.body.items()})
        return call.run(self.handler)


def check(holds: object, message: str) -> None:
    if not holds:
        raise Failure(400, message)


def period(start: datetime | None, end: datetime | None) -> range:
    """The milliseconds that a request covers: the last week, unless it says otherwise."""
    if not (start and end):
        check(start is end, "start_time: send both ends of the period or neither")
        return range(now_ms() - WEEK_MS, now_ms() + 1)
    check(timedelta() <= end - start <= timedelta(days=90), "end_time: must be 0 to 90 days later")
    return range(round(start.timestamp() * 1000), round(end.timestamp() * 1000) + 1)


def window(newest_first: list[Row], limit: int, offset: int, order: Order) -> Row:
    return {"items": newest_first[:: 1 if order == "desc" else -1][offset:][:limit]}


def _reconcile(name: str, value: object) -> object:
    if isinstance(value, list) and name.endswith("_ids"):
        return [each.strip(BLANKS) if isinstance(each, str) else each for each in value]
    if not isinstance(value, str):
        return value
    if name in ("limit", "offset") and value.isdecimal() and len(value) < 17:
        return int(value)
    # Fault: ids are trimmed here and not in metadata lookups, so the two can disagree.
    return value.strip(BLANKS) if name.endswith("_id") or name in ("name", "prompt") else value
