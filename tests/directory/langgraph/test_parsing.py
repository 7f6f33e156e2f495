"""The server reads what the gateway judged."""

import json

import pytest

from tests.support.gateway import on_the_wire, refusal, signed_in

pytestmark = pytest.mark.programs


def test_every_spelling_of_an_id_is_one_thread(alice, bob, relay):
    thread = alice.thread()
    relay.reset()
    for spelling in (
        thread.upper(),
        thread.replace("-", ""),
        f"{{{thread}}}",
        f"urn:uuid:{thread}",
    ):
        assert alice.threads.get(spelling)["thread_id"] == thread
        assert refusal(bob.raw.get(f"/threads/{spelling}")) == (404, "NOT_FOUND")
        taken = bob.raw.post("/threads", json={"thread_id": spelling, "if_exists": "do_nothing"})
        assert refusal(taken) == (409, "ID_RESERVED")
    assert refusal(alice.raw.get("/threads/not-a-uuid")) == (400, "BAD_FIELD")
    assert [each.path for each in relay.seen] == [f"/threads/{thread}"] * 4


def test_a_path_that_the_server_would_reread_is_refused(gateway, alice, bob, relay):
    hers, his = alice.thread(), bob.thread()
    relay.reset()
    for target in (
        f"/threads/{hers}%2Fstate",
        f"/threads/{his}/",
        f"//threads/{hers}",
        f"/threads/{his}/../{hers}",
        f"/threads/{his}/state/..%2F..%2F{hers}",
        f"/threads/{his}/runs/%2E%2E",
    ):
        response = gateway.raw(on_the_wire(target, signed_in("bob"), method="GET"))
        assert response.status_code in (400, 404), target
        assert "location" not in response.headers
    assert relay.seen == []


def test_a_repeated_key_is_refused(alice, bob, relay):
    hers, his = alice.thread(), bob.thread()
    relay.reset()
    twice = f'{{"thread_id": "{his}", "thread_id": "{hers}", "if_exists": "do_nothing"}}'
    assert refusal(bob.raw.post("/threads", content=twice)) == (400, "BAD_JSON")
    assert refusal(bob.raw.get("/store/items?key=k&namespace=a&namespace=b")) == (400, "BAD_FIELD")
    assert relay.seen == []


def test_a_body_is_judged_whatever_its_label(alice, bob):
    body = json.dumps({"thread_id": alice.thread(), "if_exists": "do_nothing"})
    options = {"content": body, "headers": {"content-type": "text/plain"}}
    assert alice.raw.post("/threads", **options).status_code == 200
    assert refusal(bob.raw.post("/threads", **options)) == (409, "ID_RESERVED")


def test_the_servers_open_cors_policy_does_not_pass(alice, bare):
    path, origin = f"/threads/{alice.thread()}", {"origin": "https://elsewhere.example"}
    assert "access-control-allow-origin" in bare.raw.get(path, headers=origin).headers
    assert "access-control-allow-origin" not in alice.raw.get(path, headers=origin).headers
    asking = origin | {"access-control-request-method": "DELETE"}
    assert "access-control-allow-origin" not in alice.raw.options(path, headers=asking).headers
