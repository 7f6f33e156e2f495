"""Root transfers or erases what a leaver owns."""

import pytest
from sqlalchemy import select

from memwarden.state.schema import attempts, promotions
from tests.support.gateway import refusal
from tests.support.servers import eventually, reply
from tests.support.state import connected
from tests.support.studio import done


class Leaver:
    """Alice has a shared thread, a thread in a channel, a note, and a namesake in globex."""

    def __init__(self, studio):
        self.alice, self.root = studio.hire("alice"), studio.gateway.root
        studio.channel("red", "alice", "carol")
        self.own, self.groups = self.alice.new_thread(), self.in_red.new_thread()
        self.alice.share(self.own, user="carol")
        self.namesake = studio.person("alice", "globex")
        self.elsewhere = self.namesake.new_thread()
        for person in (self.alice, self.in_red, self.namesake):
            done(person.put("note"))

    @property
    def in_red(self):
        return self.alice.sending(channel="red")

    def leave(self):
        self.root("users/alice/memberships/acme", "PUT", active=False)

    def __call__(self, step, **fields):
        return self.root(f"users/alice/{step}", tenant="acme", **fields)


@pytest.fixture
def leaver(studio):
    return Leaver(studio)


@pytest.mark.usefixtures("state_url")
def test_a_transfer_moves_threads_and_ends_their_shares(studio, leaver):
    bob, carol = studio.people("bob", "carol")
    leaver.leave()
    assert leaver("transfer", to="bob", dry_run=True)["counts"] == {"thread": 2}
    assert (bob.threads(), carol.threads()) == (set(), {leaver.own, leaver.groups})

    assert leaver("transfer", to="bob")["applied"]
    assert studio.gateway.audit()[-1]["resource"] == ["username:alice", "tenant:acme", "to:bob"]
    assert (bob.threads(), carol.threads(), bob.notes()) == ({leaver.own}, {leaver.groups}, set())
    assert bob.edit(leaver.own).is_success
    assert leaver.namesake.threads() == {leaver.elsewhere}
    leaver.root("users/alice/memberships/acme", "PUT", active=True)
    assert leaver.alice.threads() == {leaver.groups}


def test_erasing_deletes_just_their_own_in_the_kernel_and_the_state(studio, leaver, state_url):
    graph, carol = studio.kernel.app, studio.person("carol")
    leaver.in_red.promote("pending", "personal")
    done(leaver.alice.put("repeatable", headers={"idempotency-key": "k"}))
    leaver.leave()
    assert leaver("erase", dry_run=True)["counts"] == {"thread": 1}
    assert carol.load(leaver.own).is_success

    leaver("erase")

    assert refusal(carol.load(leaver.own)) == (404, "NOT_FOUND")
    eventually(lambda: leaver("erase", dry_run=True)["erasing"] == 0)
    assert set(graph.threads) == {leaver.groups, leaver.elsewhere}
    assert {place[0] for place in graph.items} == {"mw--acme--red", "mw--globex--main--alice"}
    with connected(state_url) as db:
        assert db.execute(select(promotions)).all() == db.execute(select(attempts)).all() == []


def test_erasing_outlasts_a_failing_kernel_and_a_restart(open_studio, studio, leaver):
    path = f"/threads/{leaver.own}"
    studio.kernel.script(path, reply({"detail": "down"}, 500))
    leaver.leave()
    leaver("erase")
    eventually(lambda: "DELETE" in [each.method for each in studio.kernel.sent(path)])
    taken = studio.person("bob").call("POST", "/threads", {"thread_id": leaver.own})
    assert refusal(taken) == (409, "ID_RESERVED")

    studio.kernel.reset()
    open_studio()
    eventually(lambda: leaver("erase", dry_run=True)["erasing"] == 0)
    assert leaver.own not in studio.kernel.app.threads


@pytest.mark.usefixtures("state_url")
def test_what_they_made_before_their_sso_id_was_linked_is_theirs_too(studio):
    sso, root = studio.person("00u1"), studio.gateway.root
    thread = sso.new_thread()
    done(sso.put("note"))
    studio.hire("ann")
    root("users/ann/link", subject="00u1")
    root("users/ann/suspend")

    root("users/ann/transfer", tenant="acme", to="bob")
    root("users/ann/erase", tenant="acme")

    eventually(lambda: not studio.kernel.app.items)
    assert studio.person("bob").threads() == {thread}


def test_only_root_may_and_only_for_somebody_who_has_left(studio, leaver):
    admin, ask = studio.hire("admin", "admin"), studio.gateway.admin
    for step, body in (("erase", {"tenant": "acme"}), ("transfer", {"tenant": "acme", "to": "b"})):
        assert refusal(ask(f"users/alice/{step}", body)) == (409, "STILL_ACTIVE")
        assert refusal(ask(f"users/nobody/{step}", body)) == (404, "NOT_FOUND")
        assert refusal(ask(f"users/alice/{step}", body, who=admin.headers)) == (403, "ROOT_ONLY")
    leaver.leave()
    assert refusal(ask("users/alice/erase", {"tenant": "globex"})) == (409, "STILL_ACTIVE")
    assert "left as well" in ask("users/alice/transfer", {"tenant": "acme", "to": "alice"}).text
    assert studio.person("carol").load(leaver.own).is_success
