"""With `separate_sessions`, no two memories share a session id inside the kernel."""

import pytest

from tests.support.gateway import refusal
from tests.support.moving import Operator, old_space

ADD, LOG = "/v3/conversation/add", "memory-generation-log/get"


@pytest.fixture
def gateway(deploy):
    return deploy(upstreams={"core": {"separate_sessions": True}})


def say(gateway, memory, text, **session):
    body = memory.ids | session | {"messages": [{"role": "user", "content": text}]}
    return gateway.post(memory.owner, ADD, body)


def history(gateway, memory, reader=None, **fields):
    data = gateway.call(reader or memory.owner, "conversation/query", memory.ids | fields)
    return sorted((each["session_id"], each["content"]) for each in data["messages"])


@pytest.mark.parametrize(
    ("session", "seen_as"), [({"session_id": "main"}, "main"), ({}, "default")]
)
def test_equal_ids_reach_the_kernel_apart(gateway, office, kernel, session, seen_as):
    hers, his = office.new_agent("alice"), office.new_agent("dave", office.other_team)
    for memory in (hers, his):
        say(gateway, memory, memory.owner, **session)

    assert [each.body["session_id"] for each in kernel.sent(ADD)] == [
        f"{seen_as}@{hers.agent}",
        f"{seen_as}@{his.agent}",
    ]
    for memory in (hers, his):
        assert history(gateway, memory, session_id=seen_as) == [(seen_as, memory.owner)]


def test_another_persons_marked_id_cannot_be_forged(gateway, office, kernel):
    his, forged = office.new_agent("bob"), f"main@{office.diary.agent}"
    say(gateway, his, "text", session_id=forged)
    assert kernel.sent(ADD)[0].body["session_id"] == f"{forged}@{his.agent}"
    assert history(gateway, his) == [(forged, "text")]


def test_every_route_that_takes_a_session_still_picks_it(gateway, office):
    memory = office.new_agent("alice")
    office.share(memory, "team")
    for session in "abcd":
        say(gateway, memory, f"note {session}", session_id=session)
    picked = memory.ids | {"session_id": "a"}

    assert history(gateway, memory, "bob", session_id="a") == [("a", "note a")]
    assert len(history(gateway, memory, session_id="")) == 4
    assert gateway.call("alice", "conversation/count", picked) == {"total": 1}
    assert (
        len(gateway.call("alice", "conversation/search", picked | {"query": "note"})["messages"])
        == 1
    )
    gateway.call("alice", "conversation/delete", picked | {"session_ids": [" b ", "c", " "]})
    assert history(gateway, memory) == [("d", "note d")]
    assert gateway.audit()[-2]["thread"] == "a"


def test_older_messages_are_read_and_deleted_but_not_by_session(gateway, office):
    diary = office.diary
    assert history(gateway, diary) == [("default", diary.marker)]
    assert history(gateway, diary, session_id="default") == []

    ids = [
        each["id"] for each in gateway.call("alice", "conversation/query", diary.ids)["messages"]
    ]
    gateway.call("alice", "conversation/delete", diary.ids | {"message_ids": ids})
    assert history(gateway, diary) == []


@pytest.mark.parametrize("session", [None, 7, ["main"]])
def test_an_id_that_cannot_be_marked_is_not_sent(gateway, office, kernel, session):
    assert refusal(say(gateway, office.diary, "text", session_id=session)) == (400, "BAD_FIELD")
    assert kernel.forwarded == []


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["tencentdb", "tencentdb-personal"])
def test_adopted_memories_with_one_agent_id_are_apart_too(
    deploy, office, kernel, tmp_path, profile
):
    """Their clients chose the agent's id, so it is unique only in its team."""
    gateway = deploy(upstreams={"core": {"separate_sessions": True, "profile": profile}})
    spaces = [old_space(office, owner, agent="bot") for owner in ("alice", "dave")]
    rows = "".join(f"memory,{each.team},{each.agent},{each.owner}\n" for each in spaces)
    assert Operator(tmp_path).load(f"kind,team,agent,owner\n{rows}").exit_code == 0

    for space in spaces:
        say(gateway, space, space.owner, session_id="main")
        assert history(gateway, space, session_id="main") == [("main", space.owner)]
    hers, his = (each.body["session_id"] for each in kernel.sent(ADD))
    assert hers != his


def test_a_generation_log_names_the_session_as_its_client_did(gateway, office):
    memory = office.new_agent("alice")
    say(gateway, memory, "likes tea", session_id="main")
    fact = {"memory_id": office.call("atomic/query", **memory.ids)["items"][0]["id"], "layer": "l1"}
    assert office.call(LOG, **fact)["session_id"] == f"main@{memory.agent}"
    assert gateway.call("alice", LOG, fact)["session_id"] == "main"
    assert gateway.post("bob", LOG, fact).status_code == 404
