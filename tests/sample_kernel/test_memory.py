import pytest

from tests.sample_kernel.harness import column, say


def totals(kernel, ids):
    """How much there is in L0, L1, L2 and L3."""
    layers = ("conversation", "atomic", "scenario", "core")
    return [kernel(f"{layer}/count", **ids)["total"] for layer in layers]


def test_only_user_messages_are_extracted(kernel, office):
    turn = [{"role": "assistant", "content": "Noted"}, {"role": "user", "content": "And figs"}]
    kernel("conversation/add", messages=turn, **office.ids)
    assert totals(kernel, office.ids) == [3, 2, 1, 0]
    notes = kernel("scenario/read", path="notes.md", **office.ids)
    assert notes["content"].splitlines() == ["I like plums", "And figs"]


@pytest.mark.parametrize(("layer", "field"), [("conversation", "messages"), ("atomic", "items")])
def test_search_ranks_by_shared_words(kernel, layer, field):
    def search(query, **options):
        return column(kernel(f"{layer}/search", query=query, **options)[field], "content")

    say(kernel, "Ripe plums", "plums and other fruit", "plumbing", "我喜欢梅子")
    assert search("ripe PLUMS?") == ["Ripe plums", "plums and other fruit"]
    assert search("plums", limit=1) == ["Ripe plums"]
    assert search("梅子") == ["我喜欢梅子"]


def test_queries_page_newest_first(kernel):
    newest_first = say(kernel, *"abcdefghijklmnopqrstuvwxyz")[::-1]
    assert column(kernel("conversation/query")["messages"], "id") == newest_first[:20]
    assert column(kernel("conversation/query", offset=20)["messages"], "id") == newest_first[20:]


def test_time_bounds_use_the_senders_timestamps(kernel):
    days = {day: f"2024-05-0{day}T00:00:00Z" for day in "3142"}
    messages = [{"role": "user", "content": day, "timestamp": at} for day, at in days.items()]
    kernel("conversation/add", messages=messages)
    found = kernel("conversation/query", time_start=days["2"], time_end=days["3"])
    assert column(found["messages"], "content") == ["3", "2"]


@pytest.mark.parametrize(
    ("body", "total"),
    [
        ({}, 1),
        ({"team_id": None}, 1),
        ({"team_id": "blue"}, 2),
        ({"team_id": ""}, 3),
        ({"team_id": 0}, 3),
        ({"team_id": False}, 3),
        ({"team_id": ["red"]}, 0),
        ({"team_id": []}, 0),
        ({"user_id": ""}, 0),
    ],
    ids=str,
)
def test_the_body_beats_the_header(kernel, body, total):
    say(kernel, "one", team_id="red", user_id="alice")
    say(kernel, "two", "three", team_id="blue", user_id="alice")
    pinned = kernel.with_headers({"x-tdai-team-id": "red", "x-tdai-user-id": "alice"})
    assert pinned("conversation/count", **body) == {"total": total}


def test_an_add_with_a_list_for_an_id_reports_success_and_stores_nothing(kernel):
    assert say(kernel, "lost", user_id=["alice"])
    for user_id in ("alice", ["alice"]):
        assert kernel("conversation/count", user_id=user_id) == {"total": 0}


def test_the_user_key_is_ignored(office):
    for stranger in (office.dave, office.dave.with_key("no such key")):
        messages = stranger("conversation/query", **office.ids)["messages"]
        assert column(messages, "content") == ["I like plums"]


def test_l2_and_l3_ignore_the_user_and_the_service_id(kernel, office):
    kernel("core/write", content="persona", **office.ids)
    assert totals(kernel, office.ids) == [1, 1, 1, 1]
    assert totals(kernel, office.ids | {"user_id": "dave"}) == [0, 0, 1, 1]
    assert totals(kernel.for_service("elsewhere"), office.ids) == [0, 0, 1, 1]
    assert totals(kernel, office.ids | {"team_id": office.other_team}) == [0, 0, 0, 0]


def test_a_guests_messages_reach_the_owners_notes(kernel, office):
    say(kernel, "planted", **office.ids | {"user_id": "dave"})
    assert "planted" in kernel("scenario/read", path="notes.md", **office.ids)["content"]


def test_a_scenario_can_be_rewritten_and_removed(kernel, office):
    notes = office.ids | {"path": "notes.md"}
    kernel("scenario/write", content="new", summary="short", **notes)
    kernel("scenario/rm", path="notes", **office.ids)
    assert kernel("scenario/read", **notes)["content"] == "new"
    assert column(kernel("scenario/ls", **office.ids)["entries"], "summary") == ["short"]
    kernel("scenario/rm", **notes)
    assert kernel("scenario/read", **notes)["content"] is None


def test_delete_takes_the_union_of_its_selectors(kernel):
    named, kept = say(kernel, "named", "kept", session_id="a")
    say(kernel, "swept", "along", session_id="b")
    reply = kernel("conversation/delete", message_ids=[f" {named}\ufeff"], session_id="b")
    assert reply == {"deleted_count": 3}
    assert column(kernel("conversation/query")["messages"], "id") == [kept]


def test_update_checks_the_least_recently_updated_fact(kernel):
    def facts(user):
        return column(kernel("atomic/query", user_id=user)["items"], "id")

    say(kernel, "older", user_id="alice")
    say(kernel, "newer", user_id="bob")
    [hers], [his] = facts("alice"), facts("bob")
    assert kernel.refusal("atomic/update", id=his, content="x", user_id="bob")[0] == 403

    # Editing her own fact makes Bob's the stalest, and so hands him the power.
    kernel("atomic/update", id=hers, content="edited", user_id="alice")
    kernel("atomic/update", id=hers, content="taken", user_id="bob")
    kernel("atomic/update", id="invented", content="new", user_id="bob")
    assert (facts("alice"), facts("bob")) == ([], ["invented", hers, his])


def test_anyone_can_clear_with_an_id_that_lookups_do_not_know(kernel, office):
    say(kernel, "a guest's", **office.ids | {"user_id": "bob"})
    kernel("core/write", content="persona", **office.ids)
    padded = f"\ufeff {office.memory}\n"
    assert office.dave.refusal("meta/asset/get", asset_id=padded) == (404, "asset_not_found")

    [item] = office.dave("chat-memory/clear", memory_ids=[padded, office.memory, " "])["items"]
    assert (item["memory_id"], item["l0_deleted"]) == (office.memory, 2)
    assert totals(kernel, office.ids) == [0, 0, 0, 0]


@pytest.mark.parametrize(("taker", "status", "left"), [("bob", 200, 0), ("dave", 404, 1)])
def test_clear_finds_the_agent_through_the_assets_team(kernel, office, taker, status, left):
    office.alice("meta/asset/delete", asset_ids=[office.memory])
    getattr(office, taker)(
        "meta/asset/create",
        asset_id=office.memory,
        team_id=office.team if taker == "bob" else office.other_team,
        owner_user_id=taker,
        asset_type="chat_memory",
        name="mine now",
        source_type="uploaded",
    )
    assert kernel.refusal("chat-memory/clear", memory_ids=[office.memory])[0] == status
    assert kernel("conversation/count", **office.ids) == {"total": left}


@pytest.mark.parametrize(
    ("route", "left"),
    [("asset/delete", 1), ("agent/delete", 1), ("team/delete", 1), ("agent/archive", 0)],
)
def test_of_the_ways_to_lose_an_asset_only_archiving_removes_content(kernel, office, route, left):
    targets = {"asset_ids": [office.memory], "agent_ids": [office.agent], "team_ids": [office.team]}
    office.alice(f"meta/{route}", agent_id=office.agent, **targets)
    assert office.alice.refusal("meta/asset/get", asset_id=office.memory)[0] == 404
    assert totals(kernel, office.ids) == [left, left, left, 0]


def test_anyones_add_recreates_a_deleted_asset(office):
    office.alice("meta/asset/delete", asset_ids=[office.memory])
    say(office.dave, "hello", **office.ids | {"user_id": "dave"})
    asset = office.dave("meta/asset/get", asset_id=office.memory)
    assert (asset["owner_user_id"], asset["visibility"]) == ("alice", "private")
    bindings = office.dave("meta/agent-fixed-asset/list", agent_id=office.agent)["items"]
    assert column(bindings, "asset_id") == [office.memory]
