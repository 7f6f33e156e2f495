"""What neither the official client nor its server would send."""

import json

import pytest
from starlette.responses import Response

from tests.support.gateway import on_the_wire, refusal, signed_in
from tests.support.issuer import Issuer
from tests.support.mcp_client import LEGACY, MODERN, message, messages_in
from tests.support.notes_server import PROFILE
from tests.support.servers import Gate, eventually, reply

ALICE = signed_in("alice")
MINE, THEIRS = (
    {"id": 1, "user": "mw--acme--main--alice"},
    {"id": 2, "user": "bob", "text": "SECRET"},
)
BOTH, KEPT = {"notes": [MINE, THEIRS], "total": 2}, {"notes": [MINE], "total": 1}


def text(value):
    return [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]


def events(*messages):
    body = "".join(
        f"id: 7\r\nevent: message\r\ndata: {json.dumps(each)}\r\n\r\n" for each in messages
    )
    return Response(body, media_type="text/event-stream")


def answer(result):
    return {"jsonrpc": "2.0", "id": 1, "result": result}


@pytest.fixture
def gateway(before, mock):
    return before(mock)


def call(gateway, name="list_notes", **params):
    body, headers = message("tools/call", {"name": name, **params})
    return gateway.post(ALICE, "/mcp", body, headers)


def loaded(result):
    """With each copy's JSON parsed, so that spacing does not count."""
    structured = result.get("structuredContent")
    if structured and isinstance(structured.get("result"), str):
        structured = {"result": ["as a string", json.loads(structured["result"])]}
    return [json.loads(block["text"]) for block in result["content"]], structured


SHAPES = {
    "the same in both": lambda v: {"content": text(v), "structuredContent": v},
    "a bare list as text": lambda v: {
        "content": text(v["notes"]),
        "structuredContent": {"notes": v["notes"]},
    },
    "under result": lambda v: {"content": text(v), "structuredContent": {"result": v}},
    "a string under result": lambda v: {
        "content": text(v),
        "structuredContent": {"result": json.dumps(v)},
    },
    "text alone": lambda v: {"content": text(v)},
}


@pytest.mark.parametrize("carry", [reply, events])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_each_shape_is_filtered_and_kept(gateway, mock, shape, carry):
    mock.script("/mcp", carry(answer(shape(BOTH) | {"_meta": {"raw": "SECRET"}})))
    tool = "add_note" if shape is SHAPES["a bare list as text"] else "list_notes"
    response = call(gateway, tool)
    got, wanted = loaded(response.json()["result"]), loaded(shape(KEPT))
    assert got == wanted
    assert "SECRET" not in response.text
    assert [item["id"] for item in gateway.audit()[-1]["stripped"]] == ["2"]


def test_prose_and_other_blocks_beside_the_json_are_dropped(gateway, mock):
    blocks = [*text("Found SECRET"), {"type": "resource", "resource": {"text": "SECRET"}}]
    mock.script("/mcp", reply(answer({"content": blocks, "structuredContent": BOTH})))
    assert loaded(call(gateway).json()["result"]) == ([KEPT], KEPT)


@pytest.mark.parametrize(
    "sent",
    [
        answer({"content": text("Found SECRET")}),
        answer({"content": text(BOTH) + text(BOTH)}),
        answer({"content": text({"hits": [THEIRS]})}),
        answer({"content": text(BOTH), "structuredContent": {"result": "Found SECRET"}}),
        answer({"resultType": "input_required", "inputRequests": {"q": "SECRET"}}),
        answer({"content": text(BOTH)}) | {"id": 2},
        [answer({"content": text(BOTH)})],
    ],
)
def test_what_cannot_be_filtered_is_an_error_without_its_bytes(gateway, mock, sent):
    mock.script("/mcp", reply(sent))
    response = call(gateway)
    assert (response.json()["id"], response.json()["error"]["data"]["reason"]) == (1, "BAD_REPLY")
    assert "SECRET" not in response.text


@pytest.mark.parametrize(
    "failure",
    [
        answer({"content": text("clashes with SECRET"), "isError": True}),
        {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "SECRET", "data": "RAW"}},
    ],
)
def test_a_failures_words_pass_only_where_the_result_would_pass_unread(gateway, mock, failure):
    mock.script("/mcp", reply(failure))
    filtered, whole = call(gateway), call(gateway, "summarize")
    assert filtered.json().keys() == whole.json().keys() == failure.keys()
    assert ("SECRET" in filtered.text, "SECRET" in whole.text, "RAW" in whole.text) == (
        False,
        True,
        False,
    )


def test_before_a_filtered_result_only_the_numbers_of_progress_pass(gateway, mock):
    def news(method, **params):
        return {"jsonrpc": "2.0", "method": method, "params": params}

    mock.script(
        "/mcp",
        events(
            news("notifications/message", data="SECRET"),
            news("notifications/progress", progressToken="t", progress=1, message="SECRET"),
            news("notifications/progress", progressToken="another's", progress=2),
            news("sampling/createMessage", messages=["SECRET"]) | {"id": 9},
            answer({"content": text(BOTH)}),
        ),
    )
    response = call(gateway, _meta={"progressToken": "t"})
    progress, result = messages_in(response)
    assert progress == news("notifications/progress", progressToken="t", progress=1)
    assert loaded(result["result"]) == ([KEPT], None)
    assert "id: 7" not in response.text  # or the client would ask for a replay


def test_a_standing_stream_replays_no_result(gateway, mock):
    mock.script("/mcp", reply(answer({"capabilities": {}}), headers={"mcp-session-id": "s"}))
    session = gateway.post(ALICE, "/mcp", *message("initialize")).headers["mcp-session-id"]
    changed = {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    mock.script("/mcp", events(answer({"content": text(BOTH)}), changed))
    headers = ALICE | {"Mcp-Session-Id": session, "Last-Event-ID": "1"}
    assert messages_in(gateway.http.get(f"{gateway.url}/mcp", headers=headers)) == [changed]
    assert mock.seen[-1].header("last-event-id") == []


def test_an_older_servers_400_reaches_the_client_so_that_it_falls_back(gateway, mock):
    mock.script("/mcp", reply(b"Bad Request: SECRET", 400, {"mcp-session-id": "s"}))
    response = gateway.post(ALICE, "/mcp", *message("server/discover", era=MODERN))
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32600)
    assert "SECRET" not in response.text
    assert "mcp-session-id" not in response.headers


def test_in_the_older_era_the_body_decides_whatever_the_headers_say(gateway, mock):
    body, headers = message("tools/call", {"name": "wipe"})
    lies = {"Mcp-Method": "tools/list", "Mcp-Name": "list_notes"}
    response = gateway.post(ALICE, "/mcp", body, headers | lies)
    assert refusal(response) == (200, "TOOL_CLOSED")
    assert mock.seen == []


@pytest.mark.parametrize(
    "lie",
    [{"Mcp-Name": "list_notes"}, {"Mcp-Method": "tools/list"}, {"Mcp-Protocol-Version": LEGACY}],
)
def test_in_the_newer_era_headers_must_agree(gateway, mock, lie):
    body, headers = message("tools/call", {"name": "summarize"}, MODERN)
    response = gateway.post(ALICE, "/mcp", body, headers | lie)
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32020)
    assert mock.seen == []


def test_a_later_revision_is_told_which_are_spoken(gateway, mock):
    body, headers = message("server/discover", era=MODERN)
    response = gateway.post(
        ALICE,
        "/mcp",
        json.dumps(body).replace(MODERN, "2030-01-01").encode(),
        headers | {"Mcp-Protocol-Version": "2030-01-01"},
    )
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32022)
    assert MODERN in response.json()["error"]["data"]["supported"]


CALL = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"summarize"%s}%s}'


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"[{CALL % ('', '')}]", "BAD_RPC"),
        (CALL % (',"Name":"wipe"', ""), "AMBIGUOUS_FIELD"),
        (CALL % (',"n\\u0061me":"wipe"', ""), "BAD_JSON"),
        (CALL % ("", ',"Method":"resources/read"'), "BAD_RPC"),
        (CALL % ("", ',"result":{}'), "BAD_RPC"),
        (CALL % (',"arguments":{"User":"bob"}', ""), "AMBIGUOUS_FIELD"),
        (CALL % (',"arguments":"{\\"user\\":\\"bob\\"}"', ""), "BAD_FIELD"),
        (CALL.replace('"id":1', '"id":null') % ("", ""), "BAD_RPC"),
        ("", "BAD_JSON"),
    ],
)
def test_a_message_that_could_be_read_two_ways_is_not_sent(gateway, mock, body, reason):
    response = gateway.post(ALICE, "/mcp", body.encode())
    assert response.json()["error"]["data"]["reason"] == reason
    assert mock.seen == []


def test_a_call_without_an_id_is_not_run(gateway, mock):
    body = {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "wipe"}}
    assert gateway.post(ALICE, "/mcp", body).status_code == 202
    assert mock.seen == []


@pytest.mark.parametrize(
    "declared", [{}, {"Content-Type": "Application/json"}, {"Content-Type": "text/plain"}]
)
def test_whatever_type_is_declared_the_call_is_checked(gateway, mock, declared):
    mock.script("/mcp", reply(answer({"content": []})))
    body = (CALL % (',"arguments":{"user":"bob"}', "")).encode()
    assert "result" in gateway.post(ALICE, "/mcp", body, declared).json()
    assert mock.seen[0].body["params"]["arguments"] == {"user": MINE["user"]}


def test_a_client_that_leaves_frees_the_connection(before, mock):
    gateway, gate = before(mock, upstreams={"notes": {"max_streams": 1}}), Gate()
    mock.script("/mcp", gate)
    for left in (1, 2):
        with gateway.connect() as connection:
            connection.sendall(on_the_wire("/mcp", ALICE, (CALL % ("", "")).encode()))
            eventually(lambda left=left: gate.arrived == left)
        eventually(lambda left=left: gate.abandoned == left)


def test_a_client_is_told_where_to_get_a_token(before, notes, mock):
    issuer = Issuer(mock)
    auth = {"jwt": [issuer.settings()], "scopes": ["memory"]}
    gateway = before(notes, auth=auth, server={"public_url": "https://memory.example/team"})
    challenged = gateway.post({"Host": "evil.example"}, "/mcp", *message("initialize"))
    where = "/.well-known/oauth-protected-resource/team/mcp"
    assert (challenged.status_code, challenged.json()["jsonrpc"]) == (401, "2.0")
    assert challenged.headers["www-authenticate"] == (
        'Bearer realm="memwarden", '
        f'resource_metadata="https://memory.example{where}", scope="memory"'
    )
    assert gateway.http.get(gateway.url + where).json() == {
        "resource": "https://memory.example/team/mcp",
        "authorization_servers": [issuer.settings()["issuer"]],
        "scopes_supported": ["memory"],
        "bearer_methods_supported": ["header"],
    }
    assert notes.seen == []


def test_another_origin_is_refused_whatever_the_credential(before, mock):
    gateway = before(mock, auth={"origins": ["https://app.example"]})
    mock.script("/mcp", reply(answer({})))
    token, (body, headers) = gateway.add_user("carol"), message("ping")
    for origin in ("https://evil.example", "null"):
        response = gateway.post(token, "/mcp", body, headers | {"Origin": origin})
        assert refusal(response) == (403, "CROSS_ORIGIN")
    assert mock.seen == []
    allowed = gateway.post(token, "/mcp", body, headers | {"Origin": "https://app.example"})
    assert allowed.json() == answer({})


def test_a_tool_that_does_not_judge_the_endpoints_variable_is_closed_there(before, mock):
    further = """
        [[route]]
        match = ["POST /mcp/{user}"]
        mcp = true
        action = "read"
        accept = ["path.user"]
    """
    gateway = before(mock, PROFILE + further)
    response = gateway.post(ALICE, "/mcp/bob", *message("tools/call", {"name": "summarize"}))
    assert refusal(response) == (200, "TOOL_CLOSED")
    assert mock.seen == []
