"""Metrics, tracing and CORS."""

import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.gateway import refusal, signed_in
from tests.support.servers import ok

READ = "/v3/core/read"
TRACE = f"00-{'1' * 32}-{'2' * 16}-01"


def samples(gateway):
    families = text_string_to_metric_families(gateway.admin("metrics", method="GET").text)
    return {
        (each.name, *sorted(each.labels.values())): each.value
        for family in families
        for each in family.samples
    }


def test_metrics_count_what_happened_under_labels_that_no_caller_chose(gateway, office, kernel):
    route, before = "POST /v3/conversation/query", samples(gateway)
    rows = [
        office.diary.ids | {"id": "mine"},
        office.diary.ids | {"id": "theirs", "user_id": "bob"},
    ]
    kernel.script("/v3/conversation/query", ok({"messages": rows, "total": 2}))
    for _ in range(2):
        gateway.post("alice", "conversation/query", office.diary.ids)
    gateway.post("alice", "core/write", office.diary.ids | {"content": "token=not-a-real-secret"})
    gateway.post(signed_in("CHOSEN", "CHOSEN"), "/CHOSEN")
    gateway.post("CHOSEN", "/CHOSEN")

    after = samples(gateway)
    risen = {key: value - before.get(key, 0) for key, value in after.items()}
    assert risen["memwarden_decisions_total", "OWNER", "acme", "allow"] == 3
    assert risen["memwarden_cache_total", "hit"] == risen["memwarden_cache_total", "miss"] == 1
    assert risen["memwarden_stripped_items_total", route] == 2
    assert risen["memwarden_ignored_pins_total", route, "acme"] == 1
    assert risen["memwarden_redactions_total", "credential", "request"] == 1
    assert risen["memwarden_upstream_seconds_count", "core"] == len(kernel.seen)
    assert "CHOSEN" not in str(after)
    assert refusal(gateway.admin("metrics", method="GET", who=signed_in("alice"))) == (
        403,
        "ROOT_ONLY",
    )


def test_the_example_alerts_name_metrics_that_exist(gateway):
    rules = (Path(__file__).parents[2] / "deploy" / "alerts.yaml").read_text()
    declared = set(re.findall(r"# TYPE (\w+)", gateway.admin("metrics", method="GET").text))
    named = {name.removesuffix("_bucket") for name in re.findall(r"memwarden_\w+", rules)}
    assert named
    assert named <= declared


def test_a_trace_reaches_the_kernel_and_does_not_split_the_cache(gateway, office, kernel):
    gateway.post("alice", READ, office.diary.ids, {"traceparent": TRACE, "tracestate": "a=b"})
    again = gateway.post("alice", READ, office.diary.ids, {"traceparent": TRACE.replace("2", "3")})
    gateway.post(
        "alice", READ, office.handbook.ids, {"traceparent": f"{TRACE}, x", "tracestate": "a=b"}
    )
    assert again.headers["x-memwarden-cache"] == "hit"
    traces = [each.header("traceparent") + each.header("tracestate") for each in kernel.sent(READ)]
    assert traces == [[TRACE, "a=b"], []]


@pytest.mark.parametrize("is_on", [False, True])
def test_cors_is_off_unless_configured(deploy, office, is_on):
    gateway = deploy(auth={"origins": ["https://app.example"], "cors": is_on})

    def allowed(origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        replies = (
            gateway.http.options(gateway.url + READ, headers=asking),
            gateway.post("alice", READ, office.diary.ids, {"Origin": origin}),
        )
        return {each.headers.get("access-control-allow-origin") for each in replies}

    assert allowed("https://app.example") == {"https://app.example" if is_on else None}
    assert allowed("https://evil.example") == {None}
