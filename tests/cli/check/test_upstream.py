"""`memwarden check --upstream`."""

import csv
import json
from dataclasses import replace

import pytest

from tests.support.commands import memwarden
from tests.support.moving import Operator, add_knowledge, add_prompt, add_skill, old_space, writes
from tests.support.notes_server import PROFILE
from tests.support.office import Office
from tests.support.servers import dead_url, ok, reply
from tests.support.settings import merged, minimal, write_toml


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


def findings(operator, tenant="acme"):
    """By the last part of each id."""
    found = {}
    for each in operator.json("check", "--upstream")["tenants"][tenant]["findings"]:
        found.setdefault(each["id"][-1], {})[each["code"]] = each["users"]
    return found


def test_it_names_who_would_be_refused_and_the_gateway_agrees(gateway, operator, office, kernel):
    office.hire("erin")
    office.call("meta/team-member/add", "carol", team_id=office.team, user_id="erin")
    shared, withdrawn, archived = (office.new_memory("alice", visibility="team") for _ in range(3))
    restricted, for_agents, for_task = (
        office.new_memory("alice", visibility=each) for each in ("restricted", "agent", "task")
    )
    office.bind(office.new_agent("bob"), withdrawn, for_agents)
    office.bind(office.new_agent("erin"), shared)
    office.share(withdrawn, "private")
    office.share(archived, "team", status="archived")
    office.dismiss("erin")
    forged = office.new_memory("alice")
    office.call("meta/asset/delete", "alice", asset_ids=[forged.id])
    office.register("dave", forged.id, office.other_team)
    expected = {
        shared: {"borrower-left": ["erin"]},
        withdrawn: {"borrowed-private": ["bob"]},
        archived: {"expired": ["bob", "carol"]},
        restricted: {"restricted": ["carol"]},
        for_agents: {"agent-visibility": ["carol"]},
        for_task: {"task-visibility": ["bob", "carol"]},
        forged: {"forged-asset": ["dave"]},
    }

    found = findings(operator)
    assert writes(kernel) == []
    assert {id: each for id, each in found.items() if id.startswith("chat_memory")} == {
        memory.id: losses for memory, losses in expected.items()
    }
    for memory, losses in expected.items():
        assert gateway.post("alice", "core/read", memory.ids).status_code == 200
        for user in next(iter(losses.values())):
            assert gateway.post(user, "core/read", memory.ids).status_code == 403


def test_it_follows_the_policy_and_the_keys_that_are_set(deploy, operator, office):
    deploy(policy={"borrow_survives_private": True}, tenants={"acme": {"admin_key": None}})
    lent = [office.new_memory("alice", visibility="team") for _ in range(3)]
    restricted, greedy = office.new_memory("bob", visibility="restricted"), office.new_agent("bob")
    office.bind(greedy, *lent)
    office.share(lent[0], "private")
    found = findings(operator)
    assert lent[0].id not in found
    assert found[restricted.id] == {"restricted-without-admin-key": ["carol"]}
    assert found[greedy.agent] == {"over-borrow-limit": ["bob"]}


@pytest.mark.slow
def test_it_finds_what_has_no_owner_until_that_is_adopted(gateway, operator, office, kernel):
    space, gone = old_space(office, "alice", "stranger"), office.new_memory("bob")
    skill, owned_skill = add_skill(office, gone), add_skill(office, office.diary)
    office.call("meta/agent/delete", "bob", agent_ids=[gone.agent])
    office.say(replace(office.diary, owner="bob"), "a guest's words")
    wikis = [add_knowledge(office, f"wiki-{n}") for n in range(101)]
    prompt = add_prompt(office)

    found = findings(operator)
    assert writes(kernel) == []
    assert found[space.agent] == {"ownerless": ["alice", "stranger"]}
    assert found[gone.agent] == found[skill] == {"ownerless": ["bob"]}
    assert all(found[id] == {"ownerless": []} for id in (*wikis, prompt))
    assert found[office.diary.agent] == {"guest-rows": ["bob"]}
    assert owned_skill not in found

    rows = f"memory,{space.team},{space.agent},alice\nmemory,{gone.team},{gone.agent},bob"
    operator.load(f"kind,team,agent,owner\n{rows}")
    found = findings(operator)
    assert found[space.agent] == {"guest-rows": ["stranger"]}
    assert not {gone.agent, skill} & found.keys()


@pytest.mark.slow
def test_it_finds_the_ids_that_tenants_share(deploy, operator, office, http, kernel):
    globex = Office(http, kernel.url)
    deploy(tenants={"globex": globex.as_tenant()})
    in_both, only_acmes = old_space(office, "alice"), old_space(office, "alice")
    globex.say(in_both, "hello")
    globex.say(office.diary, "hello")
    skill = add_skill(office, office.diary)

    shared = {e["id"][-1]: e["tenants"] for e in operator.json("check", "--upstream")["shared"]}
    assert shared[in_both.agent] == shared[office.diary.agent] == ["acme", "globex"]
    assert not {only_acmes.agent, skill} & {*shared, *findings(operator, "globex")}


def test_it_lists_kernel_users_who_are_not_stored(with_users, operator):
    gateway = with_users()
    gateway.add_user("ann")
    gateway.root("users/ann/link", kernel_user="alice")
    tenant = operator.json("check", "--upstream")["tenants"]["acme"]
    assert tenant["unmapped_users"] == ["bob", "carol", "dave"]


def test_it_shows_ids_as_text_and_no_content(operator, office, settings, tmp_path):
    write_toml(operator.config, settings)
    space = old_space(office, "eve\x1b[2J\n\u202eok", agent="[red]x")
    result = operator.run("check", "--upstream")
    assert f"memory {space.team}/[red]x: eve\\x1b[2J\\n\\u202eok\n" in result.stdout
    assert "what this cannot discover:" in result.stdout
    assert "marker" not in result.output
    assert not list(tmp_path.glob("*.db*"))


def test_its_draft_is_safe_to_open_and_ready_to_adopt(gateway, operator, office, tmp_path):
    formula, blended = old_space(office, "alice", agent="=1+1"), old_space(office, "alice", "bob")
    unfit = old_space(office, "alice", agent='="a"&"b"')
    result = operator.run("check", "--upstream", "--drafts", tmp_path / "drafts")
    assert "without 1 whose id no cell can hold" in result.stderr
    draft = tmp_path / "drafts" / "adopt-acme.csv"
    rows = {row["team"]: row for row in csv.DictReader(draft.read_text("utf-8-sig").splitlines())}
    assert (rows[formula.team]["agent"], rows[formula.team]["owner"]) == ('="=1+1"', "alice")
    assert (rows[blended.team]["owner"], unfit.team in rows) == ("", False)

    assert [each["id"][1] for each in operator.json("adopt", draft)["claims"]] == ["=1+1"]
    assert formula.marker in gateway.post("alice", "core/read", formula.ids).text
    before = draft.read_bytes()
    again = operator.run("check", "--upstream", "--drafts", draft.parent)
    assert (again.exit_code, draft.read_bytes()) == (1, before)


@pytest.mark.parametrize(
    ("table", "change", "setting", "problem"),
    [
        ("upstreams", {"token": "wrong"}, "url, token and service_id", "upstream's token"),
        ("tenants", {"service_id": "unused"}, "lookup_key", "no key under the service id unused"),
        ("tenants", {"admin_key": "wrong"}, "admin_key", "is no key"),
        ("tenants", {"admin_key": "{bob}"}, "admin_key", "not the key of a system admin"),
    ],
)
def test_it_names_the_setting_that_fails(deploy, operator, office, table, change, setting, problem):
    change = {key: value.format(**office.keys) for key, value in change.items()}
    deploy(**{table: {"core" if table == "upstreams" else "acme": change}})
    result = operator.run("check", "--upstream", "--json")
    assert result.exit_code == 1
    assert problem in json.loads(result.stdout)["tenants"]["acme"]["settings"][setting]
    assert not any(key in result.output for key in office.keys.values())


def test_a_kernel_that_is_down_is_said_to_be(operator, settings):
    with dead_url() as url:
        write_toml(operator.config, merged(settings, {"upstreams": {"core": {"url": url}}}))
        result = operator.run("check", "--upstream")
    assert (result.exit_code, "the kernel could not be reached" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/v3/meta/asset/list", reply(b"<html>", 502)),
        ("/v3/conversation/count", ok({"total": "many"})),
        ("/v3/memory-generation-log/list", ok({"items": [], "next_cursor": "the same"})),
        ("/v3/memory-prompt/get", ok({"items": [{"memory_prompt_id": "the same"}] * 100})),
    ],
)
def test_a_bad_reply_ends_it_with_one_line(gateway, operator, kernel, path, answer):
    kernel.script(path, answer)
    result = operator.run("check", "--upstream", "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert path in result.stderr.splitlines()[-1]


def test_skills_may_be_switched_off(gateway, operator, kernel):
    kernel.script("/v3/skill/list", reply({"code": 404, "message": "off"}, 404))
    assert operator.json("check", "--upstream")["ok"]


def test_a_plain_check_leaves_the_kernel_alone(gateway, operator, kernel):
    assert (operator.run("check").exit_code, kernel.seen) == (0, [])
    assert "need --upstream" in operator.run("check", "--days", "3").stderr


def test_a_profile_that_cannot_list_its_data_gets_one_line(tmp_path, mock):
    (tmp_path / "notes.toml").write_text(PROFILE)
    own = {
        "upstreams": {"n": {"profile": "notes.toml", "url": mock.url}},
        "tenants": {"acme": {"upstream": "n"}},
    }
    file = write_toml(tmp_path / "gateway.toml", minimal() | own)
    shown = memwarden("check", "--upstream", "-c", file).stdout
    assert "\ntenant acme: not surveyed; its profile has no way to list its data\n" in shown
    assert "cannot discover" not in shown
