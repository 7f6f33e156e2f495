"""The Panel's `layer` and `search`, which the gateway answers from the kernel's routes."""

import pytest

from tests.directory.tencentdb.support import BLOCKS, column
from tests.support.gateway import refusal
from tests.support.servers import edited, ok

LAYER, SEARCH = f"{BLOCKS}/layer", f"{BLOCKS}/search"
INDEX = "\n\n---\n## 🗺️ Scene Navigation\n- notes.md"


def test_an_owner_gets_what_the_panel_would_give(gateway, office, panel, bare):
    for number in range(3):
        office.say(office.diary, f"about plums {number}", session_id="monday")
    block = {"block_id": office.diary.id}
    newest = gateway.call("alice", LAYER, block | {"layer": "L0"})["items"][0]["created_at"]
    empty = gateway.call("alice", f"{BLOCKS}/create", {"team_id": office.team, "title": "t"})["id"]
    panel.seen.clear()
    for route, body in (
        *((LAYER, {"layer": layer}) for layer in ("L0", "l1", "L2", "L3")),
        (LAYER, {"layer": "L0", "limit": 2, "offset": 1}),
        (LAYER, {"layer": "L0", "limit": 500, "offset": -1, "time_start": "no date"}),
        (LAYER, {"layer": "L0", "offset": 1, "before_ts": newest}),
        (LAYER, {"layer": "L1", "time_start": "2020-01-01T08:00:00+08:00"}),
        (LAYER, {"layer": "L1", "time_end": "2020-01-01T00:00:00Z"}),
        (LAYER, {"layer": "L2", "path": "notes.md"}),
        (LAYER, {"layer": "L2", "path": "absent.md"}),
        (LAYER, {"layer": "L0", "block_id": empty}),
        (SEARCH, {"query": " plums ", "layer": "L0", "limit": 2}),
        (SEARCH, {"query": "plums", "limit": 0}),
        (SEARCH, {"query": "plums", "type": "persona"}),
        (SEARCH, {"query": "plums", "block_id": empty}),
    ):
        expected = bare("alice", route, block | body).json()["data"]
        assert gateway.call("alice", route, block | body) == expected, body
    assert panel.seen == []


@pytest.mark.parametrize(
    ("route", "body", "code"),
    [
        (LAYER, {"layer": "L4"}, "INVALID_LAYER"),
        (LAYER, {"layer": "L2", "path": " ../x.md"}, "BAD_FIELD"),
        (SEARCH, {"query": " "}, "MISSING_QUERY"),
    ],
)
def test_a_bad_request_reads_nothing(gateway, office, kernel, route, body, code):
    response = gateway.post("alice", route, body | {"block_id": office.diary.id})
    assert refusal(response) == (400, code)
    assert [each.path for each in kernel.seen if "/meta/" not in each.path] == []


@pytest.mark.parametrize("ending", ["", INDEX, "\n\n---\n> **最后更新** today" + INDEX])
def test_a_persona_is_shown_without_its_index(gateway, office, kernel, ending):
    text = "Likes plums.\n---\nAnd pears."
    kernel.script("/v3/core/read", ok({"content": text + ending}))
    page = gateway.call("alice", LAYER, {"block_id": office.diary.id, "layer": "L3"})
    assert column(page, "body") == [text]


def test_anothers_row_is_stripped_before_it_loses_its_owner(gateway, office, kernel):
    def add_bobs(envelope):
        messages = envelope["data"]["messages"]
        messages.append(messages[0] | {"user_id": "bob", "content": "leak"})

    kernel.script("/v3/conversation/query", edited(add_bobs))
    shown = gateway.post("alice", LAYER, {"block_id": office.diary.id, "layer": "L0"}).text
    assert (office.diary.marker in shown, "leak" in shown) == (True, False)


def test_a_range_that_the_store_cannot_return_is_named_as_the_page_expects(gateway, office, kernel):
    kernel.script("/v3/conversation/query", ok({"messages": [], "total": 9}))
    response = gateway.post("alice", LAYER, {"block_id": office.diary.id, "layer": "L0"})
    assert (response.status_code, response.json()["message"]) == (400, "RANGE_TOO_LARGE")


def test_a_borrower_reads_without_a_key_being_minted(gateway, office, kernel, readers):
    office.share(office.diary, "agent")
    office.bind(office.new_agent("bob"), office.diary)
    assert readers(gateway, office.new_thing("block")) == ["alice", "bob"]
    assert office.minted_keys("alice") == []
