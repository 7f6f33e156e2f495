"""The agent-fixed routes and `asset/update`, and the kernel keys minted for them."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.gateway import refusal
from tests.support.servers import edited, reply

SET = "/v3/meta/agent-fixed-asset/set"
DETAIL = "/v3/meta/agent-fixed-asset/list-with-detail"
UPDATE = "/v3/meta/asset/update"


@pytest.fixture
def agent(office):
    return office.new_agent("bob")


def bind(gateway, agent, *lent):
    bindings = [memory.binding for memory in (agent, *lent)]
    return gateway.post(agent.owner, SET, {"agent_id": agent.agent, "bindings": bindings})


def share(gateway, user, memory, visibility="team"):
    return gateway.post(user, UPDATE, {"asset_id": memory.id, "visibility": visibility})


def key_names(office, user):
    return [key["name"] for key in office.call("meta/user-key/list", user, limit=100)["items"]]


@pytest.mark.parametrize("verb", ["list", "list-with-detail", "summary-by-agents", "set"])
def test_an_agents_bindings_are_its_owners_alone(gateway, office, kernel, verb):
    diary, route = office.diary, f"meta/agent-fixed-asset/{verb}"
    office.share(diary, "team")
    body = {"agent_id": diary.agent, "agent_ids": [diary.agent], "bindings": [diary.binding]}

    for other in ("bob", "carol", "dave", "admin"):
        assert refusal(gateway.post(other, route, body)) == (403, "NOT_YOUR_AGENT")
    missing = {"agent_id": "agt-none", "agent_ids": ["agt-none"], "bindings": []}
    assert refusal(gateway.post("alice", route, missing)) == (404, "AGENT_NOT_FOUND")
    assert kernel.forwarded == []

    assert gateway.call("alice", route, body) == office.call(route, "alice", **body)
    assert len(kernel.forwarded) == 1


def test_one_foreign_agent_refuses_the_whole_summary(gateway, office, kernel, agent):
    body = {"agent_ids": [agent.agent, office.diary.agent]}
    response = gateway.post("bob", "meta/agent-fixed-asset/summary-by-agents", body)
    assert refusal(response) == (403, "NOT_YOUR_AGENT")
    assert kernel.forwarded == []


def test_two_memories_may_be_borrowed_and_not_three(gateway, office, kernel, agent):
    lent = [office.new_memory("alice", visibility=each) for each in ("team", "agent")]
    also_his_own = office.new_agent("bob")

    assert bind(gateway, agent, *lent).is_success
    assert refusal(bind(gateway, agent, *lent, also_his_own)) == (400, "IMPORT_LIMIT_EXCEEDED")
    assert office.bound_to(agent) == {agent.id, *(memory.id for memory in lent)}
    assert len(kernel.sent(SET)) == 1


def test_the_limit_counts_what_assets_are_and_not_what_they_are_called(gateway, office, agent):
    def bind_as_skills(ids):
        bindings = [{"asset_id": each, "asset_type": "skill"} for each in ids]
        return gateway.post("bob", SET, {"agent_id": agent.agent, "bindings": bindings})

    for name in "abc":
        office.register("alice", name, asset_type="skill", visibility="team")
    memories = [office.new_memory("alice", visibility="team").id for _ in range(3)]

    assert bind_as_skills("abc").is_success
    assert refusal(bind_as_skills(memories)) == (400, "IMPORT_LIMIT_EXCEEDED")


@pytest.mark.parametrize("visibility", ["private", "restricted", "task"])
def test_what_is_not_lent_cannot_be_bound(gateway, office, kernel, agent, visibility):
    office.share(office.diary, visibility)
    assert refusal(bind(gateway, agent, office.diary)) == (403, "ASSET_NOT_SHARED")
    assert kernel.forwarded == []


def test_a_loan_is_not_granted_on_cached_facts(gateway, office, kernel, agent):
    office.share(office.diary, "team")
    bind(gateway, agent, office.diary)
    gateway.call("bob", DETAIL, {"agent_id": agent.agent})
    office.dismiss("bob")

    assert refusal(bind(gateway, agent, office.diary)) == (403, "ASSET_NOT_SHARED")
    assert len(kernel.sent(SET)) == 1


def test_a_repeated_binding_is_looked_up_once(gateway, kernel, agent):
    assert refusal(bind(gateway, agent, *[agent] * 500)) == (400, "DUPLICATE_BINDING")
    assert len(kernel.sent("/v3/meta/asset/get")) == 1


def test_someone_who_left_the_team_can_unbind_but_not_bind(gateway, office, agent):
    office.share(office.diary, "team")
    office.bind(agent, office.diary)
    office.dismiss("bob")

    assert refusal(bind(gateway, agent, office.diary)) == (403, "ASSET_NOT_SHARED")
    assert bind(gateway, agent).is_success
    assert office.bound_to(agent) == {agent.id}


def test_bindings_stay_in_one_team_and_do_not_repeat(gateway, office, kernel, agent):
    elsewhere = office.new_agent("bob", office.found_team("bob"))
    assert refusal(bind(gateway, agent, elsewhere)) == (400, "TEAM_MISMATCH")
    assert refusal(bind(gateway, agent, agent)) == (400, "DUPLICATE_BINDING")
    assert kernel.forwarded == []


@pytest.mark.parametrize("bindings", ["x", {}, ["x"], [None], [{}], [{"asset_id": ["x"]}]])
def test_bindings_of_the_wrong_form_are_refused(gateway, kernel, agent, bindings):
    response = gateway.post("bob", SET, {"agent_id": agent.agent, "bindings": bindings})
    assert refusal(response) == (400, "BAD_FIELD")
    assert kernel.seen == []


def test_a_binding_is_made_in_the_callers_name(gateway, kernel, agent):
    binding = agent.binding | {"created_by": "alice", "priority": 7, "injection_mode": "direct"}
    gateway.call("bob", SET, {"agent_id": agent.agent, "bindings": [binding | {"agent_id": "x"}]})
    assert kernel.sent(SET)[0].body["bindings"] == [binding | {"created_by": "bob"}]


def test_a_stale_binding_is_listed_by_id_alone(gateway, office, agent):
    diary = office.diary
    share(gateway, "alice", diary)
    bind(gateway, agent, diary)
    assert diary.marker in gateway.post("bob", DETAIL, {"agent_id": agent.agent}).text

    share(gateway, "alice", diary, "private")
    data = gateway.call("bob", DETAIL, {"agent_id": agent.agent})

    items = {item["asset_id"]: item for item in data["items"]}
    assert diary.marker not in str(data)
    assert items[diary.id].keys() == {"asset_id", "asset_type", "injection_mode", "priority"}
    assert agent.marker in items[agent.id]["name"]
    assert (data["total"], data["limit"], data["offset"]) == (2, 20, 0)
    assert gateway.audit()[-1]["stripped"] == [
        {"id": diary.id, "owner": "alice", "visibility": "private"}
    ]


def test_only_the_owner_shares(gateway, office, kernel):
    for other in ("bob", "carol", "dave", "admin"):
        assert refusal(share(gateway, other, office.diary)) == (403, "NOT_ASSET_OWNER")
    assert kernel.forwarded == kernel.sent("/v3/meta/user-key/create") == []

    assert share(gateway, "alice", office.diary).json()["data"]["visibility"] == "team"
    assert office.diary.marker in gateway.post("bob", "core/read", office.diary.ids).text


def test_a_misspelt_unshare_is_not_answered_with_ok(gateway, office, kernel):
    body = {"asset_id": office.diary.id, "visiblity": "private"}
    response = gateway.post("alice", UPDATE, body)
    assert refusal(response) == (400, "BAD_FIELD")
    assert "body.visibility" in response.text
    assert kernel.seen == []
    assert gateway.post("alice", UPDATE, body | {"visibility": "private"}).is_success


class TestMintedKeys:
    def test_without_an_admin_key_the_refusal_says_so(self, deploy, office, kernel, agent):
        gateway = deploy(tenants={"acme": {"admin_key": None}})

        for response in (bind(gateway, agent), share(gateway, "alice", office.diary)):
            assert refusal(response) == (403, "ADMIN_KEY_REQUIRED")
            assert "admin_key" in response.json()["message"]
        assert kernel.forwarded == []
        assert gateway.post("bob", DETAIL, {"agent_id": agent.agent}).is_success

    def test_a_key_is_short_lived_unseen_and_revoked(self, gateway, office, kernel):
        response = share(gateway, "alice", office.diary)

        (asked,) = kernel.sent("/v3/meta/user-key/create")
        (used,) = kernel.sent(UPDATE)[0].header("x-tdai-user-key")
        lifetime = datetime.fromisoformat(asked.body["expires_at"]) - datetime.now(UTC)
        assert asked.body["user_id"] == "alice"
        assert timedelta(0) < lifetime <= timedelta(minutes=5)
        assert used not in office.keys.values()
        assert used not in response.text + gateway.audit_file.read_text()
        assert key_names(office, "alice") == [None]

    def test_many_writes_at_once_stay_under_the_kernels_key_limit(
        self, gateway, office, background
    ):
        shares = [background(share, gateway, "alice", office.diary) for _ in range(30)]
        assert [each.result().status_code for each in shares] == [200] * 30
        assert key_names(office, "alice") == [None]

    def test_a_key_is_revoked_even_when_the_write_fails(self, gateway, office, kernel):
        kernel.script(UPDATE, reply(b"<html>", 500))
        assert refusal(share(gateway, "alice", office.diary)) == (502, "BAD_REPLY")
        assert key_names(office, "alice") == [None]

    def test_a_failed_revocation_does_not_fail_the_write(self, gateway, office, kernel, caplog):
        kernel.script("/v3/meta/user-key/revoke", reply(b"", 500))
        assert share(gateway, "alice", office.diary).is_success
        assert "left to expire" in caplog.text
        assert "sk-mem" not in caplog.text

    def test_keys_left_by_a_crash_are_swept_and_the_users_own_are_not(self, gateway, office):
        for name in ["hers", *["memwarden"] * 18]:
            office.call(
                "meta/user-key/create", "alice", name=name, expires_at="2020-01-01T00:00:00Z"
            )

        assert share(gateway, "alice", office.diary).is_success
        assert key_names(office, "alice") == ["hers", None]

    def test_keys_in_use_are_not_swept_and_the_limit_is_named(self, gateway, office):
        for _ in range(19):
            office.call(
                "meta/user-key/create", "alice", name="memwarden", expires_at="2999-01-01T00:00:00Z"
            )

        assert refusal(share(gateway, "alice", office.diary)) == (409, "KEY_LIMIT_REACHED")
        assert len(key_names(office, "alice")) == 20

    def test_a_key_for_somebody_else_is_not_used(self, gateway, office, kernel):
        kernel.script(
            "/v3/meta/user-key/create", edited(lambda it: it["data"].update(user_id="bob"))
        )
        assert refusal(share(gateway, "alice", office.diary)) == (502, "LOOKUP_FAILED")
        assert kernel.forwarded == []

    def test_an_ordinary_key_as_admin_key_is_named(self, deploy, office):
        gateway = deploy(tenants={"acme": {"admin_key": office.keys["lookup"]}})
        assert "admin_key" in share(gateway, "alice", office.diary).json()["message"]
