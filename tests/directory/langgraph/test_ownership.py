"""Each way in which a thread comes to be, or could be taken over."""

import pytest

from memwarden.config.document import ConfigError
from memwarden.gateway import tenants
from memwarden.state.entries import Entries, Entry, State
from memwarden.state.locks import locked
from tests.support.gateway import refusal
from tests.support.langgraph.clients import GO, id_of, ids, new_id, status_of
from tests.support.servers import Gate, eventually
from tests.support.state import connected

pytestmark = pytest.mark.programs


def test_a_taken_id_is_a_conflict_whatever_if_exists_says(alice, bob, relay):
    thread = alice.thread("secret", thread_id=new_id())
    again = alice.threads.create(thread_id=thread, if_exists="do_nothing")
    assert again["values"]["log"] == ["secret"]
    assert status_of(alice.threads.create, thread_id=thread) == 409
    relay.reset()
    for if_exists in ("raise", "do_nothing"):
        assert status_of(bob.threads.create, thread_id=thread, if_exists=if_exists) == 409
    assert relay.seen == []


def test_metadata_gives_and_takes_no_ownership(alice, bob):
    thread, cron = alice.thread(metadata={"owner": "alice"}), alice.cron()
    for owner in ("bob", None):
        alice.threads.update(thread, metadata={"owner": owner, "user_id": owner})
        alice.crons.update(cron, metadata={"owner": owner})
        assert bob.threads.search(metadata={"owner": owner}) == bob.crons.search() == []
        assert (ids(alice.threads.search()), alice.crons.count()) == ({thread}, 1)


def test_nobody_can_plant_a_thread_on_another_with_the_gateways_mark(alice, bob, bare):
    mark = bare.stored_cron(alice.cron())["metadata"]
    assert mark
    bob.threads.update(bob.thread(metadata=mark), metadata=mark)
    marked = {"metadata": mark, "config": {"metadata": mark}, "after_seconds": 3600}
    bob.runs.create(new_id(), "agent", if_not_exists="create", **marked)
    bob.runs.create(None, "agent", **marked)
    cron = bob.cron(metadata=mark)
    bob.crons.update(cron, metadata=mark)
    assert bare.threads.search(metadata=mark) == alice.threads.search() == []
    assert bare.stored_cron(cron)["metadata"] != mark


def test_a_run_that_creates_its_thread_claims_it(alice, bob, relay):
    thread, options = new_id(), {"if_not_exists": "create", "after_seconds": 3600}
    assert status_of(alice.runs.create, thread, "agent") == 404
    alice.runs.create(thread, "agent", metadata={"owner": "bob"}, **options)
    assert ids(alice.threads.search()) == {thread}
    assert status_of(bob.runs.create, thread, "agent", **options) == 409
    assert len(relay.sent("POST", f"/threads/{thread}/runs")) == 1


def test_a_copy_is_the_copiers(alice, bob):
    thread = alice.thread("recipe", metadata={"owner": "alice"})
    alice.share("thread", thread, user="bob")
    copy = bob.threads.copy(thread)["thread_id"]
    assert bob.log(copy) == ["recipe"]
    assert status_of(alice.threads.get, copy) == 404


def test_the_thread_of_a_threadless_run_is_its_starters(alice, bob, background):
    kept = {"input": GO, "on_completion": "keep"}
    waited = background(alice.runs.wait, None, "agent", **kept)
    list(alice.runs.stream(None, "agent", **kept))
    waited.result()
    brief = alice.runs.create(None, "agent", after_seconds=3600)
    threads = ids(alice.threads.search())
    assert len(threads) == 2
    assert alice.runs.get(brief["thread_id"], brief["run_id"])["status"] == "pending"
    for thread in (*threads, brief["thread_id"]):
        assert status_of(bob.threads.get, thread) == 404
        assert status_of(bob.threads.create, thread_id=thread, if_exists="do_nothing") == 409


def test_a_deleted_id_comes_back_empty_and_unshared(alice, client):
    thread = alice.thread("secret")
    alice.pending_run(thread)
    alice.share("thread", thread, user="carol")
    alice.threads.delete(thread)
    alice.threads.create(thread_id=thread)
    assert alice.threads.get_history(thread) == alice.runs.list(thread) == []
    assert status_of(client("carol").threads.get, thread) == 404


def test_an_assistants_id_stays_taken_until_the_server_has_deleted_it(alice, bob, relay):
    id = alice.assistant(name="hers")
    relay.fail("DELETE", f"/assistants/{id}")
    assert status_of(alice.assistants.delete, id) == 500
    assert status_of(bob.assistant, assistant_id=id, if_exists="do_nothing") == 409
    assert alice.assistants.get(id)["name"] == "hers"
    relay.reset()
    alice.assistants.delete(id)
    bob.assistant(assistant_id=id, name="his")
    assert [each["name"] for each in bob.assistants.get_versions(id)] == ["his"]
    assert status_of(alice.assistants.get, id) == 404


def test_run_and_checkpoint_ids_stay_within_the_thread_in_the_path(alice, bob, relay):
    hers, his = alice.thread("secret"), bob.thread("his")
    run, saved = alice.pending_run(hers), alice.threads.get_state(hers)["checkpoint"]
    for method, tail in [("GET", ""), ("GET", "/join"), ("GET", "/stream"), ("POST", "/cancel")]:
        assert bob.raw.request(method, f"/threads/{his}/runs/{run}{tail}").status_code == 404
    assert status_of(bob.runs.delete, his, run) == 404
    assert status_of(bob.runs.cancel_many, thread_id=his, run_ids=[run]) == 404
    bob.raw.post("/runs/cancel", json={"thread_id": his, "run_ids": []})
    assert alice.runs.get(hers, run)["status"] == "pending"
    relay.reset()
    assert "secret" not in str(bob.threads.get_state(his, checkpoint=saved))
    assert "secret" not in str(bob.threads.get_history(his, checkpoint=saved))
    item = {"assistant_id": "agent", "thread_id": hers, "after_seconds": 3600}
    assert bob.raw.post("/runs/batch", json=[item]).json()[0]["thread_id"] != hers
    assert relay.heard_of(hers) == []
    ran = bob.runs.wait(his, "agent", input=GO, config={"configurable": {"thread_id": hers}})
    assert ran["log"][:-1] == ["his"]


def test_the_built_in_assistant_is_everyones_to_use_and_nobodys_to_change(alice, bob, relay):
    (built_in,) = ids(alice.assistants.search(graph_id="agent"), "assistant")
    assert bob.assistants.get(built_in)["metadata"]["created_by"] == "system"
    for name in ("agent", built_in):
        assert bob.runs.create(None, name, after_seconds=3600)["assistant_id"] == built_in
    relay.reset()
    assert status_of(alice.assistants.update, built_in, context={"x": 1}) == 403
    assert status_of(alice.assistants.delete, built_in) == 403
    assert status_of(alice.assistant, assistant_id=built_in, if_exists="do_nothing") == 409
    assert relay.writes == []


def test_having_once_had_a_graphs_id_gives_no_title_to_its_assistant(alice, bob, tmp_path):
    (id,) = ids(alice.assistants.search(graph_id="agent"), "assistant")
    with connected(f"sqlite:///{tmp_path / 'memwarden.db'}") as db:
        Entries(db, "core").add(Entry("assistant", id, "acme", id_of("alice"), state=State.GONE))
    assert status_of(alice.assistants.update, id, context={"x": 1}) == 403
    assert bob.runs.create(None, "agent", after_seconds=3600)["assistant_id"] == id


def test_an_assistant_cannot_pass_for_a_built_in_one(alice, bob):
    forged = alice.assistant(metadata={"created_by": "system"})
    try:
        assert status_of(bob.assistants.get, forged) == 404
        assert forged not in ids(bob.assistants.search(), "assistant")
    finally:
        alice.assistants.delete(forged)


def test_old_data_is_nobodys(alice, old, bare):
    assert status_of(alice.threads.get, old.thread) == 404
    assert alice.threads.search() == alice.crons.search() == alice.notes() == []
    assert old.assistant not in ids(alice.assistants.search(), "assistant")
    assert bare.log(old.thread) == ["old secret"]


def test_of_several_who_race_for_an_id_one_gets_it(gateway, client, relay, gate, background):
    thread, people = new_id(), [client("alice"), client("bob"), client("alice", "globex")]
    gate.act_first = True
    relay.hold("GET", f"/threads/{thread}", gate)  # all have been told that it is free
    bodies = [{"thread_id": thread, "if_exists": "do_nothing", "metadata": {"n": n}} for n in "012"]
    racing = [
        background(who.raw.post, "/threads", json=body)
        for who, body in zip(people, bodies, strict=True)
    ]
    eventually(lambda: gate.arrived == 3)
    gate.open()
    statuses = [each.result().status_code for each in racing]
    assert sorted(statuses) == [200, 409, 409]
    assert [each.body for each in relay.writes] == [bodies[statuses.index(200)]]
    reads = [who.raw.get(f"/threads/{thread}").status_code for who in people]
    assert reads == [200 if each == 200 else 404 for each in statuses]


@pytest.mark.parametrize("was_made", [False, True])
def test_a_claim_outlives_a_lost_reply_and_a_restart(
    was_made, deploy, client, relay, bare, deadline
):
    deploy(upstreams={"core": {"timeout": deadline.seconds}})
    thread, alice, bob = new_id(), client("alice"), client("bob")
    relay.hold("POST", "/threads", gate := Gate(act_first=was_made))
    lost = deadline.passing_at(gate, alice.raw.post, "/threads", json={"thread_id": thread})
    assert refusal(lost) == (504, "UPSTREAM_TIMEOUT")
    assert bare.has(f"/threads/{thread}") == was_made
    relay.reset()
    deploy()
    assert status_of(bob.threads.create, thread_id=thread, if_exists="do_nothing") == 409
    assert relay.seen == []
    alice.threads.create(thread_id=thread, if_exists="do_nothing")
    assert ids(alice.threads.search()) == {thread}


def test_the_claim_is_stored_before_the_server_hears_of_it(
    alice, relay, gate, background, operator
):
    """So a crash at that point leaves it."""
    thread = new_id()
    relay.hold("POST", "/threads", gate)
    made = background(alice.threads.create, thread_id=thread)
    eventually(lambda: gate.arrived)
    assert thread in operator.run("adopt", "--list", "--tenant", "acme").stdout
    gate.open()
    assert made.result()["thread_id"] == thread


def test_a_failed_look_up_claims_nothing(alice, old, relay):
    relay.fail("GET", f"/threads/{old.thread}")
    assert status_of(alice.threads.create, thread_id=old.thread, if_exists="do_nothing") == 502
    assert relay.writes == []
    relay.reset()
    assert status_of(alice.threads.get, old.thread) == 404


def test_a_write_that_waited_its_turn_does_not_land_on_a_thread_that_changed_hands(
    alice, bob, relay, gate, background, monkeypatch, tmp_path
):
    thread, queued = alice.thread(), []
    monkeypatch.setattr(tenants, "locked", lambda *given: queued.append(1) or locked(*given))
    gate.act_first = True
    relay.hold("POST", path := f"/threads/{thread}/state", gate)
    first = background(alice.raw.post, path, json={"values": {"log": ["first"]}})
    eventually(lambda: gate.arrived)
    second = background(alice.raw.post, path, json={"values": {"log": ["second"]}})
    eventually(lambda: len(queued) == 2)
    eventually(lambda: "first" in alice.log(thread))
    with connected(f"sqlite:///{tmp_path / 'memwarden.db'}") as db:
        Entries(db, "core").put(Entry("thread", thread, "acme", id_of("bob")))
    gate.open()
    assert (first.result().status_code, second.result().status_code) == (200, 404)
    assert (bob.log(thread), len(relay.sent("POST", path))) == (["hello", "first"], 1)


def test_one_server_cannot_have_two_ledgers(deploy, relay):
    again = {"profile": "langgraph", "url": f"{relay.url}/"}
    with pytest.raises(ConfigError, match="also the address of core"):
        deploy(upstreams={"again": again}, tenants={"globex": {"upstream": "again"}})


def test_concurrent_state_updates_all_survive(alice, background):
    thread = alice.thread("start")
    updates = [background(alice.threads.update_state, thread, {"log": [n]}) for n in "abcdef"]
    for each in updates:
        each.result()
    assert sorted(alice.log(thread)) == [*"abcdef", "start"]
