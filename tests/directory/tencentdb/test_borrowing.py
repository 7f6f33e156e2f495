"""Borrowing past the 20 agents and 20 bindings at which the Panel stops reading."""

import pytest

from tests.directory.tencentdb.support import BLOCKS
from tests.support.gateway import refusal

SET = "/v3/meta/agent-fixed-asset/set"
KNOWLEDGE = "/api/v1/knowledge"
BORROWED = ("chat_memory", 50)


@pytest.fixture
def helper(office):
    return office.new_agent("bob")


@pytest.fixture
def rebind(gateway, helper):
    return lambda route, **body: gateway.post("bob", f"{BLOCKS}/{route}", helper.ids | body)


def test_every_other_binding_survives(office, helper, rebind):
    first, second, third = (office.new_memory("alice", visibility="team") for _ in range(3))
    office.bind_wikis(helper, 25)
    before = office.bindings_of(helper)
    for route, body, borrowed in (
        ("allocate", {"block_id": first.id}, [first]),
        ("allocate", {"block_id": second.id}, [first, second]),
        ("unbind", {"block_id": first.id}, [second]),
        ("set-agent-fixed", {"block_ids": [helper.id, first.id, third.id]}, [first, third]),
        ("set-agent-fixed", {"block_ids": []}, []),
    ):
        assert rebind(route, **body).json()["code"] == 0
        assert office.bindings_of(helper) == before | {each.id: BORROWED for each in borrowed}


def test_what_may_not_be_bound_changes_nothing(office, kernel, helper, rebind):
    first, second, third = (office.new_memory("alice", visibility="team") for _ in range(3))
    office.bind_wikis(helper, 25, first, second)
    office.register("bob", "his-wiki", asset_type="llm_wiki")
    for route, block, reason in (
        ("allocate", third.id, "IMPORT_LIMIT_EXCEEDED"),
        ("allocate", first.id, "ALREADY_BOUND"),
        ("allocate", office.diary.id, "ASSET_NOT_SHARED"),
        ("allocate", "nothing", "BLOCK_NOT_FOUND"),
        ("allocate", "his-wiki", "NOT_CHAT_MEMORY"),
        ("set-agent-fixed", office.diary.id, "ASSET_NOT_SHARED"),
        ("set-agent-fixed", "his-wiki", "NOT_CHAT_MEMORY"),
        ("unbind", third.id, "BINDING_NOT_FOUND"),
        ("unbind", helper.id, "CANNOT_UNBIND_SELF_CHAT_MEMORY"),
    ):
        assert refusal(rebind(route, block_id=block, block_ids=[block]))[1] == reason, route
    assert kernel.sent(SET) == []


def test_a_stale_binding_does_not_block_the_next(office, helper, rebind):
    stale, lent = (office.new_memory("alice", visibility="team") for _ in range(2))
    office.bind(helper, stale)
    office.share(stale, "private")
    assert rebind("allocate", block_id=lent.id).json()["code"] == 0
    assert office.bound_to(helper) == {helper.id, lent.id}


@pytest.mark.parametrize("visibility", ["restricted", "task"])
def test_ones_own_unbindable_asset_does_not_block_unbinding(office, helper, rebind, visibility):
    """The kernel refuses any set that holds such an asset. Only to unbind is it let go."""
    first, second = (office.new_memory("alice", visibility="team") for _ in range(2))
    office.bind(helper, first)
    skill = office.new_skill(helper)
    office.call("meta/asset/update", "bob", asset_id=skill.id, visibility=visibility)
    assert rebind("allocate", block_id=second.id).status_code == 409
    assert office.bound_to(helper) == {helper.id, first.id, skill.id}
    assert rebind("unbind", block_id=first.id).json()["code"] == 0
    assert office.bound_to(helper) == {helper.id}


@pytest.mark.slow
def test_500_agents_and_200_bindings(gateway, office, helper, rebind, readers):
    office.share(office.diary, "agent")
    office.bind_wikis(helper, 198, office.diary)
    for number in range(500):
        office.new_agent("bob" if number % 2 else "carol")
    before, things = office.bindings_of(helper), list(map(office.new_thing, ("memory", "block")))
    assert len(before) == 200
    for route, expected in (("unbind", ["alice"]), ("allocate", ["alice", "bob"])):
        assert rebind(route, block_id=office.diary.id).json()["code"] == 0
        assert [readers(gateway, thing) for thing in things] == [expected] * 2
    assert office.bindings_of(helper) == before


def test_knowledge_is_bound_and_unbound_without_losing_the_rest(gateway, office, helper):
    wiki = office.new_knowledge("alice")
    office.bind_wikis(helper, 25)
    before, body = office.bindings_of(helper), helper.ids | {"knowledge_id": wiki.id}
    share = {"knowledge_id": wiki.id, "visibility": "team"}
    allocate, unbind = (f"{KNOWLEDGE}/{route}" for route in ("allocate", "unbind"))
    assert refusal(gateway.post("bob", allocate, body)) == (403, "ASSET_NOT_SHARED")
    gateway.call("alice", f"{KNOWLEDGE}/set-visibility", share)
    assert gateway.call("bob", allocate, body)["allocated"]
    assert office.bindings_of(helper) == before | {wiki.id: ("llm_wiki", 50)}
    assert gateway.call("bob", unbind, body)["unbound"]
    assert office.bindings_of(helper) == before


def test_only_knowledge_is_bound_as_knowledge(gateway, office, kernel, helper):
    shared = office.new_memory("alice", visibility="team")
    for memory, reason in ((shared, "NOT_KNOWLEDGE_ASSET"), (office.diary, "ASSET_NOT_SHARED")):
        body = helper.ids | {"knowledge_id": memory.id}
        assert refusal(gateway.post("bob", f"{KNOWLEDGE}/allocate", body))[1] == reason
    assert kernel.sent(SET) == []


def test_knowledge_that_has_become_private_is_listed_by_id(gateway, office, helper, bare):
    wiki = office.new_knowledge("alice")
    office.call("meta/asset/update", "alice", asset_id=wiki.id, visibility="team")
    office.bind(helper, wiki)
    asked = f"{KNOWLEDGE}/agent-fixed", {"agent_id": helper.agent}
    assert wiki.marker in gateway.post("bob", *asked).text
    private = {"knowledge_id": wiki.id, "visibility": "private"}
    gateway.call("alice", f"{KNOWLEDGE}/set-visibility", private)
    assert wiki.marker in bare("bob", *asked).text
    stub = {"knowledge_id": wiki.id, "asset_type": "llm_wiki", "agent_id": helper.agent}
    assert gateway.call("bob", *asked)["items"] == [stub]


def test_an_agent_that_came_with_too_many_is_cut_down_in_one_step(office, helper, rebind):
    lent = [office.new_memory("alice", visibility="team") for _ in range(4)]
    office.bind(helper, *lent)
    assert refusal(rebind("unbind", block_id=lent[0].id)) == (400, "IMPORT_LIMIT_EXCEEDED")
    assert rebind("set-agent-fixed", block_ids=[each.id for each in lent[2:]]).status_code == 200
    assert office.bindings_of(helper).keys() == {helper.id, lent[2].id, lent[3].id}
