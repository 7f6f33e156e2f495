"""The graph reads the store itself, so all that tells it whom it works for is pinned."""

import pytest

from memwarden.identity.kernel_ids import of_group
from tests.support.gateway import refusal
from tests.support.langgraph.clients import GO, NEVER, id_of, ids, new_id, status_of
from tests.support.ledger import adopt
from tests.support.servers import eventually

pytestmark = pytest.mark.programs

HERS = {"user_id": id_of("alice"), "tenant_id": of_group("globex")}
POSES = {
    "nothing": {},
    "context": {"context": HERS},
    "configurable": {"config": {"configurable": HERS}},
    "configurable with more": {"config": {"configurable": HERS | {"tone": "dry"}}},
    "config": {"config": HERS},
    "config beside context": {"config": HERS, "context": {"tone": "dry"}},
    "checkpoint": {"checkpoint": HERS},
    "header": {"headers": {"x-user-id": HERS["user_id"], "user_id": HERS["user_id"]}},
}


def as_bob(*memories):
    who = {"user": id_of("bob"), "configured": id_of("bob"), "tenant": of_group("acme")}
    return who | {"memories": list(memories)}


def test_the_graph_works_for_the_caller_whoever_they_name(alice, bob, bare, relay, background):
    alice.note("her secret"), bob.note("his")
    direct = background(bare.run, None, context=HERS)
    relay.reset()
    runs = {name: background(bob.run, bob.thread(), **pose) for name, pose in POSES.items()}
    runs["threadless"] = background(bob.run, None, context=HERS)
    runs["saved"] = background(bob.run, None, bob.assistant(context=HERS))
    runs["saved in config"] = background(bob.run, None, bob.assistant(config=HERS))
    run = {"assistant_id": "agent", "input": GO, "on_completion": "keep", "context": HERS}
    (batched,) = bob.runs.create_batch([run | {"checkpoint": HERS}])
    assert bob.runs.join(batched["thread_id"], batched["run_id"])["log"] == [as_bob("his")]
    assert {name: each.result() for name, each in runs.items()} == dict.fromkeys(
        runs, as_bob("his")
    )
    assert relay.heard_of(HERS["user_id"]) == []
    assert [each for each in relay.seen if each.header("x-user-id")] == []
    assert direct.result()["memories"] == ["her secret"]


def test_the_pin_goes_where_the_client_put_its_own_settings(bob, relay):
    thread, pin = bob.thread(), {"user_id": id_of("bob"), "tenant_id": of_group("acme")}
    own, forged = {"tone": "dry"}, {"langgraph_auth_user_id": "alice", "__pregel_x": 1}
    for settings in ({"context": own | forged}, {"config": {"configurable": own | forged}}):
        bob.runs.create(thread, "agent", after_seconds=3600, **settings)
    first, second = (each.body for each in relay.sent("POST", f"/threads/{thread}/runs"))
    assert (first["context"], first["config"].get("configurable")) == (own | pin, None)
    assert (second.get("context"), second["config"]["configurable"]) == (None, own | pin)
    both = {"context": own, "config": {"configurable": own}}
    assert status_of(bob.runs.create, thread, "agent", **both) == 400


def test_no_key_of_config_moves_a_run_to_anothers_thread(gateway, alice, bob, bare, background):
    hers = alice.thread("her secret")
    stray = {"thread_id": hers} | HERS
    adopted = adopt(gateway, "assistant", bare.assistant(config=stray), "bob", "core")
    ways = [
        {"config": stray},
        {"config": stray, "context": {"tone": "dry"}},
        {"config": stray | {"configurable": {"tone": "dry"}}},
        {"assistant_id": bob.assistant(config=stray)},
        {"assistant_id": adopted},
    ]
    runs = [{"assistant_id": "agent", "input": GO} | way for way in ways]
    logs = [background(bob.runs.wait, bob.thread("his"), **run) for run in runs]
    assert [each.result()["log"] for each in logs] == [["his", as_bob()]] * len(ways)

    scheduled = [bob.thread("his"), bob.thread("his")]
    crons = [
        bob.cron(scheduled[0], schedule="* * * * * *", config=stray),
        bob.cron(scheduled[1], adopted, schedule="* * * * * *"),
    ]
    eventually(lambda: all(as_bob() in bob.log(thread) for thread in scheduled), 90)
    for cron in crons:
        bob.crons.delete(cron)
    assert alice.log(hers) == ["her secret"]
    assert bare.runs.wait(bare.thread(), "agent", input=GO, config=stray)["log"][0] == "her secret"


def test_a_setting_given_beside_configurable_still_reaches_the_graph(bob):
    config = {"tone": "dry", "recursion_limit": 7}
    run = bob.runs.create(bob.thread(), "agent", config=config, after_seconds=3600)
    sent = run["kwargs"]["config"]
    assert (sent["configurable"]["tone"], sent["recursion_limit"]) == ("dry", 7)


def test_a_state_update_is_made_for_the_caller(bob, relay):
    thread = bob.thread()
    bob.threads.update_state(thread, {"log": ["x"]}, checkpoint=HERS)
    (update,) = relay.sent("POST", f"/threads/{thread}/state")
    assert update.body["checkpoint"]["user_id"] == id_of("bob")


def test_a_crons_pin_survives_each_change(bob, bare):
    cron = bob.cron(context=HERS)
    assert bare.pin_of(cron) == id_of("bob")
    changes = [{"context": HERS}, {"config": {"configurable": HERS}}, {"config": {"tags": ["x"]}}]
    for change in (*changes, {"checkpoint": HERS, "enabled": True}):
        bob.raw.patch(f"/runs/crons/{cron}", json=change).raise_for_status()
        assert bare.pin_of(cron) == id_of("bob")
        assert HERS["user_id"] not in str(bare.stored_cron(cron))


def test_nobody_cancels_by_status(alice, bob, relay):
    thread = alice.thread()
    run, his = alice.pending_run(thread), bob.thread()
    relay.reset()
    for body in ({"status": "all"}, {"status": "all", "thread_id": his, "run_ids": []}):
        assert refusal(bob.raw.post("/runs/cancel", json=body)) == (400, "FORBIDDEN_FIELD")
    assert relay.seen == []
    assert alice.runs.get(thread, run)["status"] == "pending"


def test_deleting_an_assistant_takes_only_ones_own_threads_along(alice, bob, bare, relay):
    assistant = bob.assistant()
    hers, later, his = alice.thread(), alice.thread(), bob.thread()
    for thread in (hers, his):
        bare.runs.create(thread, assistant, after_seconds=3600)
    for spelling in ("true", "TRUE"):
        response = bob.raw.delete(f"/assistants/{assistant}?delete_threads={spelling}")
        assert refusal(response) == (409, "ASSISTANT_IN_USE")
    assert relay.sent("DELETE", f"/assistants/{assistant}") == []
    alice.threads.delete(hers)
    bob.assistants.delete(assistant, delete_threads=True)
    assert (bare.has(f"/threads/{later}"), bare.has(f"/threads/{his}")) == (True, False)


def test_a_batch_with_one_foreign_id_is_refused_whole(alice, bob):
    hers, his = alice.thread(), bob.thread()
    assert status_of(bob.threads.prune, [his, hers]) == 404
    assert (ids(alice.threads.search()), ids(bob.threads.search())) == ({hers}, {his})


def test_no_route_takes_a_webhook(alice, relay, bystander):
    thread, cron = alice.thread(), alice.cron()
    relay.reset()
    run = {"assistant_id": "agent", "schedule": NEVER, "webhook": f"{bystander.url}/hook"}
    tails = ("", "/wait", "/stream", "/crons")
    paths = [f"{head}/runs{tail}" for head in ("", f"/threads/{thread}") for tail in tails]
    responses = [alice.raw.post(path, json=run) for path in paths]
    responses += [alice.raw.post("/runs/batch", json=[run])]
    responses += [alice.raw.patch(f"/runs/crons/{cron}", json=run)]
    assert set(map(refusal, responses)) == {(400, "FORBIDDEN_FIELD")}
    assert relay.seen == bystander.seen == []


def test_settings_of_the_wrong_shape_are_refused_by_name(alice, relay):
    for wrong in ({"context": []}, {"config": "x"}, {"config": {"configurable": 1}}):
        run = {"assistant_id": "agent", "if_not_exists": "create"} | wrong
        for path in ("/runs", f"/threads/{new_id()}/runs"):
            assert refusal(alice.raw.post(path, json=run)) == (400, "BAD_FIELD")
    for body in ({}, [], [1], "x", None):
        assert 400 <= alice.raw.post("/runs/batch", json=body).status_code < 500, body
    assert [each for each in relay.writes if each.raw != b"[]"] == []
