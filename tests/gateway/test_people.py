"""A server or a credential for each person, chosen from who they are and nothing else."""

import pytest

from memwarden.config.document import ConfigError
from tests.support.gateway import refusal, signed_in
from tests.support.servers import reply
from tests.support.settings import PEPPER, minimal

PROFILE = """
format = 1
per_person = true
token_headers = ["X-API-Key"]

[[route]]
match = ["POST /notes/{path*}"]
action = "read"
accept = ["path.path"]
opaque = true
cache = true

[[route]]
match = ["POST /notes/{path*}/history"]
action = "read"
accept = ["path.path", "body.deep"]
opaque = true
"""


@pytest.fixture
def deploy(start, tmp_path):
    def deploy(people, url=None, profile="own.toml"):
        (tmp_path / "own.toml").write_text(PROFILE)
        settings = {
            "auth": minimal()["auth"] | {"token_pepper": PEPPER},
            "cache": {"ttl": 600},
            "upstreams": {"own": {"profile": profile} | ({"url": url} if url else {})},
            "tenants": {"acme": {"upstream": "own", "people": people}},
        }
        return start(settings)

    return deploy


def test_each_reaches_their_own_server_and_a_stranger_none(deploy, mock, bystander):
    people = {"alice": {"url": mock.url, "token": "hers"}, "bob": {"url": bystander.url}}
    gateway = deploy(people)
    mock.script("/notes/a", reply(b"# Alice", headers={"content-type": "text/markdown"}))
    bystander.script("/notes/a", reply(b"# Bob"))
    hers = gateway.post("alice", "/notes/a")
    assert (hers.text, hers.headers["content-type"]) == ("# Alice", "text/markdown")
    assert hers.headers["content-security-policy"] == "sandbox"
    assert gateway.post("bob", "/notes/a").text == "# Bob"
    assert refusal(gateway.post("carol", "/notes/a")) == (403, "NO_UPSTREAM")
    assert [seen.header("authorization") for seen in mock.seen] == [["Bearer hers"]]
    assert [seen.header("authorization") for seen in bystander.seen] == [[]]


def test_each_has_their_own_credential_at_one_service(deploy, mock):
    gateway = deploy({"alice": {"token": "hers"}, "bob": {"token": "his"}}, mock.url)
    token = gateway.root("users", username="bob")["token"]
    gateway.post("alice", "/notes/a")
    gateway.post({"X-API-Key": token}, "/notes/a")
    assert refusal(gateway.post("carol", "/notes/a")) == (403, "NO_UPSTREAM")
    assert [seen.header("authorization") for seen in mock.seen] == [["Bearer hers"], ["Bearer his"]]
    assert not any(token in value for seen in mock.seen for _, value in seen.headers)


def test_a_namesake_in_another_realm_is_not_them(deploy, mock):
    gateway = deploy({"alice": {"url": mock.url, "realm": "partners"}})
    assert refusal(gateway.post(signed_in("alice"), "/notes/a")) == (403, "NO_UPSTREAM")
    assert mock.seen == []


@pytest.mark.parametrize(
    ("people", "url", "profile", "cause"),
    [
        ({}, "http://127.0.0.1:1", "own.toml", "tenants.acme.people: is required"),
        ({}, None, "own.toml", "upstreams.own.url: is required"),
        ({"a": {"token": "t"}}, None, "own.toml", "people.a.url: is required"),
        ({"a": {}}, "http://127.0.0.1:1", "own.toml", "needs a url or a token"),
        (
            {"a": {"token": "t"}, "b": {"token": "t"}},
            "http://127.0.0.1:1",
            "own.toml",
            "the same memory",
        ),
        (
            {"a": {"token": "t"}},
            "http://127.0.0.1:1",
            "langgraph",
            "one server that a tenant shares",
        ),
    ],
)
def test_a_mapping_that_would_not_keep_people_apart_is_an_error(
    deploy, people, url, profile, cause
):
    with pytest.raises(ConfigError, match=cause):
        deploy(people, url, profile)


@pytest.mark.parametrize(
    ("sent", "received"),
    [
        ("/notes/a/b.md", "/notes/a/b.md"),
        ("/notes/a%2Fb%20c", "/notes/a/b%20c"),
        ("/notes/a%2Fb/history", "/notes/a/b/history"),
        ("/notes/a%2Fhistory", None),
        ("/notes/a%2F..%2F..%2Fadmin", None),
        ("/notes/a%2F%2Fb", None),
        ("/notes%2Fa", None),
    ],
)
def test_an_id_may_hold_slashes_as_long_as_the_kernel_reaches_the_same_route(
    deploy, mock, sent, received
):
    response = deploy({"alice": {"url": mock.url}}).post("alice", sent)
    assert [seen.path for seen in mock.seen] == ([received] if received else [])
    assert response.headers.get("x-memwarden-reason") == (None if received else "BAD_PATH")
