"""A write that would cross scopes is refused, or waits for somebody with the right."""

import pytest
from sqlalchemy import select

from memwarden.gateway import promotions as gateway_promotions
from memwarden.state.schema import promotions
from tests.support.gateway import refusal
from tests.support.servers import dead_url, eventually, reply
from tests.support.state import connected
from tests.support.studio import PROMOTE, done, item

REQUIRED, MISSING = (403, "PROMOTION_REQUIRED"), (404, "NOT_FOUND")
DECIDED = (409, "ALREADY_DECIDED")


@pytest.fixture
def alice(studio):
    studio.channel("red", "alice", "bob", "admin")
    return studio.hire("alice")


@pytest.fixture
def group(alice):
    return alice.sending(channel="red")


@pytest.fixture
def admin(studio):
    return studio.hire("admin", "admin")


def listed(person, status="pending"):
    return [each["id"] for each in done(person.own(f"promotions?status={status}"))["promotions"]]


def test_a_write_across_scopes_is_refused_unless_promotion_is_asked_for(
    studio, alice, group, admin
):
    thread = alice.new_thread()
    studio.kernel.reset()
    for response in (
        group.sending(scope="personal").put("x"),
        group.sending(scope="personal", promote="false").put("x"),
        group.sending(scope="tenant").put("x"),
        group.edit(thread),
        group.call("DELETE", f"/threads/{thread}"),
        alice.sending(scope="tenant").put("x"),
        admin.sending(scope="tenant", channel="red").put("x"),
    ):
        assert refusal(response) == REQUIRED
    assert refusal(group.sending(scope="personal", promote="1").put("x")) == (400, "BAD_HEADER")
    alice.share(thread, channel="red")
    anothers = studio.person("bob").sending(channel="red", **PROMOTE).edit(thread)
    assert refusal(anothers) == (403, "NOT_OWNER")
    assert (studio.kernel.seen, listed(alice)) == ([], [])

    for writer in (alice, group, admin.sending(scope="tenant")):
        assert writer.sending(**PROMOTE).put("x").status_code == 204


def test_a_promotion_waits_with_its_source_and_is_written_when_confirmed(
    open_studio, studio, alice, group, state_url
):
    source = {"channel": "red", "thread": "t-1", "message": "m-1"}
    held = group.sending(scope="personal", **source, **PROMOTE).put("likes tea")
    id = held.json()["id"]
    assert (held.status_code, held.headers["x-memwarden-promotion"]) == (202, "pending")
    assert (studio.writes, alice.notes()) == ([], set())

    open_studio()
    shown = done(alice.call("GET", held.headers["location"]))
    assert (shown["source"], shown["author"], shown["scope"]) == (source, "alice", "personal")
    assert shown["write"]["headers"] == {"x-memory-scope": "personal"}
    assert ("likes tea" in shown["write"]["body"], listed(alice)) == (True, [id])

    confirmed = alice.decide(id)
    outcome = [done(confirmed)[key] for key in ("status", "kernel_status", "decided_by", "write")]
    assert outcome == ["confirmed", 204, "alice", None]
    assert refusal(alice.decide(id)) == refusal(alice.decide(id, "reject")) == DECIDED
    assert [each.body["namespace"] for each in studio.writes] == [
        ["mw--acme--main--alice", "notes"]
    ]
    assert (listed(alice), listed(alice, "confirmed")) == ([], [id])

    keys = ("decision", "reason", "channel", "thread", "message_id")
    asked, made = studio.record_of(held), studio.record_of(confirmed)
    assert [asked[key] for key in keys] == ["deny", "PROMOTION_PENDING", *source.values()]
    assert [made[key] for key in keys] == ["allow", "SIGNED_IN", *source.values()]
    assert f"promotion:{id}" in asked["resource"]
    assert {f"id:{id}", "author:alice", "kernel_status:204"} <= set(made["resource"])
    assert "likes tea" not in studio.gateway.audit_file.read_text()
    with connected(state_url) as db:
        assert db.scalars(select(promotions.c.request)).all() == [None]


def test_a_personal_one_is_its_authors_alone_and_only_outside_the_channel(
    studio, alice, group, admin
):
    id = group.promote("x", "personal")
    for other in (studio.person("bob"), admin, studio.person("alice", "globex")):
        assert listed(other) == []
        for response in (
            other.own(f"promotions/{id}"),
            other.decide(id),
            other.decide(id, "reject"),
        ):
            assert refusal(response) == MISSING
    for herself, reason in (
        (group, "NOT_IN_PRIVATE"),
        (studio.token("alice", "bot", require_channel=True), "NOT_IN_PRIVATE"),
        (studio.token("alice", "ro", read_only=True), "READ_ONLY"),
        (studio.token("alice", "tied", agent="agt-1"), "OTHER_AGENT"),
    ):
        assert refusal(herself.decide(id)) == refusal(herself.decide(id, "reject")) == (403, reason)
    assert refusal(group.own("promotions")) == (403, "NOT_IN_PRIVATE")

    rejected = done(alice.decide(id, "reject"))
    assert (rejected["status"], rejected["write"]) == ("rejected", None)
    assert (refusal(alice.decide(id)), studio.writes) == (DECIDED, [])


@pytest.mark.usefixtures("state_url")
def test_one_for_the_tenant_needs_a_tenant_writer(open_studio, studio, alice, group, admin):
    first, second = group.promote("first", "tenant"), alice.promote("second", "tenant")
    assert listed(alice) == listed(admin) == sorted([first, second])
    page = done(admin.own("promotions?limit=1"))
    assert listed(admin, f"pending&after={page['next']}") == [max(first, second)]
    assert refusal(alice.decide(first)) == (403, "NOT_ADMIN")
    for other in (studio.person("bob"), studio.hire("gail", "admin", tenant="globex")):
        assert refusal(other.decide(first)) == MISSING
    assert studio.writes == []

    assert done(admin.decide(first))["decided_by"] == "admin"
    assert group.sending(scope="tenant").notes() == {"first"}
    assert admin.notes() == studio.person("x", "globex").sending(scope="tenant").notes() == set()

    open_studio(policy={"tenant_writers": ["editor"]})
    assert refusal(admin.decide(second)) == MISSING
    assert done(studio.hire("ed", "editor").decide(second))["status"] == "confirmed"


def test_confirming_decides_afresh(studio, alice, group, admin):
    thread, bob = alice.new_thread(), studio.person("bob")
    edit = group.sending(**PROMOTE).edit(thread).json()
    assert edit["source"]["thread"] == thread
    for_tenant = alice.promote("x", "tenant")

    studio.gateway.root("users/alice/suspend")
    studio.gateway.root("users/alice/transfer", tenant="acme", to="bob")
    studio.gateway.root("users/alice/resume")
    done(bob.load(thread))
    studio.kernel.reset()
    assert (refusal(alice.decide(edit["id"])), studio.writes) == (MISSING, [])

    studio.kernel.reset()
    studio.gateway.root("users/alice/suspend")
    assert (refusal(admin.decide(for_tenant)), studio.writes) == ((403, "SUSPENDED"), [])
    assert done(admin.decide(for_tenant, "reject"))["status"] == "rejected"


@pytest.mark.usefixtures("state_url")
def test_of_concurrent_confirmations_one_writes(studio, alice, group, background, gate):
    id = group.promote("x", "personal")
    studio.kernel.script("/store/items", gate)
    racers = [background(alice.decide, id) for _ in range(8)]
    eventually(lambda: gate.arrived + sum(each.done() for each in racers) == 8)
    assert refusal(alice.decide(id, "reject")) == DECIDED
    gate.open()
    assert sorted(each.result().status_code for each in racers) == [200] + [409] * 7
    assert (len(studio.writes), listed(alice, "confirmed")) == (1, [id])


def test_a_write_that_may_have_happened_is_never_sent_again(
    open_studio, studio, alice, group, gate, deadline
):
    for answer, status in ((reply({"detail": "no"}, 422), "failed"), (reply({}, 500), "unknown")):
        id = group.promote("x", "personal")
        studio.kernel.script("/store/items", answer)
        outcome = done(alice.decide(id))
        assert (outcome["status"], outcome["kernel_status"]) == (status, answer.status_code)
        assert refusal(alice.decide(id)) == DECIDED

    id = group.promote("x", "personal")
    studio.kernel.script("/store/items", gate)
    open_studio(upstreams={"graph": {"timeout": deadline.seconds}})
    assert deadline.passing_at(gate, alice.decide, id).status_code == 504
    assert (id in listed(alice, "unknown"), refusal(alice.decide(id))) == (True, DECIDED)
    eventually(lambda: len(studio.writes) == 3)


@pytest.mark.usefixtures("state_url")
def test_one_that_never_reached_the_kernel_stays_pending(open_studio, alice, group):
    id = group.promote("x", "personal")
    with dead_url() as url:
        open_studio(upstreams={"graph": {"url": url}})
        assert refusal(alice.decide(id)) == (502, "UPSTREAM_UNREACHABLE")
    open_studio()
    assert (done(alice.decide(id))["status"], alice.notes()) == ("confirmed", {"x"})


@pytest.mark.usefixtures("state_url")
def test_a_retry_is_one_promotion_and_the_state_holds_only_so_many(alice, group, monkeypatch):
    monkeypatch.setattr(gateway_promotions, "MOST_PENDING", 2)
    asking, key = group.sending(scope="personal", **PROMOTE), {"idempotency-key": "k"}
    huge = asking.call("PUT", "/store/items", item("x" * (1 << 19)))
    assert refusal(huge) == (413, "BODY_TOO_LARGE")
    (id,) = {asking.put("x", headers=key).json()["id"] for _ in range(3)}
    assert [asking.put("x").status_code for _ in range(2)] == [202, 409]

    alice.decide(id)
    assert asking.put("x", headers=key).headers["x-memwarden-promotion"] == "confirmed"
    assert asking.put("x").status_code == 202
