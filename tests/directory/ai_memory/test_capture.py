"""High-risk events and the security envelope, in both layouts."""

import pytest

from tests.support.ai_memory import AiMemory
from tests.support.ai_memory.agent import Refused
from tests.support.secrets import PRIVATE_KEY
from tests.support.servers import reply
from tests.support.settings import PEPPER, minimal

SESSION = "ses_7fA9c2Kq81ZxWm04LpQr5tY"


@pytest.fixture(params=["shared", "personal"])
def gateway(request, deploy, start, server):
    if request.param == "shared":
        return deploy()
    server.app = AiMemory("hers")
    people = {"alice": {"url": server.url, "token": "hers"}}
    return start(
        {
            "auth": minimal()["auth"] | {"token_pepper": PEPPER},
            "upstreams": {"wiki": {"profile": "ai-memory-personal"}},
            "tenants": {"acme": {"upstream": "wiki", "people": people}},
        }
    )


def batch(alice, *prompts):
    items = [
        alice.event("user-prompt", session=f"{SESSION}{index}", prompt=prompt)
        for index, prompt in enumerate(prompts)
    ]
    response = alice.request("POST", "/hook/batch", json=items)
    return response.status_code, response.json()


def test_a_high_risk_event_is_taken_as_done_and_never_sent(gateway, server, alice):
    response = alice.hook("user-prompt", prompt=PRIVATE_KEY)
    assert (response.status_code, response.text) == (202, "queued")
    assert batch(alice, PRIVATE_KEY, PRIVATE_KEY) == (200, {"accepted": 2})
    assert server.seen == []

    receipt = {"accepted": 4, "accepted_indices": [0, 1, 2, 3]}
    assert batch(alice, PRIVATE_KEY, "plum", PRIVATE_KEY, "pear") == (200, receipt)
    sent = [item["body"] for item in server.sent("/hook/batch")[0].body]
    assert [body["prompt"] for body in sent] == ["plum", "pear"]
    assert len({body["session_id"] for body in sent}) == 2
    assert [each["skipped"] for each in gateway.audit() if each.get("skipped")] == [1, 2, 2]


def test_a_partial_receipt_has_the_clients_indexes(server, alice):
    for status, theirs, ours in [
        (429, {"accepted": 1}, {"accepted": 3, "accepted_indices": [0, 1, 2]}),
        (200, {"accepted": 0}, {"accepted": 1, "accepted_indices": [0, 2], "failed_index": 1}),
        (
            200,
            {"accepted": 0, "accepted_indices": [1], "failed_index": 2},
            {"accepted": 1, "accepted_indices": [0, 2, 3], "failed_index": 4},
        ),
    ]:
        server.script("/hook/batch", reply(theirs, status))
        assert batch(alice, PRIVATE_KEY, "a", PRIVATE_KEY, "b", "c") == (status, ours)


def test_a_page_is_redacted_and_one_that_asks_not_to_be_recalled_is_refused(server, alice):
    for envelope in (
        {"security_mode": "vault"},
        {"metadata": {"server_embeddings_enabled": False}},
    ):
        with pytest.raises(Refused, match="WOULD_BE_INDEXED"):
            alice.write("plan.md", "plum", **envelope)
        with pytest.raises(Refused, match="WOULD_BE_INDEXED"):
            alice.tool("handoff_begin", project="api", summary="plum", **envelope)
    assert server.sent("/mcp") == []
    alice.write("plan.md", f"use {PRIVATE_KEY}")
    assert server.sent("/mcp")[0].body["params"]["arguments"]["body"].startswith("use [REDACTED")
