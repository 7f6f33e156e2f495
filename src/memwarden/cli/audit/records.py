"""Requests' records, one by one or counted."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from memwarden.audit import Record
from memwarden.cli.audit.output import Layout, how_many, ids, who


class Count(Struct):
    decision: str
    reason: str | None
    route: str | None
    requests: int
    users: int


def counted(records: Iterable[Record]) -> list[Count]:
    """The most frequent first. A stream's ordinary end is not a further request."""
    requests = Counter[tuple[str, str | None, str | None]]()
    users = defaultdict[object, set[object]](set)
    for record in records:
        if record.reason != "STREAM_ENDED":
            requests[kind := (record.decision, record.reason, record.route)] += 1
            users[kind] |= {(record.realm, record.user)} if record.user else set()
    return [Count(*kind, number, len(users[kind])) for kind, number in requests.most_common()]


LINES = Layout[Record](
    ("Time (UTC)", "Request", "Who", "Route", "Resource", "Decision", "Items"),
    lambda record: [
        [f"{record.time:%Y-%m-%d %H:%M:%S}"],
        [record.request_id],
        who(record.user, record.tenant),
        [record.route],
        record.resource,
        [f"{record.decision} {record.reason}", record.detail],
        [
            how_many(record.returned, record.returned_more, "returned"),
            how_many(record.stripped, record.stripped_more, "stripped"),
        ],
    ],
    (
        *("time", "request_id", "tenant", "user", "rung", "agent", "channel", "route", "action"),
        *("resource", "decision", "reason", "detail", "status", "returned", "stripped"),
    ),
    lambda record: {
        "time": record.time.isoformat(),
        "resource": " ".join(record.resource),
        "returned": ids(record.returned, record.returned_more),
        "stripped": ids(record.stripped, record.stripped_more),
    },
)

COUNTS = Layout[Count](
    ("Decision", "Route", "Requests", "Users"),
    lambda it: [[f"{it.decision} {it.reason}"], [it.route], [str(it.requests)], [str(it.users)]],
    Count.__struct_fields__,
)
