"""The keys that a client hands a graph in `context` do not go along with a shared thread."""

import pytest

from tests.support.langgraph.clients import GO, status_of

pytestmark = pytest.mark.programs

KEY = "her key to the bank"
EXTRACT = {"saved": "config.configurable", "log": "values.log"}


def views_of(client, thread, run):
    return {
        "thread": client.threads.get(thread),
        "search": client.threads.search(),
        "extract": client.threads.search(select=["status"], extract=EXTRACT),
        "runs": client.runs.list(thread),
        "run": client.runs.get(thread, run),
        "history": client.threads.get_history(thread),
        "events": list(client.runs.join_stream(thread, run, last_event_id="-1")),
    }


def holding_the_key(views):
    return {name for name, view in views.items() if KEY in str(view)}


def finished_run(client, thread, assistant, **settings):
    recorded = {"stream_mode": ["values", "debug", "checkpoints"], "stream_resumable": True}
    run = client.runs.create(thread, assistant, input=GO, **recorded, **settings)["run_id"]
    client.runs.join(thread, run)
    return run


def test_a_grantee_reads_the_thread_but_not_its_owners_settings(alice, bob, client, seat):
    thread, assistant = alice.thread("plans"), alice.assistant(context={"saved": KEY})
    run = finished_run(alice, thread, assistant, context={"given": KEY})
    seat("alice", "bob")
    alice.share("thread", thread, user="bob")
    hers = holding_the_key(views_of(alice, thread, run))
    assert hers == {"thread", "search", "extract", "runs", "run"}
    for reader in (bob, client("alice", channel="ops")):
        views = views_of(reader, thread, run)
        assert holding_the_key(views) == set()
        assert views["extract"][0]["extracted"]["log"][0] == "plans"
        assert views["run"]["kwargs"]["input"] == GO
    copy = bob.threads.copy(thread)["thread_id"]
    assert KEY not in str([bob.threads.get(copy), bob.threads.get_history(copy)])


def test_a_channels_members_do_not_see_each_others_settings(client, seat, bob, bare):
    seat("alice", "bob")
    alice = client("alice", channel="ops")
    thread = alice.thread()
    run = finished_run(alice, thread, "agent", context={"given": KEY})
    assert holding_the_key(views_of(bob, thread, run)) == set()

    alice.runs.create(thread, "agent", context={"given": KEY}, after_seconds=3600)
    direct, guarded = (
        each.raw.post(f"/threads/{thread}/state", json={"values": GO}) for each in (bare, bob)
    )
    assert (direct.status_code, KEY in direct.text) == (409, True)
    assert guarded.status_code == 409
    assert guarded.json() == {"detail": f"Thread {thread} has in-flight runs"}


def test_her_own_assistant_stays_out_of_a_channel_that_others_may_join(alice, client, seat, relay):
    """The server would keep its settings in the thread, and give them to each later run."""
    seat("alice")
    in_ops, assistant = client("alice", channel="ops"), alice.assistant(context={"saved": KEY})
    thread = in_ops.thread()
    relay.reset()
    assert status_of(alice.runs.create, thread, assistant, input=GO) == 403
    assert status_of(in_ops.runs.create, None, assistant, on_completion="keep") == 403
    assert status_of(in_ops.cron, assistant=assistant) == 403
    assert relay.heard_of(assistant) == []
    assert alice.run(alice.thread(), assistant)
    assert in_ops.run(thread, in_ops.assistant())
