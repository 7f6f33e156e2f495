"""The Panel stand-in, beyond what was recorded."""

import json

import httpx
import pytest

from tests.sample_kernel.harness import column, recipe, serve_app
from tests.support.panel import create_panel


@pytest.fixture
def panel(kernel):
    with serve_app(create_panel(kernel.url, "any", [kernel.headers["x-tdai-service-id"]])) as panel:
        yield panel


@pytest.fixture
def ask(panel):
    def ask(user, route, **body):
        status, envelope = panel.send(f"/api/v1/{route}", json.dumps(body), user.headers)
        return envelope["data"] if status == 200 else (status, envelope["message"])

    return ask


@pytest.fixture
def skill_id(kernel, office):
    return kernel("skill/create", name="jam", content=recipe("jam"), **office.ids)["skill_id"]


def test_what_needs_no_credentials(kernel, panel):
    with httpx.Client(base_url=panel.url, trust_env=False) as browser:
        assert "/assets/app.js" in browser.get("/").text
        assert "javascript" in browser.get("/assets/app.js").headers["content-type"]
        instances = browser.get("/api/v1/meta/instances").json()["instances"]
        assert column(instances, "gateway_endpoint") == [kernel.url]
        assert browser.post("/api/v1/knowledge/status-callback", json={}).json()["code"] == 0
        assert browser.get("/api/v1/nothing").status_code == 404


def test_metadata_is_relayed_except_bindings(ask, kernel, office):
    assert ask(office.dave, "meta/asset/get", asset_id=office.memory)["visibility"] == "private"
    assert ask(kernel, "meta/auth/verify", user_key="wrong")["valid"] is False
    assert ask(office.bob, "meta/agent-fixed-asset/list") == (501, "NOT_IN_SCOPE")
    assert ask(office.bob, "meta/nothing") == (404, "UNKNOWN_META_ACTION")
    assert ask(office.alice, "meta/team/create", name="red", owner_user_id="alice")[0] == 409
    assert ask(office.alice, "meta/team/create", name="new", owner_user_id="alice")["team_id"]


def test_skills_are_relayed_whatever_the_key(ask, kernel, skill_id):
    nobody = kernel.with_key("not-a-key")
    assert ask(nobody, "skill/get", skill_id=skill_id)["content"] == recipe("jam")
    assert ask(nobody, "skill/get", skill_id="skl-none")[0] == 502
    assert ask(nobody, "skill/get-by-name") == (404, "UNKNOWN_SKILL_ACTION")


def test_an_outsider_lists_a_teams_tasks(ask, office):
    task = {"title": "t", "creator_user_id": "alice", "linked_agents": [{"agent_id": office.agent}]}
    office.alice("meta/task/create", team_id=office.team, **task)
    (found,) = ask(office.dave, "task/list-with-agents", team_id=office.team)["items"]
    assert column(found["agents"], "agent_id") == [office.agent]


def test_the_overview_is_for_members_and_counts_private_skills(ask, office, skill_id):
    route = "agent-overview/bootstrap"
    assert ask(office.dave, route, team_id=office.team) == (403, "NOT_TEAM_MEMBER")
    overview = ask(office.bob, route, team_id=office.team)
    assert (overview["assets"]["skills"], overview["counts"][office.agent]["skills"]) == ([], 1)
    assert len(overview["assets"]["chatMemories"]) == 1


def test_deleting_an_agent_takes_its_skills_and_memory(ask, kernel, office, skill_id):
    route = "agent/delete-cascade"
    assert ask(office.bob, route, agent_id=office.agent) == (403, "NOT_YOUR_AGENT")
    assert ask(office.alice, route, agent_id=office.agent)["deleted_skill_ids"] == [skill_id]
    assert kernel("conversation/count", **office.ids) == {"total": 0}


def test_a_borrower_is_forgotten_behind_20_newer_agents(ask, office):
    block, (agent, _) = {"block_id": office.memory}, office.new_agent("bob")
    ask(office.alice, "chat-memory/patch-scope", scope="team", **block)
    ask(office.bob, "chat-memory/allocate", team_id=office.team, agent_id=agent, **block)
    ask(office.alice, "chat-memory/patch-scope", scope="private", **block)
    assert ask(office.bob, "chat-memory/layer", layer="L0", **block)["total"] == 1
    for _ in range(20):
        office.new_agent("alice")
    assert ask(office.bob, "chat-memory/layer", layer="L0", **block)[0] == 403
