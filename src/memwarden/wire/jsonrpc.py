"""MCP's messages, and the HTTP headers that mirror them."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request

Json = dict[str, Any]

REVISIONS = ("2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28")
FIRST_WITHOUT_HANDSHAKE = "2026-07-28"
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
_KEYS = {"jsonrpc", "id", "method", "params", "result", "error"}
_PARAMS = {"name", "uri", "arguments", "_meta", "cursor"}
_PLAIN_IN_HEADER = re.compile(r"(?!=\?base64\?)([!-~]([ -~]*[!-~])?)?")


class Rpc(Struct, frozen=True):
    """A client's message. Without a method it answers the server; without an id it notifies."""

    method: str | None
    id: str | int | None
    params: Json
    revision: str | None

    @property
    def has_no_handshake(self) -> bool:
        return (self.revision or "") >= FIRST_WITHOUT_HANDSHAKE

    @property
    def name(self) -> Any:
        return self.params.get(_NAMED_BY.get(self.method or "", ""))

    @property
    def meta(self) -> Json:
        meta: Json = self.params.get("_meta") or {}
        return meta

    def headers(self) -> Iterator[tuple[str, str]]:
        if self.revision:
            yield "mcp-protocol-version", self.revision
        if self.has_no_handshake and self.method:
            yield "mcp-method", in_header(self.method)
            if type(self.name) is str:
                yield "mcp-name", in_header(self.name)

    def message(self) -> Json:
        id = {} if self.id is None else {"id": self.id}
        if self.method is None:
            return {"jsonrpc": "2.0", **id, "result": {}}
        return {"jsonrpc": "2.0", **id, "method": self.method, "params": self.params}


def read_rpc(message: Any, request: Request) -> Rpc:
    """The body decides. The older revisions ignore the headers, so a server may too."""
    if type(message) is not dict:
        raise Refusal(Reason.BAD_RPC, "the body must be one JSON-RPC message, and not a batch")
    method, id, params = message.get("method"), message.get("id"), message.get("params")
    params = {} if params is None else params
    if message.get("jsonrpc") != "2.0" or not message.keys() <= _KEYS:
        raise Refusal(Reason.BAD_RPC, 'jsonrpc must be "2.0", beside JSON-RPC\'s own keys alone')
    if "method" in message and type(method) is not str:
        raise Refusal(Reason.BAD_RPC, "method must be a string")
    if type(id) not in (str, int) and ("id" in message or method is None):
        raise Refusal(Reason.BAD_RPC, "id must be a string or a whole number")
    if (method is not None) == ("result" in message or "error" in message):
        raise Refusal(Reason.BAD_RPC, "a message has either a method, or a result or an error")
    if type(params) is not dict or type(params.get("_meta") or {}) is not dict:
        raise Refusal(Reason.BAD_RPC, "params and its _meta must be objects")
    if any(key not in _PARAMS and key.casefold() in _PARAMS for key in params):
        raise Refusal(Reason.AMBIGUOUS_FIELD)
    return Rpc(method, id, params, revision_of(request))


def revision_of(request: Request) -> str | None:
    revision = request.header("mcp-protocol-version")
    if revision is not None and not re.fullmatch(r"\d{4}-\d\d-\d\d", revision, re.ASCII):
        raise Refusal(Reason.BAD_HEADER, "mcp-protocol-version must be a date")
    return revision


def require_agreeing_headers(rpc: Rpc, request: Request) -> None:
    """Something in front of the gateway may have routed by them."""
    if rpc.meta.get(VERSION_KEY, rpc.revision) != rpc.revision:
        raise Refusal(Reason.HEADER_MISMATCH, "mcp-protocol-version differs from the body")
    for name, value in rpc.headers() if rpc.has_no_handshake else ():
        require_mirror(request, name, value)
    if rpc.has_no_handshake and rpc.revision not in REVISIONS:
        raise Refusal(Reason.UNKNOWN_REVISION)


def require_mirror(request: Request, name: str, value: str) -> None:
    if _out_of_header(request.header(name) or "") != _out_of_header(value):
        raise Refusal(Reason.HEADER_MISMATCH, f"{name} differs from the body")


def mirrors(schema: Any, arguments: Any) -> Iterator[tuple[str, str]]:
    """The `Mcp-Param-*` headers that a tool's input schema asks for."""
    properties = schema.get("properties") if type(schema) is dict else None
    for key, inner in properties.items() if type(properties) is type(arguments) is dict else ():
        value, token = (
            arguments.get(key),
            inner.get("x-mcp-header") if type(inner) is dict else None,
        )
        if type(value) is dict:
            yield from mirrors(inner, value)
        elif type(value) in (str, int, bool) and re.fullmatch(
            r"[\w.-]+", str(token or ""), re.ASCII
        ):
            text = str(value).lower() if type(value) is bool else str(value)
            yield f"mcp-param-{token}".lower(), in_header(text)


def in_header(text: str) -> str:
    if _PLAIN_IN_HEADER.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='surrogatepass')).decode()}?="


def _out_of_header(value: str) -> str:
    """As base64, so that the two spellings of one text compare equal."""
    wrapped = re.fullmatch(r"=\?base64\?(.*)\?=", value)
    return wrapped[1] if wrapped else base64.b64encode(value.encode()).decode()
