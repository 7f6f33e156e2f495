"""What holds of other streams holds of MCP's: a call that sends progress, and a standing one."""

import json
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.feed import Feed, event
from tests.support.gateway import on_the_wire, signed_in
from tests.support.mcp_client import message
from tests.support.notes_server import PROFILE
from tests.support.servers import eventually, reply
from tests.support.settings import merged, minimal

ALICE = signed_in("alice")
CALL, HEADERS = message("tools/call", {"name": "slowly", "_meta": {"progressToken": "t"}})
RESULT = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "done"}]}}
PLAIN_ROUTE = """
[[route]]
match = ["GET /count"]
action = "read"
pin."query.user" = "actor.user"
returns = ["body.count"]
"""
KINDS = pytest.mark.parametrize("kind", ["call", "standing"])


def news(kind, step=1):
    if kind == "standing":
        return {"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}
    params = {"progressToken": "t", "progress": step}
    return {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}


@pytest.fixture
def deploy(start, mock, tmp_path):
    """Gives the gateway, and the headers of Alice's session."""

    def deploy(**upstream):
        (tmp_path / "notes.toml").write_text(PROFILE + PLAIN_ROUTE)
        settings = {
            "auth": minimal()["auth"],
            "cache": {"facts_ttl": 0.2},
            "upstreams": {"notes": merged({"profile": "notes.toml", "url": mock.url}, upstream)},
            "tenants": {"acme": {"upstream": "notes"}},
        }
        gateway, hello = start(settings), RESULT | {"result": {"capabilities": {}}}
        mock.script("/count", reply({"count": 1}))
        mock.script("/mcp", reply(hello, headers={"mcp-session-id": "s"}))
        session = gateway.post(ALICE, "/mcp", *message("initialize")).headers["mcp-session-id"]
        return gateway, ALICE | HEADERS | {"Mcp-Session-Id": session, "Accept-Encoding": "gzip"}

    return deploy


@contextmanager
def listening(gateway, headers, kind):
    method, body = ("POST", CALL) if kind == "call" else ("GET", None)
    with gateway.http.stream(method, f"{gateway.url}/mcp", json=body, headers=headers) as response:
        assert response.headers["content-type"] == "text/event-stream"
        assert "content-encoding" not in response.headers
        lines = response.iter_lines()
        yield (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def count(gateway):
    return gateway.http.get(f"{gateway.url}/count", headers=ALICE)


def reason_in(response):
    return response.json()["error"]["data"]["reason"]


@KINDS
def test_each_event_arrives_alone_though_the_client_accepts_gzip(deploy, mock, kind):
    gateway, headers = deploy()
    mock.script("/mcp", feed := Feed(event(**news(kind))))
    with listening(gateway, headers, kind) as events:
        for step in range(1, 4):
            assert next(events) == news(kind, step)
            feed.send(event(**news(kind, step + 1)))
    assert mock.seen[-1].header("accept-encoding") == ["identity"]


def test_a_stream_that_is_compressed_unasked_is_refused(deploy, mock):
    gateway, headers = deploy()
    mock.script("/mcp", feed := Feed(event(**RESULT), headers={"content-encoding": "gzip"}))
    assert reason_in(gateway.post(headers, "/mcp", CALL)) == "BAD_REPLY"
    assert reason_in(gateway.http.get(f"{gateway.url}/mcp", headers=headers)) == "BAD_REPLY"
    eventually(lambda: feed.abandoned == 2)


@KINDS
def test_a_silent_stream_outlives_the_timeout_of_a_plain_call(deploy, mock, gate, kind):
    gateway, headers = deploy(timeout=0.2)
    mock.script("/mcp", feed := Feed(event(**news(kind))))
    mock.script("/count", gate)
    with listening(gateway, headers, kind) as events:
        next(events)
        assert count(gateway).status_code == 504
        feed.send(event(**(last := RESULT if kind == "call" else news(kind))))
        assert next(events) == last


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_call_that_is_never_answered_times_out(deploy, mock, gate, has_begun):
    gateway, headers = deploy(stream_timeout=1)
    mock.script("/mcp", hung := Feed(b":\n\n") if has_begun else gate)
    assert reason_in(gateway.post(headers, "/mcp", CALL)) == "UPSTREAM_TIMEOUT"
    eventually(lambda: hung.abandoned)


@KINDS
def test_clients_that_leave_before_the_head_free_the_pool(deploy, mock, gate, kind):
    gateway, headers = deploy(max_streams=2)
    mock.script("/mcp", gate)
    body, method = (CALL, "POST") if kind == "call" else (b"", "GET")
    with ExitStack() as clients:
        for _ in range(20):
            connection = clients.enter_context(gateway.connect())
            connection.sendall(on_the_wire("/mcp", headers, body, method))
        eventually(lambda: gate.arrived == 2)
    eventually(lambda: len(gateway.audit()) == 21 and gate.abandoned == gate.arrived)
    mock.script("/mcp", reply(RESULT))
    assert gateway.post(headers, "/mcp", CALL).json() == RESULT


@KINDS
def test_so_do_those_that_leave_in_the_middle(deploy, mock, kind):
    gateway, headers = deploy(max_streams=1)
    mock.script("/mcp", feed := Feed(event(**news(kind))))
    for left in (1, 2, 3):
        with listening(gateway, headers, kind) as events:
            assert next(events) == news(kind)
        eventually(lambda left=left: feed.abandoned == left)


@KINDS
def test_a_full_pool_says_so_and_starves_no_plain_call(deploy, mock, monkeypatch, kind):
    monkeypatch.setattr("memwarden.upstream._POOL_WAIT", 0.05)
    gateway, headers = deploy(max_streams=1, max_connections=1)
    mock.script("/mcp", Feed(event(**news(kind))))
    with listening(gateway, headers, kind):
        assert reason_in(gateway.post(headers, "/mcp", CALL)) == "UPSTREAM_BUSY"
        assert count(gateway).json() == {"count": 1}
