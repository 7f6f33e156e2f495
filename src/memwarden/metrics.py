"""Prometheus metrics. Each label is from the settings, a profile or the code, and so bounded."""

import os

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, values
from prometheus_client.multiprocess import MultiProcessCollector

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # where workers add their figures up

_OWN = CollectorRegistry()


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"memwarden_{name}", meaning, labels, registry=_OWN)


DECISIONS = _counter("decisions", "Requests, by what came of them", "tenant", "decision", "reason")
STRIPPED = _counter("stripped_items", "Items withheld from a reply", "route")
IGNORED_PINS = _counter(
    "ignored_pins",
    "Items that a kernel gave from beyond the scope it was asked for",
    "tenant",
    "route",
)
CACHE = _counter("cache", "Reads, by whether the cache had their reply", "result")
REDACTIONS = _counter("redactions", "Secrets found", "kind", "where")
AUDIT_FAILURES = _counter("audit_failures", "Records that could not be written")
SHADOW = _counter("shadow_comparisons", "Requests, by how the candidate treats them", "result")
SHADOW_FINDINGS = _counter("shadow_findings", "What differed, or could not be told", "finding")
RELOADS = _counter("reloads", "Reloads of the settings, by each worker", "result")
UPSTREAM_SECONDS = Histogram(
    "memwarden_upstream_seconds",
    "From sending a request to the head of its reply",
    ["upstream"],
    buckets=(0.002, 0.01, 0.05, 0.25, 1, 5, 20, 120),
    registry=_OWN,
)


def share_in(folder: str) -> None:
    """For the workers that are yet to start, and for what their supervisor counts from now on."""
    os.environ[SHARED_FOLDER] = folder
    values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]


def registry() -> CollectorRegistry:
    if SHARED_FOLDER not in os.environ:
        return _OWN
    MultiProcessCollector(of_all_workers := CollectorRegistry())  # type: ignore[no-untyped-call]
    return of_all_workers


def exposition() -> bytes:
    return generate_latest(registry())
