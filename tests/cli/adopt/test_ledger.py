"""Adopting by file, where the kernel records no owners and cannot list its data."""

import pytest

from memwarden.identity.kernel_ids import in_one_space
from tests.support.gateway import signed_in
from tests.support.moving import Operator
from tests.support.servers import reply
from tests.support.settings import PEPPER, merged, minimal

pytestmark = pytest.mark.slow

PROFILE = """
format = 1
directory = "ledger"
kinds = { note = { path = "/notes/{id}" }, label = {} }

[[route]]
match = ["GET /notes/{id}"]
action = "read"
resource = { kind = "note", id = "path.id" }
unfiltered = ["body"]
"""


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


@pytest.fixture
def settings(mock, tmp_path):
    (tmp_path / "notes.toml").write_text(PROFILE)
    mock.script("/notes/n1", reply({"text": "old"}))
    changes = {
        "auth": {"token_pepper": PEPPER},
        "upstreams": {"core": {"profile": "notes.toml", "url": mock.url}},
        "tenants": {"acme": {"service_id": None, "lookup_key": None}},
    }
    return merged(minimal(), changes)


def read(gateway, who):
    return gateway.http.get(f"{gateway.url}/notes/n1", headers=who).status_code


def test_an_adopted_thing_is_its_owners_alone(gateway, operator, mock):
    alice = gateway.add_user("alice")
    assert read(gateway, alice) == 404
    result = operator.load("kind,id,owner\nnote,n1,alice\nlabel,red,alice\n")
    assert "cannot be asked whether it has this label" in result.stdout
    mock.seen.clear()
    assert (read(gateway, alice), read(gateway, signed_in("bob"))) == (200, 404)
    assert len(mock.seen) == 1

    listed = operator.run("adopt", "--list").stdout
    assert f"note,n1,{in_one_space('acme', 'main', 'alice')}" in listed
    assert "2 already so" in operator.load(listed).stdout
    assert "released 2" in operator.load(listed, "--release").stdout
    assert read(gateway, alice) == 404
    assert len(operator.run("adopt", "--list").stdout.splitlines()) == 1


def test_what_the_kernel_lacks_or_a_name_that_is_nobodys_is_a_mistake(deploy, operator):
    deploy(auth={"proxy": None}).add_user("alice")
    result = operator.load("kind,id,owner\nnote,n2,alice\nnote,n1,zed\nnote,..,alice\n")
    assert result.exit_code == 1
    assert "row 2: note n2: the kernel has no such note" in result.stderr
    assert "row 3: note n1: zed: " in result.stderr
    assert "row 4: note ..: " in result.stderr


def test_what_is_being_erased_cannot_be_adopted(gateway, operator, mock):
    async def undeletable(exchange):
        return reply({}, 500 if exchange.seen.method == "DELETE" else 200)

    mock.script("/notes/n1", undeletable)
    gateway.add_user("alice")
    operator.load("kind,id,owner\nnote,n1,alice\n")
    gateway.root("users/alice/suspend")
    gateway.root("users/alice/erase", tenant="acme")
    for flag in ("--replace", "--release"):
        assert "it is being erased" in operator.load("kind,id,owner\nnote,n1,bob\n", flag).stderr


def test_the_openai_profiles_files_can_be_adopted(deploy, operator, mock):
    deploy(upstreams={"core": {"profile": "openai", "token": "the-providers-key"}})
    mock.script("/v1/files/file-1", reply({"id": "file-1"}))
    assert "adopted 1" in operator.load("kind,id,owner\nfile,file-1,alice\n").stdout
    (asked,) = mock.sent("/v1/files/file-1")
    assert asked.header("authorization") == ["Bearer the-providers-key"]


@pytest.mark.parametrize(("status", "works"), [(404, True), (401, False), (200, False)])
def test_the_survey_tries_the_kernel(status, works, gateway, operator, mock, monkeypatch):
    monkeypatch.setattr(mock, "app", reply({}, status))
    result = operator.run("check", "--upstream")
    assert (result.exit_code, "url and token: ok" in result.stdout) == (int(not works), works)
    assert ("this kernel cannot list it" in result.stdout) == works
