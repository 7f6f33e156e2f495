"""`memwarden adopt` where every user has a personal space."""

from dataclasses import replace

import pytest

from tests.support.moving import Operator, old_space, writes
from tests.support.servers import edited, reply

pytestmark = pytest.mark.slow

ADD = "/v3/conversation/add"


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


@pytest.fixture
def personal(deploy, office):
    """The diary is emptied, or its message would be copied along with each test's own."""
    office.call("chat-memory/clear", "alice", memory_ids=[office.diary.id])
    return lambda **upstream: deploy(
        upstreams={"core": {"profile": "tencentdb-personal", **upstream}},
        tenants={"acme": {"lookup_key": None, "admin_key": None}},
    )


def history(call, space, **fields):
    messages = []
    while page := call(space.ids | fields | {"limit": 100, "offset": len(messages)})["messages"]:
        messages += page
    kept = ("session_id", "task_id", "role", "content", "timestamp")
    return [[message[field] for field in kept] for message in messages]


def seen_by(gateway, user, space, **fields):
    return history(lambda body: gateway.call(user, "conversation/query", body), space, **fields)


def stored(office, user, space):
    space = replace(space, owner=user)
    return history(lambda body: office.call("conversation/query", **body), space)


@pytest.mark.parametrize("separate_sessions", [True, False])
def test_each_writer_gets_their_own_messages_as_they_were(
    personal, operator, office, kernel, separate_sessions
):
    gateway = personal(separate_sessions=separate_sessions)
    space = old_space(office, "alice", "bob")
    for turn in range(3):
        messages = [
            {"role": ("user", "assistant")[n % 2], "content": f"line {n % 7}"}
            | {
                "timestamp": f"2020-01-0{turn + 1}T00:00:{n:02}Z",
                "recorded_at": "2021-01-01T00:00:00Z",
            }
            for n in range(60)
        ]
        where = {"session_id": f"chat-{turn % 2}", "task_id": "t1"}
        office.call("conversation/add", **space.ids, **where, messages=messages)
    before = {user: stored(office, user, space) for user in ("alice", "bob")}
    assert seen_by(gateway, "alice", space) == []

    assert "would copy 182 message(s)" in operator.run("adopt", "--copy", "--dry-run").stdout
    assert not kernel.sent(ADD)
    kernel.reset()
    assert "copied 182 message(s)" in operator.run("adopt", "--copy").stdout
    assert set(writes(kernel)) == {ADD, "/v3/conversation/query"}
    assert all(each.body["agent_id"].startswith("personal-") for each in kernel.sent(ADD))

    for user, messages in before.items():
        assert seen_by(gateway, user, space) == messages == stored(office, user, space)
    assert len(seen_by(gateway, "alice", space, session_id="chat-0")) == 120
    assert seen_by(gateway, "carol", space) == []
    assert (
        "from bob"
        not in gateway.post("alice", "scenario/read", space.ids | {"path": "notes.md"}).text
    )

    kernel.reset()
    assert operator.run("adopt", "--copy").stdout.endswith("nothing to change\n")
    assert not kernel.sent(ADD)


def test_a_copy_that_was_cut_short_is_finished_by_the_next(personal, operator, office, kernel):
    gateway, space = personal(), old_space(office, "alice", "bob")
    office.say(space, "more", session_id="later")

    async def only_once(exchange):
        is_first = len(kernel.sent(ADD)) == 1
        return await exchange.real() if is_first else reply({"code": 503}, 503)

    kernel.script(ADD, only_once)
    result = operator.run("adopt", "--copy")
    assert (result.exit_code, "run this again" in result.stderr) == (1, True)
    kernel.reset()
    assert "copied 2 message(s)" in operator.run("adopt", "--copy").stdout
    assert seen_by(gateway, "alice", space) == stored(office, "alice", space)


def test_a_message_that_is_too_long_now_is_copied_in_pieces(personal, operator, office, kernel):
    gateway, space, long = personal(), old_space(office, "alice"), "🍑" * 5000

    def lengthen(envelope):
        for message in envelope["data"]["messages"]:
            message["content"] = long if message["agent_id"] == space.agent else message["content"]

    kernel.script("/v3/conversation/query", edited(lengthen))
    assert "copied 2 message(s)" in operator.run("adopt", "--copy").stdout
    assert "".join(message[3] for message in seen_by(gateway, "alice", space)) == long


def test_by_writer_adopts_what_it_can_and_copies_the_rest(personal, operator, office):
    gateway = personal()
    own, blended = old_space(office, "alice"), old_space(office, "alice", "default")
    report = operator.json("adopt", "--by-writer", "--copy")
    copies = [(each["id"][1], each["writer"], each["cause"]) for each in report["copies"]]
    assert copies == [
        (blended.agent, "alice", None),
        (blended.agent, "default", "they were written without a user id"),
    ]
    assert own.marker in gateway.post("alice", "core/read", own.ids).text
    assert own.marker not in gateway.post("bob", "core/read", own.ids).text
    assert seen_by(gateway, "alice", blended) == stored(office, "alice", blended)
    assert operator.json("adopt", "--by-writer", "--copy")["applied"] is False


def test_adopting_warns_of_the_personal_space_that_it_hides(personal, operator, office):
    gateway, space = personal(), old_space(office, "alice")
    gateway.call("alice", ADD, space.ids | {"messages": [{"role": "user", "content": "new"}]})
    assert "this hides the 1 message(s)" in operator.run("adopt", "--by-writer").stdout


def test_sessions_that_were_begun_in_an_adopted_memory_keep_their_ids(personal, operator, office):
    gateway, space = personal(), old_space(office, "alice")
    owners = f"kind,team,agent,owner\nmemory,{space.team},{space.agent},alice\n"
    assert operator.load(owners).exit_code == 0
    said = {"session_id": "main", "messages": [{"role": "user", "content": "since then"}]}
    gateway.call("alice", ADD, space.ids | said)
    assert operator.load(owners, "--release").exit_code == 0
    assert operator.run("adopt", "--copy").exit_code == 0
    assert [row[3] for row in seen_by(gateway, "alice", space, session_id="main")] == ["since then"]
