"""One JSON-RPC exchange with a kernel, whose answer may come as JSON or in a stream."""

from collections.abc import Callable
from contextlib import ExitStack
from time import monotonic
from typing import Any

from msgspec import Struct

from memwarden.config.settings import Limits
from memwarden.gateway.mcp import sessions
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Opened, Upstream
from memwarden.wire import sse, strict_json
from memwarden.wire.http import Outbound, Reply
from memwarden.wire.jsonrpc import Json, Rpc

ACCEPT = ("accept", f"application/json, {sse.MEDIA_TYPE}")
_LOOK_EVERY = 1


class Response(Struct, frozen=True):
    """Neither a result nor an error, if the kernel only took note."""

    status: int
    session: str | None
    result: Json | None = None
    error: Json | None = None


class Link:
    def __init__(self, limits: Limits, session: str | None) -> None:
        self._limits = limits
        self.headers = [(sessions.HEADER, session)] if session else []

    async def ask(
        self,
        upstream: Upstream,
        where: Outbound,
        rpc: Rpc,
        on_news: Callable[[Json], None] | None = None,
    ) -> Response:
        """`where` gives the target and the profile's headers. `on_news` gets what comes first."""
        headers = {**dict(where.headers), "content-type": "application/json"}
        headers |= dict([ACCEPT, *self.headers, *rpc.headers()])
        outbound = Outbound(
            "POST", where.target, list(headers.items()), strict_json.encode(rpc.message())
        )
        with ExitStack() as exits:
            reply = await upstream.open(outbound, exits, is_stream)
            if isinstance(reply, Opened):
                message = await self._answer_in(reply, rpc, upstream.config.stream_timeout, on_news)
            else:
                message = self._message_in(reply)
        return _response(reply.status, dict(reply.headers).get(sessions.HEADER), message, rpc)

    def _message_in(self, reply: Reply) -> Any:
        if reply.status == 401:
            raise Refusal(Reason.UPSTREAM_REJECTED_GATEWAY)
        try:
            return strict_json.decode(reply.body, self._limits.json_depth)
        except strict_json.JsonError:
            return None

    async def _answer_in(
        self, reply: Opened, rpc: Rpc, longest: float, on_news: Callable[[Json], None] | None
    ) -> Any:
        reader, give_up_at = sse.EventReader(self._limits.reply_bytes), monotonic() + longest
        async for chunk in reply.chunks(_LOOK_EVERY):
            for event in reader.feed(chunk):
                if not event.data:
                    continue
                message = self._message_in(Reply(200, (), event.data))
                if type(message) is not dict or "method" not in message:
                    return message
                if on_news:
                    on_news(message)
            if monotonic() > give_up_at:
                raise Refusal(
                    Reason.UPSTREAM_TIMEOUT, f"the kernel did not answer within {longest:g} s"
                )
        return None


def is_stream(reply: Opened) -> bool:
    return (reply.status, reply.media_type) == (200, sse.MEDIA_TYPE)


def _response(status: int, session: str | None, message: Any, rpc: Rpc) -> Response:
    message = message if type(message) is dict else {}
    result, error = message.get("result"), message.get("error")
    is_ours = type(message.get("id")) is type(rpc.id) and message.get("id") == rpc.id
    if type(error) is dict and type(error.get("code")) is int and (is_ours or status >= 400):
        return Response(status, session, error=error)
    if 400 <= status < 500:  # a client falls back to an older revision, or starts a new session
        return Response(status, session, error={"code": -32600})
    if status == 200 and is_ours and type(result) is dict:
        return Response(status, session, result)
    if status < 300 and (rpc.id is None or rpc.method is None):
        return Response(202, session)
    raise Refusal(
        Reason.BAD_REPLY, f"the kernel's status is {status}, and it did not answer the request"
    )
