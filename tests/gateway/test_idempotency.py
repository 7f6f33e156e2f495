"""Writes with an Idempotency-Key, on a ledger kernel and on TencentDB, in each kind of state."""

import time
from dataclasses import dataclass
from uuid import uuid4

import pytest
from sqlalchemy import text

from memwarden import create_app
from memwarden.cli.server import listen, serving
from memwarden.gateway.idempotency import KEPT_BYTES
from memwarden.state.attempts import KEPT_FOR, Attempt
from tests.support.feed import Feed, event, listening
from tests.support.gateway import Gateway, on_the_wire, refusal, signed_in
from tests.support.ledger import set_members, share, unshare
from tests.support.provider import error
from tests.support.servers import dead_url, eventually, reply
from tests.support.settings import PEPPER, PROXY_TOKEN, merged
from tests.support.state import connected

KEY, CREATE = {"Idempotency-Key": "the-key"}, "/v1/responses"
NOTES = """
format = 1
directory = "ledger"
kinds.note = { path = "/notes/{id}", uuid = true }
envelope.refusal = { detail = "{message}" }

[[route]]
match = ["POST /notes"]
action = "write"
resource = { kind = "note", id = "body.id", creates = true }
returns = ["body.id"]
"""


@dataclass
class Write:
    """One that Alice may make, and another on the same route."""

    settings: dict
    upstream: str
    kernel: object
    path: str
    body: dict
    other_body: dict

    @property
    def calls(self):
        return len(self.kernel.sent(self.path))

    def __call__(self, gateway, who="alice", body=None):
        return gateway.post(who, self.path, body or self.body, headers=KEY)


@pytest.fixture(params=["ledger", "tencentdb"])
def write(request):
    fixture = request.getfixturevalue
    if request.param == "ledger":
        api = fixture("openai_api")
        return Write(api.settings(), "openai", api, "/v1/conversations", {}, {"metadata": {}})
    ids = fixture("office").diary.ids
    bodies = (ids | {"messages": [{"role": "user", "content": text}]} for text in "ab")
    return Write(fixture("settings"), "core", fixture("kernel"), "/v3/conversation/add", *bodies)


@pytest.fixture
def launch(start, state_url):
    usual = {"state": {"url": state_url}, "auth": {"token_pepper": PEPPER}}
    return lambda settings: start(merged(settings, usual))


@pytest.fixture
def deploy(launch, write):
    """Each call is a restart."""
    return lambda **upstream: launch(
        merged(write.settings, {"upstreams": {write.upstream: upstream}})
    )


@pytest.fixture
def on_openai(start, openai_api):
    return start(openai_api.settings())


def is_replay(response):
    return response.headers.get("idempotent-replayed") == "true"


def assert_one_outcome(responses):
    assert {(each.status_code, each.content) for each in responses} == {(200, responses[0].content)}
    assert sum(map(is_replay, responses)) == len(responses) - 1


@pytest.fixture
def waiting(monkeypatch):
    """The repeats that have begun to wait for a first request."""
    found, find = set(), Attempt.find

    def watched(attempt, db):
        if earlier := find(attempt, db):
            found.add(attempt)
        return earlier

    monkeypatch.setattr(Attempt, "find", watched)
    return found


def test_a_repeat_gets_the_first_reply_even_after_a_restart(deploy, write):
    gateway = deploy()
    responses = [write(gateway), write(gateway)]
    assert refusal(write(gateway, body=write.other_body)) == (422, "KEY_REUSED")
    assert_one_outcome([*responses, write(deploy())])
    assert write.calls == 1
    assert write.kernel.sent(write.path)[0].header("idempotency-key") == []


def test_concurrent_repeats_on_two_gateways(gateway, write, gate, background, waiting, tmp_path):
    write.kernel.script(write.path, gate)
    with serving(create_app(tmp_path / "gateway.toml"), listen("127.0.0.1", 0)) as url:
        other = Gateway(gateway.http, url, gateway.audit_file)
        calls = [background(write, each) for each in (gateway, other) * 4]
        eventually(lambda: gate.arrived and len(waiting) == 7)
        gate.open()
        assert_one_outcome([call.result() for call in calls])
    assert write.calls == 1


def test_a_client_that_gave_up_finds_the_reply_waiting(gateway, write, gate):
    write.kernel.script(write.path, gate)
    with gateway.connect() as connection:
        connection.sendall(on_the_wire(write.path, signed_in("alice") | KEY, write.body))
        eventually(lambda: gate.arrived)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("memwarden.gateway.idempotency._PATIENCE", 0.2)
        assert refusal(write(gateway)) == (409, "IN_PROGRESS")
    gate.open()
    response = write(gateway)
    assert (response.status_code, is_replay(response), write.calls) == (200, True, 1)


def test_an_unknown_outcome_is_never_tried_again(deploy, write, gate, deadline):
    write.kernel.script(write.path, gate)
    lost = deadline.passing_at(gate, write, deploy(timeout=deadline.seconds))
    assert refusal(lost) == (504, "UPSTREAM_TIMEOUT")
    eventually(lambda: gate.abandoned)
    write.kernel.scripts.clear()
    assert refusal(write(deploy())) == (409, "OUTCOME_UNKNOWN")
    assert write.calls == 1


def test_nor_is_one_that_a_crash_left_open(gateway, write, state_url):
    write(gateway)
    with connected(state_url) as db:
        db.execute(text("UPDATE attempts SET outcome = NULL, running_until = created_at"))
    assert (refusal(write(gateway)), write.calls) == ((409, "OUTCOME_UNKNOWN"), 1)


def test_a_refusal_before_sending_leaves_the_key_free(deploy, write):
    with dead_url() as url:
        assert refusal(write(deploy(url=url))) == (502, "UPSTREAM_UNREACHABLE")
    gateway = deploy()
    assert refusal(write(gateway, body=b"{")) == (400, "BAD_JSON")
    assert_one_outcome([write(gateway), write(gateway)])
    assert write.calls == 1


@pytest.mark.parametrize("status", [401, 429])
def test_so_does_a_kernel_that_would_not_hear_it(gateway, write, status):
    write.kernel.script(write.path, reply({"code": status}, status))
    assert not write(gateway).is_success
    write.kernel.scripts.clear()
    assert_one_outcome([write(gateway), write(gateway)])


def test_any_other_error_of_the_kernels_is_its_answer(on_openai, openai_api):
    openai_api.script(CREATE, error(500, "it broke halfway"))
    first, second = (on_openai.post("alice", CREATE, {}, headers=KEY) for _ in range(2))
    assert (second.status_code, second.content, len(openai_api.seen)) == (500, first.content, 1)


def test_a_key_is_forgotten_after_a_day(gateway, write, state_url):
    write(gateway)
    with connected(state_url) as db:
        db.execute(text("UPDATE attempts SET created_at = :then"), {"then": time.time() - KEPT_FOR})
    assert write(gateway, body=write.other_body).is_success
    with connected(state_url) as db:
        assert db.scalar(text("SELECT count(*) FROM attempts")) == 1


def test_the_state_holds_nothing_to_test_a_guess_at_the_body_against(launch, openai_api, state_url):
    on_openai = launch(openai_api.settings())
    for key in ("first-key", "second-key"):
        assert on_openai.post("alice", CREATE, {}, headers={"Idempotency-Key": key}).is_success
    with connected(state_url) as db:
        rows = db.execute(text("SELECT key, fingerprint FROM attempts")).all()
    assert len({bytes(row.fingerprint) for row in rows}) == 2
    assert not any("-key" in row.key for row in rows)


def test_a_key_is_one_users_in_one_tenant(launch, openai_api):
    on_openai = launch(openai_api.settings())
    callers = [signed_in("alice"), signed_in("bob"), signed_in("alice", "globex")]
    ids = [on_openai.post(who, CREATE, {}, headers=KEY).json()["id"] for who in callers * 2]
    assert ids[:3] == ids[3:]
    assert len(set(ids)) == len(openai_api.seen) == 3


def test_on_tencentdb_too(launch, settings, office, kernel):
    globex = {"tenants": {"globex": office.as_tenant() | {"service_id": "other"}}}
    gateway, path = launch(merged(settings, globex)), "/v3/core/write"
    body, his = office.diary.ids | {"content": "a"}, office.new_agent("bob").ids | {"content": "b"}
    assert gateway.post("alice", path, body, headers=KEY).is_success
    for who in ("bob", signed_in("alice", "globex")):
        assert not gateway.post(who, path, body, headers=KEY).is_success
    assert_one_outcome([gateway.post("bob", path, his, headers=KEY) for _ in range(2)])
    assert len(kernel.sent(path)) == 2


def test_a_repeat_is_authorized_again(launch, settings, office, kernel):
    gateway, path = launch(merged(settings, {"cache": {"facts_ttl": 0}})), "/v3/meta/agent/create"
    body = {"team_id": office.team, "owner_user_id": "bob", "name": "n"}
    assert_one_outcome([gateway.post("bob", path, body, headers=KEY) for _ in range(2)])
    office.dismiss("bob")
    repeat = gateway.post("bob", path, body, headers=KEY)
    assert (repeat.status_code, is_replay(repeat), len(kernel.sent(path))) == (403, False, 1)


@pytest.mark.parametrize("kind", ["response", "vector_store"])
def test_a_repeat_shows_nothing_that_is_no_longer_shared(on_openai, openai_api, kind):
    id = on_openai.post("alice", f"/v1/{kind}s", {}).json()["id"]
    search = {"tools": [{"type": "file_search", "vector_store_ids": [id]}]}
    body = {"previous_response_id": id} if kind == "response" else search
    share(on_openai, "alice", kind, id, tenant=True)
    assert_one_outcome([on_openai.post("bob", CREATE, body, headers=KEY) for _ in range(2)])
    unshare(on_openai, "alice", kind, id)
    assert refusal(on_openai.post("bob", CREATE, body, headers=KEY)) == (404, "NOT_FOUND")
    assert [each.method for each in openai_api.seen].count("POST") == 2


def test_a_private_reply_is_not_replayed_in_a_channel(on_openai):
    alice = on_openai.add_user("alice") | KEY
    set_members(on_openai, "team", "alice")
    assert on_openai.post(alice, CREATE, {}).is_success
    repeat = on_openai.post(alice | {"X-Memory-Channel": "team"}, CREATE, {})
    assert refusal(repeat) == (422, "KEY_REUSED")


def test_a_deletion_can_be_repeated(launch, settings, office, kernel):
    gateway, path = launch(settings), "/v3/meta/agent/delete"
    body = {"agent_ids": [office.diary.agent]}
    assert_one_outcome([gateway.post("alice", path, body, headers=KEY) for _ in range(2)])
    assert gateway.post("bob", path, body, headers=KEY).status_code == 404
    assert len(kernel.sent(path)) == 1


def test_a_repeat_that_waited_sees_what_the_first_claimed(
    launch, mock, gate, background, waiting, tmp_path
):
    (tmp_path / "notes.toml").write_text(NOTES)
    upstreams = {"upstreams": {"notes": {"profile": "notes.toml", "url": mock.url}}}
    auth = {"auth": {"proxy": {"token": PROXY_TOKEN}}}
    gateway, id = (
        launch(upstreams | auth | {"tenants": {"acme": {"upstream": "notes"}}}),
        str(uuid4()),
    )
    mock.script(f"/notes/{id}", gate)  # the question whether the id is new
    mock.script("/notes", reply({"id": id}))
    calls = [background(gateway.post, "alice", "/notes", {"id": id}, KEY) for _ in range(2)]
    eventually(lambda: gate.arrived and waiting)
    gate.open()
    assert_one_outcome([call.result() for call in calls])
    assert len(mock.sent("/notes")) == 1


def test_a_whole_stream_is_replayed(launch, openai_api):
    on_openai = launch(openai_api.settings())
    responses = [on_openai.post("alice", CREATE, {"stream": True}, headers=KEY) for _ in range(2)]
    assert_one_outcome(responses)
    assert responses[1].headers["content-type"] == "text/event-stream"
    assert (b"response.completed" in responses[1].content, len(openai_api.seen)) == (True, 1)


def test_a_stream_that_was_left_has_an_unknown_outcome(on_openai, openai_api):
    openai_api.script(CREATE, feed := Feed(event(n=1)))
    with listening(on_openai, signed_in("alice") | KEY, CREATE, {}) as events:
        next(events)
    assert refusal(on_openai.post("alice", CREATE, {}, headers=KEY)) == (409, "OUTCOME_UNKNOWN")
    assert feed.opened == 1


def test_a_large_reply_is_not_kept(on_openai, openai_api):
    body = {"input": "x" * KEPT_BYTES}
    first, second = (on_openai.post("alice", CREATE, body, headers=KEY) for _ in range(2))
    assert first.json()["output"][0]["content"][0]["text"] == body["input"]
    assert openai_api.seen[0].header("content-length") == [str(len(openai_api.seen[0].raw))]
    assert (refusal(second), len(openai_api.seen)) == ((409, "REPLY_NOT_KEPT"), 1)


@pytest.mark.parametrize("key", ["", "k" * 513])
def test_an_unusable_key_is_refused(start, openai_api, key):
    response = start(openai_api.settings()).post("alice", CREATE, {}, {"Idempotency-Key": key})
    assert (refusal(response), openai_api.seen) == ((400, "BAD_HEADER"), [])
