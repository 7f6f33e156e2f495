"""Redaction and the envelope over MCP, in LangGraph's store, at OpenAI, and in streams."""

import json
import threading
import uuid

import pytest

from memwarden.cli.server import listen, serving
from memwarden.config.document import ConfigError
from memwarden.profiles.load import load_profile
from memwarden.redaction import Redactor
from tests.support.feed import Feed, event, listening
from tests.support.gateway import refusal, signed_in
from tests.support.ledger import adopt
from tests.support.mcp_client import ERAS, call_tool
from tests.support.notes_server import PROFILE, NotesServer
from tests.support.secrets import TOKEN, TOKEN_GONE, ciphertexts
from tests.support.servers import reply
from tests.support.settings import merged, minimal, write_toml
from tests.support.studio import done

ALICE, VAULT = signed_in("alice"), {"security_mode": "vault"}
IN_REPLIES = {"redaction": {"replies": True}}


@pytest.mark.parametrize("era", ERAS)
def test_a_tools_arguments_and_every_copy_of_its_result(start, tmp_path, era):
    (tmp_path / "notes.toml").write_text(PROFILE.replace("accept = ", "stored = "))
    notes = NotesServer()
    with serving(notes, listen("127.0.0.1", 0), interface="asgi3") as url:
        settings = {
            "auth": minimal()["auth"],
            "upstreams": {"notes": {"profile": "notes.toml", "url": url}},
            "tenants": {"acme": {"upstream": "notes"}},
        }
        endpoint = f"{start(settings | IN_REPLIES).url}/mcp"
        call_tool(endpoint, ALICE, era, "add_note", text=f"new {TOKEN}")
        assert notes.calls()[0].body["params"]["arguments"]["text"] == f"new {TOKEN_GONE}"
        notes.notes[0]["text"] = f"old {TOKEN}"
        listed, prose = (call_tool(endpoint, ALICE, era, it) for it in ("list_notes", "summarize"))
    assert listed.structured_content == json.loads(listed.content[0].text)
    assert listed.structured_content["notes"][0]["text"] == f"old {TOKEN_GONE}"
    assert prose.content[0].text == f"You said: old {TOKEN_GONE}"


def put(person, key, value, **fields):
    item = {"namespace": ["notes"], "key": key, "value": value}
    return person.call("PUT", "/store/items", item | fields)


def get(person, key):
    return done(person.call("GET", f"/store/items?namespace=notes&key={key}"))["value"]


@pytest.mark.parametrize("tenant_opts_in", [False, True])
def test_a_withheld_item_is_not_indexed_nor_found_but_can_be_got(open_studio, tenant_opts_in):
    studio = open_studio(tenants={"acme": {"vault_semantic_index": tenant_opts_in}})
    alice = studio.person("alice")
    values = {
        "plain": {"content": "c"},
        "vault": VAULT,
        "local": {"metadata": {"retrieval_visibility": "client_local_only"}},
        "opted": {"metadata": VAULT | {"vault_semantic_index_opt_in": True}},
    }
    for key, value in values.items():
        done(put(alice, key, value, index=["content"]))
    recalled = {"plain", "opted"} if tenant_opts_in else {"plain"}
    indexes = {each.body["key"]: each.body["index"] for each in studio.writes}
    assert indexes == {key: key in recalled and ["content"] for key in values}
    assert alice.notes() == recalled
    assert {key: get(alice, key) for key in values} == values


def test_a_vault_item_keeps_its_ciphertext_and_nothing_else(open_studio):
    studio = open_studio(**IN_REPLIES)
    alice = studio.person("alice")
    assert refusal(put(alice, "k", VAULT | {"content": TOKEN})) == (422, "NOT_CIPHERTEXT")
    assert studio.writes == []
    for form, text in ciphertexts().items():
        done(put(alice, form, VAULT | {"content": text, "note": TOKEN}))
        assert studio.writes[-1].body["value"]["note"] == TOKEN_GONE
        assert get(alice, form) == VAULT | {"content": text, "note": TOKEN_GONE}


def test_a_responses_input_is_searched_and_a_tools_credential_is_not(start, openai_api):
    gateway = start(openai_api.settings())
    tool = {"type": "mcp", "server_label": "s", "server_url": "https://a.example"}
    tool |= {"authorization": TOKEN}

    def body(secret):
        said = {"role": "user", "content": [{"type": "input_text", "text": f"use {secret}"}]}
        text = {"input": [said], "instructions": secret, "metadata": {"a": secret}}
        return text | {"model": "m", "tools": [tool]}

    response = gateway.post("alice", "/v1/responses", body(TOKEN))
    assert (response.status_code, response.headers["x-memwarden-redacted"]) == (200, "3")
    assert body(TOKEN_GONE).items() <= openai_api.seen[-1].body.items()


@pytest.mark.parametrize(
    ("is_on", "shown"), [(False, TOKEN), (True, TOKEN_GONE)], ids=["off", "on"]
)
def test_each_event_is_redacted_as_it_comes(start, openai_api, is_on, shown):
    gateway = start(merged(openai_api.settings(), {"redaction": {"replies": is_on}}))
    adopt(gateway, "response", "resp_1", "alice")
    whole = event(text=f"use {TOKEN}")
    feed = Feed(whole[:30], whole[30:])
    openai_api.script("/v1/responses/resp_1", feed)
    with listening(gateway, ALICE, "/v1/responses/resp_1?stream=true") as events:
        assert next(events) == {"text": f"use {shown}"}
        feed.send(event(text="no more"))
        feed.end()
        assert list(events) == [{"text": "no more"}]


def test_a_streamed_body_is_redacted_across_its_pieces(open_studio):
    studio = open_studio(**IN_REPLIES)
    alice, whole = studio.person("alice"), json.dumps({"text": f"use {TOKEN}"}).encode()
    path = f"/threads/{alice.new_thread()}/runs/wait"
    feed = Feed(b"\n", whole[:25], whole[25:], headers={"content-type": "application/json"})
    feed.end()
    studio.kernel.script(path, feed)
    assistant = str(uuid.uuid4())
    studio.kernel.script("/assistants", reply({"assistant_id": assistant}))
    done(alice.call("POST", "/assistants", {"assistant_id": assistant, "graph_id": "agent"}))
    response = alice.call("POST", path, {"assistant_id": assistant})
    assert done(response) == {"text": f"use {TOKEN_GONE}"}


@pytest.mark.parametrize("filler", ["pwd=a1b2c3 " * 300, "." * 100_000], ids=["dense", "large"])
def test_a_search_that_takes_long_keeps_nobody_else_waiting(
    studio, monkeypatch, background, filler
):
    alice, bob = studio.people("alice", "bob")
    has_begun, may_end, sanitize = threading.Event(), threading.Event(), Redactor.sanitize

    def slowly(self, text, *rest):
        result = sanitize(self, text, *rest)
        if TOKEN in text:
            has_begun.set()
            may_end.wait(30)
        return result

    monkeypatch.setattr(Redactor, "sanitize", slowly)
    hers = background(put, alice, "slow", {"text": f"{TOKEN} {filler}"})
    try:
        assert has_begun.wait(20)
        done(put(bob, "quick", {"text": "password=swordfish"}))
        assert [each.body["key"] for each in studio.writes] == ["quick"]
    finally:
        may_end.set()
    done(hers.result())


WRITE = {"match": ["POST /notes"], "action": "write", "stored": ["body.text"]}
CAPTURE = {"events": "body.events[]"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"stored": ["text"]}, "stored.*is not a field"),
        ({"stored": ["body.a", "body.a.b"]}, "stored: body.a.b is named twice, or lies within"),
        ({"stored": ["body"], "resource": {"kind": "note", "id": "body.id"}}, "holds an id"),
        ({"stored": None, "longest": {"body.text": 9}}, "stored: is required"),
        ({"stored": None, "capture": CAPTURE}, "stored: is required"),
        ({"longest": {"body.text": 0}}, "longest"),
        ({"longest": {"body.other": 9}}, "longest: body.other is not stored"),
        ({"capture": CAPTURE, "action": "read"}, "capture: is for a write"),
        ({"capture": CAPTURE, "match": ["TOOL add"]}, "are for paths"),
        ({"capture": {"events": "body.a[].b[]"}}, "capture.events: only the last step"),
        ({"capture": CAPTURE | {"status": 500}}, "capture.status"),
        ({"capture": {}}, "capture.events: is required"),
        ({"security": {}}, "security.at: is required"),
        ({"security": {"at": ["body"], "content": ["body.c"]}}, "content: body.c is not stored"),
        ({"security": {"at": ["body"], "unindexed": {"body.a[]": {"value": 0}}}}, "end in a key"),
        ({"filter": [{"items": "body.note", "security": []}]}, "security: needs a list"),
    ],
)
def test_a_mistake_in_these_keys_is_found_at_load(tmp_path, changes, cause):
    def load(route):
        top = {"format": 1, "per_person": True, "directory": "ledger", "kinds": {"note": {}}}
        return load_profile(write_toml(tmp_path / "own.toml", top | {"route": [route]}))

    assert load(WRITE).table.open
    with pytest.raises(ConfigError, match=cause):
        load(merged(WRITE, changes))


def test_a_token_header_must_be_a_headers_name(tmp_path):
    profile = {"format": 1, "per_person": True, "token_headers": ["X API"], "route": [WRITE]}
    with pytest.raises(ConfigError, match="token_headers"):
        load_profile(write_toml(tmp_path / "own.toml", profile))
