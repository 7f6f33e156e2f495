"""Shadow mode's comparisons, one by one or counted."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from memwarden.cli.audit.output import Layout, how_many, ids, who
from memwarden.gateway.shadow.comparison import Comparison

_RESULTS = ("different", "unknown", "same")
# Their values differ from one request to the next, and would make a summary as long as the list.
_BY_NAME_ALONE = (
    "user", "subject", "kernel_user", "agent", "channel",
    "redacted", "redacted_in_reply", "skipped",
)  # fmt: skip


class Count(Struct):
    shadow: str
    route: str | None
    findings: tuple[str, ...]
    requests: int
    users: int


def counted(comparisons: Iterable[Comparison]) -> list[Count]:
    """Each request is in one row. Differences come first, and the most frequent of them."""
    requests = Counter[tuple[str, str | None, tuple[str, ...]]]()
    users = defaultdict[object, set[object]](set)
    for each in comparisons:
        route = each.route if each.shadow == "different" else None
        requests[kind := (each.shadow, route, tuple(findings(each, briefly=True)))] += 1
        users[kind] |= {(each.tenant, each.user)} if each.user else set()
    counts = [Count(*kind, number, len(users[kind])) for kind, number in requests.most_common()]
    return sorted(counts, key=lambda count: _RESULTS.index(count.shadow))


def findings(found: Comparison, *, briefly: bool = False) -> Iterator[str]:
    yield from changes_in_words(found.changes, _BY_NAME_ALONE if briefly else ())
    for what, fields in (("request", found.request_fields), ("reply", found.reply_fields)):
        if fields:
            yield f"{what}: {' '.join(fields)}"
    for what, items, more in (
        ("withheld", found.withheld, found.withheld_more),
        ("shown", found.shown, found.shown_more),
    ):
        if number := how_many(items, more, what):
            yield f"items {what}" if briefly else number
    if found.unknown:
        yield f"unknown: {' '.join(found.unknown)}"


def changes_in_words(
    changes: Mapping[str, Any], by_name_alone: Iterable[str] = ()
) -> Iterator[str]:
    for key, (old, new) in changes.items():
        yield key if key in by_name_alone else f"{key}: {_in_words(old)} -> {_in_words(new)}"


def _in_words(value: Any) -> str:
    if type(value) is dict:
        value = [f"{number} {kind}" for kind, number in value.items()]
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value)) or None
    return "none" if value is None else str(value)


LINES = Layout[Comparison](
    ("Time (UTC)", "Request", "Who", "Route", "Resource", "The candidate"),
    lambda found: [
        [f"{found.time:%Y-%m-%d %H:%M:%S}"],
        [found.request_id],
        who(found.user, found.tenant),
        [found.route],
        found.resource,
        [*findings(found), found.detail],
    ],
    (
        *("time", "request_id", "shadow", "tenant", "user", "route", "resource", "changes"),
        *("detail", "request_fields", "reply_fields", "withheld", "shown", "unknown"),
    ),
    lambda found: {
        "time": found.time.isoformat(),
        "resource": " ".join(found.resource),
        "changes": " | ".join(changes_in_words(found.changes)),
        "request_fields": " ".join(found.request_fields),
        "reply_fields": " ".join(found.reply_fields),
        "withheld": ids(found.withheld, found.withheld_more),
        "shown": ids(found.shown, found.shown_more),
        "unknown": " ".join(found.unknown),
    },
)

COUNTS = Layout[Count](
    ("Result", "Route", "The candidate", "Requests", "Users"),
    lambda it: [[it.shadow], [it.route], it.findings, [str(it.requests)], [str(it.users)]],
    Count.__struct_fields__,
    lambda count: {"findings": " | ".join(count.findings)},
)
