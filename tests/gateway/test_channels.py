"""Who is in a channel, and what may be shown in one."""

import pytest

from tests.support.gateway import bearer, refusal
from tests.support.studio import Person, done

MISSING, NOT_IN, NOT_SHOWABLE = (404, "NOT_FOUND"), (403, "NOT_IN_CHANNEL"), (403, "NOT_SHOWABLE")
WRONG = (403, "WRONG_CHANNEL")


def names(channel):
    return [member["user"] for member in channel["members"]]


def test_only_root_and_a_managers_token_set_members(studio):
    admin, alice = studio.hire("admin", "admin"), studio.person("alice")
    studio.hire("bot")
    manager = studio.token("bot", "sync", manage_channels=True, require_channel=True)
    route = "/memwarden/channels/red"
    studio.channel("red", "alice", "admin")
    studio.channel("red", "gail", tenant="globex")

    for caller, reason in (
        (alice, "NOT_CHANNEL_MANAGER"),
        (admin, "NOT_CHANNEL_MANAGER"),
        (studio.token("bot", "plain"), "NOT_CHANNEL_MANAGER"),
        (studio.token("bot", "ro", manage_channels=True, read_only=True), "READ_ONLY"),
        (manager.sending(tenant="globex"), "WRONG_TENANT"),
    ):
        assert refusal(caller.call("PUT", route, {"add": ["eve"]})) == (403, reason)
    as_root = manager.call("PUT", "/admin/tenants/acme/channels/red", {"add": ["eve"]})
    assert refusal(as_root) == (403, "ROOT_ONLY")

    changed = manager.call("PUT", route, {"add": ["bob"], "remove": ["admin"]})
    assert (names(done(changed)), changed.headers["etag"]) == (["alice", "bob"], '"2"')
    assert names(studio.gateway.root("tenants/globex/channels/red", "GET")) == ["gail"]
    record = studio.record_of(changed)
    assert (record["user"], record["token"]) == ("bot", "sync")
    assert record["resource"] == ["channel:red", "add:bob", "remove:admin"]


@pytest.mark.usefixtures("state_url")
def test_changes_of_members_are_whole_and_never_lost(studio, background):
    def change(**body):
        return studio.gateway.admin("tenants/acme/channels/red", body, "PUT")

    def race(prefix, **fields):
        edits = [background(change, add=[f"{prefix}{n}"], **fields) for n in range(5)]
        return sorted(each.result().status_code for each in edits)

    assert race("a", version=0) == [200] + [412] * 4
    assert race("b") == [200] * 5
    for body in (
        {},
        {"members": ["x"], "add": ["y"]},
        {"add": ["x"], "remove": ["x"]},
        {"add": ["x"], "remove": ["b0", "misspelt"]},
        {"add": [" x"]},
    ):
        assert refusal(change(**body)) == (400, "BAD_FIELD")
    assert len(names(studio.gateway.root("tenants/acme/channels/red", "GET"))) == 6

    crowd = change(members=[f"u{n}" for n in range(103)])
    assert studio.record_of(crowd)["resource"][-1] == "members_more:3"
    assert names(done(change(members=[]))) == []


@pytest.mark.usefixtures("state_url")
def test_members_see_their_own_channels_and_a_channel_sees_no_other(studio):
    alice = studio.hire("alice")
    manager = studio.token("alice", "sync", manage_channels=True)
    for name, member in (("blue", "alice"), ("green", "bob"), ("red", "alice")):
        studio.channel(name, member)

    def listed(person, query=""):
        return [each["channel"] for each in done(person.own(f"channels{query}"))["channels"]]

    assert (listed(alice), listed(manager)) == (["blue", "red"], ["blue", "green", "red"])
    assert listed(manager, "?after=blue&limit=1") == ["green"]
    assert refusal(alice.own("channels/green")) == refusal(alice.own("channels/none")) == NOT_IN
    for person in (alice.sending(channel="red"), manager.sending(channel="red")):
        assert names(done(person.own("channels/red"))) == ["alice"]
        for route in ("channels", "channels/blue"):
            assert refusal(person.own(route)) == (403, "NOT_IN_PRIVATE")


@pytest.mark.usefixtures("state_url")
def test_a_channels_things_are_its_members_until_they_leave(studio):
    alice, bob, carol = studio.people("alice", "bob", "carol")
    studio.channel("red", "alice", "bob")
    studio.channel("red", "carol", tenant="globex")
    thread = alice.sending(channel="red").new_thread()
    done(alice.sending(channel="red").put("ours"))

    edit = bob.edit(thread)
    assert done(edit)["metadata"]["memwarden_author"] == "mw--acme--main--bob"
    assert [studio.record_of(edit)[key] for key in ("user", "channel", "thread", "reason")] == [
        *("bob", "red", thread, "CHANNEL_MEMBER")
    ]
    assert (bob.sending(channel="red").notes(), bob.notes()) == ({"ours"}, set())
    assert studio.person("carol", "globex").sending(channel="red").notes() == set()
    assert refusal(bob.call("DELETE", f"/threads/{thread}")) == (403, "NOT_OWNER")

    studio.channel("red", "bob")
    studio.kernel.reset()
    for outsider in (alice, carol):
        assert refusal(outsider.load(thread)) == refusal(outsider.edit(thread)) == MISSING
        assert refusal(outsider.sending(channel="red").search_store()) == NOT_IN
        assert outsider.threads() == set()
    assert studio.kernel.seen == []
    assert bob.load(thread).is_success


def test_what_is_private_never_reaches_a_group_and_what_all_may_read_does(studio):
    alice = studio.person("alice")
    studio.channel("red", "alice", "bob", "carol")
    thread, group = alice.new_thread(), alice.sending(channel="red")
    done(alice.put("private"))
    alice.share(thread, user="bob")
    assert (alice.threads(), alice.notes()) == ({thread}, {"private"})

    studio.kernel.reset()
    assert refusal(group.load(thread)) == NOT_SHOWABLE
    assert refusal(group.call("POST", f"/threads/{thread}/copy")) == NOT_SHOWABLE
    assert refusal(group.sending(scope="personal").search_store()) == NOT_SHOWABLE
    assert (group.threads(), studio.kernel.seen) == (set(), [])
    assert group.notes() == set()

    alice.share(thread, user="carol")
    assert (group.load(thread).status_code, group.threads()) == (200, {thread})
    studio.channel("red", "alice", "bob", "carol", "dave")
    assert (refusal(group.load(thread)), group.threads()) == (NOT_SHOWABLE, set())
    alice.share(thread, channel="red")
    assert studio.person("dave").sending(channel="red").load(thread).is_success


def test_a_suspended_member_is_neither_served_nor_counted(studio):
    alice, bob = studio.person("alice"), studio.hire("bob")
    studio.channel("red", "alice", "bob")
    thread, group = alice.new_thread(), alice.sending(channel="red")
    ours = group.new_thread()

    studio.gateway.root("users/bob/suspend")
    assert refusal(bob.load(ours)) == (403, "SUSPENDED")
    assert group.load(thread).is_success
    studio.gateway.root("users/bob/resume")
    assert (refusal(group.load(thread)), bob.threads()) == (NOT_SHOWABLE, {ours})


@pytest.mark.usefixtures("state_url")
def test_linked_identities_are_one_member(studio):
    studio.channel("red", "alice", "00u1")
    alice, bob, sso = studio.person("alice"), studio.hire("bob"), studio.person("00u1")
    ours, own = alice.sending(channel="red").new_thread(), alice.new_thread()
    assert (sso.threads(), bob.threads()) == ({ours}, set())

    studio.gateway.root("users/bob/link", subject="00u1")
    alice.share(own, user="bob")
    assert sso.threads() == bob.threads() == alice.sending(channel="red").threads() == {ours, own}

    studio.gateway.root("tenants/acme/channels/red", "PUT", remove=["bob"])
    assert sso.threads() == bob.threads() == {own}


def test_a_thread_stays_in_its_channel_whatever_the_header_says(studio):
    alice = studio.person("alice")
    studio.channel("red", "alice")
    studio.channel("blue", "alice")
    thread, blue = alice.sending(channel="red").new_thread(), alice.sending(channel="blue")
    studio.kernel.reset()

    assert refusal(blue.load(thread)) == refusal(blue.edit(thread)) == WRONG
    assert blue.threads() == set()
    for name in ("", "Red", "none"):
        assert refusal(alice.sending(channel=name).load(thread)) == NOT_IN
    assert studio.kernel.seen == []
    copy = done(alice.call("POST", f"/threads/{thread}/copy"))["thread_id"]
    assert done(alice.own(f"resources/thread/{copy}"))["channel"] == "red"


def test_a_bots_credential_gains_nothing_by_leaving_the_header_out(open_studio, issuer):
    bots = {"require_channel": True}
    studio = open_studio(auth={"proxy": bots, "jwt": [issuer.settings(**bots)]})
    alice = studio.hire("alice")
    studio.channel("red", "alice", "bob")
    own, ours = alice.new_thread(), alice.sending(channel="red").new_thread()

    for bot in (
        studio.token("alice", "bot", **bots),
        studio.person("alice"),
        Person(studio.gateway, bearer(issuer.token("alice"))),
    ):
        studio.kernel.reset()
        for response in (bot.load(own), bot.search_store(), bot.put("x")):
            assert refusal(response) == (403, "CHANNEL_REQUIRED")
        assert refusal(bot.own("resources")) == (403, "NOT_IN_PRIVATE")
        assert studio.kernel.seen == []
        assert bot.load(ours).is_success
        assert bot.sending(channel="red").threads() == {ours}

    rotated = studio.gateway.root("users/alice/rotate-token", label="bot")["token"]
    assert refusal(Person(studio.gateway, bearer(rotated)).load(own)) == (403, "CHANNEL_REQUIRED")


@pytest.mark.usefixtures("state_url")
def test_a_message_belongs_to_the_channel_that_it_was_first_seen_in(studio, background):
    for tenant in ("acme", "globex"):
        studio.channel("red", "alice", tenant=tenant)
        studio.channel("blue", "alice", tenant=tenant)
    said = studio.person("alice").sending(message="m-1")
    first = said.sending(channel="red").put("x")
    assert (first.status_code, studio.record_of(first)["message_id"]) == (204, "m-1")

    studio.kernel.reset()
    for elsewhere in (said, said.sending(channel="blue")):
        assert refusal(elsewhere.search_store()) == refusal(elsewhere.put("y")) == WRONG
    assert refusal(said.own("resources")) == (403, "NOT_IN_PRIVATE")
    assert refusal(said.sending(channel="red", message="m" * 513).put("y")) == (400, "BAD_HEADER")
    assert studio.kernel.seen == []
    assert said.sending(channel="red").notes() == {"x"}
    assert studio.person("alice", "globex").sending(message="m-1", channel="blue").notes() == set()

    racers = [said.sending(message="m-2", channel=name) for name in ("red", "blue") * 3]
    statuses = [each.result().status_code for each in [background(r.search_store) for r in racers]]
    assert statuses in ([200, 403] * 3, [403, 200] * 3)
