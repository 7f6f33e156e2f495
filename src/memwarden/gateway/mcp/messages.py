"""The protocol's own parts of a message, cut down to those that the gateway understands."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from memwarden.wire import sse, strict_json
from memwarden.wire.fields import dig
from memwarden.wire.http import Reply
from memwarden.wire.jsonrpc import CAPABILITIES_KEY, REVISIONS, VERSION_KEY, Json, Rpc

_CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
_CACHEABLE = ("server/discover", "/list", "resources/read")
_ABOUT_THE_SERVER = ("protocolVersion", "serverInfo", "instructions", "_meta", "ttlMs")

EVENTS = Reply(200, [("content-type", sse.MEDIA_TYPE), ("x-accel-buffering", "no")], b"")


def meta_for_kernel(rpc: Rpc) -> Json:
    """Servers take a scope from `_meta` too, and no rule has judged that."""
    meta = {
        key: rpc.meta[key]
        for key in (VERSION_KEY, _CLIENT_INFO, "progressToken")
        if key in rpc.meta
    }
    if CAPABILITIES_KEY in rpc.meta:
        meta[CAPABILITIES_KEY] = {}
    return {"_meta": meta} if meta else {}


def params_for_kernel(rpc: Rpc) -> Json:
    """A client seems able to do nothing: what a server asked of it could not be filtered."""
    params: Json = {key: rpc.params[key] for key in ("cursor", "requestId") if key in rpc.params}
    if rpc.method == "initialize":
        wished = rpc.params.get("protocolVersion")
        revision = wished if wished in REVISIONS[:-1] else REVISIONS[-2]
        params = {
            "protocolVersion": revision,
            "clientInfo": rpc.params.get("clientInfo"),
            "capabilities": {},
        }
    return params | meta_for_kernel(rpc)


def introduction(result: Json, opened: Collection[str]) -> Json:
    """The result of `initialize` or `server/discover`, promising only what the profile opens."""
    shown = {key: result[key] for key in _ABOUT_THE_SERVER if key in result}
    offered = {name: dig(result, ("capabilities", name)) for name in opened}
    shown["capabilities"] = {name: {} for name, each in offered.items() if type(each) is dict}
    if type(revisions := result.get("supportedVersions")) is list:
        shown["supportedVersions"] = [each for each in revisions if each in REVISIONS]
    return shown


def as_private(result: Json, rpc: Rpc) -> Json:
    """What was cut for one caller must not be kept for another."""
    if "cacheScope" in result or (rpc.has_no_handshake and str(rpc.method).endswith(_CACHEABLE)):
        result = {"ttlMs": 0} | result | {"cacheScope": "private"}
    return result | {"resultType": "complete"} if rpc.has_no_handshake else result


def error_of(error: Json, message: Any) -> Json:
    shown = {
        "code": error["code"],
        "message": message if type(message) is str else "the kernel refused",
    }
    if type(revisions := dig(error, ("data", "supported"))) is list:
        supported = [each for each in revisions if each in REVISIONS]
        shown["data"] = {"supported": supported, "requested": error["data"].get("requested")}
    return shown


def news_for_client(news: Json, rpc: Rpc | None, *, has_prose: bool) -> Json | None:
    """What comes unasked. Its text passes only where the call's own result would pass unread."""
    method, params = news.get("method"), news.get("params")
    params, bare = params if type(params) is dict else {}, {"jsonrpc": "2.0", "method": method}
    if method == "ping" and type(news.get("id")) in (str, int):
        return bare | {"id": news["id"]}
    if method == "notifications/tools/list_changed":
        return bare
    if method == "notifications/message" and has_prose:
        return bare | {"params": params}
    token = rpc.meta.get("progressToken") if rpc else None
    if (
        method == "notifications/progress"
        and token is not None
        and params.get("progressToken") == token
    ):
        shown = {
            key: params[key]
            for key in ("progress", "total")
            if type(params.get(key)) in (int, float)
        }
        shown |= {"message": params["message"]} if has_prose and "message" in params else {}
        return bare | {"params": shown | {"progressToken": token}}
    return None


def with_id(reply: Reply, rpc: Rpc) -> Reply:
    """For a body that is an object with a `result` or an `error`, and no more."""
    return replace(
        reply, body=b'{"jsonrpc":"2.0","id":%b,%b' % (strict_json.encode(rpc.id), reply.body[1:])
    )


def as_event(data: bytes) -> bytes:
    return sse.Event(b"message", data).encode()
