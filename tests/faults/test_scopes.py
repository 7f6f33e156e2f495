"""Ways in which memory servers have mixed up their users."""

import json
import re
from urllib.parse import parse_qs

import pytest

from tests.support.gateway import on_the_wire, signed_in
from tests.support.servers import reply
from tests.support.settings import PROXY_TOKEN

PROFILE = """
format = 1

[[route]]
match = ["POST /search"]
action = "read"
accept = ["body.text", "header.x-topic"]
pin = { "query.user" = "actor.user", "body.user" = "actor.user", "header.x-user" = "actor.user" }
returns = ["body.text"]
cache = true
"""
ALICE, BOB = "mw--acme--main--alice", "mw--acme--main--bob"


@pytest.fixture
def echoing(start, mock, tmp_path):
    """Before a kernel that answers with the user whom it was given."""

    async def echo(exchange):
        return reply({"text": exchange.seen.body["user"]})

    (tmp_path / "notes.toml").write_text(PROFILE)
    mock.script("/search", echo)
    return start(
        {
            "auth": {"proxy": {"token": PROXY_TOKEN}},
            "cache": {"ttl": 600},
            "upstreams": {"notes": {"profile": "notes.toml", "url": mock.url}},
            "tenants": {name: {"upstream": "notes"} for name in ("acme", "a", "a:b", "a--main")},
        }
    )


@pytest.mark.parametrize(
    ("query", "body"),
    [(f"user={ALICE}", BOB), (f"user={BOB}", ALICE), (f"user={ALICE}&user={BOB}", ALICE)],
)
def test_another_user_in_the_query_or_the_body_never_reaches_the_kernel(echoing, mock, query, body):
    assert echoing.post("alice", f"/search?{query}", {"user": body}).json() == {"text": ALICE}
    (sent,) = mock.seen
    assert (parse_qs(sent.query), sent.body) == ({"user": [ALICE]}, {"user": ALICE})


def test_names_that_join_to_the_same_text_share_no_scope_and_no_cache_entry(echoing):
    people = [("c", "a:b"), ("b:c", "a"), ("c", "a--main"), ("main--c", "a")]
    first, again = (
        [echoing.post(signed_in(*who), "/search", {}) for who in people] for _ in range(2)
    )
    assert len({each.text for each in first}) == len(people)
    assert [each.text for each in again] == [each.text for each in first]
    assert {each.headers["x-memwarden-cache"] for each in again} == {"hit"}


def test_a_name_with_quotes_and_operators_reaches_the_kernel_inert(echoing, mock):
    names = ["bob", 'bob" or user != "', "bob' OR '1'='1", "bo_", "bo%", "*", "bob\\"]
    ids = [echoing.post(name, "/search", {}).json()["text"] for name in names]
    assert len(set(ids)) == len(names)
    assert all(re.fullmatch("[a-z0-9-]+", id) for id in ids)
    assert [each.body["user"] for each in mock.seen] == ids


def test_a_store_that_matches_a_prefix_as_text_shows_u1_nothing_of_u10s(studio):
    async def by_text(exchange):
        prefix, items = ".".join(exchange.seen.body["namespace_prefix"]), studio.kernel.app.items
        found = [each for each in items.values() if ".".join(each["namespace"]).startswith(prefix)]
        counts.append(len(found))
        return reply({"items": found})

    counts, people = [], {name: studio.person(name) for name in ("u1", "u10", "u_", "u")}
    for name, person in people.items():
        assert person.put(name).is_success
    studio.kernel.script("/store/items/search", by_text)
    assert [person.notes() for person in people.values()] == [{name} for name in people]
    assert counts == [2, 1, 1, 4]


def test_text_that_is_not_ascii_gets_into_a_header_unharmed(echoing, mock):
    for user in ("张三", "李四"):
        request = on_the_wire(
            "/search", signed_in(user) | {"x-topic": "茶"}, json.dumps({}).encode()
        )
        assert echoing.raw(request).is_success
    (one,), (other,) = (each.header("x-user") for each in mock.seen)
    assert (one != other, one.isascii()) == (True, True)
    assert [each.header("x-topic") for each in mock.seen] == [["茶"]] * 2


def found(gateway, memory, query, **fields):
    body = memory.ids | {"query": query} | fields
    hits = gateway.call(memory.owner, "conversation/search", body)["messages"]
    return sorted(each["content"] for each in hits)


def test_one_agent_does_not_find_what_its_owners_other_agent_stored(gateway, office):
    diary, other = office.diary, office.new_memory("alice")
    assert found(gateway, diary, diary.marker) == [diary.marker]
    assert found(gateway, other, diary.marker) == []


def test_anothers_hundred_better_matches_neither_crowd_out_ones_own_nor_are_counted(
    gateway, office
):
    his, hers = office.new_agent("bob"), office.new_agent("alice")
    office.say(his, *["plum plum plum"] * 100)
    office.say(hers, *(texts := [f"plum and much else, part {n}" for n in range(3)]))
    assert found(gateway, hers, "plum", limit=10) == texts
    assert gateway.call("alice", "conversation/count", hers.ids)["total"] == 3


def test_the_same_words_from_two_people_are_stored_and_cleared_apart(gateway, office, kernel):
    memories = hers, his = office.new_memory("alice"), office.new_memory("bob")
    said = {"session_id": "s", "messages": [{"role": "user", "content": "plum jam"}]}
    for each in memories:
        gateway.call(each.owner, "conversation/add", each.ids | said)
    assert [each.body["user_id"] for each in kernel.sent("/v3/conversation/add")] == [
        "alice",
        "bob",
    ]
    assert [found(gateway, each, "plum") for each in memories] == [["plum jam"]] * 2

    gateway.call("alice", "chat-memory/clear", {"memory_ids": [hers.id]})
    assert (found(gateway, hers, "plum"), found(gateway, his, "plum")) == ([], ["plum jam"])
