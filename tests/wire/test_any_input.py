"""Whatever a parser is given, it refuses it by name or reads it as any other would."""

import json
import posixpath
from contextlib import suppress
from urllib.parse import unquote

from hypothesis import given
from hypothesis import strategies as st

from memwarden.profiles.terms import Pattern
from memwarden.refusal import Refusal
from memwarden.wire import jsonrpc, strict_json
from memwarden.wire.fields import MISSING, Field, WrongShape
from memwarden.wire.http import Request, path_segments
from memwarden.wire.tool_results import unwrap


def joined(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=8).map("".join)


def trees(keys, *leaves):
    plain = st.sampled_from([None, True, 0, 1.5, "", "\ud800", *leaves])
    return st.recursive(
        plain,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=4)
        ),
        max_leaves=12,
    )


@given(joined("/", "a", ".", "..", "%2e", "%2F", "%5c", "%25", "%00", "%", ";", "?", "#", "/end"))
def test_a_path_that_is_sent_on_stays_where_it_was_judged(rest):
    for pattern in map(Pattern, ("GET /bank/{id}", "GET /bank/{id*}", "GET /bank/{id*}/end")):
        with suppress(Refusal):
            variables = pattern.bind("GET", path_segments(f"/bank/{rest}".encode()))
            if variables is not None:
                target = pattern.target(variables)
                assert not set(target) & set("?#\\ ")
                decoded = unquote(target, errors="strict")
                assert posixpath.normpath(decoded) == decoded
                assert pattern.bind("GET", tuple(decoded[1:].split("/"))) == variables


@given(joined("body", "query", "header", ".", ".a", ".b", "[]", "["), trees(["a", "b"]))
def test_a_field_that_was_set_holds_nothing_else(text, body):
    try:
        field, message = Field(text), {"body": body}
        if field.steps[-1] == "[]":
            return
        field.set(message, "pinned")
    except (ValueError, WrongShape):
        return
    assert set(field.values(message)) <= {"pinned"}
    assert field.many or field.get(message) == "pinned"


RPC_PARTS = trees(
    ["name", "Name", "uri", "arguments", "_meta", jsonrpc.VERSION_KEY],
    "2026-07-28",
    "a\r\nb",
    "é",
    "=?base64?YQ==?=",
)


@given(
    st.fixed_dictionaries(
        {
            "jsonrpc": st.just("2.0"),
            "method": st.sampled_from(["tools/call", "resources/read"]) | RPC_PARTS,
        },
        optional={"id": RPC_PARTS, "params": RPC_PARTS, "result": RPC_PARTS},
    ),
    st.sampled_from(jsonrpc.REVISIONS),
)
def test_a_message_that_is_sent_on_is_read_the_same_and_its_headers_agree(message, revision):
    def request(headers):
        return Request("POST", b"/", b"", {k.encode(): [v.encode()] for k, v in headers}, None)

    try:
        rpc = jsonrpc.read_rpc(message, request([("mcp-protocol-version", revision)]))
    except Refusal:
        return
    sent = request(rpc.headers())
    assert all(value.isascii() and value.isprintable() for _, value in rpc.headers())
    again = jsonrpc.read_rpc(strict_json.decode(strict_json.encode(rpc.message()), 100), sent)
    assert (again.method, again.id, again.name) == (rpc.method, rpc.id, rpc.name) or not rpc.method
    if rpc.meta.get(jsonrpc.VERSION_KEY, revision) == revision:
        jsonrpc.require_agreeing_headers(again, sent)


SECRETS = trees(["result", "text", "notes"], "SECRET", '{"notes":["SECRET"]}', '["SECRET"]')


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "content": SECRETS
            | st.lists(SECRETS.map(lambda each: {"text": json.dumps(each)}), max_size=2),
            "structuredContent": SECRETS,
        },
    )
)
def test_a_rebuilt_result_holds_only_what_it_was_rebuilt_from(result):
    value, wrapping = unwrap(result, 100)
    if value is not MISSING:
        rebuilt = wrapping.wrap({"notes": ["kept"]})
        assert "SECRET" not in json.dumps(rebuilt)
        assert unwrap(rebuilt, 100)[0] == {"notes": ["kept"]}
