"""What a finished request adds to the metrics."""

from functools import cache

from prometheus_client import Counter

from memwarden import metrics
from memwarden.audit import Record
from memwarden.profiles.items import Tally


@cache
def _counter(family: Counter, *labels: str) -> Counter:
    """Finding one costs more than adding to it."""
    return family.labels(*labels)


def count_request(record: Record) -> None:
    _counter(metrics.DECISIONS, record.tenant or "", record.decision, record.reason or "").inc()
    if record.cache:
        _counter(metrics.CACHE, record.cache).inc()
    for kind, found in record.redacted.items():
        metrics.REDACTIONS.labels(kind, "request").inc(found)


def count_items(record: Record, tally: Tally) -> None:
    if tally.stripped:
        metrics.STRIPPED.labels(record.route).inc(len(tally.stripped))
    if tally.out_of_scope and record.cache != "hit":
        metrics.IGNORED_PINS.labels(record.tenant, record.route).inc(tally.out_of_scope)
    for kind, found in tally.redacted.items():
        metrics.REDACTIONS.labels(kind, "reply").inc(found)
