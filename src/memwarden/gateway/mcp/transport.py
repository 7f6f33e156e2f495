"""Carries a call as JSON-RPC. To its route, a tool's arguments are a body, and so is its result."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import Any

from msgspec.structs import replace

from memwarden.config.settings import Settings
from memwarden.gateway.mcp.link import Link, Response
from memwarden.gateway.mcp.messages import (
    as_private,
    error_of,
    meta_for_kernel,
    news_for_client,
    with_id,
)
from memwarden.gateway.transport import Transport
from memwarden.profiles.reply import Answer, Parsed, made_reply
from memwarden.profiles.request import to_outbound
from memwarden.profiles.route import Route
from memwarden.profiles.terms import TOOL, Pattern
from memwarden.profiles.tools import lists_items
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Upstream
from memwarden.wire import strict_json
from memwarden.wire.fields import MISSING, Message, dig
from memwarden.wire.http import Headers, Outbound, Reply
from memwarden.wire.jsonrpc import Json, Rpc, mirrors
from memwarden.wire.tool_results import Wrapping, texts_in, unwrap

SchemaOf = Callable[[Upstream, Outbound], Awaitable[Any]]

_NEWS_WAITING = 64  # progress is only ever superseded, so a slow client may miss some
_FAILED = "the tool failed; the gateway's profile does not pass on why"


class RpcTransport(Transport):
    """Its answers hold a JSON-RPC `result` or `error` without an id, so that they can be reused."""

    def __init__(
        self,
        settings: Settings,
        exits: ExitStack,
        trace: Headers,
        endpoint: Pattern,
        rpc: Rpc,
        link: Link,
        schema_of: SchemaOf,
    ) -> None:
        super().__init__(settings, exits, trace)
        self._endpoint, self._rpc, self._link, self._schema_of = endpoint, rpc, link, schema_of
        self._response, self._wrapping = Response(200, None), Wrapping(is_structured=False)
        self.news: asyncio.Queue[Json] = asyncio.Queue(_NEWS_WAITING)

    def pack(self, route: Route, message: Message) -> Outbound:
        outbound = to_outbound(route, message, self._endpoint)
        return replace(outbound, headers=[*outbound.headers, *self._rpc.headers()])

    async def deliver(self, upstream: Upstream, route: Route, outbound: Outbound) -> Parsed:
        rpc, depth = self._rpc, self.settings.limits.json_depth
        params = given = strict_json.decode(outbound.body or b"{}", depth)
        outbound = replace(
            outbound, headers=[pair for pair in outbound.headers if not pair[0].startswith("mcp-")]
        )
        if route.pattern.method == TOOL:
            params = {"name": rpc.name, "arguments": given}
            schema = await self._schema_of(upstream, outbound) if rpc.has_no_handshake else None
            outbound = replace(outbound, headers=[*outbound.headers, *mirrors(schema, given)])

        def pass_on(news: Json) -> None:
            if fit := news_for_client(news, rpc, has_prose=route.passes_whole):
                with suppress(asyncio.QueueFull):
                    self.news.put_nowait(fit)

        sent = replace(rpc, params=params | meta_for_kernel(rpc))
        self._response = await self._link.ask(upstream, outbound, sent, pass_on)
        return self._parse(route, self._response, depth)

    def finish(self, route: Route, answer: Answer) -> Answer:
        response, body = self._response, answer.reply.body
        value = strict_json.decode(body, self.settings.limits.json_depth) if body else None
        said = dig(value, ("error",))
        if response.error:
            member = {"error": error_of(response.error, said if type(said) is str else _FAILED)}
        elif route.pattern.method != TOOL or route.rule.opaque:
            member = {"result": as_private(value or {}, self._rpc)}
        elif answer.succeeded:
            member = {
                "result": as_private(self._wrapping.wrap(value) | {"isError": False}, self._rpc)
            }
        else:
            content = [{"type": "text", "text": said if type(said) is str else _FAILED}]
            member = {"result": as_private({"content": content, "isError": True}, self._rpc)}
        return replace(answer, reply=Reply(response.status, (), strict_json.encode(member)))

    def addressed(self, answer: Answer) -> Answer:
        return replace(answer, reply=with_id(answer.reply, self._rpc))

    def _parse(self, route: Route, response: Response, depth: int) -> Parsed:
        result = response.result or {}
        failed = bool(response.error or result.get("isError"))
        if result.get("resultType", "complete") != "complete":
            raise Refusal(
                Reason.BAD_REPLY, "the kernel asks for input, which the gateway does not relay"
            )
        if response.error or (failed and not route.rule.opaque):
            said = response.error.get("message") if response.error else "\n".join(texts_in(result))
            body = {"error": said} if route.passes_whole or route.rule.errors else {}
            return Parsed(
                Reply(response.status, (), strict_json.encode(body)), {}, False, response.status
            )
        if route.rule.opaque:
            return Parsed(Reply(200, (), strict_json.encode(result)), {}, not failed, 200)
        value: Any = result
        if route.pattern.method == TOOL:
            value, self._wrapping = unwrap(result, depth, lists_items=lists_items(route))
        if value is MISSING:
            raise Refusal(Reason.BAD_REPLY, "the tool answered in prose, which cannot be filtered")
        return made_reply(route, value)
