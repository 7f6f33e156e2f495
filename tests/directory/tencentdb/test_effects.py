"""Calls that are judged by what they do to data: creating, archiving, and deleting a team."""

import pytest

from tests.directory.tencentdb.support import BLOCKS, recipe
from tests.support.gateway import refusal

DELETE = "meta/team/delete"


def test_what_is_new_is_private_unless_it_says_otherwise(gateway, office):
    team = {"team_id": office.team}
    asset = team | {"asset_type": "llm_wiki", "name": "n", "source_type": "manual"}
    skill = office.diary.ids | {"name": "jam", "content": recipe("jam")}
    block = team | {"title": "t"}
    for route, body, key, expected in (
        ("meta/asset/create", asset | {"asset_id": "a"}, "asset_id", "private"),
        ("meta/asset/create", asset | {"asset_id": "b", "visibility": None}, "asset_id", "private"),
        ("meta/asset/create", asset | {"asset_id": "c", "visibility": "team"}, "asset_id", "team"),
        ("/api/v1/meta/asset/create", asset | {"asset_id": "d"}, "asset_id", "private"),
        ("skill/create", skill, "skill_id", "private"),
        (f"{BLOCKS}/create", block, "id", "private"),
        (f"{BLOCKS}/create", block | {"scope": "Private"}, "id", "private"),
        (f"{BLOCKS}/create", block | {"scope": "team"}, "id", "team"),
    ):
        made = {"asset_id": gateway.call("alice", route, body)[key]}
        assert office.call("meta/asset/get", "lookup", **made)["visibility"] == expected, body
        assert (gateway.post("bob", "meta/asset/get", made).status_code == 200) == (
            expected == "team"
        )


def test_new_knowledge_is_private(gateway, office):
    gateway.call("alice", "knowledge/create", office.wiki("w"))
    read = [gateway.post(user, "knowledge/get", {"knowledge_id": "w"}) for user in ("alice", "bob")]
    assert [response.status_code for response in read] == [200, 403]


@pytest.mark.parametrize(
    "route",
    ["/v3/meta/agent/archive", "/api/v1/meta/agent/archive", "/api/v1/agent/delete-cascade"],
)
def test_archiving_an_agent_is_a_clear(gateway, office, kernel, panel, readers, route):
    office.share(office.diary, "team")
    memory, agent = office.new_thing("memory"), {"agent_id": office.diary.agent}
    assert readers(gateway, memory) == ["alice", "bob", "carol"]
    assert refusal(gateway.post("carol", route, agent)) == (403, "NOT_YOUR_AGENT")
    assert kernel.sent(route) + panel.sent(route) == []
    gateway.call("alice", route, agent)
    assert gateway.audit()[-1]["action"] == "clear"
    assert gateway.call("alice", memory.route, memory.body)["content"] is None
    assert gateway.post("bob", memory.route, memory.body).status_code == 403


@pytest.mark.parametrize("kept", ["agent", "asset", "task"])
def test_a_team_is_not_deleted_with_anothers_things(gateway, office, kernel, kept):
    team, empty = office.found_team("carol", "bob"), office.found_team("carol")
    (agent,) = office.call("meta/agent/list", "bob", team_id=team)["items"]
    ids = {"agent": agent["agent_id"], "asset": "his", "task": office.new_task("bob", team=team)}
    office.register("bob", "his", team)
    office.call("meta/asset/delete", "bob", asset_ids=[f"chat_memory-{team}-{agent['agent_id']}"])

    def give_up(kind):
        office.call(f"meta/{kind}/delete", "bob", **{f"{kind}_ids": [ids.pop(kind)]})

    for kind in ids.keys() - {kept}:
        give_up(kind)
    both = {"team_ids": [empty, team]}
    assert refusal(gateway.post("carol", DELETE, both)) == (409, "TEAM_IN_USE")
    assert kernel.sent(f"/v3/{DELETE}") == []
    give_up(kept)
    assert gateway.call("carol", DELETE, both)["deleted_ids"] == [empty, team]


def test_an_admin_does_not_delete_the_owners_team(gateway, office, kernel):
    team = office.found_team("alice")
    office.call("meta/team-member/add", "alice", team_id=team, user_id="bob", role="admin")
    assert refusal(gateway.post("bob", DELETE, {"team_ids": [team]})) == (403, "NOT_OWNER")
    assert kernel.sent(f"/v3/{DELETE}") == []
