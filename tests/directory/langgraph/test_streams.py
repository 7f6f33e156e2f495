import pytest

from tests.support.gateway import refusal
from tests.support.langgraph.clients import GO, new_id, status_of
from tests.support.servers import eventually

pytestmark = pytest.mark.programs


def rest_of(lines):
    return "\n".join(lines)


def test_events_pass_as_they_come_and_the_run_can_be_rejoined(alice, bob, bare):
    thread, gate = alice.thread(), new_id()
    run = {"assistant_id": "agent", "input": {"gate": gate}, "stream_resumable": True}
    with alice.raw.stream("POST", f"/threads/{thread}/runs/stream", json=run) as response:
        lines, rejoin = response.iter_lines(), response.headers["location"]
        assert any(line == "event: values" for line in lines)
        assert alice.raw.get(response.headers["content-location"]).json()["status"] == "running"
        bare.open_gate(gate)
        assert "memories" in rest_of(lines)
    assert rejoin.startswith(f"/threads/{thread}/runs/")
    assert "memories" in alice.raw.get(rejoin, headers={"last-event-id": "-1"}).text
    assert refusal(bob.raw.get(rejoin, headers={"last-event-id": "-1"})) == (404, "NOT_FOUND")


def test_nobody_can_lie_in_wait_for_a_thread(bob, relay):
    assert refusal(bob.raw.get(f"/threads/{new_id()}/stream")) == (404, "NOT_FOUND")
    assert relay.seen == []


def test_nobody_else_gets_a_deleted_threads_id_and_so_its_events(
    alice, bob, bare, client, seat, relay
):
    seat("alice", "bob")
    thread = alice.thread("her secret")
    list(alice.runs.stream(thread, "agent", input=GO, stream_resumable=True))
    alice.threads.delete(thread)
    relay.reset()
    for other in (bob, client("alice", channel="ops"), client("alice", "globex")):
        assert status_of(other.threads.create, thread_id=thread) == 409
        assert status_of(other.runs.create, thread, "agent", if_not_exists="create") == 409
    assert relay.writes == []
    with bare.raw.stream("GET", f"/threads/{thread}/stream", headers={"last-event-id": "-"}) as old:
        assert any("her secret" in line for line in old.iter_lines())
    assert alice.threads.create(thread_id=thread)["values"] is None


def test_unsharing_ends_a_readers_stream(alice, bob):
    thread = alice.thread()
    alice.share("thread", thread, user="bob")
    with bob.raw.stream("GET", f"/threads/{thread}/stream") as response:
        lines = response.iter_lines()
        alice.run(thread, input={"log": ["while shared"]})
        assert any("while shared" in line for line in lines)
        alice.raw.post(f"/memwarden/resources/thread/{thread}/unshare").raise_for_status()
        alice.run(thread, input={"log": ["afterwards"]})
        assert "afterwards" not in rest_of(lines)


def test_a_reader_who_leaves_frees_the_connection_and_cancels_nothing(alice, bob, relay):
    thread = alice.thread()
    run = alice.pending_run(thread)
    alice.share("thread", thread, user="bob")
    path = f"/threads/{thread}/runs/{run}/stream"
    with bob.raw.stream("GET", path, params={"cancel_on_disconnect": "true"}) as response:
        assert (response.status_code, relay.open > 0) == (200, True)
    eventually(lambda: relay.open == 0)
    assert [each.query for each in relay.sent("GET", path)] == [""]
    assert alice.runs.get(thread, run)["status"] == "pending"


def test_the_client_raises_on_a_refused_stream(alice, bob):
    assert status_of(list, bob.runs.stream(alice.thread(), "agent", input=GO)) == 404
