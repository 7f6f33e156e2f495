"""XMemo's official client, through the gateway, against a stand-in."""

import json
import uuid
from pathlib import Path

import httpx
import pytest

from memwarden.profiles.load import load_profile, locate
from tests.support.gateway import bearer, refusal, signed_in
from tests.support.secrets import PRIVATE_KEY, TOKEN, TOKEN_GONE
from tests.support.servers import reply

TIMES = {
    "since": "2026-01-01T00:00:00Z",
    "until": "2026-02-01T00:00:00+08:00",
    "time_order": "asc",
    "owner_timezone": "Asia/Shanghai",
    "reference_time": "2026-02-01T00:00:00Z",
    "temporal_axis_mode": "created_at",
    "query_mode": "topic",
}


def tour(client, text):
    """Every method, with every argument."""
    keys = ({"idempotency_key": f"key-{number}"} for number in range(100))
    facts = {"importance": 0.5, "confidence": 0.9, "semantic_key": "fact:1"}
    id = client.remember(text, "notes/a", **facts, **next(keys))["id"]
    state = dict.fromkeys(("content", "current_task", "next_action", "blocked_reason"), text)
    due = {"due_at": TIMES["since"], "session_id": "s"}
    reminder = client.create_reminder(text, **due, **next(keys))["reminder"]["id"]
    used = {"context": text, "usage_tracking_id": "u", "metadata": {"a": [text]}}
    return [
        client.health()["status"],
        client.recall_context(text, scope="s", hypothetical_answer=text, **TIMES)["context_text"],
        client.search(text, scope="s", path="notes/%", explain=True, **TIMES)[0]["content"],
        client.list_memories(path="notes/")[0]["content"],
        client.get_memory(id)["memory"]["content"],
        client.update_state(**state, **next(keys))["status"],
        client.record_event(text, session_id="s", **next(keys))["status"],
        client.create_restart_snapshot(session_id="s", **next(keys))["status"],
        client.list_reminders(scope="s")[0]["content"],
        client.complete_reminder(reminder, scope="s", note=text, **next(keys))["status"],
        client.mark_used(id, **used, **next(keys))["content"],
        client.forget(id, scope="s", reason=text, **next(keys))["content"],
    ]


def sent_by(xmemo):
    """What each request said, but for ids and the credential."""
    kept = ("idempotency-key", "x-idempotency-key", "x-memory-os-agent-id")
    seen, xmemo.seen = xmemo.seen, []
    return [
        (
            each.method,
            sorted(each.query.replace("+", "%20").split("&")),
            each.raw and each.body,
            [each.header(name) for name in kept],
        )
        for each in seen
    ]


def test_every_method_sends_and_gets_what_it_would_without_the_gateway(alice, xmemo, http):
    def directly(request):
        request.headers["authorization"] = "Bearer direct"
        return http.send(request)

    transport = httpx.MockTransport(directly)
    expected = tour(type(alice)(xmemo.url, "direct", transport=transport), "茶 & cake")
    direct = sent_by(xmemo)
    assert tour(alice, "茶 & cake") == expected
    assert sent_by(xmemo) == direct


def test_no_method_gets_a_secret_through(alice, gateway, xmemo):
    assert f"use {TOKEN_GONE}" in tour(alice, f"use {TOKEN}")
    assert not [each.path for each in xmemo.seen if TOKEN in f"{each.query}{each.raw}"]
    assert TOKEN not in gateway.audit_file.read_text()


def test_each_person_has_only_their_own_account(alice, bob, client_of, client_module, xmemo):
    id = alice.remember("her note", "notes")["id"]
    assert [each["id"] for each in alice.search("note")] == [id]
    assert bob.search("note") == []
    for client, status in ((bob, 404), (client_of("carol"), 403)):
        with pytest.raises(client_module.XMemoClientError) as caught:
            client.get_memory(id)
        assert caught.value.status_code == status
    keys = [each.header("authorization") + each.header("x-api-key") for each in xmemo.seen]
    assert keys == [["Bearer hers"]] * 2 + [["Bearer his"]] * 2


def test_a_token_also_works_as_a_bearer_and_xmemos_own_does_not(alice, gateway, xmemo):
    assert gateway.post(bearer(alice.api_key), "/api/v1/recall/context", {}).status_code == 200
    assert gateway.post({"X-API-Key": "hers"}, "/v1/recall/context", {}).status_code == 401
    assert len(xmemo.seen) == 1


@pytest.mark.parametrize("kind", ["episodic", "semantic", "procedural", "working", "identity"])
def test_a_memory_type_passes_unchanged(alice, xmemo, kind):
    alice.remember("a note", "notes", memory_type=kind)
    assert alice.search("note", memory_type=kind)[0]["memory_type"] == kind
    assert f"memory_type={kind}" in xmemo.seen[-1].query


def test_metadata_and_provenance_are_searched_at_any_depth(gateway, xmemo):
    body = {"metadata": {"db": [{"password": "swordfish"}]}, "provenance": {"log": [TOKEN]}}
    response = gateway.post("alice", "/api/v1/remember", body | {"content": "c"})
    assert response.headers["x-memwarden-redacted"] == "2"
    assert xmemo.seen[0].body == {
        "content": "c",
        "metadata": {"db": [{"password": "[REDACTED:credential]"}]},
        "provenance": {"log": [TOKEN_GONE]},
    }


def test_a_high_risk_event_is_skipped_and_an_explicit_write_redacted(alice, gateway, xmemo):
    assert alice.record_event(PRIVATE_KEY, idempotency_key="k")["status"] == "skipped"
    assert (gateway.audit()[-1]["skipped"], xmemo.seen) == (1, [])
    alice.remember(f"a {PRIVATE_KEY}", "notes")
    assert xmemo.seen[0].body["content"] == "a [REDACTED:private_key]"


@pytest.mark.parametrize("path", ["remember", "update_state"])
def test_a_write_that_says_it_is_a_capture_is_skipped_too(gateway, xmemo, path):
    body = {"content": PRIVATE_KEY, "metadata": {"capture": {"run_id": "r"}}}
    response = gateway.post("alice", f"/api/v1/{path}", body)
    assert (uuid.UUID(response.json()["id"]).int, xmemo.seen) == (0, [])
    assert response.headers["x-memwarden-skipped"] == "1"
    gateway.post("alice", f"/api/v1/{path}", body | {"content": "fine"})
    assert xmemo.seen[0].body == body | {"content": "fine"}


def test_a_search_may_answer_with_a_bare_array_and_an_error_keeps_its_words(alice, gateway, xmemo):
    xmemo.script("/v1/memories/search", reply([{"id": "m", "content": "c"}]))
    assert alice.search("c") == [{"id": "m", "content": "c"}]
    xmemo.script("/v1/remember", reply({"detail": [{"msg": "too long"}]}, 422))
    assert json.dumps("too long") in gateway.post("alice", "/v1/remember", {}).text


@pytest.mark.parametrize(
    "route",
    [
        "POST /v1/skill/operations",
        "POST /api/v1/auth/device/start",
        "POST /v1/auth/token/revoke-self",
        "GET /.well-known/memory-os.json",
        "GET /v1/memories/an-id/related",
    ],
)
def test_a_closed_route_never_reaches_xmemo(gateway, xmemo, route):
    method, path = route.split()
    response = gateway.http.request(method, gateway.url + path, headers=signed_in("alice"))
    assert (refusal(response), xmemo.seen) == ((404, "ROUTE_CLOSED"), [])


def test_both_spellings_of_a_route_have_one_rule():
    rules = {
        each.pattern.text: ([route.rule for route in each.cases], each.closed)
        for each in load_profile(locate("xmemo", Path())).table.endpoints
    }
    short = {text: rule for text, rule in rules.items() if " /v1/" in text}
    long = {text.replace("/api", ""): rule for text, rule in rules.items() if " /api/" in text}
    assert short
    assert short == long
