"""Alice's own tokens with limits, on every open route."""

import pytest

from tests.directory.tencentdb.generate import ROUTES, build
from tests.directory.tencentdb.stage import WRITES
from tests.directory.tencentdb.support import recipe
from tests.support.gateway import bearer, refusal
from tests.support.settings import PEPPER

# What belongs to one agent, by the kind that a route names.
AN_AGENTS = ("memory", "block", "skill", "agent")


@pytest.fixture(scope="module")
def token(standing_stage):
    gateway = standing_stage.gateway
    gateway.add_user("alice")
    return lambda label, **limits: bearer(
        gateway.root("users/alice/tokens", label=label, **limits)["token"]
    )


def test_a_read_only_token_reads_everything_and_changes_nothing(stage, token):
    reader = token("reader", read_only=True)
    for route in ROUTES:
        response, reached = stage.send(reader, build(route, stage.estate))
        if route.action.changes_nothing:
            assert response.json()["code"] == 0, route.name
        else:
            assert (refusal(response), reached) == ((403, "READ_ONLY"), set()), route.name
        assert stage.rows() == stage.at_first, route.name


def test_a_token_tied_to_another_agent_reaches_nothing(stage, token):
    tied = token("elsewhere", agent=stage.estate.lent.agent)
    for route in ROUTES:
        request = build(route, stage.estate)
        response, reached = stage.send(tied, request)
        assert not reached & WRITES, route.name
        if route.judges_each_item and not route.rule.resource:
            assert response.status_code in (200, 404), route.name
            unsent = {secret for secret in stage.estate.secrets if secret not in str(request)}
            assert not [secret for secret in unsent if secret in response.text], route.name
        else:
            assert refusal(response) == (403, "OTHER_AGENT"), route.name


def test_a_tied_token_finds_its_agents_skills_and_those_bound_to_it(deploy, office):
    gateway = deploy(auth={"token_pepper": PEPPER})
    other = office.new_agent("alice")
    own = office.new_skill(office.diary, "own")
    bound, apart = (office.new_skill(other, name) for name in ("bound", "apart"))
    office.bind(office.diary, bound)
    gateway.add_user("alice")
    made = gateway.root("users/alice/tokens", label="tied", agent=office.diary.agent)
    tied, team = bearer(made["token"]), {"team_id": office.team}
    for route, body, key in (
        ("skill/list", team, "items"),
        ("skill/search", team | {"query": "about"}, "items"),
        ("skill/listing", team, "hits"),
    ):
        for caller, expected in (
            (tied, {own.id, bound.id}),
            ("alice", {own.id, bound.id, apart.id}),
        ):
            assert {each["skill_id"] for each in gateway.call(caller, route, body)[key]} == expected
    named = gateway.call(tied, "skill/get-by-name", office.diary.ids | {"skill_name": "own"})
    assert named["skill_id"] == own.id
    hidden = gateway.post(tied, "skill/get-by-name", other.ids | {"skill_name": "apart"})
    assert refusal(hidden) == (404, "SKILL_NOT_FOUND")


def test_a_tied_token_works_on_its_agent_but_shares_nothing(stage, token):
    tied = token("at-home", agent=stage.estate.diary.agent)
    for route in ROUTES:
        rule = route.rule
        if not (rule.resource and rule.resource.kind in AN_AGENTS):
            continue
        response, reached = stage.send(tied, build(route, stage.estate))
        # A prompt belongs to a person, not to an agent.
        if route.action.changes_permissions or "memory_prompt_id" in route.condition:
            assert (refusal(response), reached & WRITES) == ((403, "OTHER_AGENT"), set()), (
                route.name
            )
        else:
            assert response.json()["code"] == 0, route.name
        stage.rewind()


def test_a_tied_token_does_not_move_a_skill_to_other_readers(deploy, office, kernel):
    gateway = deploy(auth={"token_pepper": PEPPER})
    hers, his = office.new_task("alice"), office.new_task("bob")
    skill = office.new_skill(office.diary, "jam", task_id=hers)
    office.share(skill, "task")
    gateway.add_user("alice")
    tied = bearer(gateway.root("users/alice/tokens", label="t", agent=office.diary.agent)["token"])

    def write(caller, version, task):
        change = {"expected_version": version, "content": recipe("jam", version), "task_id": task}
        written = gateway.post(caller, "skill/update", skill.body | change)
        return refusal(written), gateway.post("bob", skill.route, skill.body).status_code

    assert write(tied, 1, his) == ((403, "OTHER_AGENT"), 403)
    assert kernel.sent("/v3/skill/update") == []
    assert write(tied, 1, hers) == ((200, None), 403)
    assert write("alice", 2, his) == ((200, None), 200)
    gateway.call("alice", "meta/asset/update", {"asset_id": skill.id, "source_ref": his})
    assert write(tied, 3, hers) == ((200, None), 200)


def test_nor_does_it_by_way_of_a_promotion(deploy, office, kernel):
    gateway = deploy(auth={"token_pepper": PEPPER})
    hers, his = office.new_task("alice"), office.new_task("bob")
    skill = office.new_skill(office.diary, "jam", task_id=hers)
    office.share(skill, "task")
    alice = gateway.add_user("alice")
    tied = bearer(gateway.root("users/alice/tokens", label="t", agent=office.diary.agent)["token"])
    gateway.root("tenants/acme/channels/red", "PUT", members=["alice"])

    def promote(author, version, task):
        change = {"expected_version": version, "content": recipe("jam", version), "task_id": task}
        asking = {"x-memory-channel": "red", "x-memory-promote": "true"}
        held = gateway.post(author, "skill/update", skill.body | change, asking)
        confirmed = gateway.post(alice, f"{held.headers['location']}/confirm", {})
        return refusal(confirmed), gateway.post("bob", skill.route, skill.body).status_code

    assert promote(tied, 1, his) == ((403, "OTHER_AGENT"), 403)
    assert kernel.sent("/v3/skill/update") == []
    assert promote(tied, 1, hers) == ((200, None), 403)
    assert promote(alice, 2, his) == ((200, None), 200)
