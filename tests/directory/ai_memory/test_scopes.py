"""Which project a call reaches, and what it is called."""

from urllib.parse import parse_qs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memwarden.directory.ai_memory.names import Name
from memwarden.directory.ai_memory.privacy import bound_session
from memwarden.identity.kernel_ids import in_one_space
from memwarden.policy.model import Actor
from tests.support.ai_memory.agent import Agent, Refused
from tests.support.gateway import refusal, signed_in
from tests.support.ledger import share
from tests.support.servers import reply

HERS, HIS = "acme:alice:api", "acme:bob:api"


def prompts(wiki):
    said = {
        name: [row["body"] for row in project.observations if row["body"]]
        for (_, name), project in wiki.projects.items()
    }
    return {name: texts for name, texts in said.items() if texts}


def test_two_people_in_api_each_get_their_own(gateway, server, wiki, alice, bob):
    other = Agent(gateway, signed_in("alice", "globex"))
    people = {"hers": alice, "his": bob, "theirs": other}
    for word, who in people.items():
        who.work(word)  # with the same session id, too
    for word, who in people.items():
        who.tool("write_page", path="plan.md", body=f"plum {word}")
    for word, who in people.items():
        assert [hit["snippet"] for hit in who.tool("query", query="plum")["hits"]] == [
            f"plum {word}"
        ]
        page = who.at("api", "pages/plan.md")
        assert (page["workspace"], page["project"]) == ("default", "api")
        assert who.handoff().text.strip() == word
    assert prompts(wiki) == {HERS: ["hers"], HIS: ["his"], "globex:alice:api": ["theirs"]}
    assert ("mw--globex", "globex:alice:api") in wiki.projects
    for seen in server.sent("/mcp"):
        arguments = seen.body["params"]["arguments"]
        assert {"workspace", "project"} <= set(arguments.get("scopes", [arguments])[0])


def test_with_no_hook_yet_a_tool_says_what_to_pass(gateway, server, alice, bob):
    bob.hook("session-start")
    server.seen.clear()
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "memory_status"}}
    assert "pass project" in alice.request("POST", "/mcp", json=body).json()["error"]["message"]
    with pytest.raises(Refused, match="BAD_FIELD"):
        alice.tool("status", workspace="work")
    assert server.seen == []


def test_tools_follow_their_own_session_or_else_the_latest_work(deploy, wiki):
    alice = Agent(deploy(), signed_in("alice"))
    alice.hook("session-start", "/src/api", "one")
    alice.hook("session-start", "/src/web", "two", workspace="work")
    alice.hook("session-end", "/src/api", "one")
    alice = Agent(deploy(), signed_in("alice"))  # the gateway has restarted
    alice.write("latest.md", "x", None)
    alice.with_headers(x_memory_actor_session_id="one").write("own.md", "x", None)
    alice.write("sibling.md", "x", "api")
    alice.write("new.md", "x", "docs")

    def paths(name):
        return [path for path in wiki.projects["mw--acme", name].pages if "/" not in path]

    assert paths("acme:alice:work:web") == ["latest.md"]
    assert paths(HERS) == ["own.md", "sibling.md"]
    assert paths("acme:alice:work:docs") == ["new.md"]
    counts = {row["workspace_name"]: row["project_count"] for row in alice.api("workspaces")}
    assert counts == {"default": 1, "work": 2}
    assert [row["project_name"] for row in alice.api("projects", workspace="work")] == [
        "web",
        "docs",
    ]


def test_a_session_stays_in_its_project_in_a_subfolder(wiki, alice):
    alice.hook("session-start", "C:\\src\\api")
    alice.hook("user-prompt", "C:\\src\\api\\tests\\", prompt="below")
    alice.hook("user-prompt", "C:\\src\\api2", prompt="beside")
    alice.hook("session-start", "/home/alice", "at home")
    alice.hook("user-prompt", "/home/alice/web", "at home", "from home")
    for body, query in (
        ({"properties": {"sessionID": "s1"}, "prompt": "nested"}, ""),
        ({"prompt": "nowhere"}, "&workspace=work"),
        ({"cwd": "/src/api", "prompt": "the body's"}, "&cwd=/src/web"),
    ):
        alice.request("POST", f"/hook?event=user-prompt{query}", json=body)
    assert prompts(wiki) == {
        HERS: ["below", "nested", "the body's"],
        "acme:alice:api2": ["beside"],
        "acme:alice:web": ["from home"],
        "acme:alice:scratch": ["nowhere"],
    }


@pytest.mark.parametrize("folder", ["@50%, é", "acme:bob:api"])
def test_any_folder_is_a_project_of_ones_own(gateway, wiki, alice, bob, folder):
    alice.hook("session-start", f"/src/{folder}")
    alice.write("plan.md", "plum jam", None)
    (row,) = alice.api("projects")
    assert (row["project_name"] == folder) == (":" not in folder)
    assert alice.at(row["project_name"], "pages/plan.md")["body_markdown"] == "plum jam"
    (owned,) = alice.request("GET", "/memwarden/resources").json()["resources"]
    assert ("mw--acme", owned["id"]) in wiki.projects
    share(gateway, alice.headers, "project", owned["id"].replace("%", "%25"), user="bob")
    assert [hit["project"] for hit in bob.api("search", q="plum")] == [owned["id"]]


def test_an_error_has_the_clients_names(alice):
    with pytest.raises(Refused, match=r"^no project 'api' in 'default'$"):
        alice.at("api", "pages")
    with pytest.raises(Refused, match=r"^no project 'api' in 'default'$"):
        alice.tool("query", project="api", query="plum")
    assert alice.request("GET", "/memwarden/resources").json()["resources"] == []


def test_a_search_of_more_projects_than_the_server_takes_at_once(alice):
    batch = [alice.event("session-end", f"/src/p{n}", f"s{n}", f"plum {n}") for n in range(27)]
    assert alice.request("POST", "/hook/batch", json=batch).json() == {"accepted": 27}
    assert [hit["project"] for hit in alice.api("search", q="plum", limit=3)] == [
        "p26",
        "p25",
        "p24",
    ]


def test_a_session_id_is_bound_to_its_user(wiki, alice, bob):
    alice.work("SECRET")
    (id,) = wiki.sessions
    bob.hook("user-prompt", session=id, prompt="intruding")
    bob.tool("consolidate", session_id=id)
    page = wiki.projects["mw--acme", HERS].pages[f"sessions/{id}.md"]
    assert ("SECRET" in page["body"], len(wiki.sessions)) == (True, 2)
    with pytest.raises(Refused, match="NOT_FOUND"):
        bob.tool("consolidate", session_id="s1")
    for name in ("s1", id):
        assert alice.tool("consolidate", session_id=name) == {"path": f"sessions/{id}.md"}
        assert alice.tool("read_session_observations", session_id=name)["total"] == 3
    assert [row["session_id"] for row in alice.at("api", "sessions")["sessions"]] == [id]


def test_a_project_of_ones_own_has_its_brief_and_digests(alice):
    alice.write("plan.md", "plum jam")
    assert "plum jam" in alice.handoff(briefing="true").text
    assert alice.tool("explore")["prose"] == "plum jam"
    assert alice.tool("status")["counts"]["pages_latest"] == 1
    assert alice.tool("feedback", path="plan.md", signal="helpful")["recorded"]


@pytest.fixture
def mixed_batch(alice, bob):
    bob.hook("session-start")
    twice = alice.event("user-prompt", prompt="twice")
    twice["url"] += "&project=a&project=b"
    return [
        alice.event("user-prompt", prompt="first"),
        alice.event("user-prompt", prompt="foreign", project=HIS),
        alice.event("user-prompt", "/src/web", "s2", "second", default_global="1"),
        twice,
        {"url": "/hook?cwd=/src/api", "body": {"prompt": "no event"}},
        {"body": {"prompt": "no url"}},
        alice.event("user-prompt", "/src/api/lib", prompt="third"),
    ]


def test_a_batch_loses_only_its_refused_items(server, wiki, alice, mixed_batch):
    receipt = alice.request("POST", "/hook/batch", json=mixed_batch).json()
    assert receipt == {"accepted": 1, "accepted_indices": [0, 2, 6], "failed_index": 1}
    assert prompts(wiki) == {HERS: ["first", "third"], "acme:alice:web": ["second"]}
    for item in server.sent("/hook/batch")[0].body:
        assert set(parse_qs(item["url"].partition("?")[2])) == {
            *("event", "agent", "cwd", "workspace", "project", "session_id")
        }
    server.seen.clear()
    receipt = alice.request("POST", "/hook/batch", json=mixed_batch[1:2]).json()
    assert receipt == {"accepted": 0, "accepted_indices": [], "failed_index": 0}
    too_many = alice.request("POST", "/hook/batch", json=mixed_batch[:1] * 257)
    assert (refusal(too_many), server.seen) == ((413, "BODY_TOO_LARGE"), [])


@pytest.mark.parametrize(
    ("status", "theirs", "ours"),
    [
        (429, {"accepted": 2}, {"accepted": 1, "accepted_indices": [0, 2]}),
        (
            200,
            {"accepted": 0, "accepted_indices": [1], "failed_index": 2},
            {"accepted": 0, "accepted_indices": [2], "failed_index": 6},
        ),
    ],
)
def test_a_partial_receipt_keeps_the_clients_indexes(
    server, alice, mixed_batch, status, theirs, ours
):
    server.script("/hook/batch", reply(theirs, status))
    response = alice.request("POST", "/hook/batch", json=mixed_batch)
    assert (response.status_code, response.json()) == (status, ours)


TEXT = st.text("ab:%3A@!/, \n", min_size=1, max_size=3) | st.just("default") | st.just("main")


@settings(max_examples=25)
@given(
    st.lists(st.tuples(TEXT, TEXT, TEXT, st.none() | TEXT, TEXT, TEXT), min_size=10, max_size=20)
)
def test_no_two_projects_have_one_name(cases):
    meant = {}
    for tenant, realm, subject, channel, workspace, project in cases:
        actor = Actor(tenant, in_one_space(tenant, realm, subject), channel=channel)
        whose = (tenant, channel or (realm, subject))
        for name, key in (
            (Name.own(actor, workspace, project), (whose, workspace, project)),
            (Name.old(workspace, project), (workspace, project)),
        ):
            assert meant.setdefault(str(name), key) == key
            assert Name.parse(str(name)) == Name.at(*name.on_server) == name
            assert str(name) == str(name).strip()
            assert not set(str(name)) & set("/,\n")


@given(st.text(min_size=1) | st.uuids().map(str))
def test_binding_a_session_is_stable_and_personal(session):
    hers = bound_session(session, "alice", None)
    assert bound_session(hers, "alice", None) == bound_session(hers.upper(), "alice", None) == hers
    assert hers not in (bound_session(hers, "bob", None), bound_session(hers, "alice", "design"))


def test_redaction_does_not_merge_sessions(server, alice):
    ids = [f"ses_7fA9c2Kq81ZxWm04LpQr5tY{last}" for last in "abc"]
    bodies = [{"sessionId": id, "cwd": "/src/api", "args": {"sessionId": id}} for id in ids]
    alice.request("POST", "/hook?event=stop", json=bodies[0])
    batch = [{"url": "/hook?event=stop", "body": body} for body in bodies[1:]]
    alice.request("POST", "/hook/batch", json=batch)
    assert len(server.app.wiki.sessions) == 3
    assert server.sent("/hook")[0].body["args"] == {"sessionId": "[REDACTED:credential]"}
