"""A kernel that the gateway has never heard of, opened with a profile and no Python."""

import json
from urllib.parse import parse_qsl

import pytest

from memwarden import ConfigError
from tests.support.gateway import on_the_wire, refusal, signed_in
from tests.support.servers import reply
from tests.support.settings import PROXY_TOKEN

PROFILE = """
format = 1

[envelope]
fields = ["body.detail"]
refusal = { detail = { type = "{code}", errors = ["No: {message}"], retry = false } }

[[route]]
match = ["GET /users/{user}/notes/{folder}"]
action = "read"
accept = ["path.folder", "query.tag"]
pin = { "path.user" = "actor.user", "query.scope" = { value = "own" } }
cache = true
[[route.filter]]
items = "body.notes[]"
match = { "metadata.owner" = "actor.user" }
total = "body.total"
[[route.filter]]
items = "body.links[]"
match = { owner = "actor.user" }
id = "id"

[[route]]
match = ["POST /notes"]
action = "write"
accept = ["body.text", "body.metadata"]
forbid = ["body.metadata.shared_with", "query.as"]
pin = { "body.metadata.owner" = "actor.user", "header.X-Tenant" = "actor.tenant" }
returns = ["body.id"]
"""
ALICE, BOB = "mw--acme--main--alice", "mw--acme--main--bob"
NOTES = {
    "notes": [{"text": who, "metadata": {"owner": who}} for who in (ALICE, BOB)],
    "links": [{"owner": ALICE}, {"owner": BOB}, {"owner": "carol", "id": 7}],
    "total": 2,
}


@pytest.fixture
def settings(mock, tmp_path):
    (tmp_path / "notes.toml").write_text(PROFILE)
    mock.script("/notes", reply({"id": 7}, 201))
    for who in (ALICE, BOB, "mw--globex--main--alice"):
        mock.script(f"/users/{who}/notes/inbox", reply(NOTES))
    return {
        "auth": {"proxy": {"token": PROXY_TOKEN}},
        "upstreams": {"notes": {"profile": "notes.toml", "url": mock.url}},
        "tenants": {"acme": {"upstream": "notes"}, "globex": {"upstream": "notes"}},
    }


def get(gateway, who, target="/users/anyone/notes/inbox", tenant="acme"):
    return gateway.raw(on_the_wire(target, signed_in(who, tenant), method="GET"))


def test_each_person_gets_their_own_from_every_list_cached_or_not(gateway, mock):
    for _ in range(2):
        for name, own in (("alice", ALICE), ("bob", BOB)):
            assert get(gateway, name, f"/users/{ALICE}/notes/inbox").json() == {
                "notes": [{"text": own, "metadata": {"owner": own}}],
                "links": [{"owner": own}],
                "total": 1,
            }
    assert [each.path for each in mock.seen] == [
        f"/users/{who}/notes/inbox" for who in (ALICE, BOB)
    ]
    assert get(gateway, "alice", tenant="globex").json()["notes"] == []
    assert gateway.audit()[0]["stripped"][-1] == {"id": "7", "owner": "carol", "visibility": None}


def test_the_query_is_rebuilt_with_the_pin_and_all_that_is_accepted(gateway, mock):
    get(gateway, "alice", "/users/x/notes/inbox?tag=a%26b&scope=all&tag=%E4%BD%A0+1&user=bob")
    assert parse_qsl(mock.seen[0].query) == [("tag", "a&b"), ("tag", "你 1"), ("scope", "own")]
    assert refusal(get(gateway, "alice", "/users/x/notes/inbox?tag=%ff")) == (400, "BAD_QUERY")


def test_a_variable_is_one_segment_and_stays_text(gateway, mock):
    path = f"/users/{ALICE}/notes/a%3Fb%23c%20%252F"
    mock.script(path, reply(NOTES))
    assert get(gateway, "alice", path).is_success
    for target in ("/users/x/notes/inbox/history", "/users/x/notes/"):
        assert refusal(get(gateway, "alice", target)) == (404, "ROUTE_CLOSED")
    assert [(each.path, each.query) for each in mock.seen] == [(path, "scope=own")]


@pytest.mark.parametrize("metadata", [None, {}, {"owner": BOB}, {"owner": {"$ne": ""}}])
def test_the_owner_cannot_be_given_a_second_way(gateway, mock, metadata):
    response = gateway.post("alice", "/notes", {"text": "t", "metadata": metadata, "owner": BOB})
    assert (response.status_code, response.json()) == (201, {"id": 7})
    assert [each.body for each in mock.seen] == [{"text": "t", "metadata": {"owner": ALICE}}]
    assert mock.seen[0].header("x-tenant") == ["acme"]


def test_the_rest_of_an_accepted_object_gets_through(gateway, mock):
    gateway.post("alice", "/notes", {"metadata": {"tags": [{"a": 1}]}})
    assert mock.seen[0].body == {"metadata": {"tags": [{"a": 1}], "owner": ALICE}}


@pytest.mark.parametrize(
    ("target", "metadata", "code"),
    [
        ("/notes", {"shared_with": None}, "FORBIDDEN_FIELD"),
        ("/notes?as=bob", {}, "FORBIDDEN_FIELD"),
        ("/notes", {"Owner": BOB}, "AMBIGUOUS_FIELD"),
        ("/notes", {"SHARED_WITH": BOB}, "AMBIGUOUS_FIELD"),
        ("/notes", json.dumps({"owner": BOB}), "BAD_FIELD"),
    ],
)
def test_a_refusal_is_in_this_kernels_format(gateway, mock, target, metadata, code):
    response = gateway.post("alice", target, {"metadata": metadata})
    detail = response.json()["detail"]
    assert (response.status_code, detail["type"], detail["retry"]) == (400, code, False)
    assert detail["errors"][0].startswith(f"No: {code}")
    assert mock.seen == []


def test_a_write_retires_the_tenants_cached_reads(gateway):
    get(gateway, "alice")
    get(gateway, "alice", tenant="globex")
    gateway.post("alice", "/notes", {"text": "t"})
    assert get(gateway, "alice").headers["x-memwarden-cache"] == "miss"
    assert get(gateway, "alice", tenant="globex").headers["x-memwarden-cache"] == "hit"


def test_its_errors_keep_only_the_listed_fields(gateway, mock):
    mock.script("/notes", reply({"detail": "too long", "row": "secret"}, 422))
    response = gateway.post("alice", "/notes", {})
    assert (response.status_code, response.json()) == (422, {"detail": "too long"})


def test_before_sign_in_the_path_chooses_the_format(deploy, mock):
    tencent = {"profile": "tencentdb", "url": mock.url}
    gateway = deploy(upstreams={"core": tencent})
    assert gateway.post({}, "/v3/core/read").json()["code"] == 401
    assert gateway.post({}, "/notes").json()["detail"]["type"] == "NO_CREDENTIAL"


def test_a_key_that_this_profile_would_ignore_is_a_mistake(deploy):
    with pytest.raises(ConfigError, match=r"tenants\.acme\.service_id: means nothing"):
        deploy(tenants={"acme": {"service_id": "acme"}})
    with pytest.raises(ConfigError, match="separate_sessions: the profile names no sessions"):
        deploy(upstreams={"notes": {"separate_sessions": True}})
