import pytest

from tests.support.gateway import refusal


def clear(gateway, user, *ids):
    return gateway.post(user, "chat-memory/clear", {"memory_ids": ids})


def test_the_owner_clears_several_memories_at_once(gateway, office):
    second, untouched = office.new_memory("alice"), office.new_memory("alice")

    data = clear(gateway, "alice", office.diary.id, second.id).json()["data"]

    assert data["all_cleared"]
    assert [item["memory_id"] for item in data["items"]] == [office.diary.id, second.id]
    assert office.diary.marker not in str(office.contents(office.diary))
    assert untouched.marker in str(office.contents(untouched))


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        ("missing", (404, "BLOCK_NOT_FOUND")),
        ("agentless", (404, "BLOCK_NOT_FOUND")),
        ("skill", (400, "NOT_CHAT_MEMORY")),
        ("shared with him", (403, "NOT_ASSET_OWNER")),
    ],
)
def test_one_bad_id_refuses_the_batch(gateway, office, kernel, bad, expected, position):
    office.register("bob", "skill", asset_type="skill")
    office.register("bob", "agentless")
    office.share(office.diary, "team")
    ids = [office.new_memory("bob").id]
    ids.insert(position, office.diary.id if bad == "shared with him" else bad)

    response = clear(gateway, "bob", *ids)

    assert refusal(response) == expected
    assert response.json()["code"] == expected[0]
    assert response.json()["message"].startswith(expected[1])
    assert kernel.forwarded == []


def test_an_id_that_joins_one_team_to_anothers_agent_names_nothing(gateway, office, kernel):
    spliced = f"chat_memory-{office.team}-{office.new_agent('dave', office.other_team).agent}"
    office.register("bob", spliced)
    assert refusal(clear(gateway, "dave", spliced)) == (404, "BLOCK_NOT_FOUND")
    assert kernel.forwarded == []


@pytest.mark.parametrize("padding", [" ", "\t\n", "\ufeff", "\u00a0", "\u3000", "\u2028"])
def test_a_padded_id_is_judged_as_the_kernel_will_read_it(gateway, office, kernel, padding):
    padded = padding + office.diary.id + padding
    office.register("dave", padded, office.other_team)

    assert refusal(clear(gateway, "dave", padded)) == (403, "NOT_ASSET_OWNER")
    assert clear(gateway, "alice", padded, office.diary.id).is_success
    assert [each.body for each in kernel.forwarded] == [{"memory_ids": [office.diary.id]}]


@pytest.mark.parametrize(
    "ids", [None, [], "one", [""], [" "], [7], [None], [["x"]], [{}], {"0": "x"}]
)
def test_ids_of_the_wrong_form_are_refused(gateway, kernel, ids):
    response = gateway.post("alice", "chat-memory/clear", {"memory_ids": ids})
    assert refusal(response) == (400, "BAD_FIELD")
    assert kernel.seen == []


def test_the_batch_is_bounded_once_repeats_are_gone(gateway, office, kernel):
    assert refusal(clear(gateway, "alice", *map(str, range(101)))) == (400, "TOO_MANY_IDS")
    assert kernel.seen == []
    assert clear(gateway, "alice", *[office.diary.id] * 101).is_success


@pytest.mark.parametrize("route", ["chat-memory/clear", "conversation/delete", "meta/asset/update"])
def test_what_destroys_or_shares_is_never_decided_on_cached_facts(gateway, office, kernel, route):
    diary = office.diary
    body = diary.ids | {
        "memory_ids": [diary.id],
        "asset_id": diary.id,
        "session_id": "s",
        "name": "n",
    }
    gateway.call("alice", "core/read", diary.ids)
    gateway.call("alice", route, body)
    office.call("meta/agent/delete", "alice", agent_ids=[diary.agent])
    kernel.reset()

    assert refusal(gateway.post("alice", route, body)) == (404, "BLOCK_NOT_FOUND")
    assert kernel.forwarded == []
