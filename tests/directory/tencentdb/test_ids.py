"""Nobody registers an id that names, or once named, another's data."""

import pytest

from tests.support.gateway import refusal
from tests.support.moving import Operator
from tests.support.servers import eventually

RESERVED = (409, "ID_RESERVED")
CREATES = ("/v3/meta/asset/create", "/api/v1/meta/asset/create", "/v3/knowledge/create")


def claim(gateway, office, user, id, route=CREATES[0], kind="llm_wiki"):
    asset = {"asset_id": id, "asset_type": kind, "source_type": "manual", "visibility": "team"}
    return gateway.post(user, route, office.wiki(id) | asset)


@pytest.fixture
def is_closed_to_bob(office, kernel, panel):
    def is_closed(gateway, id):
        kernel.seen.clear()
        refusals = {refusal(claim(gateway, office, "bob", id, route)) for route in CREATES}
        sent = [seen for seen in kernel.seen + panel.seen if seen.path in CREATES]
        return (refusals, sent) == ({RESERVED}, [])

    return is_closed


@pytest.mark.parametrize("kind", ["memory", "skill", "knowledge"])
def test_an_id_stays_with_content_that_lost_its_asset(gateway, office, is_closed_to_bob, kind):
    thing = office.new_thing(kind)
    assert is_closed_to_bob(gateway, thing.id)
    office.call("meta/asset/delete", "alice", asset_ids=[thing.id])
    assert is_closed_to_bob(gateway, thing.id)
    asset_type = {"memory": "chat_memory", "skill": "skill", "knowledge": "llm_wiki"}[kind]
    assert claim(gateway, office, "alice", thing.id, kind=asset_type).status_code == 200
    assert thing.marker in gateway.post("bob", thing.route, thing.body).text


def test_a_deleted_id_stays_closed_after_a_restart(deploy, office, is_closed_to_bob):
    gateway, team = deploy(), office.found_team("alice")
    wiki = office.new_knowledge("alice", registered=False)
    office.register("alice", "deleted")
    office.register("alice", "went-with-its-team", team)
    for route, body in (
        ("knowledge/delete", {"knowledge_ids": [wiki.id]}),
        ("meta/asset/delete", {"asset_ids": ["deleted"]}),
        ("meta/team/delete", {"team_ids": [team]}),
        ("meta/agent/delete", {"agent_ids": [office.diary.agent]}),
    ):
        gateway.call("alice", route, body)
    gateway, ids = deploy(), (wiki.id, "deleted", "went-with-its-team")
    assert [id for id in (*ids, office.diary.id) if not is_closed_to_bob(gateway, id)] == []
    assert [claim(gateway, office, "alice", id).status_code for id in ids] == [200] * 3


def test_a_deleted_skills_id_stays_closed(gateway, office, is_closed_to_bob):
    skill = office.new_thing("skill")
    gateway.call("alice", "skill/delete", skill.body | {"expected_version": 1})
    assert is_closed_to_bob(gateway, skill.id)


@pytest.mark.parametrize("route", [CREATES[0], CREATES[2]])
def test_of_two_who_race_for_an_id_one_gets_it(gateway, office, kernel, gate, background, route):
    kernel.script(route, gate)
    racers = [background(claim, gateway, office, user, "new", route) for user in ("alice", "bob")]
    eventually(lambda: gate.arrived + sum(racer.done() for racer in racers) == 2)
    gate.open()
    assert sorted(refusal(racer.result()) for racer in racers) == [(200, None), RESERVED]
    assert len(kernel.sent(route)) == 1


def test_a_padded_id_is_refused(gateway, office, kernel):
    for route in CREATES:
        response = claim(gateway, office, "bob", f" {office.diary.id}", route)
        assert (refusal(response), kernel.sent(route)) == ((400, "BAD_FIELD"), [])


@pytest.mark.parametrize("kind", ["block", "skill", "knowledge"])
def test_an_asset_forged_behind_the_gateway_shares_nothing(gateway, office, kind):
    thing = office.new_thing(kind)
    office.call("meta/asset/delete", "alice", asset_ids=[thing.id])
    office.register("bob", thing.id, asset_type="chat_memory" if kind == "block" else "skill")
    assert gateway.post("bob", thing.route, thing.body).status_code == 403
    assert gateway.post("carol", thing.route, thing.body).status_code == 403


def test_binding_an_asset_named_after_an_agent_does_not_borrow_the_agent(deploy, office):
    gateway = deploy(policy={"borrow_survives_private": True})
    agent, helper = {"agent_id": office.diary.agent}, office.new_agent("bob")
    gateway.call("alice", "meta/agent/update", agent | {"visibility": "private"})
    assert claim(gateway, office, "bob", office.diary.agent).status_code == 200
    bindings = [{"asset_id": office.diary.agent, "asset_type": "llm_wiki"}]
    gateway.call("bob", "meta/agent-fixed-asset/set", helper.ids | {"bindings": bindings})
    read = [gateway.post(user, "meta/agent/get", agent).status_code for user in ("alice", "bob")]
    assert read == [200, 403]
    assert office.diary.agent not in str(
        gateway.call("bob", "meta/agent/list", {"team_id": office.team})
    )


def test_a_forged_asset_does_not_borrow_an_adopted_memory(deploy, office, tmp_path):
    gateway, diary = deploy(policy={"borrow_survives_private": True}), office.diary
    office.call("meta/agent/delete", "alice", agent_ids=[diary.agent])
    office.register("bob", diary.id, asset_type="chat_memory")
    office.bind(office.new_agent("bob"), diary)
    owners = f"kind,team,agent,owner\nmemory,{diary.team},{diary.agent},alice\n"
    adopted = Operator(tmp_path).load(owners)
    assert adopted.exit_code == 0, adopted.output
    read = [gateway.post(user, "core/read", diary.ids) for user in ("alice", "bob")]
    assert [diary.marker in response.text for response in read] == [True, False]
