"""Whatever a candidate says or does, clients, kernels and the state are none the wiser."""

import re
import sqlite3
from contextlib import closing

import pytest

from memwarden import metrics
from memwarden.gateway.shadow import runner, witness
from tests.support.gateway import refusal, signed_in
from tests.support.office import Office
from tests.support.servers import eventually
from tests.support.settings import merged
from tests.support.studio import Studio, studio_settings
from tests.support.toy_graph import ToyGraph

READ, AGENT = "/v3/core/read", "/v3/meta/agent/get"
NEXT_TENANT = {"auth": {"proxy": {"headers": {"user": "X-Memory-Actor-User", "tenant": "X-Next"}}}}


def dump(file):
    with closing(sqlite3.connect(file)) as database:
        return list(database.iterdump())


def counted(series):
    found = re.search(rf"^memwarden_{re.escape(series)} (\S+)", metrics.exposition().decode(), re.M)
    return float(found[1]) if found else 0


def test_an_id_is_not_claimed_nor_a_message_bound(beside, toy_tap, compared, tmp_path):
    toy_tap.reset()
    toy_tap.app = ToyGraph()
    studio = Studio(beside(studio_settings(toy_tap.url, "sqlite:///s.db"), **NEXT_TENANT), toy_tap)
    studio.channel("red", "alice")
    before = dump(tmp_path / "s.db")
    headers = signed_in("alice", "nowhere") | {"X-Next": "acme"}
    headers |= {"X-Memory-Channel": "red", "X-Memory-Message": "m-1"}
    response = studio.gateway.http.post(f"{studio.gateway.url}/threads", headers=headers)

    assert compared(studio.gateway, response)["changes"]["decision"] == ["deny", "allow"]
    assert (dump(tmp_path / "s.db"), toy_tap.seen) == (before, [])


def test_no_user_is_enrolled_and_no_key_minted(shadowed, office, kernel, compared):
    gateway = shadowed(
        auth={"proxy": {"headers": {"user": "X-Next", "tenant": "X-Memory-Actor-Tenant"}}},
        tenants={"acme": {"create_users": True}},
    )
    restricted = office.new_memory("alice", visibility="restricted")
    newcomer, bob = (
        compared(gateway, gateway.post("alice", READ, restricted.ids, headers={"X-Next": user}))
        for user in ("newcomer", "bob")
    )
    assert (newcomer["changes"]["decision"], bob["unknown"]) == (["allow", "deny"], ["NEEDS_KEY"])
    assert [each.path for each in kernel.seen if "/user" in each.path] == []


def test_nothing_goes_to_a_host_that_only_the_candidate_names(
    beside, settings, office, bystander, compared
):
    gateway = beside(
        merged(settings, {"auth": {"kernel_key": {}}}), upstreams={"core": {"url": bystander.url}}
    )
    own_key = {"x-tdai-user-key": office.keys["alice"], "x-tdai-service-id": office.service}
    for who in ("alice", own_key):
        response = gateway.post(who, READ, office.diary.ids)
        assert office.diary.marker in response.text
        assert compared(gateway, response) == {"shadow": "unknown", "unknown": ["OTHER_KERNEL"]}
    assert bystander.seen == []


@pytest.fixture
def hanging(beside, settings, http, office, kernel, gate):
    """Starts a gateway whose candidate's look-ups, and only those, get no answer."""
    spare = Office(http, kernel.url).as_tenant()

    async def script(exchange):
        is_candidates = exchange.seen.header("x-tdai-service-id") == [spare["service_id"]]
        return await (gate(exchange) if is_candidates else exchange.real())

    kernel.script(AGENT, script)
    return lambda **shadow: beside(merged(settings, {"shadow": shadow}), tenants={"acme": spare})


def test_a_full_backlog_drops_comparisons_and_counts_them(hanging, office, gate, compared):
    gateway, dropped = hanging(backlog=2), counted('shadow_comparisons_total{result="dropped"}')
    replies = [gateway.post("alice", READ, office.diary.ids) for _ in range(5)]

    assert all(office.diary.marker in each.text for each in replies)
    assert [compared(gateway, each)["unknown"] for each in replies[2:]] == [["DROPPED"]] * 3
    assert counted('shadow_comparisons_total{result="dropped"}') == dropped + 3
    eventually(lambda: gate.arrived == 1)
    gate.open()
    assert [compared(gateway, each)["shadow"] for each in replies[:2]] == ["different"] * 2


def test_the_backlog_is_bounded_in_bytes_too(shadowed, office, compared, monkeypatch):
    gateway = shadowed()
    monkeypatch.setattr(runner, "MAX_BYTES", 50_000)
    for size, expected in ((50_000, ["DROPPED"]), (50, None)):
        response = gateway.post("alice", "core/write", office.diary.ids | {"content": "c" * size})
        assert (response.status_code, compared(gateway, response).get("unknown")) == (200, expected)


def test_a_look_up_that_hangs_is_given_up(hanging, office, compared):
    gateway = hanging(timeout=0.05)
    response = gateway.post("alice", READ, office.diary.ids)
    assert compared(gateway, response) == {"shadow": "unknown", "unknown": ["TIMEOUT"]}


def test_a_stop_does_not_wait_for_it(hanging, host, office, compared, monkeypatch):
    monkeypatch.setattr(runner, "_LAST_SECONDS", 0)
    gateway = hanging()
    response = gateway.post("alice", READ, office.diary.ids)
    host.replace(None)
    assert compared(gateway, response)["unknown"] == ["DROPPED"]


def test_a_wrong_key_is_not_the_same(shadowed, office, compared):
    gateway = shadowed(tenants={"acme": {"lookup_key": "mistyped"}})
    response = gateway.post("alice", READ, office.diary.ids)
    assert compared(gateway, response) == {"shadow": "unknown", "unknown": ["LOOKUP_FAILED"]}
    assert "lookup_key" in gateway.audit()[-1]["detail"]


def test_an_error_in_the_candidate_is_logged_once_without_its_text(
    shadowed, office, compared, monkeypatch, caplog
):
    def fail(*_):
        raise ValueError(office.diary.marker)

    gateway, errors = shadowed(), counted('shadow_findings_total{finding="ERROR"}')
    monkeypatch.setattr(runner, "compare", fail)
    for _ in range(2):
        response = gateway.post("alice", READ, office.diary.ids)
        assert refusal(response) == (200, None)
        assert compared(gateway, response) == {"shadow": "unknown", "unknown": ["ERROR"]}
    assert caplog.text.count("shadow mode: ValueError") == 1
    assert office.diary.marker not in caplog.text
    assert counted('shadow_findings_total{finding="ERROR"}') == errors + 2


def test_an_error_in_taking_notes_does_not_reach_the_client(
    shadowed, office, compared, monkeypatch
):
    gateway = shadowed()
    monkeypatch.setattr(witness, "strict_json", None)
    response = gateway.post("alice", "meta/agent/list", {"team_id": office.team})
    assert office.diary.marker in response.text
    assert compared(gateway, response) == {"shadow": "unknown", "unknown": ["ERROR"]}


def test_a_request_outside_the_sample_is_left_alone(beside, settings, host, office):
    gateway = beside(merged(settings, {"shadow": {"sample": 1e-300}}))
    gateway.call("alice", READ, office.diary.ids)
    host.replace(None)
    assert ["shadow" in line for line in gateway.audit()] == [False]
