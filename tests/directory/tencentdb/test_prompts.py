"""Extraction prompts belong to their creator, and settings to whoever runs their target."""

import pytest

from tests.directory.tencentdb.support import PEOPLE, column
from tests.support.gateway import refusal

SET = "memory-prompt/set"


def create(gateway, user, text, **headers):
    body = {"name": "n", "layer": "l1", "prompt": text}
    made = gateway.post(user, "memory-prompt/create", body, headers=headers)
    return made.json()["data"]["memory_prompt_id"]


def applying(prompt, **target):
    return {"action": "apply", "layer": "l1", "memory_prompt_id": prompt} | target


def test_a_prompt_is_its_creators_whatever_the_header_says(gateway):
    prompt = create(gateway, "alice", "hers", **{"x-tdai-user-id": "bob"})
    listed = {user: gateway.call(user, "memory-prompt/get", {})["items"] for user in PEOPLE}
    assert [user for user in PEOPLE if listed[user]] == ["alice"]
    padded = {"memory_prompt_id": f" {prompt} "}
    assert gateway.post("bob", "memory-prompt/get", padded).status_code == 403
    assert gateway.call("alice", "memory-prompt/get", padded)["prompt"] == "hers"


def test_a_list_of_prompts_has_full_pages(gateway, office):
    own = [office.new_prompt("bob", "his") for _ in range(3)]
    for _ in range(101):
        office.new_prompt("alice", "hers")
    pages = [gateway.call("bob", "memory-prompt/get", {"limit": 2, "offset": n}) for n in (0, 2)]
    first, second = (column(page, "memory_prompt_id") for page in pages)
    assert (len(first), sorted(first + second)) == (2, sorted(own))


def test_a_teams_prompt_is_set_by_its_admin_and_seen_by_its_members(gateway, office, kernel):
    team = {"team_id": office.team}
    his = gateway.post("bob", SET, applying(create(gateway, "bob", "his"), **team))
    assert (refusal(his), kernel.sent(f"/v3/{SET}")) == ((403, "NOT_ADMIN"), [])
    gateway.call("carol", SET, applying(create(gateway, "carol", "ours"), **team))
    in_effect = team | {"layer": "l1"}
    assert gateway.call("bob", "memory-prompt/get", in_effect)["prompt"] == "ours"
    assert gateway.post("dave", "memory-prompt/get", in_effect).status_code == 403


def test_an_agents_setting_is_its_owners_even_if_the_memory_is_shared(gateway, office):
    team, agent = {"team_id": office.team}, office.diary.agent
    office.share(office.diary, "team")
    gateway.call("carol", SET, applying(create(gateway, "carol", "ours"), **team))
    gateway.call(
        "alice", SET, applying(create(gateway, "alice", "hers"), **team, agent_ids=[agent])
    )
    for route in ("memory-prompt/setting/list", "memory-prompt/log"):
        seen = [column(gateway.call(user, route, team), "target_type") for user in PEOPLE]
        assert seen == [["agent", "team"], ["team"], ["team"], []]
    in_effect = team | {"agent_id": agent, "layer": "l1"}
    assert gateway.call("alice", "memory-prompt/get", in_effect)["prompt"] == "hers"
    assert gateway.post("carol", "memory-prompt/get", in_effect).status_code == 403


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (lambda office: {}, "BAD_FIELD"),
        (lambda office: {"team_id": office.team, "agent_ids": []}, "BAD_FIELD"),
        (lambda office: {"team_id": office.team, "agent_id": "agt-1"}, "UNKNOWN_FIELD"),
        (
            lambda office: {"team_id": office.team, "agent_ids": [office.diary.agent]},
            "NOT_YOUR_AGENT",
        ),
    ],
    ids=["the whole tenant", "no agents", "a misspelt field", "another's agent"],
)
def test_a_setting_never_reaches_further_than_meant(gateway, office, kernel, target, reason):
    response = gateway.post("carol", SET, applying(create(gateway, "carol", "p"), **target(office)))
    assert (refusal(response)[1], kernel.sent(f"/v3/{SET}")) == (reason, [])
