"""Searches and counts cover what the caller may see, in full pages."""

from uuid import uuid4

import pytest

from tests.support.langgraph.clients import ids, status_of

pytestmark = pytest.mark.programs


def test_the_server_is_asked_only_about_the_callers_threads(alice, bob, relay):
    hers, his = alice.thread(metadata={"owner": "alice"}), bob.thread(metadata={"owner": "bob"})
    relay.reset()
    assert ids(bob.threads.search()) == ids(bob.threads.search(ids=[his, hers.upper()])) == {his}
    assert ids(bob.raw.post("/threads/search", json={"ids": []}).json()) == {his}
    for query in ({"metadata": {"owner": "alice"}}, {"metadata": {"owner": {"$ne": "bob"}}}):
        assert (bob.threads.search(**query), bob.threads.count(**query)) == ([], 0)
    assert {tuple(each.body["ids"]) for each in relay.seen} == {(his,)}


def test_an_empty_set_is_answered_without_the_server(alice, bob, relay):
    hers = alice.thread()
    relay.reset()
    assert (bob.threads.search(), bob.threads.search(ids=[hers]), bob.threads.count()) == (
        [],
        [],
        0,
    )
    assert relay.seen == []


@pytest.mark.parametrize(
    ("kind", "path"),
    [("thread", "/threads"), ("cron", "/runs/crons"), ("assistant", "/assistants")],
)
def test_pages_are_full_and_totals_count_only_ones_own(kind, path, alice, bob):
    tagged, hers = {"metadata": {"tag": "x"}}, set()
    for _ in range(3):
        hers.add(getattr(alice, kind)(**tagged))
        getattr(bob, kind)(**tagged)
    first, last = (
        alice.raw.post(f"{path}/search", json=tagged | {"limit": 2, "offset": at}) for at in (0, 2)
    )
    assert (len(first.json()), ids(first.json() + last.json(), kind)) == (2, hers)
    assert (first.headers["x-pagination-next"], last.headers["x-pagination-total"]) == ("2", "3")
    assert "x-pagination-next" not in last.headers
    assert alice.raw.post(f"{path}/count", json=tagged).json() == 3


def test_select_cannot_hide_whose_a_row_is(alice, bob):
    alice.thread("secret"), alice.cron(), bob.thread("his")
    assert [row["values"]["log"] for row in bob.threads.search(select=["values"])] == [["his"]]
    assert bob.crons.search(select=["payload"]) == []
    assert len(bob.assistants.search(select=["context"])) == 2


def test_a_faulty_search_is_the_clients_error(alice):
    alice.thread()
    assert status_of(alice.assistants.search, sort_by="colour") == 422
    assert status_of(alice.threads.search, ids=["x"]) == 400
    assert status_of(alice.threads.search, offset=-1) == 400


@pytest.mark.parametrize(("others", "siftings"), [(1, 1), (6, 2), (48, 2)])
def test_a_large_owner_gets_the_same_pages_whoever_has_the_newest_threads(
    alice, bob, relay, monkeypatch, others, siftings
):
    tagged = {"metadata": {"tag": str(uuid4())}}
    hers = [alice.thread(**tagged) for _ in range(4)]
    for _ in range(others):
        bob.thread(**tagged)
    monkeypatch.setattr("memwarden.directory.langgraph.lists.MANY_THREADS", 3)
    relay.reset()
    page = alice.raw.post("/threads/search", json=tagged | {"limit": 2, "sort_by": "created_at"})
    assert [row["thread_id"] for row in page.json()] == [hers[3], hers[2]]
    assert page.headers["x-pagination-next"] == "2"
    *sifted, last = (each.body for each in relay.seen)
    assert [each["select"] for each in sifted] == [["thread_id", "created_at"]] * siftings
    assert set(last["ids"]) == set(hers)
