"""What a finished request adds to the metrics."""

from memwarden import metrics
from memwarden.audit import Record
from memwarden.profiles.items import Tally


def count_request(record: Record) -> None:
    metrics.DECISIONS.labels(record.tenant or "", record.decision, record.reason or "").inc()
    if record.cache:
        metrics.CACHE.labels(record.cache).inc()
    for kind, found in record.redacted.items():
        metrics.REDACTIONS.labels(kind, "request").inc(found)


def count_items(record: Record, tally: Tally) -> None:
    if tally.stripped:
        metrics.STRIPPED.labels(record.route).inc(len(tally.stripped))
    if tally.out_of_scope and record.cache != "hit":
        metrics.IGNORED_PINS.labels(record.tenant, record.route).inc(tally.out_of_scope)
    for kind, found in tally.redacted.items():
        metrics.REDACTIONS.labels(kind, "reply").inc(found)
