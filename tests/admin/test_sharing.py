"""Sharing what is in the ledger, under /memwarden/, and root's view of it."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from memwarden.state.schema import shares
from tests.support.gateway import refusal, signed_in
from tests.support.state import connected
from tests.support.studio import done

MISSING = (404, "NOT_FOUND")
TOMORROW = f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%dT%H:%M:%SZ}"


def ids(response):
    return [each["id"] for each in done(response)["resources"]]


@pytest.mark.usefixtures("state_url")
def test_each_kind_of_share_reaches_just_its_grantees_until_it_is_taken_back(studio):
    alice, bob, dave, erin = studio.people("alice", "bob", "dave", "erin")
    others = {"bob": bob, "carol": studio.hire("carol", "legal"), "dave": dave, "erin": erin}
    others["admin"] = studio.hire("admin", "admin")
    others["globex's bob"] = studio.person("bob", "globex")
    others["globex's lawyer"] = studio.hire("gail", "legal", tenant="globex")
    studio.channel("red", "alice", "dave")
    studio.channel("red", "bob", tenant="globex")
    thread = alice.new_thread()

    def readers():
        studio.kernel.reset()
        loaded = {name for name, each in others.items() if each.load(thread).is_success}
        assert len(studio.kernel.seen) == len(loaded)
        assert loaded == {name for name, each in others.items() if each.threads() == {thread}}
        return loaded

    for grantee, visibility, expected in (
        ({"user": "bob"}, "restricted", {"bob"}),
        ({"role": "legal"}, "restricted", {"carol"}),
        ({"channel": "red"}, "restricted", {"dave"}),
        ({"tenant": True}, "tenant", {"bob", "carol", "dave", "erin", "admin"}),
    ):
        assert done(alice.share(thread, **grantee))["visibility"] == visibility
        assert readers() == expected
        assert done(alice.unshare(thread, **grantee))["visibility"] == "private"
    assert readers() == set()
    assert alice.load(thread).is_success


def test_a_grantee_reads_and_copies_and_can_do_nothing_else(studio):
    alice, bob, carol = studio.people("alice", "bob", "carol")
    thread = alice.new_thread()
    alice.share(thread, user="bob")
    alice.share(thread, user="dave")
    studio.kernel.reset()

    for response in (
        bob.edit(thread),
        bob.call("DELETE", f"/threads/{thread}"),
        bob.share(thread, user="carol"),
        bob.unshare(thread),
    ):
        assert refusal(response) == (403, "NOT_OWNER")
    assert refusal(carol.share(thread, user="carol")) == MISSING
    assert refusal(carol.own(f"resources/thread/{thread}")) == MISSING
    assert refusal(studio.person("alice", "globex").unshare(thread)) == MISSING
    assert studio.kernel.seen == []

    seen = done(bob.own(f"resources/thread/{thread.upper()}"))
    assert (seen["owner"], seen["shares"]) == ("alice", [{"user": "bob", "realm": "main"}])
    copy = done(bob.call("POST", f"/threads/{thread}/copy"))["thread_id"]
    assert done(alice.unshare(thread))["shares"] == []
    assert (bob.threads(), alice.threads()) == ({copy}, {thread})


def test_a_share_ends_at_its_time(studio, state_url):
    alice, bob = studio.people("alice", "bob")
    thread = alice.new_thread()
    assert done(alice.share(thread, user="bob", until=TOMORROW))["shares"][0]["until"] == TOMORROW
    assert bob.load(thread).is_success

    with connected(state_url) as db:
        db.execute(update(shares).values(until=shares.c.until - 86_401))

    assert (refusal(bob.load(thread)), bob.threads()) == (MISSING, set())
    assert ids(bob.own("shared-with-me")) == ids(alice.own("shared-by-me")) == []
    assert studio.gateway.root("tenants/acme/shares", "GET")["resources"] == []
    assert done(alice.own(f"resources/thread/{thread}"))["visibility"] == "private"


def test_shares_survive_a_restart_but_not_the_thread(open_studio):
    alice, bob = open_studio().people("alice", "bob")
    thread = alice.new_thread()
    alice.share(thread, user="bob")
    open_studio()
    assert bob.load(thread).is_success

    done(alice.call("DELETE", f"/threads/{thread}"))
    done(alice.call("POST", "/threads", {"thread_id": thread}))
    assert refusal(bob.load(thread)) == MISSING


@pytest.mark.usefixtures("state_url")
def test_lists_are_complete_a_page_at_a_time(studio):
    alice, bob = studio.people("alice", "bob")
    studio.channel("red", "alice", "bob")
    own, group = sorted(alice.new_thread() for _ in range(5)), bob.sending(channel="red")
    for thread in own[:4]:
        alice.share(thread, user="bob")
        alice.share(thread, tenant=True)
    theirs, _ = group.new_thread(), bob.new_thread()

    def paged(fetch, route):
        found, after = [], ""
        while after is not None:
            page = fetch(f"{route}?limit=2&after={after}")
            assert 0 < len(page["resources"]) <= 2
            found, after = found + [each["id"] for each in page["resources"]], page["next"]
        return found

    def as_(person):
        return lambda route: done(person.own(route))

    assert paged(as_(alice), "resources") == sorted([*own, theirs])
    assert paged(as_(alice), "shared-by-me") == paged(as_(bob), "shared-with-me") == own[:4]
    assert paged(lambda r: studio.gateway.root(r, "GET"), "tenants/acme/shares") == own[:4]
    assert ids(alice.own("shared-with-me")) == ids(alice.own("resources?kind=cron")) == []
    assert ids(studio.person("bob", "globex").own("shared-with-me")) == []


@pytest.mark.usefixtures("state_url")
def test_of_concurrent_edits_to_one_version_one_wins_and_without_one_all_do(studio, background):
    alice = studio.person("alice")
    thread = alice.new_thread()
    route = f"resources/thread/{thread}"

    def race(prefix, headers):
        edits = [
            background(alice.own, f"{route}/share", {"user": f"{prefix}{n}"}, headers=headers)
            for n in range(6)
        ]
        return sorted(each.result().status_code for each in edits)

    tag = alice.own(route).headers["etag"]
    assert race("a", {"if-match": tag}) == [200] + [412] * 5
    assert refusal(alice.unshare(thread, version=1)) == (412, "VERSION_MISMATCH")
    assert race("b", {}) == [200] * 6
    after = alice.own(route)
    assert (tag, after.headers["etag"], len(after.json()["shares"])) == ('"1"', '"8"', 7)
    for header, body in (("soon", {}), ('"8", "9"', {}), ('"8"', {"version": 7})):
        response = alice.own(f"{route}/unshare", body, headers={"if-match": header})
        assert refusal(response) == (400, "BAD_HEADER")


def test_a_mistake_is_named_in_the_apis_own_format_and_changes_nothing(studio):
    alice = studio.person("alice")
    thread = alice.new_thread()
    alice.share(thread, user="bob")
    for response, cause in (
        (alice.share(thread), "give one of"),
        (alice.share(thread, tenant=False), "give one of"),
        (alice.share(thread, user="bob", role="legal"), "just one of"),
        (alice.share(thread, user="bob", realm="mars"), "realm must be"),
        (alice.share(thread, user="bob", until="2001-01-01T00:00:00Z"), "has passed"),
        (alice.share(thread, user="bob", until="2999-01-01T00:00:00"), "timezone"),
        (alice.share(thread, user="bob", until="9999-12-31T23:59:59-12:00"), "too far off"),
        (alice.share(thread, channel="red"), "not a member"),
        (alice.unshare(thread, user="bbo"), "no such share"),
        (alice.unshare(thread, user=""), "user must be"),
        (alice.own("resources?kind=song"), "kind must be one of: thread"),
    ):
        assert response.is_client_error
        assert set(response.json()) == {"error", "message", "request_id"}
        assert cause in response.json()["message"]
    assert done(alice.own(f"resources/thread/{thread}"))["version"] == 2


def test_a_limited_token_or_a_channel_cannot_share(studio):
    alice = studio.hire("alice")
    studio.channel("red", "alice")
    thread, group = alice.new_thread(), alice.sending(channel="red")
    for caller, reason in (
        (studio.token("alice", "ro", read_only=True), "READ_ONLY"),
        (studio.token("alice", "tied", agent="agt-1"), "OTHER_AGENT"),
        (studio.token("alice", "bot", require_channel=True), "NOT_IN_PRIVATE"),
        (group, "NOT_IN_PRIVATE"),
    ):
        assert refusal(caller.share(thread, tenant=True)) == (403, reason)
    for route in ("resources", "shared-by-me", "shared-with-me", f"resources/thread/{thread}"):
        assert refusal(group.own(route)) == (403, "NOT_IN_PRIVATE")
    assert refusal(alice.share(group.new_thread(), tenant=True)) == (403, "CHANNELS_OWN")


def test_a_share_from_before_a_link_can_still_be_taken_back(studio):
    alice = studio.person("alice")
    thread = alice.new_thread()
    alice.share(thread, user="00u1")
    studio.hire("bob")
    studio.gateway.root("users/bob/link", subject="00u1")
    assert done(alice.unshare(thread, user="00u1"))["shares"] == []
    assert done(alice.share(thread, user="00u1"))["shares"] == [{"user": "bob", "realm": "main"}]
    assert studio.person("00u1").load(thread).is_success


def test_root_ends_a_share_and_each_step_is_audited_without_content(studio):
    alice, bob = studio.people("alice", "bob")
    thread = alice.new_thread("the plan")
    shared, _ = alice.share(thread, user="bob", until=TOMORROW), alice.share(thread, role="legal")
    read, route = bob.load(thread), f"resources/thread/{thread}/unshare"

    assert refusal(studio.gateway.admin(f"tenants/globex/{route}", {})) == MISSING
    ended = studio.gateway.admin(f"tenants/acme/{route}", {"user": "bob"})
    assert done(ended)["shares"] == [{"role": "legal"}]
    assert refusal(bob.load(thread)) == MISSING

    about = ["kind:thread", f"id:{thread}", "user:bob"]
    assert [
        [studio.record_of(each)[key] for key in ("user", "reason", "resource")]
        for each in (shared, read, ended)
    ] == [
        ["alice", "SIGNED_IN", [*about, f"until:{TOMORROW}"]],
        ["bob", "GRANTED", [thread]],
        ["root", "ROOT", ["tenant:acme", *about]],
    ]
    assert "the plan" not in studio.gateway.audit_file.read_text()


@pytest.mark.parametrize("route", ["resources", "resources/thread/1"])
def test_a_kernel_that_keeps_its_own_owners_says_so(gateway, route):
    from_alice = gateway.http.get(f"{gateway.url}/memwarden/{route}", headers=signed_in("alice"))
    for response in (from_alice, gateway.admin("tenants/acme/shares", method="GET")):
        assert "keeps its own owners" in response.json()["message"]


def test_a_name_does_not_mean_another_tenants_stored_user_in_another_realm(open_studio):
    """Once he is suspended, a channel that held him would overlook the bob who is in the room."""
    studio = open_studio(auth={"proxy": {"realm": "sso"}})
    studio.hire("bob", tenant="globex")
    studio.gateway.root("users/bob/suspend")
    carol, (alice, bob) = studio.hire("carol"), studio.people("alice", "bob")
    studio.channel("red", "alice", "bob")
    thread = alice.new_thread()
    studio.kernel.reset()
    assert refusal(alice.sending(channel="red").load(thread)) == (403, "NOT_SHOWABLE")
    assert studio.kernel.seen == []

    alice.share(thread, user="bob"), alice.share(thread, user="carol")
    for reader in (alice.sending(channel="red"), bob, carol):
        assert reader.load(thread).is_success
