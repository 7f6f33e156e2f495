import pytest

from tests.sample_kernel.harness import column

DENIED = (403, "permission_denied")
PAST, FUTURE = "2000-01-01T00:00:00Z", "2999-01-01T00:00:00Z"


def borrow(office, *memories):
    """Share Alice's memories and bind them to a new agent of Bob's, the first one foremost."""
    agent, _ = office.new_agent("bob")
    for memory in memories:
        office.alice("meta/asset/update", asset_id=memory, visibility="team")
    bindings = [
        {"asset_id": memory, "asset_type": "chat_memory", "created_by": "bob", "priority": -rank}
        for rank, memory in enumerate(memories)
    ]
    office.bob("meta/agent-fixed-asset/set", agent_id=agent, bindings=bindings)
    return agent


def bound(office, agent, route="list", **options):
    page = office.dave(f"meta/agent-fixed-asset/{route}", agent_id=agent, **options)
    return column(page["items"], "asset_id")


def is_valid(kernel, key):
    return kernel("meta/auth/verify", user_key=key["key_value"])["valid"]


def test_metadata_belongs_to_one_service_id(office):
    elsewhere = office.alice.for_service("elsewhere")
    assert elsewhere.refusal("meta/team/get", team_id=office.team) == (401, "unauthorized")


def test_team_and_agent_ids_cannot_be_chosen(office):
    fields = {"name": "x", "owner_user_id": "alice"}
    team = office.alice("meta/team/create", team_id="team-mine", **fields)
    agent = office.alice("meta/agent/create", agent_id="agt-mine", team_id=office.team, **fields)
    assert team["team_id"] != "team-mine"
    assert agent["agent_id"] != "agt-mine"


def test_agents_are_created_by_members_for_themselves(office):
    fields = {"team_id": office.team, "name": "x"}
    assert office.dave.refusal("meta/agent/create", owner_user_id="dave", **fields) == DENIED
    assert office.bob.refusal("meta/agent/create", owner_user_id="alice", **fields) == DENIED


def test_an_agent_comes_with_private_memory_bound_to_it(office):
    asset = office.dave("meta/asset/get", asset_id=office.memory)
    assert (asset["asset_type"], asset["visibility"]) == ("chat_memory", "private")
    assert bound(office, office.agent) == [office.memory]


def test_a_member_gets_one_default_agent(office):
    membership = {"team_id": office.team, "user_id": "bob"}
    again = office.alice.refusal("meta/team-member/add", **membership)
    assert again == (409, "member_already_exists")
    office.alice("meta/team-member/add", role="admin", **membership)
    assert office.bob("meta/team-member/get", **membership)["role"] == "admin"
    agents = office.dave("meta/agent/list", owner_user_id="bob")["items"]
    assert column(agents, "name") == ["default-agent-bob"]


def test_only_admins_manage_a_team_and_never_its_owner(office):
    team = {"team_id": office.team}
    assert office.bob.refusal("meta/team-member/add", user_id="dave", **team) == DENIED
    assert office.bob.refusal("meta/team/update", status="archived", **team) == DENIED
    office.alice("meta/team-member/add", user_id="bob", role="admin", **team)
    assert office.bob("meta/team/update", status="archived", **team)["status"] == "archived"
    assert office.bob.refusal("meta/team-member/remove", user_id="alice", **team) == DENIED
    assert office.bob.refusal("meta/team-member/add", user_id="alice", **team) == DENIED


def test_lists_page_newest_first(office):
    created = [office.agent, *(office.new_agent("alice")[0] for _ in range(20))]
    first = office.dave("meta/agent/list", owner_user_id="alice")
    rest = office.dave("meta/agent/list", owner_user_id="alice", offset=20)
    assert (len(first["items"]), first["total"]) == (20, 21)
    assert column(first["items"] + rest["items"], "agent_id") == created[::-1]


def test_borrowing_has_no_limit(office):
    memories = [office.new_agent("alice")[1] for _ in range(5)]
    assert bound(office, borrow(office, *memories)) == memories


def test_making_an_asset_private_leaves_its_bindings(office):
    agent = borrow(office, office.memory)
    office.alice("meta/asset/update", asset_id=office.memory, visibility="private")
    assert bound(office, agent) == bound(office, agent, "list-with-detail") == [office.memory]
    assert bound(office, agent, "list-with-detail", apply_visibility_filter=True) == []


def test_deleting_an_asset_removes_its_bindings(office):
    agent = borrow(office, office.memory)
    office.alice("meta/asset/delete", asset_ids=[office.memory])
    assert bound(office, agent) == []


def test_a_removed_member_keeps_agents_and_bindings(office):
    agent = borrow(office, office.memory)
    office.alice("meta/team-member/remove", team_id=office.team, user_id="bob")
    assert office.dave("meta/team/list", user_id="bob")["items"] == []
    assert office.dave("meta/agent/get", agent_id=agent)["status"] == "active"
    assert bound(office, agent) == [office.memory]


@pytest.mark.parametrize(("caller", "seen"), [("alice", ["bob", "alice"]), ("bob", ["bob"])])
def test_a_team_admin_lists_the_team_and_a_member_only_themselves(office, caller, seen):
    users = getattr(office, caller)("meta/user/list", team_id=office.team)["items"]
    assert column(users, "user_id") == seen


def test_deleting_a_user_ends_their_keys_and_memberships(office):
    reply = office.admin("meta/user/delete", user_ids=["bob", "nobody"])
    assert (reply["deleted_ids"], column(reply["failed"], "id")) == (["bob"], ["nobody"])
    assert office.bob.refusal("meta/team/get", team_id=office.team)[0] == 401
    members = office.alice("meta/team-member/list", team_id=office.team)["items"]
    assert column(members, "user_id") == ["alice"]


def test_a_taken_user_id_is_refused(office):
    assert office.admin.refusal("meta/user/create", username="x", user_id="bob")[0] == 500
    assert office.bob("meta/user/get", user_id="bob")["username"] == "bob"


def test_expired_keys_count_toward_the_limit_until_revoked(kernel, office):
    expired = [office.bob("meta/user-key/create", expires_at=PAST) for _ in range(19)]
    assert not is_valid(kernel, expired[0])
    assert office.bob.refusal("meta/user-key/create") == (409, "key_limit_exceeded")
    office.bob("meta/user-key/revoke", key_id=expired[0]["key_id"])
    assert is_valid(kernel, office.bob("meta/user-key/create", expires_at=FUTURE))


def test_revoking_deletes_the_key_unless_it_is_the_last(kernel, office):
    key = office.admin("meta/user-key/create", user_id="bob")
    assert office.alice.refusal("meta/user-key/revoke", key_id=key["key_id"]) == DENIED
    office.admin("meta/user-key/revoke", key_id=key["key_id"])
    assert not is_valid(kernel, key)
    [last] = column(office.bob("meta/user-key/list")["items"], "key_id")
    assert office.bob.refusal("meta/user-key/revoke", key_id=last)[1] == "last_key_cannot_revoke"


@pytest.mark.parametrize("moment", ["2999-01-01T00:00:00+00:00", "2999-02-30T00:00:00Z", None])
def test_an_expiry_is_a_real_time_that_ends_in_z(office, moment):
    assert office.bob.refusal("meta/user-key/create", expires_at=moment)[0] == 400
