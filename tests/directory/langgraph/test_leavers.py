"""What the server does by itself must stop when its owner leaves."""

import pytest

from memwarden.gateway import upkeep
from memwarden.identity.kernel_ids import of_group
from tests.support.langgraph.clients import id_of, ids, status_of
from tests.support.servers import eventually

pytestmark = pytest.mark.programs


@pytest.fixture
def alice(gateway, client):
    return client(gateway.add_user("alice"))


@pytest.fixture
def becomes(bare):
    return lambda cron, on: eventually(lambda: bare.stored_cron(cron)["enabled"] is on, 60)


def thread_made_by(cron, bare):
    """As the server makes one for a cron's run, without the wait for its schedule."""
    return bare.thread("the cron's work", metadata=bare.stored_cron(cron)["metadata"])


def test_a_cron_runs_as_its_owner_who_gets_its_threads(alice, bob):
    alice.note("hers"), bob.cron()
    cron = alice.cron(schedule="* * * * * *", on_run_completed="keep", context={"user_id": "bob"})
    thread, *_ = eventually(lambda: alice.threads.search(status="idle"), 90)
    alice.crons.delete(cron)
    (seen,) = thread["values"]["log"]
    assert (seen["user"], seen["memories"]) == (id_of("alice"), ["hers"])
    assert bob.threads.search() == []


def test_suspension_stops_crons_and_resuming_restarts_only_those(
    gateway, alice, bob, bare, old, becomes, deploy
):
    hers, off, his = alice.cron(alice.thread()), alice.cron(enabled=False), bob.cron()
    gateway.root("users/alice/suspend")
    becomes(hers, False)
    deploy().root("users/alice/resume")
    becomes(hers, True)
    enabled = [bare.stored_cron(each)["enabled"] for each in (off, his, old.cron)]
    assert enabled == [False, True, True]


def test_leaving_a_channel_stops_the_crons_made_there(alice, client, seat, bare, becomes):
    seat("alice", "bob")
    in_ops, own = alice.cron(client("bob", channel="ops").thread()), alice.cron()
    assert bare.pin_of(in_ops) == of_group("acme", "ops")
    seat("bob")
    becomes(in_ops, False)
    assert bare.stored_cron(own)["enabled"]
    assert status_of(alice.crons.update, in_ops, enabled=True) == 404
    seat("alice", "bob")
    becomes(in_ops, True)


def test_a_channels_cron_makes_threads_for_its_maker_whoever_finds_them(
    gateway, alice, bob, client, seat, bare, becomes
):
    seat("alice", "bob", "carol")
    cron, finder = client("alice", channel="ops").cron(), client("carol", channel="ops")
    thread = thread_made_by(cron, bare)
    assert ids(finder.threads.search()) == {thread}
    assert status_of(finder.threads.delete, thread) == 403
    assert bare.has(f"/threads/{thread}")
    alice.threads.delete(thread)

    gateway.root("users/alice/suspend")
    becomes(cron, False)
    gateway.root("users/alice/transfer", tenant="acme", to="bob")
    becomes(cron, True)
    later = thread_made_by(cron, bare)
    assert ids(finder.threads.search()) == {later}
    bob.threads.delete(later)


def test_leaving_a_channel_stops_ones_own_cron_of_its_assistant(alice, client, seat, becomes):
    seat("alice", "bob")
    cron = alice.cron(assistant=client("bob", channel="ops").assistant())
    seat("bob")
    becomes(cron, False)
    assert status_of(alice.crons.update, cron, enabled=True) == 404
    seat("alice", "bob")
    becomes(cron, True)


def test_a_cron_that_slipped_past_its_owners_leaving_is_stopped_later(
    gateway, alice, bare, becomes, monkeypatch
):
    cron = alice.cron()
    gateway.root("users/alice/suspend")
    becomes(cron, False)
    bare.crons.update(cron, enabled=True)
    monkeypatch.setattr(upkeep, "_REPEAT_EVERY", 0.1)
    becomes(cron, False)


def test_one_cron_that_will_not_stop_keeps_no_other_running(gateway, alice, relay, becomes):
    first, stuck, last = sorted(alice.cron() for _ in range(3))
    relay.fail("PATCH", f"/runs/crons/{stuck}")
    gateway.root("users/alice/suspend")
    becomes(first, False), becomes(last, False)
    assert relay.sent("PATCH", f"/runs/crons/{stuck}")


def test_a_transfer_hands_over_threads_and_crons(gateway, alice, bob, bare, becomes, operator):
    thread, cron = alice.thread("plans"), alice.cron(context={"tone": "dry"})
    unseen = thread_made_by(cron, bare)
    alice.note("private")
    gateway.root("users/alice/suspend")
    eventually(lambda: unseen in operator.run("adopt", "--list", "--tenant", "acme").stdout, 60)
    gateway.root("users/alice/transfer", tenant="acme", to="bob")
    becomes(cron, True)
    settings = bare.stored_cron(cron)["payload"]["config"]["configurable"]
    assert (settings["user_id"], settings["tone"]) == (id_of("bob"), "dry")
    later = thread_made_by(cron, bare)
    assert ids(bob.threads.search()) == {thread, unseen, later}
    assert bob.notes() == []


def test_erasing_deletes_all_that_is_the_leavers_own(gateway, alice, bob, client, seat, bare, old):
    seat("alice", "bob")
    cron, group, his = alice.cron(), client("alice", channel="ops").thread(), bob.thread()
    thread, assistant = alice.thread(), alice.assistant()
    thread_made_by(cron, bare)
    alice.crons.delete(cron)
    alice.cron(), alice.note("hers"), bob.note("his"), client("alice", "globex").note("elsewhere")
    gateway.root("users/alice/suspend")
    gateway.root("users/alice/erase", tenant="acme")
    eventually(
        lambda: not gateway.root("users/alice/erase", tenant="acme", dry_run=True)["erasing"], 60
    )
    assert ids(bare.threads.search()) == {group, his, old.thread}
    assert ids(bare.crons.search(), "cron") == {old.cron}
    assert not bare.has(f"/assistants/{assistant}")
    assert bare.notes() == ["elsewhere", "his", "old memory"]
    assert status_of(bob.threads.create, thread_id=thread) == 409


@pytest.mark.parametrize("order", ["erase", "transfer"])
def test_threads_that_come_to_light_just_after_the_order_are_not_lost(
    order, gateway, alice, bob, bare, relay, gate
):
    cron, to = alice.cron(), {"to": "bob"} if order == "transfer" else {}
    thread = thread_made_by(cron, bare)
    relay.hold("PATCH", f"/runs/crons/{cron}", gate)
    gateway.root("users/alice/suspend")
    eventually(lambda: gate.arrived, 60)
    gateway.root(f"users/alice/{order}", tenant="acme", **to)
    gate.open()
    if order == "erase":
        eventually(lambda: not bare.has(f"/threads/{thread}"), 60)
    else:
        eventually(lambda: gateway.root("users/alice/transfer", tenant="acme", **to)["counts"], 60)
        assert ids(bob.threads.search()) == {thread}


def test_what_cannot_be_erased_yet_is_nobodys_and_holds_nothing_up(
    gateway, alice, bob, bare, relay
):
    first, stuck, last = sorted(alice.thread() for _ in range(3))
    relay.fail("DELETE", f"/threads/{stuck}")
    gateway.root("users/alice/suspend")
    gateway.root("users/alice/erase", tenant="acme")
    eventually(lambda: not (bare.has(f"/threads/{first}") or bare.has(f"/threads/{last}")), 60)
    gateway.root("users/alice/resume")
    assert status_of(alice.threads.get, stuck) == 404
    assert status_of(bob.threads.create, thread_id=stuck, if_exists="do_nothing") == 409
