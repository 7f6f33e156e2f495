"""A server for each person."""

from dataclasses import replace
from urllib.parse import parse_qs

import pytest

from tests.support.ai_memory import AiMemory
from tests.support.ai_memory.agent import Agent, Refused
from tests.support.ai_memory.tools import NAMES
from tests.support.ai_memory.wiki import GLOBAL
from tests.support.gateway import refusal, signed_in
from tests.support.mcp_client import ERAS, LEGACY, with_client
from tests.support.servers import reply
from tests.support.settings import PEPPER, minimal


@pytest.fixture
def servers(memory_taps):
    for tap, token in zip(memory_taps, ("hers", "his"), strict=True):
        tap.reset()
        tap.app = AiMemory(token)
    return memory_taps


@pytest.fixture
def gateway(start, servers):
    hers, his = servers
    people = {"alice": {"url": hers.url, "token": "hers"}, "bob": {"url": his.url, "token": "his"}}
    return start(
        {
            "auth": minimal()["auth"] | {"token_pepper": PEPPER},
            "upstreams": {"wiki": {"profile": "ai-memory-personal"}},
            "tenants": {"acme": {"upstream": "wiki", "people": people}},
        }
    )


@pytest.mark.parametrize("era", ERAS)
def test_each_reaches_only_their_own_server(servers, alice, bob, era):
    alice, bob = replace(alice, era=era), replace(bob, era=era)
    alice.work("plum prompt")
    alice.tool("write_page", path="all.md", body="plum rule", scope="global")
    assert list(servers[0].app.wiki.projects[GLOBAL].pages) == ["all.md"]
    assert servers[1].seen == []
    for who, count in ((alice, 2), (bob, 0)):
        assert len(who.api("search", q="plum")) == count
        assert len(who.tool("query", query="plum", **{"global": True})["global_hits"]) == count
    assert (bob.handoff().text, alice.handoff().text.strip()) == ("", "plum prompt")
    for tap, token in zip(servers, ("hers", "his"), strict=True):
        assert {seen.header("authorization")[0] for seen in tap.seen} == {f"Bearer {token}"}
        assert not any(seen.header("x-memory-actor-user") for seen in tap.seen)


def test_somebody_without_a_server_gets_none(gateway, servers):
    carol = Agent(gateway, signed_in("carol"))
    assert refusal(carol.hook("session-start")) == (403, "NO_UPSTREAM")
    with pytest.raises(Refused, match="NO_UPSTREAM"):
        carol.tool("recent")
    assert servers[0].seen == servers[1].seen == []


def test_scopes_pass_as_they_are(gateway, servers, alice):
    item = alice.event("user-prompt", workspace="work", project="web", default_global="1")
    alice.hook("user-prompt", workspace="work", project="web", default_global="1")
    assert alice.request("POST", "/hook/batch", json=[item]).json() == {"accepted": 1}
    alice.with_headers(x_memory_actor_session_id="s1").write("a/plan.md", "plum", None)
    hook, batch, tool = servers[0].seen
    assert (parse_qs(hook.query), hook.body) == (parse_qs(item["url"].split("?")[1]), item["body"])
    assert (batch.body, tool.header("x-memory-actor-session-id")) == ([item], ["s1"])
    assert alice.at("web", "pages/a/plan.md", "work")["body_markdown"] == "plum"
    assert alice.api("graph") == {"edges": []}
    listed = with_client(f"{gateway.url}/mcp", alice.headers, LEGACY, lambda c: c.list_tools())
    assert len(listed.tools) == len(NAMES)


def test_managed_runs_are_open_and_the_servers_own_doors_are_not(servers, alice):
    for path in ("/workstream/runs/r1", "/workstream/w1/events"):
        servers[0].script(path, reply({"at": path}))
        assert alice.request("GET", path).json() == {"at": path}
    servers[0].seen.clear()
    for path in ("/web", "/web/w/a/b", "/auth/me"):
        assert refusal(alice.request("GET", path)) == (404, "ROUTE_CLOSED")
    assert refusal(alice.request("POST", "/admin/backup")) == (403, "ROOT_ONLY")
    assert servers[0].seen == []


def test_secrets_do_not_reach_the_server(servers, alice):
    secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    alice.spill(f"use {secret}")
    sent = b"".join(seen.raw for seen in servers[0].seen).decode()
    assert (secret in sent, sent.count("use [REDACTED")) == (False, 8)


def test_redaction_does_not_merge_sessions(servers, alice):
    ids = [f"ses_7fA9c2Kq81ZxWm04LpQr5tY{last}" for last in "abc"]
    bodies = [{"sessionId": id, "cwd": "/src/api", "args": {"sessionId": id}} for id in ids]
    alice.request("POST", "/hook?event=stop", json=bodies[0])
    batch = [{"url": "/hook?event=stop", "body": body} for body in bodies[1:]]
    alice.request("POST", "/hook/batch", json=batch)
    assert len(servers[0].app.wiki.sessions) == 3
    assert servers[0].sent("/hook")[0].body["args"] == {"sessionId": "[REDACTED:credential]"}


def test_a_handoff_is_not_used_up_by_a_promotion_whose_reply_nobody_gets(gateway, servers, alice):
    gateway.root("tenants/acme/channels/ops", "PUT", members=["alice", "bob"])
    alice.work("plum prompt")
    servers[0].seen.clear()
    aloud = alice.with_headers(x_memory_channel="ops", x_memory_promote="true")
    assert refusal(aloud.handoff()) == (403, "PROMOTION_REQUIRED")
    assert servers[0].seen == []
    assert alice.handoff().text.strip() == "plum prompt"
