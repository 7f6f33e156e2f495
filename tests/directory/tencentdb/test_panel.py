"""The Panel's leaks, each shown on the bare stand-in first, and what its pages need."""

import pytest

from tests.directory.tencentdb.support import BLOCKS, column
from tests.support.gateway import refusal
from tests.support.servers import UNWATCHED, reply

CALLBACK = "/api/v1/knowledge/status-callback"


@pytest.fixture
def borrower(office):
    office.share(office.diary, "team")
    office.bind(agent := office.new_agent("bob"), office.diary)
    return agent


def go_private(gateway, office):
    gateway.call(
        "alice", f"{BLOCKS}/patch-scope", {"block_id": office.diary.id, "scope": "private"}
    )


def dismiss_bob(gateway, office):
    body = {"team_id": office.team, "user_id": "bob"}
    gateway.call("carol", "/api/v1/meta/team-member/remove", body)


@pytest.mark.parametrize(
    ("change", "left"), [(go_private, ["alice"]), (dismiss_bob, ["alice", "carol"])]
)
def test_borrowing_ends(gateway, office, bare, borrower, readers, change, left):
    block = office.new_thing("block")
    assert readers(gateway, block) == ["alice", "bob", "carol"]
    change(gateway, office)
    assert block.marker in bare("bob", block.route, block.body).text
    assert readers(gateway, block) == left


def test_team_assets_needs_membership(gateway, office, panel, bare):
    office.share(office.diary, "team")
    asked = f"{BLOCKS}/team-assets", {"team_id": office.team}
    assert office.diary.marker in bare("dave", *asked).text
    assert (refusal(gateway.post("dave", *asked)), panel.seen) == ((403, "NOT_MEMBER"), [])
    assert gateway.call("bob", *asked) == bare("bob", *asked).json()["data"]


def test_private_entries_are_not_left_for_the_browser_to_hide(gateway, office, bare, borrower):
    go_private(gateway, office)
    bound = f"{BLOCKS}/agent-fixed", {"agent_id": borrower.agent}
    for asked in (bound, ("/api/v1/meta/asset/list", {"team_id": office.team})):
        assert office.diary.marker in bare("bob", *asked).text
        shown = gateway.post("bob", *asked).text
        assert (borrower.marker in shown, office.diary.marker in shown) == (True, False)
    assert office.diary.id in column(gateway.call("bob", *bound), "id")
    stale = borrower.ids | {"block_id": office.diary.id}
    assert gateway.call("bob", f"{BLOCKS}/unbind", stale)["unbound"]
    assert office.bound_to(borrower) == {borrower.id}


def test_the_status_callback_is_closed(gateway, http, panel):
    assert http.post(panel.url + CALLBACK, json={}, headers={UNWATCHED: "yes"}).json()["code"] == 0
    assert refusal(gateway.post({}, CALLBACK, {})) == (401, "NO_CREDENTIAL")
    assert refusal(gateway.post("alice", CALLBACK, {})) == (404, "ROUTE_CLOSED")
    assert panel.seen == []


def test_the_overview_counts_only_ones_own_agents(gateway, office, bare, borrower):
    asked = "/api/v1/agent-overview/bootstrap", {"team_id": office.team}
    office.share(office.diary, "task")
    assert office.diary.marker in bare("bob", *asked).text
    counts, overview = bare("bob", *asked).json()["data"]["counts"], gateway.call("bob", *asked)
    assert office.diary.agent in counts.keys() - overview["counts"].keys()
    assert overview["counts"][borrower.agent] == counts[borrower.agent]
    assert office.diary.marker not in str(overview)


def test_pages_are_public_and_get_no_credential(gateway, http, panel):
    for path in ("/", "/assets/app.js"):
        own = http.get(panel.url + path, headers={UNWATCHED: "yes"})
        kind = {"content-type": own.headers["content-type"]}
        panel.script(path, reply(own.content, headers=kind | {"set-cookie": "a=b"}))
        page = http.get(gateway.url + path, headers={"cookie": "session=1"})
        assert (page.text, page.headers["content-type"]) == (own.text, kind["content-type"])
        assert "set-cookie" not in page.headers
        assert panel.sent(path)[0].header("cookie") == []
    for path in ("/other", "/assets/..%2Fhealth", "/assets/a/b"):
        assert http.get(gateway.url + path).status_code in (400, 401)
    assert len(panel.seen) == 2


def test_instances_are_listed_without_the_kernels_address(gateway, http, kernel, panel):
    path = "/api/v1/meta/instances"
    assert kernel.url in http.get(panel.url + path).text
    listed = http.get(gateway.url + path).json()
    assert listed == {"instances": [{"instance_id": "default", "name": "default"}]}


def test_signing_in_tests_only_ones_own_key(gateway, office):
    def verify(key):
        return gateway.call("bob", "/api/v1/meta/auth/verify", {"user_key": key})

    assert verify("sso")["user"]["user_id"] == "bob"
    assert verify(office.keys["bob"]) == verify("sso")
    assert verify(office.keys["alice"]) == verify("wrong") == {"valid": False, "user": None}


def test_core_and_panel_share_cache_versions(gateway, office):
    diary = office.diary
    reads = [office.new_thing(kind) for kind in ("memory", "block")]
    writes = {
        "core/write": diary.ids,
        f"{BLOCKS}/layer-update": {"block_id": diary.id, "layer": "L3"},
    }
    text = diary.marker
    for route, body in [*writes.items(), (None, None)]:
        for read in reads:
            responses = [gateway.post("alice", read.route, read.body) for _ in range(2)]
            assert [each.headers["x-memwarden-cache"] for each in responses] == ["miss", "hit"]
            assert all(text in each.text for each in responses)
        if route:
            gateway.call("alice", route, body | {"content": (text := f"written by {route}")})
