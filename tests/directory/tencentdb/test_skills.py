"""Skill routes that the gateway answers from others: `listing` and `get-by-name`."""

import pytest

from tests.directory.tencentdb.support import recipe
from tests.support.gateway import refusal


@pytest.mark.parametrize("count", [0, 3, 22])
def test_an_owners_listing_is_the_kernels_own(gateway, office, count):
    for _ in range(count):
        office.new_skill(office.diary)
    budgets = ({"char_budget": budget} for budget in (0, 90))
    for options in ({}, {"query": "about"}, {"query": " "}, {"query": "absent"}, *budgets):
        body = office.diary.ids | options
        assert gateway.call("alice", "skill/listing", body) == office.call("skill/listing", **body)


def test_a_listing_is_rebuilt_from_what_is_shared(gateway, office, kernel):
    shared = office.new_skill(office.diary, "jam")
    office.call("meta/asset/update", "alice", asset_id=shared.id, visibility="team")
    for _ in range(21):
        office.new_skill(office.diary)
    for body in ({"team_id": office.team}, office.diary.ids | {"query": "about"}):
        listing = gateway.call("bob", "skill/listing", body)
        assert listing["listing"].splitlines()[1:-1] == [f"- jam: about {shared.marker}"]
        assert listing["hits"] == [{"skill_id": shared.id, "version": 1, "name": "jam"}]
        assert gateway.call("dave", "skill/listing", body)["hits"] == []
    assert kernel.sent("/v3/skill/listing") == []


def test_a_hidden_name_looks_like_an_unused_one(gateway, office, kernel):
    skill = office.new_skill(office.diary, "jam")
    office.new_skill(office.diary, "jam-tart")

    def by_name(user, name):
        return gateway.post(user, "skill/get-by-name", office.diary.ids | {"skill_name": name})

    hidden, unused = by_name("bob", "jam"), by_name("bob", "pie")
    assert refusal(hidden) == refusal(unused) == (404, "SKILL_NOT_FOUND")
    assert hidden.json() | {"request_id": ""} == unused.json() | {"request_id": ""}
    assert (hidden.json()["code"], kernel.sent("/v3/skill/get")) == (40401, [])
    bare = office.call("skill/get-by-name", **office.diary.ids, skill_name="jam")
    assert by_name("alice", "jam").json()["data"] == bare
    gateway.call("alice", "meta/asset/update", {"asset_id": skill.id, "visibility": "team"})
    assert by_name("bob", "jam").json()["data"] == bare
    assert by_name("bob", "jam-tart").status_code == 404


def test_the_last_writer_does_not_become_the_owner(gateway, office, readers):
    skill = office.new_skill(office.diary, "jam")
    change = {"expected_version": 1, "content": recipe("jam", f"{skill.marker} again")}
    office.call("skill/update", **skill.body, **change, team_id=office.team, user_id="bob")
    assert readers(gateway, skill) == ["alice"]


def test_a_stale_write_learns_the_current_version(gateway, office):
    change = office.new_skill(office.diary, "jam").body | {"content": recipe("jam")}
    stale = gateway.post("alice", "skill/update", change | {"expected_version": 7}).json()
    assert (stale["code"], stale["data"]) == (40901, {"current_version": 1})
