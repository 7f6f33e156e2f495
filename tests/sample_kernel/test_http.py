import gzip
import json
import zlib

import pytest

from tests.sample_kernel.harness import Office, column, say, serve

COUNT = "/v3/conversation/count"
MIB = 1024 * 1024
AWKWARD = "梅子 \U0001f351 \x00 \u2028 \ud800 e\u0301 \udfff"


def test_health_needs_no_credentials(kernel):
    status, reply = kernel.send("/health", None, headers={}, method="GET")
    assert (status, reply["status"]) == (200, "ok")


def test_without_an_api_key_only_memory_routes_want_a_bearer(kernel):
    anonymous = kernel.with_headers({"authorization": ""})
    assert anonymous("internal/meta/user/init-admin", username="root")["user_key"]
    assert anonymous.refusal("conversation/count")[0] == 401
    assert kernel.with_headers({"authorization": "Bearer x"})("conversation/count") == {"total": 0}


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v3/x/../conversation/./count", 200),
        ("/../v3/x/.%2E/conversation/count", 200),
        ("/v3\\conversation\\count", 200),
        ("//host/v3/conversation/count", 200),
        ("/\\host/v3/conversation/count", 200),
        ("//v3/conversation/count", 404),
        ("/v3/conversation/count/.", 404),
        ("/v3/conversation/count/x/..", 404),
    ],
)
def test_paths_are_resolved_before_routing(kernel, path, status):
    assert kernel.send(path, "{}")[0] == status


def test_the_last_duplicate_key_wins(kernel):
    say(kernel, "mine", user_id="alice")
    assert kernel.send(COUNT, '{"user_id": "bob", "user_id": "alice"}')[1]["data"] == {"total": 1}
    assert kernel.send(COUNT, '{"user_id": "alice", "user_id": "bob"}')[1]["data"] == {"total": 0}


@pytest.mark.parametrize(
    ("encoding", "encode"),
    [("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress)],
)
def test_a_body_may_hold_one_mebibyte_once_decoded(kernel, encoding, encode):
    client = kernel.with_headers({"content-encoding": encoding})
    assert client.send(COUNT, encode(b"{}".ljust(MIB)))[0] == 200
    assert client.send(COUNT, encode(b"{}".ljust(MIB + 1)))[0] == 413


@pytest.mark.parametrize("body", ['{"x": NaN}', "[" * 10_000], ids=["NaN", "deep"])
def test_what_only_python_would_parse_or_choke_on_is_a_400(kernel, body):
    assert kernel.send(COUNT, body)[0] == 400


def test_validation_errors_name_the_field(kernel):
    fine = {"role": "user", "content": "x"}
    assert kernel.refusal("conversation/search") == (400, "query")
    for role in ("system", "\ud800"):
        status, field = kernel.refusal("conversation/add", messages=[fine, fine | {"role": role}])
        assert (status, field.partition(".")[0]) == (400, "messages")
    assert kernel("conversation/count") == {"total": 0}


def test_everything_survives_a_restart_whatever_its_characters(tmp_path):
    def snapshot(kernel):
        routes = ("conversation/query", "atomic/query", "scenario/read", "core/read")
        memory = [kernel(route, path="notes.md", **ids) for route in routes]
        alice = kernel.with_headers(office.alice.headers)
        return [*memory, alice("meta/agent/list", team_id=office.team)]

    folder = tmp_path / "not" / "there" / "yet"
    with serve(folder) as kernel:
        office = Office(kernel)
        ids = office.ids | {"user_id": AWKWARD}
        forgotten, *_ = say(kernel, "forget me", "first", AWKWARD, **ids)
        kernel("conversation/delete", message_ids=[forgotten], **ids)
        kernel("core/write", content=AWKWARD, **ids)
        before = snapshot(kernel)
    with serve(folder) as kernel:
        messages, facts, notes, persona, _ = after = snapshot(kernel)

    assert json.dumps(after) == json.dumps(before)
    assert column(messages["messages"], "content") == [AWKWARD, "first"]
    assert facts["items"][0]["content"] == persona["content"] == AWKWARD
    assert notes["content"].endswith(AWKWARD)
