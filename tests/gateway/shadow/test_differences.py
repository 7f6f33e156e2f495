"""What the log says that a candidate would do otherwise."""

from datetime import datetime, timedelta

import pytest

from tests.support.gateway import bearer, refusal, signed_in
from tests.support.office import Office
from tests.support.servers import edited, eventually
from tests.support.settings import PEPPER, merged
from tests.support.studio import Studio, done, studio_settings
from tests.support.toy_graph import ToyGraph

SAME = {"shadow": "same"}
QUERY = "/v3/conversation/query"
LENDS = {"policy": {"borrow_survives_private": True}}
TICKETS = {"redaction": {"rules": [{"kind": "ticket", "pattern": "TICKET-[0-9]+"}]}}


@pytest.fixture
def studio_beside(beside, toy_tap):
    def studio_beside(state_url="sqlite:///s.db", **changes):
        toy_tap.reset()
        toy_tap.app = ToyGraph()
        return Studio(beside(studio_settings(toy_tap.url, state_url), **changes), toy_tap)

    return studio_beside


def once_lent(office):
    """Alice's, bound to an agent of Bob's, and since made private."""
    memory = office.new_memory("alice", visibility="team")
    office.bind(office.new_agent("bob"), memory)
    office.share(memory, "private")
    return memory


def test_a_copy_of_the_settings_is_the_same_and_costs_the_kernel_nothing(
    deploy, shadowed, office, kernel, compared
):
    def visit(gateway):
        memory = office.new_memory("alice", visibility="team")
        kernel.reset()
        replies = [
            gateway.post("alice", QUERY, memory.ids),
            gateway.post("bob", QUERY, memory.ids),
            gateway.post("dave", QUERY, memory.ids),
            gateway.post("bob", "core/write", memory.ids | {"content": "c"}),
            gateway.post("bob", "meta/agent/list", {"team_id": memory.team}),
            gateway.post(bearer("wrong"), QUERY, memory.ids),
            gateway.post("alice", "meta/agent/delete", {"agent_ids": [memory.agent]}),
        ]
        return replies, [
            (each.status_code, each.headers.get("x-memwarden-cache")) for each in replies
        ]

    visit(deploy())  # so that both visits list the same number of agents
    _, alone = visit(deploy())
    asked = [each.path for each in kernel.seen]
    gateway = shadowed()
    replies, outcomes = visit(gateway)

    assert [compared(gateway, each) for each in replies] == [SAME] * len(replies)
    assert outcomes == alone
    assert outcomes[:3] == [(200, "miss"), (200, "hit"), (403, None)]
    assert outcomes[-1][0] == 200
    assert [each.path for each in kernel.seen] == asked


def test_a_stricter_policy_names_the_items_that_would_be_withheld(
    beside, settings, office, kernel, compared
):
    gateway = beside(merged(settings, LENDS), policy={"borrow_survives_private": False})
    memory = once_lent(office)
    response = gateway.post("bob", QUERY, memory.ids)
    (message,) = response.json()["data"]["messages"]

    assert compared(gateway, response) == {
        "shadow": "different",
        "changes": {"decision": ["allow", "deny"], "reason": ["BORROWED", "ASSET_NOT_ACCESSIBLE"]},
        "withheld": [{"id": message["id"], "owner": "alice", "visibility": "private"}],
    }
    assert len(kernel.sent(QUERY)) == 1
    assert memory.marker not in gateway.audit_file.read_text()


def test_a_laxer_policy_lets_nothing_through(shadowed, office, kernel, compared):
    gateway = shadowed(**LENDS)
    response = gateway.post("bob", QUERY, once_lent(office).ids)

    assert refusal(response) == (403, "ASSET_NOT_ACCESSIBLE")
    assert compared(gateway, response) == {
        "shadow": "different",
        "changes": {"decision": ["deny", "allow"], "reason": ["ASSET_NOT_ACCESSIBLE", "BORROWED"]},
        "unknown": ["NO_REPLY"],
    }
    assert kernel.sent(QUERY) == []


def test_items_are_judged_on_the_reply_that_came_also_from_the_cache(
    shadowed, own_profile, office, kernel, compared
):
    by_role = """
        without = ["POST /v3/conversation/query"]
        [[route]]
        match = ["POST /v3/conversation/query"]
        use = ["read_session", "page"]
        [[route.filter]]
        items = "body.data.messages[]"
        match = { user_id = "stored.user", role = "stored.user" }
        id = "id"
        session = "session_id"
        total = "body.data.total"
    """

    def of_another_agent(envelope):
        messages = envelope["data"]["messages"]
        messages.append(messages[0] | {"id": "stray", "agent_id": "other", "role": "alice"})

    gateway = shadowed(**own_profile(by_role))
    kernel.script(QUERY, edited(of_another_agent))
    for cache in ("miss", "hit"):
        response = gateway.post("alice", QUERY, office.diary.ids)
        (own,) = response.json()["data"]["messages"]
        found = compared(gateway, response)
        assert response.headers["x-memwarden-cache"] == cache
        assert [each["id"] for each in found["withheld"]] == [own["id"]]
        assert [each["id"] for each in found["shown"]] == ["stray"]
        assert "unknown" not in found
    assert len(kernel.sent(QUERY)) == 1


def test_fields_are_named_only_in_the_profiles_words(shadowed, own_profile, office, compared):
    amended = """
        without = ["POST /v3/conversation/count"]
        [[route]]
        match = ["POST /v3/conversation/count"]
        use = ["read"]
        accept = ["body.extra"]
        filter = [{ items = "body.data", match = { user_id = "stored.user" }, ownerless = true }]
    """
    gateway = shadowed(**own_profile(amended))
    body = office.diary.ids | {"extra": {"my-diagnosis": 1}, "time_start": "2020-01-01T00:00:00Z"}
    found = compared(gateway, gateway.post("alice", "conversation/count", body))

    assert found["request_fields"] == ["body.extra", "body.time_start"]
    assert found["unknown"] == ["OTHER_REQUEST"]
    assert "diagnosis" not in gateway.audit_file.read_text()


def test_redaction_is_counted_and_not_applied(shadowed, office, kernel, compared):
    gateway = shadowed(**merged(TICKETS, {"redaction": {"replies": True}}))
    written = gateway.post("alice", "core/write", office.diary.ids | {"content": "TICKET-4711"})
    read = gateway.post("alice", "core/read", office.diary.ids)

    found = compared(gateway, written)
    assert found["changes"] == {"redacted": [{}, {"ticket": 1}]}
    assert found["request_fields"] == ["body.content"]
    assert compared(gateway, read)["changes"] == {"redacted_in_reply": [{}, {"ticket": 1}]}
    assert [each.body["content"] for each in kernel.sent("/v3/core/write")] == ["TICKET-4711"]
    assert "TICKET-4711" in read.text
    assert "TICKET" not in gateway.audit_file.read_text()


def test_another_identity_and_tenant(shadowed, http, office, kernel, compared):
    globex = Office(http, kernel.url)
    gateway = shadowed(
        auth={"proxy": {"headers": {"user": "X-Other-User", "tenant": "X-Other-Tenant"}}},
        tenants={"globex": globex.as_tenant()},
    )
    other = {"X-Other-User": "bob", "X-Other-Tenant": "globex"}
    response = gateway.post("alice", "core/read", office.diary.ids, headers=other)
    changes = compared(gateway, response)["changes"]

    assert office.diary.marker in response.text
    assert (changes["user"], changes["tenant"]) == (["alice", "bob"], ["acme", "globex"])
    assert changes["decision"] == ["allow", "deny"]
    assert len(kernel.forwarded) == 1


def test_a_credential_that_would_stop_or_start_working(shadowed, office, kernel, compared):
    gateway = shadowed(auth={"proxy": {"token": "the-front-ends-next-token"}})
    old = gateway.post("alice", "core/read", office.diary.ids)
    new = gateway.post(signed_in("bob") | bearer("the-front-ends-next-token"), QUERY, {})

    assert compared(gateway, old)["changes"]["reason"] == ["OWNER", "BAD_CREDENTIAL"]
    assert compared(gateway, new) == {
        "shadow": "different",
        "changes": {"reason": ["BAD_CREDENTIAL", None]},
        "unknown": ["BODY_UNREAD"],
    }
    assert "front-ends" not in gateway.audit_file.read_text()


def test_a_suspension_meanwhile_is_not_the_candidates_doing(
    beside, settings, office, kernel, gate, background, compared
):
    gateway = beside(merged(settings, {"auth": {"token_pepper": PEPPER}}))
    alice = gateway.add_user("alice")
    kernel.script(QUERY, gate)
    slow = background(gateway.post, alice, QUERY, office.diary.ids)
    eventually(lambda: gate.arrived)
    gateway.root("users/alice/suspend")
    gate.open()

    assert slow.result().status_code == 200
    assert compared(gateway, slow.result()) == {"shadow": "unknown", "unknown": ["NOT_REPRODUCED"]}


def test_nor_is_a_token_that_expired_meanwhile(
    beside, settings, issuer, office, kernel, gate, background, compared, monkeypatch
):
    class Tomorrow(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(days=1)

    gateway = beside(merged(settings, {"auth": {"jwt": [issuer.settings()]}}))
    kernel.script(QUERY, gate)
    slow = background(gateway.post, bearer(issuer.token("alice")), QUERY, office.diary.ids)
    eventually(lambda: gate.arrived)
    monkeypatch.setattr("jwt.api_jwt.datetime", Tomorrow)
    gate.open()

    assert slow.result().status_code == 200
    assert compared(gateway, slow.result()) == {"shadow": "unknown", "unknown": ["NOT_REPRODUCED"]}


def test_a_create_and_a_delete_are_judged_as_things_were_before(studio_beside, state_url, compared):
    studio = studio_beside(state_url, policy={"tenant_writers": ["editor"]})
    alice, id = studio.person("alice"), "6f1c2f0e-9d7b-4c63-8a55-0d2b7f6f3e11"
    replies = [
        alice.call("POST", "/threads", {}),
        alice.call("POST", "/threads", {"thread_id": id}),
        alice.load(id),
        studio.person("bob").call("DELETE", f"/threads/{id}"),
        alice.call("POST", "/threads/search", {}),
        alice.call("DELETE", f"/threads/{id}"),
        alice.load(id),
    ]
    assert [each.status_code for each in replies] == [200, 200, 200, 404, 200, 204, 404]
    assert [compared(studio.gateway, each) for each in replies] == [SAME] * len(replies)
    assert [each.method for each in studio.writes] == ["POST", "POST", "DELETE"]


def test_a_fact_that_a_delete_took_with_it_is_unknown(studio_beside, compared):
    studio = studio_beside(auth={"proxy": {"realm": "other"}})
    alice = studio.person("alice")
    deleted = alice.call("DELETE", f"/threads/{alice.new_thread()}")
    found = compared(studio.gateway, deleted)

    assert (found["changes"]["realm"], found["unknown"]) == (["main", "other"], ["FACTS_CHANGED"])
    assert "decision" not in found["changes"]


def test_a_write_that_would_need_a_promotion(studio_beside, compared):
    studio = studio_beside(policy={"tenant_writers": ["editor"]})
    admin, editor = studio.hire("ann", "admin"), studio.hire("ed", "editor")
    written = admin.sending(scope="tenant").put("a")
    held = editor.sending(scope="tenant", promote="true").put("b")

    done(written)
    changes = [compared(studio.gateway, each)["changes"] for each in (written, held)]
    assert changes[0]["reason"] == ["TENANT_WRITER", "PROMOTION_REQUIRED"]
    assert changes[1]["reason"] == ["PROMOTION_PENDING", "TENANT_WRITER"]
    assert [each.body["key"] for each in studio.writes] == ["a"]


def test_a_hook_that_would_be_given_something_else_is_never_the_same(studio_beside, compared):
    studio = studio_beside(upstreams={"graph": {"namespaces": {"personal": ["by", "{user}"]}}})
    found = compared(studio.gateway, studio.person("alice").put("a"))
    assert found == {"shadow": "unknown", "unknown": ["FACTS_CHANGED"]}
    found = compared(studio.gateway, studio.person("alice").search_store())
    assert found == {"shadow": "unknown", "unknown": ["OTHER_REQUEST"]}


def test_a_hook_is_unknown_only_where_the_candidate_would_answer_it_otherwise(
    shadowed, office, compared
):
    gateway, found = shadowed(**LENDS), []
    for memory in (office.handbook, once_lent(office)):
        body = {"asset_id": memory.id, "action": "read"}
        found.append(compared(gateway, gateway.post("bob", "meta/acl/check", body)))
    assert found == [SAME, {"shadow": "unknown", "unknown": ["HOOK"]}]


def test_what_the_rules_did_not_settle_is_unknown(beside, settings, office, compared):
    gateway = beside(merged(settings, {"limits": {"user_rate": "2/day"}}))
    body, key = office.diary.ids | {"content": "c"}, {"Idempotency-Key": "k"}
    replies = [gateway.post("alice", "core/write", body, headers=key) for _ in range(3)]
    replies.append(gateway.whoami(signed_in("alice")))

    assert [compared(gateway, each).get("unknown") for each in replies] == [
        None,
        ["NO_REPLY"],
        ["BODY_UNREAD", "NOT_BY_RULES"],
        ["OWN_ROUTE"],
    ]
