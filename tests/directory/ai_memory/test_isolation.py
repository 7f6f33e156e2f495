"""The same cases between users over REST and MCP."""

import json
from dataclasses import replace

import pytest

from tests.support.ai_memory import PROXY_TOKEN, ROOT_TOKEN
from tests.support.ai_memory.agent import Agent, Refused
from tests.support.ai_memory.wiki import GLOBAL
from tests.support.gateway import bearer, refusal, signed_in
from tests.support.ledger import set_members, share, unshare
from tests.support.mcp_client import ERAS, LEGACY, with_client
from tests.support.servers import reply

HERS, ALICE = "acme:alice:api", "mw--acme--main--alice"

READS = {
    "REST page": lambda who, p: who.at(p, "pages/plan.md"),
    "REST pages": lambda who, p: who.at(p, "pages"),
    "REST recent": lambda who, p: who.at(p, "recent"),
    "REST briefing": lambda who, p: who.at(p, "briefing"),
    "REST overview": lambda who, p: who.at(p, "overview"),
    "REST search": lambda who, p: who.api("search", q="plum", workspace="default", project=p),
    "REST scope": lambda who, p: who.api("search", q="plum", scope=f"default/{p}"),
    "REST scopes": lambda who, p: who.api("search", {"q": "plum", "scopes": [{"project": p}]}),
    "MCP page": lambda who, p: who.tool("read_page", project=p, path="plan.md"),
    "MCP page by query": lambda who, p: who.tool("read_page", project=p, query="plum"),
    "MCP recent": lambda who, p: who.tool("recent", project=p, limit=1),
    "MCP briefing": lambda who, p: who.tool("briefing", project=p),
    "MCP query": lambda who, p: who.tool("query", project=p, query="plum", limit=1),
    "MCP scopes": lambda who, p: who.tool("query", query="plum", scopes=[{"project": p}]),
}
EVERYWHERE = {
    "REST GET": lambda who: who.api("search", q="plum"),
    "REST POST": lambda who: who.api("search", {"q": "plum"}),
    "MCP": lambda who: who.tool("query", query="plum", **{"global": True}),
}
WRITES = {
    "write_page": {"path": "plan.md", "body": "mine now"},
    "delete_page": {"path": "plan.md"},
    "feedback": {"path": "plan.md", "signal": "wrong"},
    "handoff_begin": {"summary": "do this", "shared": True},
    "handoff_accept": {},
    "handoff_cancel": {"handoff_id": "1"},
    "auto_improve": {},
    "lint": {},
}


def refused(call, *arguments, **named):
    with pytest.raises(Refused) as caught:
        call(*arguments, **named)
    return str(caught.value)


def shown(value):
    return json.dumps(value)


def leave_private_things(who, project="api"):
    """All newer than the plan, so that they crowd it out of a short list."""
    who.write("plan.md", "plum jam", project)
    who.work("plum SECRET prompt", project=project)
    who.hook("user-prompt", session="open", prompt="quince SECRET", project=project)
    return who.write("_slots/focus.md", "plum SECRET slot", project)["path"]


def test_a_project_is_private_until_shared_and_after(gateway, server, alice, bob):
    alice.write("plan.md", "plum jam")
    namesake = Agent(gateway, signed_in("alice", "globex"))
    for name, read in READS.items():
        assert "plum jam" in shown(read(alice, "api")), name
        server.seen.clear()
        assert refused(read, bob, HERS) == refused(read, bob, "acme:alice:none") == "NOT_FOUND"
        assert server.seen == [], name
        assert "plum" not in refused(read, namesake, HERS), name
        assert not any(b'"acme:alice:api"' in seen.raw for seen in server.seen), name
    assert not any("plum" in shown(search(bob)) for search in EVERYWHERE.values())
    assert bob.api("projects") == bob.api("workspaces") == []

    share(gateway, alice.headers, "project", HERS, user="bob")
    assert all("plum jam" in shown(read(bob, HERS)) for read in READS.values())
    assert all(HERS in shown(search(bob)) for search in EVERYWHERE.values())
    assert [row["project_name"] for row in bob.api("projects")] == [HERS]
    assert not any("plum" in shown(search(namesake)) for search in EVERYWHERE.values())

    unshare(gateway, alice.headers, "project", HERS)
    assert {refused(read, bob, HERS) for read in READS.values()} == {"NOT_FOUND"}


def test_nobody_else_writes_to_a_project(gateway, server, wiki, alice, bob):
    alice.write("plan.md", "plum jam")
    for reason, status in (("NOT_FOUND", 404), ("NOT_OWNER", 403)):
        server.seen.clear()
        for tool, arguments in WRITES.items():
            assert refused(bob.tool, tool, project=HERS, **arguments) == reason, tool
        assert refusal(bob.hook("user-prompt", project=HERS)) == (status, reason)
        assert refusal(bob.handoff(project=HERS)) == (status, reason)
        assert server.seen == []
        share(gateway, alice.headers, "project", HERS, user="bob")
    assert refused(bob.write, "a.md", "squatting", "acme:alice:later") == "NOT_FOUND"
    assert alice.tool("delete_page", project="api", path="plan.md")["deleted"]
    assert wiki.projects["mw--acme", HERS].pages == {}


@pytest.mark.parametrize("place", ["shared", "channel"])
def test_slots_and_sessions_stay_their_authors(gateway, wiki, alice, bob, design, place):
    project = HERS if place == "shared" else design
    slot = leave_private_things(alice, project)
    if place == "shared":
        proposal = alice.tool("auto_improve", project=project)["proposals"][0]["id"]
        alice.tool("lint", project=project)
        share(gateway, alice.headers, "project", HERS, user="bob")
    stored = wiki.projects["mw--acme", project]
    (session,) = [path for path in stored.pages if path.startswith("sessions/")]
    id = session.removeprefix("sessions/").removesuffix(".md")

    for name, read in READS.items():
        seen = shown(read(bob, project))
        assert ("plum jam" in seen, "SECRET" in seen, id in seen) == (True, False, False), name
    assert not any("SECRET" in shown(search(bob)) for search in EVERYWHERE.values())
    assert "SECRET" not in shown(bob.tool("query", project=project, query="quince"))
    assert "SECRET" in shown(alice.tool("query", project=project, query="quince"))
    assert refused(bob.tool, "read_page", project=project, query="SECRET") == "NOT_FOUND"

    private = [slot, session]
    if place == "shared":
        private += [f"_pending/auto-improve/{proposal}.md", "_lint/report.md", "log-2026-12.md"]
    for path in private:
        assert "SECRET" in alice.tool("read_page", project=project, path=path)["body"]
        for spelling in (path, path.upper()):
            assert "SECRET" not in refused(bob.tool, "read_page", project=project, path=spelling)
        refused(bob.at, project, f"pages/{path}")
    assert refused(bob.tool, "read_page", project=project, path="log-2026-12.md") == "NOT_FOUND"
    assert refused(bob.tool, "delete_page", project=project, path=slot) == "NOT_OWNER"
    assert slot in stored.pages

    assert "SECRET" in shown(alice.at(project, f"sessions/{id}/observations"))
    assert "SECRET" in shown(
        alice.tool("read_session_observations", project=project, session_id=id)
    )
    refused(bob.at, project, f"sessions/{id}/observations")
    refused(bob.tool, "read_session_observations", project=project, session_id=id)
    for tool in ("explore", "lint", "auto_improve"):
        assert refused(bob.tool, tool, project=project) == "NOT_OWNER"
    assert "SECRET" not in bob.handoff(project=project, briefing="true").text
    assert "SECRET" in alice.handoff(project=project).text


def test_a_channel_is_not_shown_its_speakers_own_things(gateway, alice, design):
    slot, aloud = leave_private_things(alice), alice.within("design")
    assert {refused(read, aloud, HERS) for read in READS.values()} == {"NOT_SHOWABLE"}
    assert not any("plum" in shown(search(aloud)) for search in EVERYWHERE.values())
    assert refused(aloud.tool, "recent") == "BAD_FIELD"
    assert refused(aloud.write, "a.md", "said aloud", HERS) == "PROMOTION_REQUIRED"

    share(gateway, alice.headers, "project", HERS, channel="design")
    for name, read in READS.items():
        seen = shown(read(aloud, HERS))
        assert ("plum jam" in seen, "SECRET" in seen) == (True, False), name
    assert refused(aloud.at, HERS, f"pages/{slot}") == "NOT_FOUND"
    assert refused(aloud.at, HERS, "handoffs") == refused(aloud.at, HERS, "sessions")
    assert refused(aloud.at, HERS, "sessions") == "NOT_SHOWABLE"


@pytest.mark.slow
def test_nor_what_is_their_own_in_its_project(gateway, server, alice, design):
    """Her hooks file her sessions there, and Bob may not read them."""
    slot = leave_private_things(alice, design)
    aloud = alice.within("design")
    for name, read in READS.items():
        seen = shown(read(aloud, design))
        assert ("plum jam" in seen, "SECRET" in seen) == (True, False), name
    assert not any("SECRET" in shown(search(aloud)) for search in EVERYWHERE.values())
    assert "SECRET" not in shown(aloud.tool("query", project=design, query="quince"))

    # Naming the project puts these in the channel too, and the room sees what they get.
    token = gateway.root("users/alice/tokens", label="bot", require_channel=True)["token"]
    speakers = [aloud, Agent(gateway, bearer(token)), alice.with_headers(x_memory_message="m1")]
    server.seen.clear()
    for who in speakers:
        assert refused(who.at, design, f"pages/{slot}") == "NOT_FOUND"
        assert refused(who.at, design, "sessions") == "NOT_SHOWABLE"
        assert refused(who.at, design, "handoffs") == "NOT_SHOWABLE"
        assert refused(who.tool, "handoff_accept", project=design) == "NOT_SHOWABLE"
    assert refusal(aloud.handoff(project=design)) == (403, "NOT_SHOWABLE")
    assert server.seen == []

    assert "SECRET" in shown(alice.at(design, f"pages/{slot}"))
    retry = {"idempotency_key": "k"}
    assert "SECRET" in shown(alice.with_headers(**retry).tool("handoff_accept", project=design))
    repeat = aloud.with_headers(**retry)
    assert refused(repeat.tool, "handoff_accept", project=design) == "KEY_REUSED"
    left = aloud.tool("handoff_begin", project=design, summary="for anyone", shared=True)
    assert aloud.tool("handoff_cancel", project=design, handoff_id=left["handoff_id"])["cancelled"]


def test_a_bot_that_forgets_the_header_is_not_put_where_its_speaker_last_worked(
    gateway, server, alice, design
):
    alice.write("plan.md", "plum jam", design)
    alice.hook("user-prompt", project=design)
    token = gateway.root("users/alice/tokens", label="bot", require_channel=True)["token"]
    bot = Agent(gateway, bearer(token))
    assert "plum jam" in shown(alice.tool("recent"))
    assert "plum jam" in shown(bot.tool("recent", project=design))

    server.seen.clear()
    for who in (bot, bot.with_headers(x_memory_actor_session_id="s1")):
        for unnamed in ({}, {"project": " "}):
            assert refused(who.tool, "recent", **unnamed) == "CHANNEL_REQUIRED"
    assert refused(bot.write, "a.md", "said in another room", ".") == "CHANNEL_REQUIRED"
    assert refused(bot.at, " ", "pages", workspace=" ") == "CHANNEL_REQUIRED"
    assert server.seen == []


def test_a_channel_cannot_overwrite_its_speakers_slot(server, alice, design):
    """The server files a write to a common slot under its author's own."""
    slot = alice.write("_slots/focus.md", "her own", design)["path"]
    aloud = alice.within("design")
    server.seen.clear()
    assert refused(aloud.write, "_slots/focus.md", "from the room") == "NOT_OWNER"
    assert refused(aloud.tool, "delete_page", project="api", path="_slots/focus.md") == "NOT_OWNER"
    assert server.seen == []
    assert alice.at(design, f"pages/{slot}")["body_markdown"] == "her own"


def test_a_reply_names_a_channels_project_as_its_reader_must(alice, design):
    alice.write("plan.md", "her own")
    alice.write("plan.md", "the channel's", design)
    for who, name in ((alice, design), (alice.within("design"), "api")):
        assert who.at(design, "pages/plan.md")["project"] == name
        assert who.at(name, "pages/plan.md")["body_markdown"] == "the channel's"


def test_a_channels_project_is_its_members(gateway, server, alice, bob, design):
    alice.within("design").write("plan.md", "plum jam")
    bob.write("more.md", "plum tart", design)
    assert [hit["project"] for hit in bob.within("design").api("search", q="plum")] == ["api"] * 2
    assert [row["project_name"] for row in alice.api("projects")] == [design]
    # A hook cannot send a header, so it names the project; tools then follow it there.
    bob.hook("session-start", project=design)
    assert len(bob.tool("recent")["hits"]) == 2

    set_members(gateway, "design", "bob")
    server.seen.clear()
    assert {refused(read, alice, design) for read in READS.values()} == {"NOT_FOUND"}
    assert refused(alice.write, "a.md", "x", "acme:@design:new") == "NOT_FOUND"
    assert server.seen == []


def test_a_handoff_is_its_authors_to_take_or_cancel(server, alice, bob, design):
    id = alice.tool("handoff_begin", project=design, summary="SECRET")["handoff_id"]
    assert bob.tool("handoff_accept", project=design) == {"handoff": None}
    assert bob.handoff(project=design).text == ""
    assert bob.at(design, "handoffs") == {"handoffs": []}
    assert refused(bob.tool, "handoff_cancel", project=design, handoff_id=id) == "no such handoff"
    assert refused(bob.tool, "handoff_accept", project=design, any_owner=True) == "FORBIDDEN_FIELD"
    assert refused(bob.at, design, "handoffs", all_owners="true") == "FORBIDDEN_FIELD"
    assert not any(b"any_owner" in seen.raw or "all_owners" in seen.query for seen in server.seen)
    assert [alice.handoff(project=design).text for _ in range(2)] == ["SECRET", ""]

    alice.tool("handoff_begin", project=design, summary="for anyone", shared=True)
    assert bob.handoff(project=design).text == "for anyone"


def test_a_handoff_is_not_replayed_to_someone_who_has_left(gateway, alice, design):
    alice.tool("handoff_begin", project=design, summary="SECRET")
    retrying = alice.with_headers(idempotency_key="k")
    assert [retrying.handoff(project=design).text for _ in range(2)] == ["SECRET"] * 2
    set_members(gateway, "design", "bob")
    assert refusal(retrying.handoff(project=design)) == (404, "NOT_FOUND")


def test_one_tools_reply_is_not_replayed_for_another(wiki, alice):
    alice.write("plan.md", "plum jam")
    retrying, page = alice.with_headers(idempotency_key="k"), {"project": "api", "path": "plan.md"}
    retrying.tool("feedback", **page, signal="wrong")
    assert refused(retrying.tool, "delete_page", **page, signal="wrong") == "KEY_REUSED"
    assert list(wiki.projects["mw--acme", HERS].pages) == ["plan.md"]


def test_a_reader_gets_no_handoff_even_one_without_an_owner(gateway, alice, bob):
    alice.tool("handoff_begin", project="api", summary="SECRET", shared=True)
    share(gateway, alice.headers, "project", HERS, user="bob")
    assert bob.at(HERS, "overview")["handoff"] is None
    assert refused(bob.at, HERS, "handoffs") == "NOT_OWNER"
    assert alice.at("api", "overview")["handoff"]["project"] == "api"


def test_a_channel_needs_a_server_that_tells_users_apart(deploy, wiki):
    gateway = deploy(ROOT_TOKEN)
    set_members(gateway, "design", "bob")
    bob = Agent(gateway, signed_in("bob")).within("design")
    assert refused(bob.tool, "handoff_begin", project="api", summary="x") == "LOOKUP_FAILED"
    assert len(wiki.projects) == 1


def test_the_servers_own_wider_scopes_are_out_of_reach(server, wiki, alice, bob):
    wiki.write(GLOBAL, "all.md", "plum SECRET")
    bob.write("his.md", "plum SECRET")
    alice.write("plan.md", "plum jam")
    alice.hook("user-prompt", default_global="1", all_owners="1", managed_run="r1")
    assert "SECRET" not in shown([alice.tool("query", query="plum"), alice.tool("recent")])
    assert refused(alice.write, "all.md", "x", None, scope="global") == "FORBIDDEN_FIELD"
    for name in ("_global", "scratch"):
        alice.write("all.md", "hers", name)
        alice.hook("user-prompt", cwd=f"/src/{name}", session=name)
    assert refused(alice.at, ":default:_global", "pages") == "NOT_FOUND"
    assert wiki.projects[GLOBAL].pages["all.md"]["body"] == "plum SECRET"
    assert wiki.projects["default", "scratch"].observations == []
    assert not any(
        word in seen.query for seen in server.seen for word in ("default_g", "all_", "r1")
    )


def test_writes_are_attributed_whatever_the_client_says(server, wiki, alice):
    forger = alice.with_headers(
        x_memory_actor_user="bob", x_memory_skip_admission_chain="all", cookie="ai_memory_auth=x"
    ).with_headers(x_memory_actor_session_id="bobs")
    forger.write("plan.md", "plum jam", author="bob")
    forger.work("plum")
    forger.tool("auto_improve")
    for seen in server.seen:
        ours = [pair for pair in seen.headers if pair[0].startswith(("x-memory", "cookie", "auth"))]
        assert dict(ours) == {
            "authorization": f"Bearer {PROXY_TOKEN}",
            "x-memory-actor-user": ALICE,
        }
        assert b"author" not in seen.raw
    assert {page["user"] for page in wiki.projects["mw--acme", HERS].pages.values()} == {ALICE}


def test_a_read_only_token_takes_no_handoff(gateway, server, alice):
    alice.work("plum")
    token = gateway.root("users/alice/tokens", label="ro", read_only=True)["token"]
    reader = Agent(gateway, {"Authorization": f"Bearer {token}"})
    assert len(reader.tool("recent")["hits"]) == 1
    server.seen.clear()
    assert refusal(reader.handoff()) == (403, "READ_ONLY")
    assert server.seen == []


def test_what_spans_everyone_is_closed(server, alice):
    for path in ("/web", "/web/w/a/b", "/auth/me", "/api/v1/graph", "/workstream/runs/1"):
        assert refusal(alice.request("GET", path)) == (404, "ROUTE_CLOSED")
    assert refused(alice.api, "workspaces/mw--acme/overview") == "ROUTE_CLOSED"
    assert refusal(alice.request("GET", "/admin/status")) == (403, "ROOT_ONLY")
    assert (
        refused(alice.tool, "forget_sweep") == refused(alice.tool, "message_pop") == "TOOL_CLOSED"
    )
    assert server.seen == []


@pytest.mark.parametrize("era", ERAS)
def test_the_official_sdk(gateway, alice, bob, era):
    alice, bob = replace(alice, era=era), replace(bob, era=era)
    alice.hook("session-start")
    assert alice.tool("write_page", path="plan.md", body="plum jam")["path"] == "plan.md"
    assert [hit["snippet"] for hit in alice.tool("query", query="plum")["hits"]] == ["plum jam"]
    assert refused(bob.tool, "query", query="plum", project=HERS) == "NOT_FOUND"
    assert refused(bob.write, "plan.md", "x", HERS) == "NOT_FOUND"
    share(gateway, alice.headers, "project", HERS, user="bob")
    assert bob.tool("read_page", project=HERS, path="plan.md")["body"] == "plum jam"


def test_tools_are_listed_without_what_is_refused(gateway, alice):
    listed = with_client(f"{gateway.url}/mcp", alice.headers, LEGACY, lambda c: c.list_tools())
    arguments = {tool.name: set(tool.input_schema["properties"]) for tool in listed.tools}
    assert len(arguments) == 17
    assert "memory_forget_sweep" not in arguments
    assert arguments["memory_write_page"] == {"workspace", "project", "path"}
    assert arguments["memory_handoff_accept"] == {"workspace", "project"}
    assert alice.tool("install_self_routing") == {"markered_block": "Use the memory."}


def test_a_server_that_ignores_a_scope_leaks_nothing_that_says_whose_it_is(server, alice, bob):
    bob.write("his.md", "plum SECRET")
    alice.write("plan.md", "plum jam")
    foreign = {"workspace": "mw--acme", "project": "acme:bob:api", "path": "SECRET", "rank": 1}
    server.script("/api/v1/search", reply([foreign]))
    assert alice.api("search", q="plum", project="api") == []
    wide = {"hits": [], "global_hits": [foreign], "global_scope_hits": [foreign]}
    result = {"content": [{"type": "text", "text": shown(wide)}]}
    server.script("/mcp", reply({"jsonrpc": "2.0", "id": 1, "result": result}))
    assert alice.tool("query", project="api", query="plum") == {"hits": []}


def test_a_page_has_one_path(server, alice):
    for path in ("a/../_slots/u-bob/x.md", "_slots//u-bob/x.md", "./log.md", "_slots\\u-bob", ""):
        assert refused(alice.tool, "read_page", project="api", path=path) == "BAD_FIELD"
        assert refused(alice.write, path, "x") == "BAD_FIELD"
    assert server.seen == []


def test_secrets_do_not_reach_the_server(server, alice):
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    alice.spill(f"use {secret}")
    sent = b"".join(seen.raw for seen in server.seen).decode()
    assert (secret in sent, sent.count("use [REDACTED")) == (False, 8)
