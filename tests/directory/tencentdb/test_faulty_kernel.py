"""A kernel that ignores filters, or answers a hook with nonsense, gives nothing away."""

import pytest

from tests.directory.tencentdb.generate import ROUTES, build
from tests.directory.tencentdb.stage import WRITES
from tests.directory.tencentdb.support import column
from tests.support.gateway import refusal, signed_in
from tests.support.servers import edited, ok, reply

HOOKED = [route for route in ROUTES if route.rule.hook]
NONSENSE = [reply(b"<html>"), ok(None), ok({"items": "many", "total": 1})]


def ignoring(*fields):
    async def script(exchange):
        body = exchange.seen.body
        return await exchange.real({key: body[key] for key in body if key not in fields})

    return script


@pytest.mark.slow
@pytest.mark.parametrize("route", HOOKED, ids=lambda route: route.name)
def test_nonsense_at_any_step_of_a_hook_ends_it(stage, route):
    request, alice = build(route, stage.estate), signed_in("alice")
    stage.forget()
    _, reached = stage.send(alice, request)
    steps = {path for path in reached - WRITES if "/user-key/" not in path}
    assert steps
    for path in steps:
        for answer in NONSENSE:
            stage.rewind()
            stage.forget()
            response, reached = stage.send(alice, request, {path: answer})
            assert response.status_code == 502, (path, answer.body, response.text)
            assert not reached & WRITES


@pytest.mark.parametrize("counts", [None, 3, "text", [1]])
def test_counts_of_another_shape_are_not_passed_on(gateway, office, panel, counts):
    route = "/api/v1/agent-overview/bootstrap"
    panel.script(route, edited(lambda envelope: envelope["data"].update(counts=counts)))
    assert refusal(gateway.post("bob", route, {"team_id": office.team})) == (502, "BAD_REPLY")


@pytest.mark.parametrize(
    ("route", "source"),
    [
        ("memory-generation-log/list", "memory-generation-log/list"),
        ("meta/asset/list-accessible", "meta/asset/list"),
        ("skill/listing", "skill/list"),
    ],
)
def test_an_item_that_cannot_be_judged_is_not_shown(gateway, office, kernel, route, source):
    for item in ("leak", {"name": "leak"}, {"log_id": 1, "skill_id": "leak", "asset_id": "leak"}):
        kernel.script(f"/v3/{source}", ok({"items": [item], "total": 1}))
        response = gateway.post("bob", route, {})
        assert response.status_code in (200, 502)
        assert "leak" not in response.text


def test_ignored_filters_show_nothing_more(gateway, office, kernel):
    hers, helper = office.new_skill(office.diary, "jam"), office.new_agent("bob")
    his = office.new_skill(helper, "jam")
    kernel.script("/v3/skill/list", ignoring("team_id", "agent_id", "user_id", "filters"))
    assert column(gateway.call("bob", "skill/list", helper.ids), "skill_id") == [his.id]
    assert hers.marker not in gateway.post("bob", "skill/listing", helper.ids).text
    named = gateway.call("alice", "skill/get-by-name", office.diary.ids | {"skill_name": "jam"})
    assert named["skill_id"] == hers.id


def test_ignored_filters_make_nobody_a_reader(gateway, office, kernel, readers):
    other, helper = office.new_thing("knowledge"), office.new_agent("bob")
    grant = office.grant(other, "user", "bob")
    office.bind(office.new_agent("carol"))
    office.new_task("bob", office.diary, helper)
    grants = office.call("meta/acl/list", "alice", asset_id=other.id)
    assert column(grants, "id") == [grant]
    kernel.script("/v3/meta/acl/list", ok(grants))
    kernel.script("/v3/meta/task/list", ignoring("creator_user_id"))
    kernel.script("/v3/meta/agent/list", ignoring("owner_user_id", "status"))
    kernel.script("/v3/meta/agent-fixed-asset/summary-by-agents", ignoring("asset_id"))
    for visibility in ("restricted", "task", "agent"):
        change = {"asset_id": office.diary.id, "visibility": visibility}
        gateway.call("alice", "meta/asset/update", change)
        assert readers(gateway, office.new_thing("memory")) == ["alice"], visibility


@pytest.mark.parametrize("route", ["skill/get", "knowledge/get", "meta/asset/get"])
def test_a_reply_about_something_else_is_withheld(gateway, office, kernel, route):
    kind = route.split("/")[-2]
    hers, his = (
        office.new_thing(kind.replace("asset", "knowledge"), memory)
        for memory in (office.diary, office.new_agent("bob"))
    )
    asked = {f"{kind}_id": his.id}
    gateway.call("bob", route, asked)
    kernel.script(f"/v3/{route}", ok(office.call(route, "alice", **{f"{kind}_id": hers.id})))
    response = gateway.post("bob", route, asked | {"version": 1})
    assert (refusal(response), hers.marker in response.text) == ((502, "BAD_REPLY"), False)
