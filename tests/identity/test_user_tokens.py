"""Tokens that the gateway issues: their life, and their limits."""

import time
from hashlib import sha256

import pytest
from sqlalchemy import select

from memwarden import ConfigError
from memwarden.state.schema import metadata, tokens
from tests.support.gateway import bearer, refusal, signed_in
from tests.support.servers import eventually
from tests.support.settings import PEPPER
from tests.support.state import connected

INVALID = (401, "BAD_CREDENTIAL")
SET = "meta/agent-fixed-asset/set"


@pytest.fixture
def gateway(with_users):
    return with_users()


@pytest.fixture
def alice(gateway):
    return gateway.add_user("alice")


def further(gateway, label="further", **limits):
    return bearer(gateway.root("users/alice/tokens", label=label, **limits)["token"])


def test_a_token_is_its_user_whatever_the_headers_say(gateway, ask, kernel, alice):
    assert ask(gateway, alice) == "delivered"
    assert "mwu_" not in str(kernel.seen)
    assert ask(gateway, signed_in("alice") | gateway.add_user("bob")) == (
        403,
        "ASSET_NOT_ACCESSIBLE",
    )
    for near_miss in (alice["Authorization"][:-1], alice["Authorization"] + "x", "Bearer mwu_"):
        assert ask(gateway, {"Authorization": near_miss}) == INVALID


def test_only_the_peppered_hash_is_stored_and_nothing_shows_it(gateway, state_url, ask, alice):
    token = alice["Authorization"].removeprefix("Bearer ")
    digest = sha256(f"{token}:{PEPPER}".encode()).hexdigest()
    ask(gateway, alice)

    with connected(state_url) as db:
        assert db.scalars(select(tokens.c.hash)).all() == [digest]
        stored = str([db.execute(select(table)).all() for table in metadata.tables.values()])
    shown = str(gateway.root("users", "GET")) + gateway.whoami(alice).text + str(gateway.audit())
    assert token not in stored + shown
    assert PEPPER not in stored
    assert digest not in shown
    assert ask(gateway, bearer(f"mwu_{digest}")) == INVALID


def test_expiry_stops_every_token_and_revival_brings_the_same_ones_back(gateway, ask, alice):
    both = [alice, further(gateway)]
    assert [ask(gateway, each) for each in both] == ["delivered"] * 2

    first = gateway.root("users/alice/expire")["user"]
    assert [ask(gateway, each) for each in both] == [INVALID] * 2
    assert ask(gateway, signed_in("alice")) == "delivered"
    assert gateway.root("users/alice/expire")["user"] == first

    gateway.root("users/alice/revive")
    assert [ask(gateway, each) for each in both] == ["delivered"] * 2


def test_one_label_is_expired_or_removed_alone(gateway, ask, alice):
    laptop = further(gateway, "laptop")
    gateway.root("users/alice/expire", label="laptop")
    assert (ask(gateway, laptop), ask(gateway, alice)) == (INVALID, "delivered")

    gateway.root("users/alice/tokens/laptop", "DELETE")
    gateway.root("users/alice/revive")
    assert (ask(gateway, laptop), ask(gateway, alice)) == (INVALID, "delivered")


def test_revival_leaves_a_token_that_was_stopped_earlier(gateway, ask, alice):
    stolen = further(gateway, "stolen")
    gateway.root("users/alice/expire", label="stolen")
    gateway.root("users/alice/expire")
    gateway.root("users/alice/revive")
    assert (ask(gateway, stolen), ask(gateway, alice)) == (INVALID, "delivered")


def test_rotation_ends_the_old_token_and_revives_no_other(gateway, ask, alice):
    laptop = further(gateway, "laptop")
    assert ask(gateway, alice) == "delivered"
    gateway.root("users/alice/expire")

    new = bearer(gateway.root("users/alice/rotate-token")["token"])

    assert [ask(gateway, each) for each in (new, alice, laptop)] == ["delivered", INVALID, INVALID]
    gateway.root("users/alice/revive")
    assert ask(gateway, alice) == INVALID


def test_rotation_keeps_a_tokens_limits(gateway, alice):
    further(gateway, "ci", read_only=True, agent="agt-1", tenant="acme", lifetime=3600)
    rotated = gateway.root("users/alice/rotate-token", label="ci")["user"]["tokens"][0]
    assert (rotated["read_only"], rotated["agent"], rotated["tenant"]) == (True, "agt-1", "acme")
    assert rotated["expires_at"] > rotated["created_at"]


def test_a_token_in_constant_use_ends_with_its_lifetime(gateway, ask, alice):
    brief = further(gateway, lifetime=1)
    issued_by = time.time()

    def refused():
        asked_at, outcome = time.time(), ask(gateway, brief)
        assert outcome == INVALID or asked_at < issued_by + 1
        return outcome == INVALID

    eventually(refused)
    gateway.root("users/alice/revive")
    assert (ask(gateway, brief), ask(gateway, alice)) == (INVALID, "delivered")


def test_a_read_only_token_changes_nothing(gateway, office, kernel, ask, alice):
    diary, reader = office.diary, further(gateway, read_only=True)
    body = diary.ids | {"content": "x", "path": "notes.md", "memory_ids": [diary.id]}
    body |= {"asset_id": diary.id, "visibility": "team", "bindings": []}
    assert ask(gateway, reader) == "delivered"
    kernel.reset()

    for route in ("core/write", "scenario/rm", "chat-memory/clear", "meta/asset/update", SET):
        assert refusal(gateway.post(reader, route, body)) == (403, "READ_ONLY")
    assert kernel.seen == []
    assert gateway.post(alice, "core/write", body).is_success


def test_a_read_only_token_leaves_no_trace_of_use(gateway, office, kernel, alice):
    body = {"agent_id": office.diary.agent, "touch_usage": True}
    for token in (alice, further(gateway, read_only=True)):
        gateway.call(token, "meta/agent-fixed-asset/list-with-detail", body)
    assert [each.body.get("touch_usage") for each in kernel.forwarded] == [True, None]


class TestATokenTiedToOneAgent:
    @pytest.fixture
    def helper(self, office):
        return office.new_memory("alice")

    @pytest.fixture
    def tied(self, gateway, alice, helper):
        return further(gateway, agent=helper.agent)

    def test_has_that_memory_and_no_other_even_from_a_warm_cache(
        self, gateway, office, kernel, alice, helper, tied
    ):
        shared = office.new_memory("bob", visibility="team")
        office.bind(office.diary, shared)
        for memory in (office.diary, shared):
            gateway.call(alice, "core/read", memory.ids)
        kernel.reset()

        for memory in (office.diary, shared):
            for route in ("core/read", "core/write"):
                response = gateway.post(tied, route, memory.ids | {"content": "x"})
                assert refusal(response) == (403, "OTHER_AGENT")
        batch = {"memory_ids": [helper.id, office.diary.id]}
        assert refusal(gateway.post(tied, "chat-memory/clear", batch)) == (403, "OTHER_AGENT")
        assert not [each for each in kernel.seen if "/meta/" not in each.path]

        gateway.call(tied, "core/write", helper.ids | {"content": "mine"})
        assert gateway.call(tied, "core/read", helper.ids)["content"] == "mine"
        assert gateway.audit()[-1]["agent"] == helper.agent

    def test_reads_what_that_agent_has_borrowed(self, gateway, office, helper, tied):
        lent = office.new_memory("bob", visibility="agent")
        office.bind(helper, lent, office.diary)
        for memory in (lent, office.diary):
            assert memory.marker in gateway.post(tied, "core/read", memory.ids).text
            assert (
                gateway.post(tied, "core/write", memory.ids | {"content": "x"}).status_code == 403
            )

    def test_lists_its_own_bindings_and_cannot_widen_them(
        self, gateway, office, kernel, helper, tied
    ):
        def bindings_of(memory):
            return gateway.post(tied, "meta/agent-fixed-asset/list", {"agent_id": memory.agent})

        widen = {"agent_id": helper.agent, "bindings": [office.diary.binding]}
        share = {"asset_id": helper.id, "visibility": "team"}
        assert refusal(gateway.post(tied, SET, widen)) == (403, "OTHER_AGENT")
        assert refusal(gateway.post(tied, "meta/asset/update", share)) == (403, "OTHER_AGENT")
        assert refusal(bindings_of(office.diary)) == (403, "OTHER_AGENT")
        assert kernel.forwarded == []
        assert helper.id in bindings_of(helper).text

    def test_gains_nothing_from_being_tied_to_anothers_agent(self, gateway, office, alice):
        bobs = office.new_memory("bob")
        response = gateway.post(further(gateway, agent=bobs.agent), "core/read", bobs.ids)
        assert refusal(response) == (403, "ASSET_NOT_ACCESSIBLE")


@pytest.mark.parametrize(("pepper", "cause"), [("another", "has changed"), (None, "is not set")])
def test_a_changed_pepper_is_reported_at_start(with_users, ask, pepper, cause):
    with_users(auth={"token_pepper": "fine while there are no tokens"})
    alice = with_users().add_user("alice")
    with pytest.raises(ConfigError, match=f"auth.token_pepper: {cause}, so 1 stored token"):
        with_users(auth={"token_pepper": pepper})
    assert ask(with_users(), alice) == "delivered"
