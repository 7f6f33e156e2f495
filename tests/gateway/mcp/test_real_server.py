"""The official client and a server made with the official SDK, in both eras of the protocol."""

import asyncio
import json

import pytest
from mcp import MCPError

from tests.support.gateway import signed_in
from tests.support.mcp_client import LEGACY, MODERN, call_tool, message, with_client
from tests.support.notes_server import PROFILE
from tests.support.servers import reply

ALICE, BOB, NAMESAKE = signed_in("alice"), signed_in("bob"), signed_in("alice", "globex")
ALICES_ID = "mw--acme--main--alice"


@pytest.fixture
def gateway(before, notes):
    return before(notes)


@pytest.fixture
def call(gateway, era):
    return lambda who, name, **given: call_tool(f"{gateway.url}/mcp", who, era, name, **given)


def test_the_client_settles_on_the_era_that_it_would_without_the_gateway(gateway, era):
    async def revision(client):
        return client.protocol_version

    assert with_client(f"{gateway.url}/mcp", ALICE, era, revision) == era


@pytest.mark.parametrize("other", [BOB, NAMESAKE])
def test_every_copy_of_a_result_is_filtered_and_so_is_the_reply_to_a_write(call, notes, other):
    call(ALICE, "add_note", text="my diagnosis")
    written = call(other, "add_note", text="lunch", user=ALICES_ID, as_admin=True)
    call(ALICE, "add_note", text="my salary")
    listed = call(other, "list_notes")

    for result in (written, listed):
        assert [note["text"] for note in result.structured_content["notes"]] == ["lunch"]
        assert json.loads(result.content[0].text) == result.structured_content
        assert "my " not in result.model_dump_json()
    assert listed.structured_content["total"] == 1
    assert call(ALICE, "list_notes").structured_content["total"] == 2
    arguments = notes.calls()[1].body["params"]["arguments"]
    assert arguments.keys() == {"user", "text"}
    assert arguments["user"] != ALICES_ID


def test_prose_passes_where_the_request_confines_it(call):
    call(ALICE, "add_note", text="my diagnosis")
    assert call(ALICE, "summarize").content[0].text == "You said: my diagnosis"
    assert call(BOB, "summarize", user=ALICES_ID).content[0].text == "You said: "


@pytest.mark.parametrize("tool", ["wipe", "undecided", "List_Notes"])
def test_a_tool_that_is_not_open_is_an_error_and_is_not_called(call, gateway, notes, tool):
    error = call(ALICE, tool)
    assert (error.code, error.data["reason"]) == (-32602, "TOOL_CLOSED")
    assert notes.calls() == []
    assert "TOOL_CLOSED" in [record["reason"] for record in gateway.audit()]


def test_only_callable_tools_are_listed_and_only_the_clients_arguments(gateway, era):
    async def tools(client):
        return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    gateway.add_user("carol")
    reader = gateway.root("users/carol/tokens", label="reader", read_only=True)["token"]
    listed = with_client(f"{gateway.url}/mcp", ALICE, era, tools)
    assert listed.keys() == {"add_note", "list_notes", "summarize", "slowly"}
    assert list(listed["add_note"]["properties"]) == listed["add_note"]["required"] == ["text"]
    for_reader = with_client(
        f"{gateway.url}/mcp", {"Authorization": f"Bearer {reader}"}, era, tools
    )
    assert for_reader.keys() == listed.keys() - {"add_note"}


def test_the_header_that_mirrors_a_pinned_argument_is_pinned_too(gateway, notes):
    body, headers = message("tools/call", {"name": "summarize"}, MODERN)
    reply = gateway.post(ALICE, "/mcp", body, headers | {"Mcp-Param-User": "bob"})
    assert reply.json()["result"]["isError"] is False
    assert notes.calls()[0].header("mcp-param-user") == [ALICES_ID]

    body["params"]["arguments"] = {"user": "carol"}
    reply = gateway.post(ALICE, "/mcp", body, headers | {"Mcp-Param-User": "bob"})
    assert (reply.status_code, reply.json()["error"]["code"]) == (400, -32020)
    assert len(notes.calls()) == 1


def test_one_servers_schemas_are_not_taken_for_anothers(before, notes, mock):
    """Each tenant has an alice with a server of her own. Acme's asks for no header."""
    result = {"tools": [{"name": "summarize", "inputSchema": {}}], "content": []}
    mock.script("/mcp", reply({"jsonrpc": "2.0", "id": 1, "result": result}))
    urls = {"acme": mock.url, "globex": notes.url}
    gateway = before(
        notes, tenants={name: {"people": {"alice": {"url": url}}} for name, url in urls.items()}
    )
    body, headers = message("tools/call", {"name": "summarize"}, MODERN)
    for tenant in urls:
        answer = gateway.post(signed_in("alice", tenant), "/mcp", body, headers)
        assert "result" in answer.json(), answer.text
    (call,) = notes.calls()
    assert call.header("mcp-param-user") == ["mw--globex--main--alice"]


def test_the_clients_token_and_claims_stay_with_the_gateway(gateway, notes, era):
    async def act(client):
        return await client.call_tool("summarize", {}, meta={"ai.opencode/sessionID": "bobs"})

    token = gateway.add_user("carol")
    assert not with_client(f"{gateway.url}/mcp", token, era, act).is_error
    assert {each for seen in notes.seen for each in seen.header("authorization")} == {
        "Bearer theirs"
    }
    assert not any(b"bobs" in seen.raw for seen in notes.seen)


def test_resources_and_prompts_are_closed_unless_opened(before, notes, era):
    async def act(client):
        offered = client.server_capabilities
        with pytest.raises(MCPError) as refused:
            await client.read_resource("notes://all")
        prompt = await client.get_prompt("greeting") if offered.prompts else None
        return (
            offered.resources,
            refused.value.error.code,
            prompt and prompt.messages[0].content.text,
        )

    assert with_client(f"{before(notes).url}/mcp", ALICE, era, act) == (None, -32601, None)
    opened = """
        [[route]]
        match = ["RPC prompts/get"]
        action = "read"
        anyone = true
        when = { "body.name" = ["greeting"] }
        unfiltered = ["body.messages"]
    """
    url = before(notes, PROFILE + opened).url
    assert with_client(f"{url}/mcp", ALICE, era, act) == (None, -32601, "Hello")
    assert not any(b"notes://all" in seen.raw for seen in notes.seen)


def test_progress_arrives_before_the_tool_is_done(gateway, notes, era):
    heard = []

    async def hear(progress, total, text):
        heard.append((progress, total, text))
        notes.go_on.set()

    async def act(client):
        return await client.call_tool("slowly", {}, progress_callback=hear)

    assert with_client(f"{gateway.url}/mcp", ALICE, era, act).content[0].text == "the result"
    assert heard == [(1, 2, "half way")]


def test_a_suspension_ends_a_call_that_is_streaming(gateway, notes, era):
    token = gateway.add_user("carol")

    async def suspend(*_):
        await asyncio.to_thread(gateway.root, "users/carol/suspend")
        notes.go_on.set()

    async def act(client):
        with pytest.raises(MCPError) as ended:
            await client.call_tool("slowly", {}, progress_callback=suspend)
        return ended.value.error.data["reason"]

    assert with_client(f"{gateway.url}/mcp", token, era, act) == "SUSPENDED"


def test_a_cached_result_answers_under_the_new_id_and_only_its_own_caller(gateway, notes):
    def listed(who, id):
        body, headers = message("tools/call", {"name": "list_notes"}, MODERN, id)
        reply = gateway.post(who, "/mcp", body, headers)
        total = reply.json()["result"]["structuredContent"]["total"]
        return reply.json()["id"], reply.headers["x-memwarden-cache"], total

    call_tool(f"{gateway.url}/mcp", ALICE, MODERN, "add_note", text="mine")
    assert [listed(ALICE, 1), listed(ALICE, "two"), listed(BOB, 3)] == [
        (1, "miss", 1),
        ("two", "hit", 1),
        (3, "miss", 0),
    ]


def test_a_repeated_write_is_made_once(gateway, notes):
    for id in (1, 2):
        body, headers = message(
            "tools/call", {"name": "add_note", "arguments": {"text": "a"}}, MODERN, id
        )
        reply = gateway.post(ALICE, "/mcp", body, headers | {"Idempotency-Key": "k"}).json()
        assert (reply["id"], len(reply["result"]["structuredContent"]["notes"])) == (id, 1)
    assert len(notes.notes) == 1


def test_lists_are_marked_private(gateway):
    for method in ("tools/list", "server/discover"):
        body, headers = message(method, era=MODERN)
        assert (
            gateway.post(ALICE, "/mcp", body, headers).json()["result"]["cacheScope"] == "private"
        )


@pytest.mark.parametrize("other", [BOB, NAMESAKE])
def test_a_session_belongs_to_its_user_even_after_a_restart(before, notes, other):
    hello = {
        "protocolVersion": LEGACY,
        "capabilities": {"sampling": {}},
        "clientInfo": {"name": "t", "version": "1"},
    }
    body, headers = message("initialize", hello)
    session = before(notes).post(ALICE, "/mcp", body, headers).headers["mcp-session-id"]
    assert notes.seen[0].body["params"]["capabilities"] == {}
    gateway, url, ping = before(notes), "/mcp", message("ping")[0]

    def status(who, method, id):
        sent = who | headers | {"Mcp-Session-Id": id}
        with gateway.http.stream(
            method, gateway.url + url, headers=sent, json=ping if method == "POST" else None
        ) as reply:
            return reply.status_code

    notes.seen.clear()
    kernels_own = session.rpartition(".")[0]
    for method in ("POST", "GET", "DELETE"):
        assert [status(other, method, id) for id in (session, kernels_own, "")] == [404] * 3
    assert notes.seen == []
    assert [status(ALICE, method, session) for method in ("POST", "GET", "DELETE", "POST")] == [
        200,
        200,
        200,
        404,
    ]
    assert {id for seen in notes.seen for id in seen.header("mcp-session-id")} == {kernels_own}
