"""The five visibilities, for each kind of thing. Sharing changes through a gateway with caches."""

import json

import pytest

from tests.directory.tencentdb.support import PEOPLE, column, granting
from tests.support.gateway import refusal

KINDS = ["memory", "block", "skill", "knowledge"]
ALONE, WITH_BOB, TEAM = ["alice"], ["alice", "bob"], ["alice", "bob", "carol"]


@pytest.fixture(params=KINDS)
def thing(request, office):
    return office.new_thing(request.param)


def share(gateway, thing, visibility, **fields):
    body = {"asset_id": thing.id, "visibility": visibility} | fields
    gateway.call(thing.owner, "meta/asset/update", body)


def grant(gateway, thing, kind, subject, **fields):
    body = granting(thing, kind, subject, **fields)
    return gateway.call(thing.owner, "meta/acl/grant", body)["id"]


def borrow(gateway, thing, borrower):
    body = {"agent_id": borrower.agent, "bindings": [thing.binding]}
    gateway.call(borrower.owner, "meta/agent-fixed-asset/set", body)


@pytest.fixture
def agreed(readers):
    """The readers, who must be just those whom every route about access names."""

    def agreed(gateway, thing):
        allowed, asset = readers(gateway, thing), {"asset_id": thing.id}
        for user in PEOPLE:
            check = gateway.call(user, "meta/acl/check", asset | {"action": "read"})
            listed = gateway.call(user, "meta/asset/list-accessible", {})
            said = {
                "check": check["allowed"],
                "list": thing.id in column(listed, "asset_id"),
                "get": gateway.post(user, "meta/asset/get", asset).status_code == 200,
            }
            assert said == dict.fromkeys(said, user in allowed), user
        return allowed

    return agreed


def test_each_visibility_has_its_readers(gateway, office, thing, agreed):
    """Bob borrows it and is in its task. Carol, the admin, has a grant, and so has Dave."""
    helper = office.new_agent("bob")
    assert agreed(gateway, thing) == ALONE
    share(gateway, thing, "team", source_ref=office.new_task("alice", helper))
    assert agreed(gateway, thing) == TEAM
    borrow(gateway, thing, helper)
    for user in ("carol", "dave"):
        grant(gateway, thing, "user", user)
    expected = {
        "agent": WITH_BOB,
        "restricted": ["alice", "carol"],
        "task": WITH_BOB,
        "private": ALONE,
    }
    for visibility, users in expected.items():
        share(gateway, thing, visibility)
        assert agreed(gateway, thing) == users, visibility


def test_a_grant_holds_until_it_is_revoked(gateway, office, thing, readers):
    share(gateway, thing, "restricted")
    assert readers(gateway, thing) == ALONE
    for kind, subject, expected in (
        ("user", "bob", WITH_BOB),
        ("team_role", "member", WITH_BOB),
        ("team_role", "admin", ["alice", "carol"]),
        ("agent", office.new_agent("bob").agent, WITH_BOB),
    ):
        id = grant(gateway, thing, kind, subject)
        assert readers(gateway, thing) == expected, kind
        gateway.call("alice", "meta/acl/revoke", {"id": id})
        assert readers(gateway, thing) == ALONE, kind


def test_a_denial_outweighs_a_grant(gateway, office, thing, readers):
    share(gateway, thing, "restricted")
    for role in ("member", "admin"):
        grant(gateway, thing, "team_role", role)
    assert readers(gateway, thing) == TEAM
    grant(gateway, thing, "user", "carol", effect="deny")
    assert readers(gateway, thing) == WITH_BOB


def test_without_an_admin_key_a_grant_counts_for_nothing(deploy, office, kernel, readers):
    gateway = deploy(tenants={"acme": {"admin_key": None}})
    for thing in map(office.new_thing, ("memory", "skill", "knowledge")):
        office.call("meta/asset/update", "alice", asset_id=thing.id, visibility="restricted")
        office.grant(thing, "user", "bob")
        assert readers(gateway, thing) == ALONE
    assert office.minted_keys("alice") == []


def test_a_grant_ends_with_its_ground(gateway, office, readers):
    thing, helper = office.new_thing("memory"), office.new_agent("bob")
    share(gateway, thing, "restricted")
    grant(gateway, thing, "user", "carol", permission="write")
    grant(gateway, thing, "agent", helper.agent)
    assert readers(gateway, thing) == WITH_BOB
    gateway.call("bob", "meta/agent/update", {"agent_id": helper.agent, "status": "inactive"})
    assert readers(gateway, thing) == ALONE
    grant(gateway, thing, "team_role", "member")
    bob = {"team_id": office.team, "user_id": "bob"}
    assert readers(gateway, thing) == WITH_BOB
    gateway.call("carol", "meta/team-member/add", bob | {"role": "reviewer"})
    assert readers(gateway, thing) == ALONE
    grant(gateway, thing, "user", "bob")
    assert readers(gateway, thing) == WITH_BOB
    gateway.call("carol", "meta/team-member/remove", bob)
    assert readers(gateway, thing) == ALONE


def test_sharing_never_lets_another_write(gateway, office, kernel):
    skill, wiki = office.new_thing("skill"), office.new_thing("knowledge")
    patch = {"expected_version": 1, "old_string": "Stir", "new_string": "Shake"}
    for thing, route, change in (
        (skill, "skill/patch", patch),
        (wiki, "knowledge/update", {"name": "new"}),
    ):
        share(gateway, thing, "team")
        grant(gateway, thing, "user", "carol", permission="write")
        assert gateway.post("carol", route, thing.body | change).status_code == 403
        check = gateway.call("carol", "meta/acl/check", {"asset_id": thing.id, "action": "write"})
        assert check == {"allowed": False, "reason": "no_permission"}
        gateway.call("alice", route, thing.body | change)
        assert len(kernel.sent(f"/v3/{route}")) == 1


def test_a_refused_check_says_why(gateway, office):
    def reason(user, id):
        return gateway.call(user, "meta/acl/check", {"asset_id": id, "action": "read"})["reason"]

    assert [reason(user, office.diary.id) for user in ("alice", "carol", "dave")] == [
        "owner",
        "visibility_restricted",
        "not_team_member",
    ]
    assert reason("alice", "nothing") == "asset_not_available"
    unknown = gateway.post("alice", "meta/acl/check", {"asset_id": "x", "action": "own"})
    assert refusal(unknown) == (400, "BAD_FIELD")


class TestTasks:
    def test_the_named_task_shares_with_its_creator_and_its_agents(self, gateway, office, agreed):
        thing, task = office.new_thing("knowledge"), office.new_task("carol")
        link = {"task_id": task, "agent_id": office.new_agent("bob").agent}
        share(gateway, thing, "task", metadata_json=json.dumps({"task_id": task}))
        assert agreed(gateway, thing) == ["alice", "carol"]
        gateway.call("carol", "meta/task-agent/link", link)
        assert agreed(gateway, thing) == TEAM
        gateway.call("carol", "meta/task-agent/unlink", link)
        assert agreed(gateway, thing) == ["alice", "carol"]
        gateway.call("carol", "meta/task/delete", {"task_ids": [task]})
        assert agreed(gateway, thing) == ALONE

    def test_only_the_owner_can_put_a_memory_in_a_task(self, gateway, office, agreed):
        thing, helper = office.new_thing("memory"), office.new_agent("bob")
        share(gateway, thing, "task")
        links = [{"agent_id": each.agent} for each in (office.diary, helper)]
        for creator, expected in (("bob", ALONE), ("alice", WITH_BOB)):
            task = {"team_id": office.team, "title": "t", "linked_agents": links}
            gateway.call(creator, "meta/task/create", task)
            assert agreed(gateway, thing) == expected

    def test_another_teams_task_shares_with_nobody(self, gateway, office, agreed):
        thing = office.new_thing("memory")
        task = office.new_task("bob", team=office.found_team("bob", "dave"))
        share(gateway, thing, "task", source_ref=task)
        assert agreed(gateway, thing) == ALONE

    def test_a_skill_follows_the_task_of_its_latest_version(self, gateway, office, readers):
        skill = office.new_skill(office.diary, task_id=office.new_task("bob"))
        share(gateway, skill, "task")
        assert readers(gateway, skill) == WITH_BOB
        patch = {"expected_version": 1, "old_string": "Stir", "new_string": "Shake"}
        gateway.call("alice", "skill/patch", skill.body | patch | {"task_id": "another"})
        assert readers(gateway, skill) == ALONE

    def test_a_skills_own_task_counts_in_questions_about_access(self, gateway, office, agreed):
        skill = office.new_skill(office.diary, task_id=office.new_task("bob"))
        share(gateway, skill, "task")
        assert agreed(gateway, skill) == WITH_BOB
