"""Server-sent events, over real sockets: how they pass, and how a stream ends."""

import sys
import time
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx
import openai
import pytest

from tests.support.commands import announced_url, started
from tests.support.feed import Feed, event, listening
from tests.support.gateway import Gateway, bearer, on_the_wire, refusal, signed_in
from tests.support.ledger import adopt, set_members, share, unshare
from tests.support.servers import eventually
from tests.support.settings import merged, write_toml

CREATE, FOLLOW = "/v1/responses", "/v1/responses/resp_1?stream=true"
ALICE, BOB, STREAM = signed_in("alice"), signed_in("bob"), {"stream": True}
FIRST, SECRET = event(n=1), event(delta="a secret")
CREATED = event(response={"id": "resp_new"})
NEVER, OFTEN = {"facts_ttl": 600}, {"facts_ttl": 0.2}


@pytest.fixture
def deploy(start, openai_api):
    """Alice owns resp_1. Nothing is judged again merely because time has passed."""

    def deploy(upstream=None, **changes):
        usual = {"cache": NEVER, "upstreams": {"openai": upstream or {}}}
        gateway = start(merged(merged(openai_api.settings(), usual), changes))
        adopt(gateway, "response", "resp_1", "alice")
        return gateway

    return deploy


@pytest.fixture
def feed(openai_api):
    feed = Feed(FIRST)
    for path in (CREATE, "/v1/responses/resp_1"):
        openai_api.script(path, feed)
    yield feed
    feed.end()


def codes(events):
    """Of the rest of a stream, which must hold nothing but errors."""
    return [each["error"]["code"] for each in events]


def records(gateway, count):
    def found():
        eventually(gateway.audit_file.exists)
        audit = [each for each in gateway.audit() if "/v1/" in (each["route"] or "")]
        return len(audit) == count and audit

    return eventually(found)


def opening(method):
    if method == "GET":
        return on_the_wire(FOLLOW, ALICE, method="GET")
    return on_the_wire(CREATE, ALICE, STREAM)


# ---- Passing


def test_each_event_arrives_before_the_next_is_sent(gateway, feed):
    with listening(gateway, ALICE | {"Accept-Encoding": "gzip"}, CREATE, STREAM) as events:
        for n in range(1, 5):
            assert next(events) == {"n": n}
            feed.send(event(n=n + 1)[:9], event(n=n + 1)[9:])
        feed.end()
        assert list(events) == [{"n": 5}]


def test_a_foreign_event_is_dropped_and_audited(gateway, feed):
    own = {"response": {"id": "resp_1"}}
    feed.send(event(response={"id": "resp_2", "text": "a secret"}), b": a secret\n\n", event(**own))
    feed.end()
    response = gateway.http.get(gateway.url + FOLLOW, headers=ALICE)
    assert response.content == FIRST + b":\n\n" + event(**own)

    start, end = records(gateway, 2)
    assert start["request_id"] == end["request_id"] == response.headers["x-request-id"]
    assert (start["reason"], end["reason"]) == ("OWNER", "STREAM_ENDED")
    assert [item["id"] for item in end["stripped"]] == ["resp_2"]
    assert "a secret" not in gateway.audit_file.read_text()


def test_an_id_is_claimed_before_the_client_sees_it(gateway, feed, openai_api):
    feed.send(CREATED)
    with listening(gateway, ALICE, CREATE, STREAM) as events:
        assert [next(events), next(events)][1] == {"response": {"id": "resp_new"}}
        assert refusal(gateway.post("bob", f"{CREATE}/resp_new/cancel", {})) == (404, "NOT_FOUND")
        gateway.post("alice", f"{CREATE}/resp_new/cancel", {})
    assert len(openai_api.sent(f"{CREATE}/resp_new/cancel")) == 1


def test_an_id_that_cannot_be_claimed_is_not_shown(gateway, feed):
    feed.send(event(response={"id": "resp_1"}))
    with listening(gateway, signed_in("erin", "globex"), CREATE, STREAM) as events:
        assert next(events) == {"n": 1}
        assert codes(events) == ["BAD_REPLY"]


@pytest.mark.slow
def test_a_client_that_does_not_read_holds_the_kernel_back(gateway, feed):
    piece, count = event(delta="x" * (1 << 18)), 256
    feed.send(*[piece] * count)
    feed.end()
    with listening(gateway, ALICE, FOLLOW) as events:
        next(events)

        def has_stalled():
            before = feed.written
            for _ in range(20):  # each is a turn in which the gateway could have read on
                gateway.whoami(ALICE)
            return feed.written == before > len(piece)

        eventually(has_stalled)
        assert feed.written < count * len(piece) / 2
        assert sum(1 for _ in events) == count


def test_a_silent_stream_outlives_the_timeout_of_a_call(deploy, feed, openai_api, gate, deadline):
    gateway = deploy({"timeout": deadline.seconds}, cache=OFTEN)
    with listening(gateway, ALICE, FOLLOW) as events:
        next(events)
        openai_api.script("/v1/responses/resp_1", gate)
        url = f"{gateway.url}/v1/responses/resp_1"
        hung = deadline.passing_at(gate, gateway.http.get, url, headers=ALICE)
        assert refusal(hung) == (504, "UPSTREAM_TIMEOUT")
        feed.send(event(n=2))
        assert next(events) == {"n": 2}


def test_a_head_that_never_comes_times_out(deploy, openai_api, gate):
    openai_api.script(CREATE, gate)
    response = deploy({"stream_timeout": 0.2}).post("alice", CREATE, STREAM)
    assert refusal(response) == (504, "UPSTREAM_TIMEOUT")


# ---- Connections


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_clients_that_leave_before_the_head_free_the_pool(deploy, openai_api, gate, method):
    gateway = deploy({"max_streams": 2})
    for path in (CREATE, "/v1/responses/resp_1"):
        openai_api.script(path, gate)
    with ExitStack() as clients:
        for _ in range(20):
            clients.enter_context(gateway.connect()).sendall(opening(method))
        eventually(lambda: gate.arrived == 2)
    assert {each["reason"] for each in records(gateway, 20)} <= {"CLIENT_LEFT", "UPSTREAM_BUSY"}
    eventually(lambda: gate.abandoned == gate.arrived)
    openai_api.scripts.clear()
    assert gateway.post("alice", CREATE, STREAM).status_code == 200


@pytest.mark.parametrize("body", [None, STREAM], ids=["GET", "POST"])
def test_so_do_those_that_leave_after_it(deploy, feed, body):
    gateway = deploy({"max_streams": 1})
    for count in (1, 2, 3):
        with listening(gateway, ALICE, CREATE if body else FOLLOW, body) as events:
            next(events)
        eventually(lambda count=count: feed.abandoned == count)
    assert [each["reason"] for each in records(gateway, 6)[1::2]] == ["CLIENT_LEFT"] * 3


def test_streams_cannot_starve_plain_calls(deploy, feed, openai_api, monkeypatch):
    monkeypatch.setattr("memwarden.upstream._POOL_WAIT", 0.05)
    gateway = deploy({"max_streams": 2, "max_connections": 1})
    with listening(gateway, ALICE, FOLLOW), listening(gateway, BOB, CREATE, STREAM):
        assert refusal(gateway.post("alice", CREATE, STREAM)) == (503, "UPSTREAM_BUSY")
        openai_api.scripts.clear()
        openai_api.things["resp_1"] = {"id": "resp_1"}
        assert gateway.http.get(f"{gateway.url}{CREATE}/resp_1", headers=ALICE).status_code == 200
        assert gateway.post("alice", "/v1/conversations", {}).status_code == 200


# ---- A kernel that misbehaves


@pytest.mark.parametrize(
    ("piece", "code"),
    [
        (b"data: " + b"x" * 5000, "REPLY_TOO_LARGE"),
        (b'data: {"response": {"id": "resp_2", "id": "resp_1"}}\n\n', "BAD_REPLY"),
        (b"data: a secret\n\n", "BAD_REPLY"),
    ],
    ids=["oversized", "ambiguous", "not JSON"],
)
def test_an_event_that_cannot_be_judged_ends_the_stream(deploy, feed, piece, code):
    with listening(deploy(limits={"reply_bytes": 4096}), ALICE, FOLLOW) as events:
        next(events)
        feed.send(piece)
        assert codes(events) == [code]
    eventually(lambda: feed.abandoned)


def test_a_stream_that_is_cut_off_says_so(gateway, feed):
    with listening(gateway, ALICE, FOLLOW) as events:
        next(events)
        feed.cut()
        assert codes(events) == ["BAD_REPLY"]


def test_a_compressed_stream_is_refused(gateway, feed):
    feed.headers["content-encoding"] = "gzip"
    assert refusal(gateway.post("alice", CREATE, STREAM)) == (502, "BAD_REPLY")
    eventually(lambda: feed.abandoned)


# ---- Losing access


def unshared(gateway):
    unshare(gateway, "alice", "response", "resp_1")


@pytest.mark.parametrize(
    ("revoke", "code"),
    [
        (unshared, "NOT_FOUND"),
        (lambda gateway: set_members(gateway, "team", "alice"), "NOT_FOUND"),
        (lambda gateway: gateway.root("users/bob/suspend"), "SUSPENDED"),
        (lambda gateway: gateway.root("users/bob/rotate-token"), "BAD_CREDENTIAL"),
        (lambda gateway: gateway.root("users/bob/expire"), "BAD_CREDENTIAL"),
        (
            lambda gateway: gateway.root("users/bob/memberships/acme", "PUT", active=False),
            "WRONG_TENANT",
        ),
    ],
    ids=["unshare", "leaving", "suspension", "rotation", "expiry", "membership"],
)
def test_a_revocation_ends_only_that_stream(gateway, feed, revoke, code):
    alice, bob = gateway.add_user("alice"), gateway.add_user("bob")
    set_members(gateway, "team", "alice", "bob")
    share(gateway, alice, "response", "resp_1", channel="team")
    with listening(gateway, alice, FOLLOW) as hers, listening(gateway, bob, FOLLOW) as his:
        assert next(hers) == next(his)
        revoke(gateway)
        feed.send(SECRET)
        assert codes(his) == [code]
        eventually(lambda: feed.abandoned == 1)
        assert next(hers) == {"delta": "a secret"}
        end = records(gateway, 3)[-1]
        assert (end["user"], end["decision"], end["reason"]) == ("bob", "deny", code)


def test_a_silent_stream_ends_too(deploy, feed):
    gateway = deploy(cache=OFTEN)
    alice, bob = gateway.add_user("alice"), gateway.add_user("bob")
    share(gateway, alice, "response", "resp_1", tenant=True)
    with listening(gateway, alice, FOLLOW) as hers, listening(gateway, bob, FOLLOW) as his:
        assert next(hers) == next(his)
        unshared(gateway)
        assert codes(his) == ["NOT_FOUND"]
        gateway.root("users/alice/expire")
        assert codes(hers) == ["BAD_CREDENTIAL"]
    eventually(lambda: feed.abandoned == 2)


def test_leaving_a_channel_ends_ones_own_stream_in_it(gateway, feed):
    bob = gateway.add_user("bob")
    set_members(gateway, "team", "bob")
    with listening(gateway, bob | {"X-Memory-Channel": "team"}, CREATE, STREAM) as events:
        next(events)
        set_members(gateway, "team")
        feed.send(SECRET)
        assert codes(events) == ["NOT_IN_CHANNEL"]


def test_a_new_member_who_may_not_see_it_ends_it(gateway, feed):
    alice, *_ = map(gateway.add_user, ("alice", "bob", "carol"))
    set_members(gateway, "team", "alice")
    share(gateway, alice, "response", "resp_1", user="bob")
    with listening(gateway, alice | {"X-Memory-Channel": "team"}, FOLLOW) as events:
        next(events)
        set_members(gateway, "team", "alice", "bob")
        feed.send(event(n=2))
        assert next(events) == {"n": 2}
        set_members(gateway, "team", "alice", "bob", "carol")
        feed.send(SECRET)
        assert codes(events) == ["NOT_SHOWABLE"]


def test_so_does_losing_what_the_request_named(gateway, feed):
    share(
        gateway, "alice", "vector_store", adopt(gateway, "vector_store", "vs", "alice"), tenant=True
    )
    search = {"tools": [{"type": "file_search", "vector_store_ids": ["vs"]}]}
    with listening(gateway, BOB, CREATE, STREAM | search) as events:
        next(events)
        unshare(gateway, "alice", "vector_store", "vs")
        feed.send(SECRET)
        assert codes(events) == ["NOT_FOUND"]


def test_no_event_follows_an_expiry(deploy, feed, issuer, monkeypatch):
    gateway = deploy(auth={"jwt": [issuer.settings(leeway=0)]})
    alice, ends_at = gateway.add_user("alice"), int(time.time()) + 100
    until = datetime.fromtimestamp(ends_at, UTC).isoformat()
    share(gateway, alice, "response", "resp_1", tenant=True, until=until)
    brief = gateway.root("users/alice/tokens", label="brief", lifetime=100)["token"]
    callers = [bearer(brief), bearer(issuer.token("alice", exp=ends_at)), BOB, alice]

    class Later(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(ends_at + 60, tz)

    with ExitStack() as stack:
        *expiring, lasting = (
            stack.enter_context(listening(gateway, who, FOLLOW)) for who in callers
        )
        assert all(map(next, (*expiring, lasting)))
        monkeypatch.setattr("jwt.api_jwt.datetime", Later)
        for name, module in list(sys.modules.items()):
            if name.startswith("memwarden.") and getattr(module, "time", None) is time.time:
                monkeypatch.setattr(module, "time", lambda: ends_at + 60)
        feed.send(SECRET)
        assert list(map(codes, expiring)) == [["BAD_CREDENTIAL"], ["BAD_CREDENTIAL"], ["NOT_FOUND"]]
        assert next(lasting) == {"delta": "a secret"}


def test_the_official_client_raises_when_its_stream_is_ended(gateway, feed):
    token = gateway.root("users", username="alice", tenant="acme")["token"]
    transport = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(
        base_url=f"{gateway.url}/v1", api_key=token, http_client=transport
    ) as client:
        events = client.responses.create(model="m", stream=True)
        next(events)
        gateway.root("users/alice/suspend")
        feed.send(SECRET)
        with pytest.raises(openai.APIError, match="SUSPENDED"):
            next(events)


@pytest.mark.slow
def test_shutdown_cuts_open_streams_and_records_it(openai_api, feed, http, tmp_path):
    server = {"listen": "127.0.0.1:0", "shutdown_timeout": 1}
    settings = openai_api.settings() | {"server": server, "audit": {"path": "audit.jsonl"}}
    file = write_toml(tmp_path / "gateway.toml", settings)
    with ExitStack() as stack:
        process = stack.enter_context(started("serve", "--config", file))
        gateway = Gateway(http, announced_url(process), tmp_path / "audit.jsonl")
        callers = (ALICE, BOB | {"Idempotency-Key": "k"})
        streams = [stack.enter_context(listening(gateway, who, CREATE, STREAM)) for who in callers]
        assert all(map(next, streams))
        process.terminate()
        for events in streams:
            with pytest.raises(httpx.RemoteProtocolError):
                next(events)
        assert "Traceback" not in process.stderr.read()
        assert process.wait(60) == 0
    assert [each["reason"] for each in records(gateway, 4)[2:]] == ["INTERRUPTED"] * 2
    eventually(lambda: feed.abandoned == 2)
