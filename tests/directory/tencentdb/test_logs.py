"""Generation logs are read as the memory that they are about."""

from base64 import urlsafe_b64decode

import pytest

from memwarden.directory.tencentdb.hooks import logs
from tests.directory.tencentdb.support import column
from tests.support.gateway import refusal

LIST, GET = "memory-generation-log/list", "memory-generation-log/get"


def walk(gateway, user, limit):
    """Each page's ids, and the text of all cursors."""
    pages, cursors, body = [], "", {"limit": limit}
    while True:
        page = gateway.call(user, LIST, body)
        pages.append(column(page, "log_id"))
        if "next_cursor" not in page:
            return pages, cursors
        body["cursor"] = page["next_cursor"]
        cursors += urlsafe_b64decode(page["next_cursor"] + "==").decode()


@pytest.fixture
def entries(office):
    """Bob's and Alice's log ids, newest first. Over a kernel page of hers lies between his."""
    his = office.new_agent("bob")
    for memory in [his] * 2 + [office.diary] * 40 + [his]:
        office.say(memory, "text")
    first = office.call(LIST, limit=100)
    rest = office.call(LIST, limit=100, cursor=first["next_cursor"])
    owned = {"alice": [], "bob": []}
    for id in column(first, "log_id") + column(rest, "log_id"):
        owned[office.call(GET, log_id=id)["user_id"]].append(id)
    return owned


def test_pages_are_full_and_cursors_name_nobody_elses_entry(gateway, entries):
    (pages, cursors), his = walk(gateway, "bob", 4), entries["bob"]
    assert pages == [his[:4], his[4:8], his[8:]]
    assert his[3] in cursors
    assert not any(id in cursors for id in entries["alice"])
    assert walk(gateway, "alice", 100)[0] == [entries["alice"][:100], entries["alice"][100:]]
    assert walk(gateway, "carol", 4) == ([[]], "")


def test_a_walk_that_is_cut_short_resumes_without_loss(gateway, entries, monkeypatch):
    monkeypatch.setattr(logs, "_MAX_PAGES", 1)
    pages, cursors = walk(gateway, "bob", 20)
    assert len(pages) == 2
    assert [id for page in pages for id in page] == entries["bob"]
    assert not any(id in cursors for id in entries["alice"])


def test_an_entry_is_shared_with_its_memory(gateway, office):
    entry = {"log_id": column(office.call(LIST), "log_id")[0]}
    hidden, absent = (gateway.post("bob", GET, body) for body in (entry, {"log_id": "mgl_none"}))
    assert refusal(hidden) == refusal(absent) == (404, "MEMORY_GENERATION_LOG_NOT_FOUND")
    gateway.call("alice", "meta/asset/update", {"asset_id": office.diary.id, "visibility": "team"})
    assert gateway.call("bob", GET, entry) == gateway.call("alice", GET, entry)
    assert gateway.post("dave", GET, entry).status_code == 404


@pytest.mark.parametrize("limit", [0, 101, "many"])
def test_a_bad_limit_is_refused(gateway, kernel, limit):
    response = gateway.post("alice", LIST, {"limit": limit})
    assert (refusal(response), kernel.seen) == ((400, "BAD_FIELD"), [])
