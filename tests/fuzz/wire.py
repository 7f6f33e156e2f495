"""Whatever a parser is given, it refuses it by name or reads it as the reference does."""

import base64
import posixpath
import re
from copy import deepcopy
from urllib.parse import unquote

from msgspec.structs import astuple
from yarl import URL

from memwarden.profiles.terms import Pattern
from memwarden.refusal import Refusal
from memwarden.wire import http, jsonrpc, sse, strict_json
from memwarden.wire.fields import MISSING, Field, WrongShape
from memwarden.wire.shape import Shape
from memwarden.wire.tool_results import unwrap
from tests.fuzz import references
from tests.fuzz.references import Unreadable
from tests.fuzz.target import CUT, REFUSED, outcome, target

DEPTH = 8
JSON = ["[", "]", "{}", "[]", ",", ":", '"', "null", "true", "1", '"a":', '{"a":1}', "\\ud83d"]
PATTERNS = [Pattern(f"GET /bank/{rest}") for rest in ("{id}", "{id*}", "{id*}/end")]


def document(data):
    return outcome(Unreadable, references.json_value, data, DEPTH)


@target(
    [
        '{"a":[1,-2.5e3,true,null],"b":{"c":"d"}}',
        ' [ "\\u00e9\\ud83d\\ude00\\n" ] ',
        "[[[[[[[0]]]]]]]",
    ],
    [*JSON, "\\u0061", "\\udc00", "1e999", "-0", "0.0", "NaN", "9" * 20, "\ufeff", "\x7f", "é"],
)
def json(data):
    value = outcome(strict_json.JsonError, strict_json.decode, data, DEPTH)
    assert repr(value) == repr(document(data))
    if value is REFUSED:
        return False
    assert repr(document(strict_json.encode(value))) == repr(value)
    return True


@target(
    ["/bank/a", "/bank/a%2Fb/%C3%A9/end", "/bank/a.b;c/"],
    ["/", ".", "..", "%2e", "%2F", "%5c", "%25", "%00", "%c0%af", "%", ";", "?", "#", "\\", "/end"],
)
def paths(data):
    segments = outcome(Refusal, http.path_segments, data)
    assert segments == outcome(Unreadable, references.path_segments, data)
    for pattern in PATTERNS if segments is not REFUSED else ():
        if (variables := pattern.bind("GET", segments)) is not None:
            sent = pattern.target(variables)
            assert re.fullmatch(r"[\w/%.~-]+", sent, re.ASCII)
            decoded = unquote(sent, errors="strict")
            assert decoded == posixpath.normpath(decoded) == URL(f"http://kernel{sent}").path
            assert pattern.bind("GET", tuple(decoded[1:].split("/"))) == variables
    return segments is not REFUSED


@target(["user=a&tag=b+c&tag=%C3%A9&flag"], ["&", "=", ";", "+", "%", "%26", "%3D", "%ff", "user"])
def queries(data):
    pairs = outcome(Refusal, http.query_pairs, data)
    assert pairs == outcome(Unreadable, references.query_pairs, data)
    if pairs is REFUSED:
        return False
    assert sorted(http.ungroup(http.group(pairs))) == sorted(pairs)
    return True


@target(
    ['{"a":[{"b":1,"c":2},{"c":3}],"d":{"e":4,"f":5}}|body.a[].b|body.d.e', "[[1],[]]|body[][]"],
    [*JSON, "|body", "|query.a", "|header.A", ".a", ".b", ".", '"[]":'],
)
def fields(data):
    body, *texts = data.split(CUT)
    named = [outcome(ValueError, Field, text.decode(errors="replace")) for text in texts]
    if not named or REFUSED in named or (body := document(body)) is REFUSED:
        return False
    message = {"body": body}
    for field in named:
        values = outcome(WrongShape, field.values, message)
        assert values == outcome(Unreadable, references.values_at, message, field.steps, MISSING)
        if values is not REFUSED and field.steps[-1] != "[]":
            _pinning_changes_only(field, message)
    _pruning_leaves_only(named, message)
    return True


def _covers(field, place):
    steps = [(step == "[]", step) for step in field.steps]
    return [
        (type(at) is int, "[]" if type(at) is int else at) for at in place[: len(steps)]
    ] == steps


def _pinning_changes_only(field, message):
    def others(tree):
        return {at: leaf for at, leaf in references.leaves(tree).items() if not _covers(field, at)}

    field.set(pinned := deepcopy(message), "pinned")
    values = references.values_at(pinned, field.steps, MISSING)
    assert values == ["pinned"] * (len(values) if field.many else 1)
    assert others(pinned) == others(message)


def _pruning_leaves_only(named, message):
    """Beneath a path that is named whole, the caller keeps what is not named."""
    pruned = deepcopy(message)
    try:
        for holder, key, shape in Shape.of(named).unnamed(pruned):
            if not shape.whole:
                del holder[key]
    except WrongShape:
        return
    leaves = references.leaves(message).items()
    kept = {at: leaf for at, leaf in leaves if any(_covers(field, at) for field in named)}
    assert references.leaves(pruned) == kept


@target(
    ["event: e\r|\ndata: a\nda|ta\nid:1\n\n: note\r\rretry: 5\r\n\r\n", "\ufeffdata:  a\n|\n"],
    ["|", "data", "data: ", "event:", "id: ", ":", " ", "\n", "\r", "\r\n", "\ufeff", "\x0b\x85"],
)
def events(data):
    def read(chunks, limit):
        reader = sse.EventReader(limit)
        return [event for chunk in chunks for event in reader.feed(chunk)]

    chunks, stream = data.split(CUT), data.replace(CUT, b"")
    found = read(chunks, len(stream))
    written = b"".join(event.encode() for event in found)
    assert list(map(astuple, found)) == list(references.events(stream))
    assert list(map(astuple, found)) == list(references.events(written))
    limited = outcome(Refusal, read, chunks, 24)
    assert limited == outcome(Refusal, read, [stream], 24)
    assert limited is REFUSED or all(len(event.data or b"") < 24 for event in limited)
    return bool(found)


def _request(headers):
    raw = {}
    for name, value in headers:
        raw.setdefault(name, []).append(value)
    return http.Request("POST", b"/", b"", raw, None)


def _judged(message, headers):
    rpc = jsonrpc.read_rpc(message, request := _request(headers))
    jsonrpc.require_agreeing_headers(rpc, request)
    return rpc


def _meant(value):
    """By a header, under MCP's rule for text that is not plain ASCII."""
    if wrapped := re.fullmatch(rb"=\?base64\?(.*)\?=", value):
        value = base64.b64decode(wrapped[1], validate=True)
    return value.decode(errors="surrogatepass")


@target(
    [
        '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"a":"é"}}}'
        "|mcp-protocol-version:2026-07-28|mcp-method:tools/call|mcp-name:=?base64?dA==?=",
        '{"jsonrpc":"2.0","method":"resources/read","params":{"uri":"u","_meta":{}}}',
        '{"jsonrpc":"2.0","id":"a","result":{}}|mcp-protocol-version:2025-11-25',
    ],
    [*JSON, '"Name":', '"error":', '"_meta":', f'"{jsonrpc.VERSION_KEY}":', "\\r\\n", "=?base64?"],
)
def mcp(data):
    body, *lines = data.split(CUT)
    message, headers = document(body), [line.partition(b":")[::2] for line in lines]
    if message is REFUSED or (rpc := outcome(Refusal, _judged, message, headers)) is REFUSED:
        return False
    assert (rpc.method, rpc.id) == (message.get("method"), message.get("id"))
    assert type(rpc.params) is type(rpc.meta) is dict
    assert all(key == "name" for key in rpc.params if key.casefold() == "name")
    mirrored = [(name.encode(), value.encode()) for name, value in rpc.headers()]
    for name, value in mirrored if rpc.has_no_handshake else ():
        assert _meant(dict(headers).get(name, b"")) == _meant(value)
        assert _meant(value) == {b"mcp-method": rpc.method, b"mcp-name": rpc.name}.get(
            name, rpc.revision
        )
    again = _judged(document(strict_json.encode(rpc.message())), mirrored)
    assert again == rpc or (again.method, again.id) == (None, rpc.id)

    schema = {"properties": {"a": {"x-mcp-header": "A"}}}
    for _, value in [*rpc.headers(), *jsonrpc.mirrors(schema, rpc.params.get("arguments"))]:
        assert re.fullmatch(r"[ -~]*", value)
        assert value == value.strip()
    return True


@target(
    [
        '{"content":[{"text":"{\\"notes\\":[\\"SECRET\\"]}"}],"structuredContent":{"notes":[1]}}',
        '{"content":[{"text":"[1]"}],"structuredContent":{"result":"{\\"a\\":\\"SECRET\\"}"}}',
        '{"content":[{"text":"{}"},{"text":"{\\"a\\":\\"SECRET\\"}"}]}',
    ],
    [*JSON, '"result":', '"text":', '"content":', '"structuredContent":', "SECRET"],
)
def tool_results(data):
    if type(result := document(data)) is not dict:
        return False
    for lists_items in (False, True):
        value, wrapping = unwrap(result, DEPTH, lists_items=lists_items)
        if value is not MISSING:
            kept = [{"id": "kept"}] if type(value) is list else {"notes": ["kept"]}
            rebuilt = wrapping.wrap(kept)
            assert "SECRET" not in repr(rebuilt)
            assert unwrap(rebuilt, DEPTH, lists_items=wrapping.block_per_item)[0] == kept
    return True
