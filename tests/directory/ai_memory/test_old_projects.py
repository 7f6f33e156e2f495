"""Projects from before the gateway came, links between them, and those of people who leave."""

import json

import pytest

from tests.support.ai_memory import ROOT_TOKEN
from tests.support.ai_memory.agent import Agent, Refused
from tests.support.ai_memory.wiki import GLOBAL
from tests.support.gateway import refusal, signed_in
from tests.support.ledger import share
from tests.support.moving import Operator
from tests.support.servers import eventually

API, DIARY = ("default", "api"), ("default", "diary")


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


def adopt(operator, *ids):
    rows = "".join(f"project,{id},alice\n" for id in ids)
    return operator.load(f"kind,id,owner\n{rows}", "--tenant", "acme")


@pytest.fixture
def adopted(wiki, operator, alice):
    wiki.write(API, "plan.md", "plum jam [[diary:day]] [[_slots/u-alice/focus]]")
    wiki.write(API, "_slots/u-alice/focus.md", "plum SECRET slot")
    wiki.write(API, "_slots/u-carol/focus.md", "plum of carol")
    wiki.write(DIARY, "day.md", "SECRET day [[default/api:plan]]")
    wiki.write(GLOBAL, "all.md", "global [[api:plan]]")
    for event in ("user-prompt", "session-end"):
        wiki.ingest(
            {"event": event, "cwd": "/src/api"}, {"session_id": "old", "prompt": "SECRET"}, None
        )
    with pytest.raises(Refused, match="NOT_FOUND"):
        alice.at(":default:api", "pages")
    result = adopt(operator, ":default:api", ":default:diary")
    assert result.exit_code == 0, result.output


def test_an_adopted_project_answers_to_its_old_name(adopted, wiki, alice, bob):
    assert alice.handoff().text == "SECRET SECRET"
    assert alice.tool("read_session_observations")["total"] == 2
    found = [hit["snippet"][:11] for hit in alice.tool("query", query="plum")["hits"]]
    assert found == ["plum SECRET", "plum jam [["]
    alice.work("new", session="new")
    bob.work("his")
    assert [row["body"] for row in wiki.projects[API].observations if row["body"]][-1] == "new"
    assert {row["project_name"] for row in alice.api("projects")} == {"api", "diary"}
    assert bob.api("search", q="plum") == []


def test_links_lead_only_to_what_the_reader_may_see(adopted, gateway, server, alice, bob):
    page = alice.at("api", "pages/plan.md")
    assert [link["project"] for link in page["links"] + page["backlinks"]] == [
        "diary",
        "api",
        "diary",
    ]
    share(gateway, alice.headers, "project", ":default:api", user="bob")
    page = bob.at(":default:api", "pages/plan.md")
    assert (page["links"], page["backlinks"], page["project"]) == ([], [], ":default:api")
    assert "SECRET" not in json.dumps(bob.at(":default:api", "overview"))

    server.seen.clear()
    for link in ("[[default/diary:day]]", "[[ default/nothing :day|label]]"):
        with pytest.raises(Refused, match="NOT_SHARED"):
            bob.write("spy.md", link)
    assert server.seen == []
    bob.write("fine.md", "[[default/api:plan]] [[web:a]] [[https://a/b]]\n```\n[[a/b:c]]\n```")


def test_adopt_lists_and_checks_projects(deploy, wiki, operator, alice):
    wiki.write(API, "plan.md", "plum")
    wiki.write(GLOBAL, "all.md", "plum")
    for id, cause in (
        ("api", "must be a full name"),
        (":mw--acme:api", "must be a full name"),
        (":default:none", "no such project"),
        (":default:_global", "everyone's results"),
    ):
        assert cause in adopt(operator, id).output
    # With a second tenant on the server, no rule can tell whose an old project is.
    assert operator.run("adopt", "--all-to", "alice", "--tenant", "acme").exit_code == 0
    assert alice.api("projects") == []
    deploy(tenants=["acme"])
    assert operator.run("adopt", "--all-to", "alice").exit_code == 0
    assert {row["project_name"] for row in alice.api("projects")} == {"api", "scratch"}


def test_check_notices_the_wrong_token(deploy, operator):
    deploy(ROOT_TOKEN)
    result = operator.run("check", "--upstream")
    assert (result.exit_code, "actor_proxy_bearer_token" in result.output) == (1, True)


def test_an_heir_gets_the_pages_and_not_the_sessions(gateway, alice, bob):
    alice.write("plan.md", "plum jam")
    alice.work("plum SECRET")
    gateway.root("users/alice/suspend")
    gateway.root("users/alice/transfer", to="bob", tenant="acme")
    bob.write("more.md", "plum tart", "acme:alice:api")
    assert [hit["path"] for hit in bob.api("search", q="plum")] == ["more.md", "plan.md"]
    assert bob.handoff(project="acme:alice:api", briefing="1").text == ""


def test_a_search_of_an_adopted_project_finds_nobody_elses_prompts(
    adopted, gateway, wiki, alice, bob
):
    """With no page to show, the server answers from everyone's raw observations."""
    event = {"event": "user-prompt", "cwd": "/src/api"}
    wiki.ingest(event, {"session_id": "hers", "prompt": "quince of carol"}, "carol")
    alice.hook("user-prompt", prompt="quince of alice")

    def found(who):
        reply = who.tool("query", project=":default:api", query="quince")
        return [hit["body"] for hit in reply["raw_hits"]]

    assert found(alice) == ["quince of alice"]
    gateway.root("users/alice/suspend")
    gateway.root("users/alice/transfer", to="bob", tenant="acme")
    bob.hook("user-prompt", prompt="quince of bob")
    assert found(bob) == ["quince of bob"]


def test_an_erased_project_is_out_of_reach_until_it_is_purged(gateway, wiki, alice):
    alice.work("SECRET")
    gateway.root("users/alice/suspend")
    gateway.root("users/alice/erase", tenant="acme")
    eventually(
        lambda: gateway.root("users/alice/erase", tenant="acme", dry_run=True)["erasing"] == 0
    )
    gateway.root("users/alice/resume")
    back = Agent(gateway, signed_in("alice"))
    with pytest.raises(Refused, match="BAD_FIELD"):
        back.tool("recent")
    assert refusal(back.handoff()) == (404, "NOT_FOUND")
    del wiki.projects["mw--acme", "acme:alice:api"]
    assert back.hook("session-start").status_code == 202
