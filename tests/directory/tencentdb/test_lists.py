"""Lists hold what the caller may see, in full pages and with true totals."""

import pytest

from tests.directory.tencentdb.support import column
from tests.support.gateway import refusal


def pages(gateway, user, route, body, key, size, nested=False):
    """Every page's ids, and the totals that they gave."""
    found, totals = [], set()
    while not found or len(found[-1]) == size:
        window = {"limit": size, "offset": size * len(found)}
        page = gateway.call(user, route, body | ({"pagination": window} if nested else window))
        found.append(column(page, key))
        totals.add(page["total"])
    return found, totals


def chunks(ids, size):
    return [ids[start : start + size] for start in range(0, len(ids) + 1, size)]


def test_assets_across_several_kernel_pages(gateway, office, kernel):
    shared = [f"wiki-{number}" for number in range(0, 210, 7)]
    for number in range(210):
        visibility = "private" if number % 7 else "team"
        office.register("alice", f"wiki-{number}", asset_type="llm_wiki", visibility=visibility)
    body = {"team_id": office.team, "asset_type": "llm_wiki"}
    for route in ("meta/asset/list", "/api/v1/meta/asset/list", "meta/asset/list-accessible"):
        found, totals = pages(gateway, "bob", route, body, "asset_id", 12)
        assert ([len(page) for page in found], totals) == ([12, 12, 6], {30})
        assert sorted(id for page in found for id in page) == sorted(shared)
        assert gateway.call("alice", route, body)["total"] == 210
        assert gateway.call("dave", route, body) == {
            "items": [],
            "total": 0,
            "limit": 20,
            "offset": 0,
        }
    assert {seen.body["offset"] for seen in kernel.sent("/v3/meta/asset/list")} == {0, 100, 200}


def test_agents_across_several_kernel_pages(gateway, office):
    body, shown = {"team_id": office.team, "name": "twin"}, []
    for number in range(120):
        visibility = "private" if number % 8 else "team"
        made = office.call(
            "meta/agent/create", "alice", **body, owner_user_id="alice", visibility=visibility
        )
        shown[:0] = [] if number % 8 else [made["agent_id"]]
    found = pages(gateway, "carol", "meta/agent/list", body, "agent_id", 10)
    assert found == (chunks(shown, 10), {15})
    assert gateway.call("alice", "meta/agent/list", body)["total"] == 120


@pytest.mark.parametrize("kind", ["skill", "knowledge"])
def test_skills_and_knowledge(gateway, office, kind):
    things = [office.new_thing(kind) for _ in range(15)]
    for thing in things[::3]:
        office.call("meta/asset/update", "alice", asset_id=thing.id, visibility="team")
    asked = f"{kind}/list", {"team_id": office.team}, f"{kind}_id", 2, True
    found, totals = pages(gateway, "bob", *asked)
    assert ([len(page) for page in found], totals) == ([2, 2, 1], {5})
    assert {id for page in found for id in page} == {thing.id for thing in things[::3]}
    assert pages(gateway, "alice", *asked)[1] == {15}
    assert pages(gateway, "dave", *asked) == ([[]], {0})


def test_others_hits_do_not_crowd_a_search(gateway, office):
    own = {office.new_skill(memory).id for memory in [office.new_agent("bob")] * 2}
    for _ in range(5):
        office.new_skill(office.diary)
    body = {"team_id": office.team, "query": "about", "top_k": 2}
    assert set(column(gateway.call("bob", "skill/search", body), "skill_id")) == own


@pytest.mark.parametrize("prefix", ["/v3", "/api/v1"])
def test_an_agents_prompt_is_for_its_owner(gateway, office, prefix):
    agent, hidden = {"agent_id": office.diary.agent}, {"prompt": "p", "metadata_json": "[1]"}
    gateway.call("alice", f"{prefix}/meta/agent/update", agent | hidden)
    where = {"team_id": office.team, "name": office.diary.marker}
    for user in ("alice", "bob", "carol"):
        (listed,) = gateway.call(user, f"{prefix}/meta/agent/list", where)["items"]
        expected = hidden if user == "alice" else {"prompt": "", "metadata_json": "{}"}
        assert listed == gateway.call(user, f"{prefix}/meta/agent/get", agent)
        assert {key: listed[key] for key in hidden} == expected
    assert gateway.post("dave", f"{prefix}/meta/agent/get", agent).status_code == 403


@pytest.mark.parametrize("route", ["team/list", "asset/list-accessible", "acl/check", "user/get"])
def test_nobody_asks_about_another(gateway, office, kernel, route):
    route, body = f"meta/{route}", {"asset_id": office.diary.id, "action": "read"}
    named = gateway.post("dave", route, body | {"user_id": "alice"})
    assert (refusal(named), kernel.seen) == ((403, "NOT_YOURSELF"), [])
    by_key = body | {"user_key": office.keys["alice"]}
    assert refusal(gateway.post("dave", route, by_key)) == (403, "NOT_YOURSELF")
    assert kernel.sent(f"/v3/{route}") == []
    hers = gateway.call("alice", route, body | {"user_id": "alice"})
    assert hers == gateway.call("alice", route, by_key)
    assert hers != gateway.call("dave", route, body | {"agent_id": office.diary.agent})
