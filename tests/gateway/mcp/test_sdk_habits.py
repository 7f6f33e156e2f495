"""What the official SDK's server does to arguments and results that a tool never asked for."""

import json
from types import SimpleNamespace
from typing import Annotated, Any

import pytest
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, Field

from memwarden.cli.server import listen, serving
from tests.support.gateway import signed_in
from tests.support.mcp_client import LEGACY, call_tool

ALICE = signed_in("alice")
MINE, THEIRS = {"user": "mw--acme--main--alice"}, {"user": "bob", "text": "SECRET"}

PROFILE = """
format = 1
directory = "ledger"
kinds.shelf = { path = "/shelves/{id}" }

[[route]]
match = ["POST /mcp", "GET /mcp", "DELETE /mcp"]
mcp = true
action = "read"

[[route]]
match = ["TOOL open_shelf"]
action = "write"
resource = { kind = "shelf", id = "body.name", creates = true }
confine."body.file" = "relative"
opaque = true

[common.own]
action = "read"
pin."body.user" = "actor.user"

[[route]]
match = ["TOOL untyped"]
use = ["own"]
filter = [{ items = "body[]", match = { user = "actor.user" } }]

[[route]]
match = ["TOOL wrapped"]
use = ["own"]
filter = [{ items = "body[]", match = { user = "actor.user" }, ownerless = true }]

[[route]]
match = ["TOOL typed"]
use = ["own"]
filter = [{ items = "body.notes[]", match = { user = "actor.user" } }]
"""

EITHER = {"oneOf": [{"required": ["notes"]}, {"required": ["error"]}]}


class Found(BaseModel, json_schema_extra=EITHER):
    notes: Annotated[list[dict[str, Any]], Field(min_length=1)]


@pytest.fixture(scope="module")
def shelves():
    state, server = SimpleNamespace(notes=[], opened=[]), MCPServer("shelves", log_level="ERROR")

    @server.tool()
    def open_shelf(name: str | list[str] | None = None, file: str | list[str] = "") -> str:
        state.opened.append(name)
        return "open"

    @server.tool()
    def untyped():
        return state.notes

    @server.tool()
    def wrapped():
        return {"notes": [THEIRS]}

    @server.tool()
    def typed() -> Found:
        return Found(notes=[THEIRS])

    app = server.streamable_http_app()
    with serving(app, listen("127.0.0.1", 0), interface="asgi3") as state.url:
        yield state


@pytest.fixture
def call(before, shelves):
    url = f"{before(shelves, PROFILE).url}/mcp"
    return lambda tool, **arguments: call_tool(url, ALICE, LEGACY, tool, **arguments)


def test_an_id_that_the_server_would_parse_is_refused(call, shelves):
    call_tool(f"{shelves.url}/mcp", {}, LEGACY, "open_shelf", name='["bobs"]')
    assert shelves.opened.pop() == ["bobs"]
    for arguments in ({"name": '["bobs"]'}, {"name": " null"}, {"name": "x", "file": '["../y"]'}):
        assert call("open_shelf", **arguments).data["reason"] == "BAD_FIELD"
    for name in ("[draft] plans", "12"):
        assert not call("open_shelf", name=name).is_error
    assert shelves.opened == ["[draft] plans", "12"]


def test_a_list_that_comes_as_a_block_for_each_item_is_filtered(call, shelves):
    for shelves.notes in ([], [MINE], [THEIRS], [MINE, THEIRS, MINE]):
        shown = [json.loads(block.text) for block in call("untyped").content]
        assert shown == [each for each in shelves.notes if each is MINE]
    shelves.notes = [MINE, "and SECRET prose"]
    assert call("untyped").data["reason"] == call("wrapped").data["reason"] == "BAD_REPLY"


def test_a_filtered_result_still_meets_the_schema_that_the_client_was_shown(call):
    assert call("typed").structured_content == {"notes": []}
