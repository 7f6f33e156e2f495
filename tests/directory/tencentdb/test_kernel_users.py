"""What the gateway does with the admin key: it creates users, and mints keys that it revokes."""

import pytest

from tests.directory.tencentdb.support import PEOPLE
from tests.support.gateway import refusal
from tests.support.servers import reply

NEW_TEAM = "meta/team/create", {"name": "n"}
CREATE = "/v3/meta/user/create"


def test_a_new_user_is_unknown_to_the_kernel(gateway, kernel):
    assert refusal(gateway.post("erin", *NEW_TEAM)) == (403, "UNKNOWN_TO_KERNEL")
    assert kernel.sent(CREATE) == []


def test_create_users_makes_each_once(deploy, kernel):
    gateway = deploy(tenants={"acme": {"create_users": True}})
    for user in ("erin", "erin", "alice"):
        assert gateway.call(user, *NEW_TEAM)["owner_user_id"] == user
    assert [seen.body["user_id"] for seen in kernel.sent(CREATE)] == ["erin"]


def test_first_requests_that_overlap_all_succeed(deploy, background):
    gateway = deploy(tenants={"acme": {"create_users": True}})
    calls = [background(gateway.call, "erin", *NEW_TEAM) for _ in range(6)]
    assert [call.result()["owner_user_id"] for call in calls] == ["erin"] * 6


def test_a_user_who_could_not_be_created_is_tried_again(deploy, kernel):
    gateway = deploy(tenants={"acme": {"create_users": True}})
    kernel.script(CREATE, reply({"code": 409, "message": "user_limit_exceeded: full"}, 409))
    assert refusal(gateway.post("erin", *NEW_TEAM)) == (502, "LOOKUP_FAILED")
    kernel.reset()
    assert gateway.call("erin", *NEW_TEAM)["owner_user_id"] == "erin"


@pytest.mark.parametrize(
    ("answer", "status"),
    [(None, 200), (reply({"code": 400, "message": "no"}, 400), 400), (reply(b"<html>"), 502)],
    ids=["success", "error", "nonsense"],
)
def test_a_key_for_a_write_is_revoked_at_once(gateway, office, kernel, answer, status):
    if answer:
        kernel.script(f"/v3/{NEW_TEAM[0]}", answer)
    response = gateway.post("alice", *NEW_TEAM)
    (key,) = kernel.sent(f"/v3/{NEW_TEAM[0]}")[0].header("x-tdai-user-key")
    assert (response.status_code, office.minted_keys("alice")) == (status, [])
    assert key not in office.keys.values()
    assert key not in response.text + gateway.audit_file.read_text()


def test_keys_for_reads_are_shared_and_revoked_on_closing(gateway, office, host, readers):
    block = office.new_thing("block")
    office.share(office.diary, "restricted")
    office.grant(block, "team_role", "member")
    assert readers(gateway, block) == ["alice", "bob"]
    for user in PEOPLE * 2:
        gateway.call(user, "meta/user/get", {})
    assert [len(office.minted_keys(user)) for user in PEOPLE] == [1] * 4
    host.replace(None)
    assert [office.minted_keys(user) for user in PEOPLE] == [[]] * 4
