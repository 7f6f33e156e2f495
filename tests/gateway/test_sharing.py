"""Who else may read a memory, and how that ends."""

import pytest

from tests.support.gateway import refusal
from tests.support.servers import edited, ok, reply

REFUSED = (403, "ASSET_NOT_ACCESSIBLE")


@pytest.fixture
def gateway(deploy):
    """With no caches, so that changes made directly on the kernel show at once."""
    return deploy(cache={"ttl": 0, "facts_ttl": 0})


@pytest.fixture
def readers(office, kernel):
    """Who gets the diary's marker. Checks that nobody else's request reached the kernel."""

    def readers(gateway):
        before, allowed = len(kernel.sent("/v3/core/read")), []
        for user in ("alice", "bob", "carol", "dave"):
            response = gateway.post(user, "core/read", office.diary.ids)
            if office.diary.marker in response.text:
                allowed.append(user)
            else:
                assert refusal(response) == REFUSED
        assert len(kernel.sent("/v3/core/read")) - before == len(allowed)
        return allowed

    return readers


@pytest.fixture
def borrower(office):
    """An agent of Bob's that has borrowed the diary."""
    agent = office.new_agent("bob")
    office.share(office.diary, "agent")
    office.bind(agent, office.diary)
    return agent


@pytest.mark.parametrize(
    ("visibility", "expected"),
    [
        ("team", ["alice", "bob", "carol"]),
        ("agent", ["alice", "bob"]),
        ("private", ["alice"]),
        ("restricted", ["alice"]),
        ("task", ["alice"]),
    ],
)
def test_visibility_decides(gateway, office, readers, borrower, visibility, expected):
    office.share(office.diary, visibility)
    assert readers(gateway) == expected


@pytest.mark.parametrize("visibility", ["public", "Team", ""])
def test_an_unknown_visibility_shares_with_nobody(gateway, kernel, readers, borrower, visibility):
    kernel.script("/v3/meta/asset/get", edited(lambda it: it["data"].update(visibility=visibility)))
    assert readers(gateway) == ["alice"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"expires_at": "2999-01-01T00:00:00Z"}, ["alice", "bob", "carol"]),
        ({"expires_at": "2020-01-01T00:00:00Z"}, ["alice"]),
        ({"expires_at": "2020-01-01"}, ["alice"]),
        ({"expires_at": "next week"}, ["alice"]),
        ({"status": "archived"}, ["alice"]),
    ],
)
def test_sharing_ends_with_the_asset(gateway, office, kernel, readers, borrower, fields, expected):
    office.share(office.diary, "team")
    kernel.script("/v3/meta/asset/get", edited(lambda it: it["data"].update(fields)))
    assert readers(gateway) == expected


def test_an_archived_team_confers_nothing(gateway, office, readers, borrower):
    office.share(office.diary, "team")
    office.call("meta/team/update", "carol", team_id=office.team, status="archived")
    assert readers(gateway) == ["alice"]


@pytest.mark.parametrize("visibility", ["team", "agent"])
def test_leaving_the_team_ends_access(gateway, office, readers, borrower, visibility):
    office.share(office.diary, visibility)
    assert "bob" in readers(gateway)
    office.dismiss("bob")
    assert "bob" not in readers(gateway)


def test_an_inactive_agent_borrows_nothing(gateway, office, readers, borrower):
    office.call("meta/agent/update", "bob", agent_id=borrower.agent, status="inactive")
    assert readers(gateway) == ["alice"]


def test_a_loan_can_be_set_to_outlive_privacy_but_not_membership(deploy, office, readers, borrower):
    gateway = deploy(policy={"borrow_survives_private": True}, cache={"ttl": 0, "facts_ttl": 0})
    office.share(office.diary, "private")
    assert readers(gateway) == ["alice", "bob"]
    office.dismiss("bob")
    assert readers(gateway) == ["alice"]


def test_teams_agents_and_bindings_are_paged_to_the_end(gateway, office, readers, borrower):
    skills = [{"asset_id": f"s{n}", "asset_type": "skill", "created_by": "bob"} for n in range(110)]
    for skill in skills:
        office.register("bob", skill["asset_id"], asset_type="skill")
        office.found_team("bob")
        office.new_agent("bob")
    bindings = [
        office.diary.binding | {"priority": 0},
        *(each | {"priority": 9} for each in skills),
    ]
    office.call("meta/agent-fixed-asset/set", "bob", agent_id=borrower.agent, bindings=bindings)
    first_page = office.call(
        "meta/agent-fixed-asset/list", "bob", agent_id=borrower.agent, limit=100
    )
    assert office.diary.id not in str(first_page)

    assert readers(gateway) == ["alice", "bob"]


def test_a_kernel_that_ignores_a_look_ups_filter_grants_nothing(
    gateway, office, kernel, readers, borrower
):
    def without(field):
        return lambda it: it.real({k: v for k, v in it.seen.body.items() if k != field})

    office.new_agent("carol")
    kernel.script("/v3/meta/agent/list", without("owner_user_id"))
    kernel.script("/v3/meta/agent-fixed-asset/summary-by-agents", without("asset_id"))
    assert readers(gateway) == ["alice", "bob"]


def test_an_endless_list_fails_by_name(gateway, office, kernel, monkeypatch):
    monkeypatch.setattr("memwarden.directory.tencentdb.api._MAX_PAGES", 3)
    office.share(office.diary, "team")
    page = {"items": [{"team_id": "t", "owner_user_id": "u", "status": "active"}], "total": 10**9}
    kernel.script("/v3/meta/team/list", ok(page))

    response = gateway.post("bob", "core/read", office.diary.ids)

    assert refusal(response) == (502, "LOOKUP_FAILED")
    assert "team/list has over 3 pages" in response.text


@pytest.mark.parametrize(
    "answer",
    [
        reply({"code": 500, "message": "internal_error"}, 500),
        reply({"code": 404, "message": "not_found"}, 404),
        reply({"error": "no such route"}, 404),
        reply(b"<html>"),
        ok(None),
        ok({"items": "many", "total": 1}),
    ],
)
@pytest.mark.parametrize(
    "route",
    [
        "agent/get",
        "asset/get",
        "team/list",
        "agent/list",
        "agent-fixed-asset/summary-by-agents",
        "agent-fixed-asset/list",
    ],
)
def test_a_failed_look_up_refuses_and_is_not_remembered(
    deploy, office, kernel, borrower, route, answer
):
    gateway = deploy()
    kernel.script(f"/v3/meta/{route}", answer)
    assert refusal(gateway.post("bob", "core/read", office.diary.ids)) == (502, "LOOKUP_FAILED")
    assert kernel.sent("/v3/core/read") == []

    kernel.reset()
    assert office.diary.marker in gateway.post("bob", "core/read", office.diary.ids).text


def test_a_look_up_that_answers_about_something_else_refuses(gateway, office, kernel):
    bobs = office.new_agent("bob")
    kernel.script("/v3/meta/agent/get", lambda exchange: exchange.real({"agent_id": bobs.agent}))
    assert refusal(gateway.post("bob", "core/read", office.diary.ids)) == (502, "LOOKUP_FAILED")
    assert kernel.forwarded == []


def test_a_wrong_lookup_key_is_named_and_not_shown(deploy, office, caplog):
    gateway = deploy(tenants={"acme": {"lookup_key": "sk-mem-revoked"}})
    response = gateway.post("alice", "core/read", office.diary.ids)
    assert refusal(response) == (502, "LOOKUP_FAILED")
    assert "lookup_key" in response.text
    gateway.post("alice", "core/read", office.diary.ids)
    assert caplog.text.count("lookup_key") == 1
    assert "sk-mem" not in response.text + caplog.text


class TestAFreedAssetId:
    @pytest.fixture(autouse=True)
    def _freed(self, office):
        office.call("meta/asset/delete", "alice", asset_ids=[office.diary.id])

    def test_leaves_the_memory_with_its_owner(self, gateway, readers):
        assert readers(gateway) == ["alice"]

    @pytest.mark.parametrize("squatter", ["bob", "dave"])
    def test_gives_nothing_to_whoever_registers_it(self, deploy, office, kernel, readers, squatter):
        gateway = deploy(policy={"borrow_survives_private": True}, cache={"ttl": 0})
        team = office.team if squatter == "bob" else office.other_team
        office.register(squatter, office.diary.id, team, visibility="team")
        office.bind(office.new_agent(squatter, team), office.diary)

        assert readers(gateway) == ["alice"]
        write = gateway.post(squatter, "core/write", office.diary.ids | {"content": "x"})
        clear = gateway.post(squatter, "chat-memory/clear", {"memory_ids": [office.diary.id]})
        assert refusal(write) == (403, "NOT_ASSET_OWNER")
        assert refusal(clear) in [(403, "NOT_ASSET_OWNER"), (404, "BLOCK_NOT_FOUND")]
        assert kernel.sent("/v3/core/write") == kernel.sent("/v3/chat-memory/clear") == []


def test_what_a_deleted_agent_left_behind_is_nobodys(gateway, office, kernel):
    office.call("meta/agent/delete", "alice", agent_ids=[office.diary.agent])
    assert office.diary.marker in str(office.contents(office.diary))

    for user in ("alice", "bob"):
        assert refusal(gateway.post(user, "core/read", office.diary.ids)) == (
            404,
            "BLOCK_NOT_FOUND",
        )
    assert kernel.forwarded == []
