"""Records that may not be recalled, at a service whose results do not say which they are."""

import json

import pytest

from tests.support.gateway import refusal, signed_in
from tests.support.mcp_client import ERAS, MODERN, call_tool, with_client
from tests.support.secrets import TOKEN, TOKEN_GONE, ciphertexts
from tests.support.servers import eventually, reply

VAULT = {"security_mode": "vault"}
OPTED_IN = VAULT | {"vault_semantic_index_opt_in": True}
HIDDEN = {"retrieval_visibility": "not_retrievable"}
OFF = {"server_embeddings_enabled": False, "server_content_search_enabled": False}
LISTS = [
    "POST /v1/recall/context",
    "POST /api/v1/projects/p/context",
    "GET /api/v1/memories/search",
    "GET /v1/timeline",
    "GET /v1/memories/export",
]


def call(gateway, route, body=None, who="alice"):
    method, path = route.split()
    return gateway.http.request(method, gateway.url + path, json=body, headers=signed_in(who))


def remember(gateway, content, who="alice", **fields):
    response = call(gateway, "POST /v1/remember", {"content": content, "path": "p"} | fields, who)
    assert response.status_code == 200, response.text
    return response.json()["id"]


def update(gateway, id, who="alice", **fields):
    return call(gateway, f"PATCH /v1/memories/{id}", fields, who).status_code


def recalled(gateway, who="alice"):
    items = call(gateway, "POST /v1/recall/context", {"query": "q"}, who).json()["items"]
    return [each["content"] for each in items]


def tool(gateway, name, who="alice", era=MODERN, **arguments):
    return call_tool(f"{gateway.url}/mcp", signed_in(who), era, name, **arguments)


@pytest.mark.parametrize(
    "fields",
    [
        VAULT,
        {"metadata": VAULT},
        {"metadata": HIDDEN},
        {"metadata": OPTED_IN},
        {"retrieval_visibility": "client_local_only", "metadata": {"retrieval_visibility": "all"}},
    ],
)
def test_it_is_written_unindexed_and_found_only_by_its_id(gateway, xmemo, fields):
    remember(gateway, "in the open")
    id = remember(gateway, "sealed", **fields)
    assert "metadata" not in xmemo.seen[0].body
    assert OFF.items() <= xmemo.seen[1].body["metadata"].items()
    assert xmemo.seen[1].body["metadata"].get("vault_semantic_index_opt_in") in (None, False)
    for route in LISTS:
        text = call(gateway, route).text
        assert ("in the open" in text, "sealed" in text, id in text) == (True, False, False), route
    assert call(gateway, f"GET /v1/memories/{id}").json()["content"] == "sealed"


def test_the_context_is_made_anew_from_what_stays(gateway, alice):
    kept = remember(gateway, "in the open")
    assert alice.recall_context("q")["context_text"] == "[p] in the open"
    gone = remember(gateway, "sealed", **VAULT)
    context = alice.recall_context("q")
    assert [each["id"] for each in context.pop("items")] == [kept]
    assert context == {
        "context_text": "- in the open",
        "budget": {"used_items": 1, "max_tokens": 900},
        "coverage": {"previews": []},
        "agent_boundary": "self",
    }
    assert gone in json.dumps(gateway.audit()[-1]["stripped"])


@pytest.mark.parametrize(
    "answer",
    [
        {"context_text": "sealed"},
        {"items": [{"snippet": "sealed, cut short"}], "context_text": "sealed"},
        {"items": [{"id": "other", "metadata": json.dumps(HIDDEN)}], "answer": "sealed"},
        {"groups": [{"results": [{"memory": {"memory_id": "ID", "snippet": "sealed…"}}]}]},
        {"items": [], "top": {"logical_memory_id": "ID", "id": "v2", "snippet": "sealed…"}},
    ],
)
def test_a_reply_of_another_shape_shows_nothing_of_it(gateway, xmemo, answer):
    id = remember(gateway, "sealed", **VAULT)
    xmemo.script("/v1/recall/context", reply(json.dumps(answer).replace("ID", id).encode()))
    response = call(gateway, "POST /v1/recall/context")
    assert (response.status_code, "sealed" in response.text) == (200, False)


def test_the_index_outlives_a_restart_and_follows_the_tenants_choice(deploy, xmemo, state_url):
    gateway = deploy(vault_semantic_index=True)
    remember(gateway, "opted in", metadata=OPTED_IN)
    remember(gateway, "sealed", **VAULT)
    remember(gateway, "local", metadata=OPTED_IN | {"retrieval_visibility": "client_local_only"})
    assert xmemo.seen[0].body["metadata"] == OPTED_IN
    assert recalled(deploy(vault_semantic_index=True)) == ["opted in"]
    assert recalled(deploy()) == []


def test_the_index_follows_updates(gateway, xmemo, state_url):
    id = remember(gateway, "note")
    assert update(gateway, id.upper(), metadata=HIDDEN | VAULT) == 200
    for change in ({"content": "edited"}, {"metadata": {}, "merge_metadata": False}):
        assert update(gateway, id, **change) == 200
        assert xmemo.seen[-1].body["metadata"] == HIDDEN | VAULT | OFF
        assert recalled(gateway) == []
    update(gateway, id, metadata={"retrieval_visibility": "default"})
    assert recalled(gateway) == []
    update(gateway, id, metadata={"security_mode": "standard"})
    assert xmemo.seen[-1].body["metadata"]["server_embeddings_enabled"] is True
    assert recalled(gateway) == ["edited"]


@pytest.mark.parametrize(("status", "after_hiding"), [(422, ["open"]), (500, [])])
def test_an_update_that_fails_leaves_the_stricter_state(gateway, xmemo, status, after_hiding):
    open, sealed = remember(gateway, "open"), remember(gateway, "sealed", **VAULT)
    for id, change in ((open, VAULT), (sealed, {"security_mode": "standard"})):
        xmemo.script(f"/v1/memories/{id}", reply({"detail": "no"}, status))
        assert update(gateway, id, **change) == status
    assert recalled(gateway) == after_hiding


def test_it_is_withheld_before_its_id_is_known(gateway, xmemo, gate, background):
    gate.act_first = True
    xmemo.script("/v1/remember", gate)
    writing = background(remember, gateway, "sealed", **VAULT)
    eventually(lambda: gate.arrived)
    assert (len(xmemo.app.accounts["Bearer hers"]), recalled(gateway)) == (1, [])
    gate.open()
    writing.result()
    remember(gateway, "sealed")
    assert recalled(gateway) == ["sealed"]


def test_it_is_withheld_if_the_reply_is_lost(gateway, xmemo):
    async def stores_and_fails(exchange):
        await exchange.real()
        return reply(b"", 504)

    xmemo.script("/v1/remember", stores_and_fails)
    assert call(gateway, "POST /v1/remember", {"content": "sealed"} | VAULT).status_code == 504
    assert (len(xmemo.app.accounts["Bearer hers"]), recalled(gateway)) == (1, [])


def test_nobody_hides_or_releases_what_is_not_theirs(gateway, xmemo):
    open, sealed = remember(gateway, "open"), remember(gateway, "sealed", **VAULT)
    assert update(gateway, sealed, "bob", security_mode="standard") == 404
    xmemo.script(f"/v1/memories/{open}", reply(b"", 500))
    assert update(gateway, open, "bob", **VAULT) == 500
    assert recalled(gateway) == ["open"]


def test_a_teams_record_is_withheld_from_the_whole_team(gateway):
    later = remember(gateway, "later", team_id="t")
    remember(gateway, "sealed", team_id="t", **VAULT)
    assert recalled(gateway, "bob") == ["later"]
    update(gateway, later, **VAULT)
    assert recalled(gateway, "bob") == []


@pytest.mark.parametrize("path", ["update_state", "timeline/events", "reminders"])
def test_other_kinds_of_record_cannot_be_withheld_and_are_refused(gateway, xmemo, path):
    response = call(gateway, f"POST /v1/{path}", {"content": "c", "metadata": HIDDEN})
    assert (refusal(response), xmemo.seen) == ((422, "WOULD_BE_INDEXED"), [])


def test_ciphertext_comes_back_byte_for_byte_also_after_an_update(deploy, alice):
    gateway = deploy(redact_replies=True)
    for form, first in ciphertexts(0).items():
        id = remember(gateway, first, metadata=VAULT)
        assert alice.get_memory(id)["memory"]["content"] == first, form
        assert update(gateway, id, content=ciphertexts(1)[form]) == 200
        assert alice.get_memory(id)["memory"]["content"] == ciphertexts(1)[form], form
    result = tool(
        gateway, "read_memory", memory_id=remember(gateway, ciphertexts()["jwe"], **VAULT)
    )
    assert result.content[0].text == ciphertexts()["jwe"]


def test_the_label_gets_no_secret_through(gateway, xmemo):
    response = call(gateway, "POST /v1/remember", {"content": f"use {TOKEN}"} | VAULT)
    assert (refusal(response), xmemo.seen) == ((422, "NOT_CIPHERTEXT"), [])
    id = remember(gateway, ciphertexts()["hex"], metadata=VAULT | {"note": TOKEN})
    update(gateway, id, content=f"use {TOKEN}")
    record = xmemo.app.accounts["Bearer hers"][id]
    assert (record["content"], record["metadata"]["note"]) == (f"use {TOKEN_GONE}", TOKEN_GONE)


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("name", ["recall", "recall_context"])
def test_a_tools_json_loses_it_in_every_copy(gateway, era, name):
    remember(gateway, "in the open")
    remember(gateway, "sealed", **VAULT)
    result = tool(gateway, name, era=era, query="q")
    assert "in the open" in result.content[0].text
    assert "sealed" not in result.model_dump_json()


def test_prose_passes_only_for_whoever_has_nothing_withheld(gateway, xmemo):
    xmemo.app.answers_in_prose = True
    remember(gateway, "his note", "bob")
    remember(gateway, "sealed", **VAULT)
    assert tool(gateway, "recall", "bob", query="q").content[0].text == "[p] his note"
    error = tool(gateway, "recall", query="q")
    assert (error.data["reason"], "sealed" in error.model_dump_json()) == ("BAD_REPLY", False)


def test_a_tool_stores_no_secret_and_nothing_withheld(gateway, xmemo):
    sealed = remember(gateway, "sealed", **VAULT)
    assert not tool(gateway, "remember", content=TOKEN, path="p").is_error
    refused = [
        tool(gateway, "remember", content="c", path="p", metadata=VAULT),
        tool(gateway, "update_memory", memory_id=sealed, content="c"),
        tool(gateway, "forget", target="whatever is sealed"),
    ]
    assert [each.data["reason"] for each in refused] == [*["WOULD_BE_INDEXED"] * 2, "BAD_FIELD"]
    records = xmemo.app.accounts["Bearer hers"].values()
    assert [each["content"] for each in records] == ["sealed", TOKEN_GONE]


def test_a_closed_tool_is_not_listed(gateway):
    url = f"{gateway.url}/mcp"
    listed = with_client(url, signed_in("alice"), MODERN, lambda client: client.list_tools())
    names = {each.name for each in listed.tools}
    assert names == {"remember", "recall", "recall_context", "read_memory"}
