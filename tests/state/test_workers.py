"""Two workers, each with warm caches of its own, and one state between them."""

import time

import pytest
from sqlalchemy import text

from memwarden import create_app
from memwarden.cli.server import listen, serving
from memwarden.state.errors import StateError
from tests.support.gateway import Gateway, refusal
from tests.support.servers import eventually
from tests.support.state import connected, database_at

READ, WRITE, UPDATE = "/v3/core/read", "/v3/core/write", "/v3/meta/asset/update"


@pytest.fixture
def one(with_users, deadline):
    return with_users(upstreams={"core": {"timeout": deadline.seconds}})


@pytest.fixture
def other(one, http, tmp_path):
    with serving(create_app(tmp_path / "gateway.toml"), listen("127.0.0.1", 0)) as url:
        yield Gateway(http, url, one.audit_file)


def read(gateway, who, memory):
    response = gateway.post(who, READ, memory.ids)
    if not response.is_success:
        return response.status_code
    return response.headers["x-memwarden-cache"], response.json()["data"]["content"]


def warm(gateway, who, memory):
    assert [read(gateway, who, memory)[0] for _ in range(2)][1] == "hit"


def test_a_write_on_one_shows_on_the_other_and_retires_nothing_else(one, other, office):
    second = office.new_memory("alice")
    warm(other, "alice", second)
    for content in ("first", "second"):
        warm(other, "alice", office.diary)
        one.call("alice", WRITE, office.diary.ids | {"content": content})
        assert read(other, "alice", office.diary) == ("miss", content)
    assert read(other, "alice", second)[0] == "hit"


def test_an_unshare_on_one_holds_on_the_others_next_request(one, other, office):
    office.share(office.diary, "team")
    warm(other, "bob", office.diary)
    one.call("alice", UPDATE, {"asset_id": office.diary.id, "visibility": "private"})
    assert read(other, "bob", office.diary) == 403


@pytest.mark.parametrize(
    ("route", "method", "body", "status"),
    [
        ("expire", "POST", {}, 401),
        ("rotate-token", "POST", {}, 401),
        ("tokens/default", "DELETE", {}, 401),
        ("suspend", "POST", {}, 403),
        ("memberships/acme", "PUT", {"active": False}, 403),
        ("link", "POST", {"kernel_user": "somebody-else"}, 403),
    ],
)
def test_so_does_each_revocation(one, other, office, route, method, body, status):
    alice = one.add_user("alice")
    warm(other, alice, office.diary)
    one.root(f"users/alice/{route}", method, **body)
    assert read(other, alice, office.diary) == status


def test_no_request_that_starts_after_a_revocation_gets_through_under_load(
    one, other, office, background
):
    alice, revoked_at = one.add_user("alice"), []

    def keep_reading():
        """Whether a request that began after the revocation had returned was refused."""
        while True:
            is_late, outcome = bool(revoked_at), read(other, alice, office.diary)
            if is_late:
                return outcome == 401

    readers = [background(keep_reading) for _ in range(12)]
    eventually(lambda: one.audit_file.read_text().count("\n") > 50)
    one.root("users/alice/expire")
    revoked_at.append(time.time())
    assert all(each.result() for each in readers)


def test_a_write_of_unknown_outcome_is_cached_by_nobody(
    one, other, with_users, office, kernel, gate, deadline
):
    diary = office.diary
    warm(other, "alice", diary)
    kernel.script(WRITE, gate)
    late = diary.ids | {"content": "late"}
    assert deadline.passing_at(gate, one.post, "alice", WRITE, late).status_code == 504
    kernel.reset()
    one.call("alice", WRITE, diary.ids | {"content": "a later write"})

    for worker in (other, with_users()):
        assert [read(worker, "alice", diary)[0] for _ in range(2)] == ["miss", "miss"]


def test_a_write_that_cannot_be_announced_waits_out_the_caches(
    with_users, http, office, tmp_path, monkeypatch
):
    def broken(*_):
        raise StateError("disk full")

    one = with_users(cache={"ttl": 0.5, "facts_ttl": 0.5})
    monkeypatch.setattr("memwarden.cache.announcer.publish", broken)
    with serving(create_app(tmp_path / "gateway.toml"), listen("127.0.0.1", 0)) as url:
        other = Gateway(http, url, one.audit_file)
        read(other, "alice", office.diary)
        one.call("alice", WRITE, office.diary.ids | {"content": "new"})
        assert read(other, "alice", office.diary) == ("miss", "new")


def test_a_state_that_was_wound_back_empties_the_caches(one, office, state_url):
    alice = one.add_user("alice")
    warm(one, alice, office.diary)
    with connected(state_url) as db:
        db.execute(text("DELETE FROM tokens"))
        db.execute(text("UPDATE clock SET tick = 0"))
    assert read(one, alice, office.diary) == 401


def test_without_its_state_the_gateway_serves_nothing_from_its_caches(
    one, office, kernel, state_url, http
):
    def rename(old, new):
        with connected(state_url) as db:
            db.execute(text(f"ALTER TABLE {old} RENAME TO {new}"))

    warm(one, "alice", office.diary)
    kernel.reset()
    rename("clock", "gone")
    assert refusal(one.post("alice", READ, office.diary.ids)) == (503, "STATE_UNAVAILABLE")
    assert refusal(one.post("alice", WRITE, office.diary.ids)) == (503, "STATE_UNAVAILABLE")
    assert http.get(f"{one.url}/readyz").status_code == 503
    assert kernel.seen == []

    rename("gone", "clock")
    assert read(one, "alice", office.diary) == ("hit", office.diary.marker)


def test_writers_that_wait_their_turn_hold_up_no_reader(one, office, kernel, state_url, background):
    second = office.new_memory("alice")
    with database_at(state_url) as database, database.writing():
        body = office.diary.ids | {"content": "new"}
        writes = [background(one.post, "alice", WRITE, body) for _ in range(30)]
        eventually(lambda: len(kernel.sent(WRITE)) == 30)
        assert read(one, "alice", second) == ("miss", second.marker)
        assert not any(each.done() for each in writes)
    assert all(each.result().is_success for each in writes)


@pytest.mark.programs
def test_a_restart_of_postgresql_is_ridden_out(deploy, office, postgres_server):
    gateway = deploy(state={"url": postgres_server.new_database()})
    warm(gateway, "alice", office.diary)

    postgres_server.stop()
    postgres_server.start()
    assert read(gateway, "alice", office.diary)[0] == "hit"

    postgres_server.stop()
    try:
        assert read(gateway, "alice", office.diary) == 503
    finally:
        postgres_server.start()
    assert gateway.post("alice", WRITE, office.diary.ids | {"content": "new"}).is_success
