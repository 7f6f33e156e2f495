"""Channels over a kernel that keeps its own owners."""

import pytest

from tests.support.gateway import bearer, refusal, signed_in
from tests.support.studio import Person, done

RED, NOT_SHOWABLE = {"x-memory-channel": "red"}, (403, "NOT_SHOWABLE")


@pytest.fixture
def members(gateway):
    def set_members(*names):
        gateway.root("tenants/acme/channels/red", "PUT", members=names)

    set_members("alice", "bob")
    return set_members


@pytest.mark.usefixtures("members")
def test_a_private_memory_is_refused_in_a_channel_however_warm_the_cache(gateway, office, kernel):
    diary = office.diary
    for route in ("core/read", "conversation/query"):
        alone = [gateway.post("alice", route, diary.ids) for _ in range(2)][-1]
        assert (alone.headers["x-memwarden-cache"], diary.marker in alone.text) == ("hit", True)
        kernel.reset()
        assert refusal(gateway.post("alice", route, diary.ids, RED)) == NOT_SHOWABLE
        assert kernel.forwarded == []


def test_a_teams_memory_is_shown_only_while_every_member_is_in_the_team(gateway, office, members):
    memory = office.new_memory("alice", visibility="team")

    def read():
        return gateway.post("bob", "core/read", memory.ids, RED)

    assert memory.marker in read().text
    assert read().headers["x-memwarden-cache"] == "hit"
    for outsider in ("dave", "unknown to the kernel"):
        members("alice", "bob", outsider)
        assert refusal(read()) == NOT_SHOWABLE
    members("alice", "bob", "carol")
    assert memory.marker in read().text
    gateway.call("alice", "meta/asset/update", {"asset_id": memory.id, "visibility": "private"})
    assert refusal(gateway.post("alice", "core/read", memory.ids, RED)) == NOT_SHOWABLE


@pytest.mark.usefixtures("members")
def test_lists_lose_what_only_the_asker_may_see(gateway, office):
    shared = office.new_memory("alice", visibility="team")
    office.call("meta/agent/update", "alice", agent_id=shared.agent, prompt="her own prompt")
    team = {"team_id": office.team}

    def assets(headers):
        page = gateway.post("alice", "meta/asset/list", team, headers).json()["data"]
        return {each["asset_id"] for each in page["items"]}, page["total"]

    alone, _ = assets({})
    assert alone >= {office.diary.id, shared.id}
    assert assets(RED) == ({shared.id}, 1)
    assert {each["id"] for each in gateway.audit()[-1]["stripped"]} >= alone - {shared.id}
    for route, body in (("meta/agent/list", team), ("meta/agent/get", {"agent_id": shared.agent})):
        assert "her own prompt" in gateway.post("alice", route, body).text
        in_red = gateway.post("alice", route, body, RED)
        assert (shared.agent in in_red.text, "her own prompt" in in_red.text) == (True, False)
    bindings = gateway.post("alice", "meta/agent-fixed-asset/list", {"agent_id": shared.agent}, RED)
    assert refusal(bindings) == NOT_SHOWABLE


@pytest.mark.usefixtures("members")
def test_a_write_needs_a_promotion_which_writes_once(gateway, office, kernel):
    diary, alice = office.diary, Person(gateway, signed_in("alice"))
    said = diary.ids | {"messages": [{"role": "user", "content": "likes tea"}]}
    assert "likes tea" not in gateway.post("alice", "conversation/query", diary.ids).text
    kernel.reset()

    for route, body in (
        ("conversation/add", said),
        ("chat-memory/clear", {"memory_ids": [diary.id]}),
        ("meta/asset/update", {"asset_id": diary.id, "visibility": "team"}),
    ):
        assert refusal(gateway.post("alice", route, body, RED)) == (403, "PROMOTION_REQUIRED")
    asking = RED | {"x-memory-promote": "true"}
    assert refusal(gateway.post("bob", "conversation/add", said, asking))[1] == "NOT_ASSET_OWNER"
    held = gateway.post("alice", "conversation/add", said, asking)
    # The kernel's clients take `code: 0` for success.
    assert (held.status_code, "code" in held.json(), kernel.forwarded) == (202, False, [])

    assert done(alice.decide(held.json()["id"]))["status"] == "confirmed"
    assert refusal(alice.decide(held.json()["id"])) == (409, "ALREADY_DECIDED")
    assert len(kernel.sent("/v3/conversation/add")) == 1
    assert gateway.post("alice", "conversation/query", diary.ids).text.count("likes tea") == 1


def test_whoever_takes_over_a_kernel_user_gets_no_promotion_of_its_last_holder(
    with_users, office, kernel
):
    gateway = with_users()
    ann, heir = (Person(gateway, gateway.add_user(name)) for name in ("ann", "heir"))
    gateway.root("users/ann/link", kernel_user="alice")
    gateway.root("tenants/acme/channels/red", "PUT", members=["ann", "bob"])
    said = office.diary.ids | {"messages": [{"role": "user", "content": "said in the room"}]}
    asking = RED | {"x-memory-promote": "true"}
    id = gateway.post(ann.headers, "conversation/add", said, asking).json()["id"]
    assert "said in the room" in ann.own("promotions").text

    gateway.root("users/ann/unlink", tenant="acme")
    gateway.root("users/heir/link", kernel_user="alice")
    assert done(heir.own("promotions"))["promotions"] == []
    assert refusal(heir.own(f"promotions/{id}")) == refusal(heir.decide(id)) == (404, "NOT_FOUND")
    assert kernel.sent("/v3/conversation/add") == []


def test_a_write_is_held_only_if_all_of_it_could_be_made(with_users, office, kernel):
    """Or a token that is tied to one agent could have its user confirm a write to another."""
    gateway = with_users()
    alice = gateway.add_user("alice")
    gateway.root("tenants/acme/channels/red", "PUT", members=["alice", "bob"])
    diary, second, his = office.diary, office.new_memory("alice"), office.new_memory("bob")
    tied = bearer(gateway.root("users/alice/tokens", label="t", agent=diary.agent)["token"])

    def ask(who, *memories):
        body = {"memory_ids": [each.id for each in memories]}
        return gateway.post(who, "chat-memory/clear", body, RED | {"x-memory-promote": "true"})

    assert refusal(ask(tied, diary, second)) == (403, "OTHER_AGENT")
    assert refusal(ask(alice, diary, his)) == (403, "NOT_ASSET_OWNER")
    assert [ask(tied, diary).status_code, ask(alice, diary, second).status_code] == [202, 202]
    assert len(done(Person(gateway, alice).own("promotions"))["promotions"]) == 2
    assert kernel.sent("/v3/chat-memory/clear") == []


@pytest.mark.parametrize("field", ["granted_by_key", "user_key"])
@pytest.mark.parametrize("kind", ["kernel key", "token"])
def test_a_held_write_keeps_no_credential(with_users, office, kernel, kind, field):
    """Or a read-only token could read a full one out of it. The route ignores `user_key`."""
    gateway = with_users(auth={"kernel_key": {}})
    alice = gateway.add_user("alice")
    reader = bearer(gateway.root("users/alice/tokens", label="r", read_only=True)["token"])
    gateway.root("tenants/acme/channels/red", "PUT", members=["alice", "bob"])
    token = gateway.root("users/alice/tokens", label="bot")["token"]
    key = token if kind == "token" else office.keys["alice"]
    author = {"x-tdai-user-key": key, "x-tdai-service-id": office.service}
    grant = {"subject_type": "user", "subject_id": "bob", "permission": "read"}
    grant |= {"asset_id": office.diary.id, field: key}

    held = gateway.post(author, "meta/acl/grant", grant, RED | {"x-memory-promote": "true"})

    listed = Person(gateway, reader).own("promotions").text
    assert (office.diary.id in listed, key in listed, key in held.text) == (True, False, False)
    assert done(Person(gateway, alice).decide(held.json()["id"]))["status"] == "confirmed"
    (sent,) = kernel.sent("/v3/meta/acl/grant")
    assert (sent.body["granted_by"], field in sent.body) == ("alice", False)


@pytest.mark.parametrize(("visibility", "stranger"), [("team", "dave"), ("agent", "carol")])
def test_one_members_teams_and_agents_are_not_taken_for_the_nexts(
    gateway, office, members, kernel, visibility, stranger
):
    """Nothing is cached yet, so one request looks up Bob's standing and then the stranger's."""
    memory = office.new_memory("alice", visibility=visibility)
    office.bind(office.new_agent("bob"), memory)
    members("alice", "bob", stranger)
    kernel.reset()
    in_channel = gateway.post("alice", "core/read", memory.ids, RED)
    alone = gateway.post(stranger, "core/read", memory.ids)
    assert (refusal(in_channel), refusal(alone)) == (NOT_SHOWABLE, (403, "ASSET_NOT_ACCESSIBLE"))
    assert kernel.sent("/v3/core/read") == []
    members("alice", "bob")
    assert memory.marker in gateway.post("alice", "core/read", memory.ids, RED).text
