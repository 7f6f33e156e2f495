"""A request to an MCP endpoint: a call that a route decides, or the protocol's own business."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator, Coroutine
from functools import partial
from typing import Any

from msgspec.structs import replace

from memwarden.audit import Record
from memwarden.config.settings import Settings
from memwarden.gateway.dispatch import Arrival, Dispatcher
from memwarden.gateway.errand import Errand
from memwarden.gateway.mcp import sessions
from memwarden.gateway.mcp.catalogue import Schemas, callable_tools
from memwarden.gateway.mcp.courier import RpcCourier
from memwarden.gateway.mcp.errors import RpcErrors
from memwarden.gateway.mcp.link import ACCEPT, Link
from memwarden.gateway.mcp.messages import (
    as_private,
    error_of,
    introduction,
    news_for_client,
    params_for_kernel,
)
from memwarden.policy.model import Ref
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call, decode_body, parse_call
from memwarden.profiles.route import Endpoint, RouteTable
from memwarden.profiles.terms import RPC, TOOL
from memwarden.profiles.tools import cases_at, require_literal_ids
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.upstream import Opened, Upstream
from memwarden.wire import sse, strict_json
from memwarden.wire.http import Outbound, Reply, Request
from memwarden.wire.jsonrpc import (
    Json,
    Rpc,
    mirrors,
    read_rpc,
    require_agreeing_headers,
    require_mirror,
    revision_of,
)

_INTRODUCTIONS = ("initialize", "server/discover")
_EVENTS = Reply(200, [("content-type", sse.MEDIA_TYPE), ("x-accel-buffering", "no")], b"")
_NOTED = Answer(Reply(202, (), b""), True, Tally())


@dataclasses.dataclass(frozen=True, slots=True)
class _Visit:
    arrival: Arrival
    endpoint: Endpoint
    variables: dict[str, str]
    link: Link
    holder: object  # what a session is tied to


class McpEndpoint:
    def __init__(self, settings: Settings, database: Database, dispatcher: Dispatcher) -> None:
        self._settings, self._dispatcher = settings, dispatcher
        self._sessions, self._schemas = sessions.Sessions(database), Schemas()
        self._running: set[asyncio.Task[Answer]] = set()

    async def answer(
        self, arrival: Arrival, endpoint: Endpoint, variables: dict[str, str], errors: RpcErrors
    ) -> Answer:
        client, actor, limits = arrival.client, arrival.actor, self._settings.limits
        request, body = client.request, await client.read_body(arrival.face.body_limit)
        if request.method == "POST":
            errors.rpc = read_rpc(decode_body(body, limits.json_depth), request)
            require_agreeing_headers(errors.rpc, request)
        holder = (actor.tenant, actor.user, actor.channel, arrival.face.upstream.name, variables)
        sealed = request.header(sessions.HEADER)
        link = Link(limits, None if sealed is None else await self._sessions.unseal(sealed, holder))
        visit, rpc = _Visit(arrival, endpoint, variables, link, holder), errors.rpc
        if rpc is None:
            return await self._on_session(visit)
        if is_conversation(rpc):
            return await self._converse(visit, rpc)
        return await self._call(visit, rpc)

    async def _call(self, visit: _Visit, rpc: Rpc) -> Answer:
        arrival, depth = visit.arrival, self._settings.limits.json_depth
        table, request = arrival.face.profile.table, arrival.client.request
        call, body = call_in(rpc, table, visit.variables, request, depth, arrival.record)
        schema_of = partial(self._schema_of, visit, rpc)
        courier = RpcCourier(
            self._settings, arrival.client.exits, visit.endpoint.pattern, rpc, visit.link, schema_of
        )
        work = self._dispatcher.run(arrival, call, body, courier)
        return await self._with_news(work, courier.news, visit, rpc, call.refs)

    async def _schema_of(self, visit: _Visit, rpc: Rpc, upstream: Upstream, where: Outbound) -> Any:
        schema, request = (
            await self._schemas.of(rpc, visit.link, upstream, where),
            visit.arrival.client.request,
        )
        for name, value in mirrors(schema, rpc.params.get("arguments")):
            if request.header(name) is not None:
                require_mirror(request, name, value)
        return schema

    async def _with_news(
        self,
        work: Coroutine[Any, Any, Answer],
        news: asyncio.Queue[Json],
        visit: _Visit,
        rpc: Rpc,
        refs: list[Ref],
    ) -> Answer:
        """The reply is a stream only if the kernel has something to say before its result."""
        task, tally = asyncio.create_task(work), Tally()
        self._running.add(task)  # a write is seen through even if its client leaves
        task.add_done_callback(self._forget)
        pause = self._settings.cache.recheck_every

        async def next_news(longest: float | None) -> Json | None:
            if not (news.empty() and not task.done()):
                return None if news.empty() else news.get_nowait()
            waiting = asyncio.create_task(news.get())
            try:
                await asyncio.wait(
                    [task, waiting], timeout=longest, return_when=asyncio.FIRST_COMPLETED
                )
                return waiting.result() if waiting.done() else None
            finally:
                waiting.cancel()

        async def chunks(item: Json | None) -> AsyncIterator[bytes]:
            while item or not (task.done() and news.empty()):
                yield _event(strict_json.encode(item)) if item else b""
                item = await next_news(pause)
            answer = task.result()
            tally.returned, tally.stripped = answer.tally.returned, answer.tally.stripped
            yield _event(_with_id(answer.reply, rpc).body)

        if (first := await next_news(None)) is None:
            answer = task.result()
            return replace(answer, reply=_with_id(answer.reply, rpc))
        return await self._watched(visit, Answer(_EVENTS, True, tally, chunks(first)), refs)

    async def _watched(self, visit: _Visit, answer: Answer, refs: list[Ref]) -> Answer:
        """It ends when the caller may no longer sign in, or read what `refs` name."""
        unrecorded = dataclasses.replace(visit.arrival, record=Record(request_id=""))
        errand = await self._at_the_door(dataclasses.replace(visit, arrival=unrecorded))
        errand.shown, errand.call_made = refs, replace(errand.call_made, refs=refs)
        return self._dispatcher.guarded(answer, errand, visit.arrival.client)

    def _forget(self, task: asyncio.Task[Answer]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # its client may have left, and nobody else will ask

    async def _converse(self, visit: _Visit, rpc: Rpc) -> Answer:
        errand, record = await self._at_the_door(visit), visit.arrival.record
        # Without a session, an id in these would mean whoever else has used it.
        if rpc.id is None or rpc.method is None:
            is_in_session = visit.link.headers and rpc.method in (None, "notifications/cancelled")
            if not (is_in_session or rpc.method == "notifications/initialized"):
                return _NOTED
        else:
            record.route = f"{RPC} {rpc.method}"
        sent = replace(rpc, params=params_for_kernel(rpc))
        with visit.arrival.client.while_connected():
            response = await visit.link.ask(errand.face.upstream, errand.outbound, sent)
        table, tally, result = errand.face.profile.table, Tally(), response.result
        if response.error:
            member = {"error": error_of(response.error, response.error.get("message"))}
        elif result is None:
            return _NOTED
        elif rpc.method == "tools/list":
            tools = await callable_tools(
                result, table, errand.judge, errand.route, errand.resources, tally
            )
            member = {"result": as_private(tools, rpc)}
        else:
            shown = introduction(result, table.mcp_features) if rpc.method in _INTRODUCTIONS else {}
            member = {"result": as_private(shown, rpc)}
        headers = []
        if response.session and rpc.method == "initialize" and result:
            headers.append(
                (sessions.HEADER, await self._sessions.seal(response.session, visit.holder))
            )
        reply = _with_id(Reply(response.status, headers, strict_json.encode(member)), rpc)
        return Answer(reply, result is not None, tally)

    async def _on_session(self, visit: _Visit) -> Answer:
        """A GET listens and a DELETE ends it. To resume would replay results unfiltered."""
        errand, client = await self._at_the_door(visit), visit.arrival.client
        if not visit.link.headers:
            return Answer(Reply(405, [("allow", "POST")], b""), False, Tally())
        revision = Rpc(None, None, {}, revision_of(client.request)).headers()
        outbound = replace(
            errand.outbound,
            headers=[*errand.outbound.headers, ACCEPT, *visit.link.headers, *revision],
        )
        with client.while_connected():
            reply = await errand.face.upstream.open(
                outbound,
                client.exits,
                lambda opened: opened.media_type == sse.MEDIA_TYPE and opened.status == 200,
            )
        if isinstance(reply, Opened) and client.request.method == "GET":
            events = self._standing_news(reply.chunks(self._settings.cache.recheck_every))
            return await self._watched(visit, Answer(_EVENTS, True, Tally(), events), [])
        if reply.status == 401 or not (reply.status < 300 or 400 <= reply.status < 500):
            raise Refusal(
                Reason.UPSTREAM_REJECTED_GATEWAY if reply.status == 401 else Reason.BAD_REPLY
            )
        return Answer(Reply(reply.status, (), b""), reply.status < 300, Tally())

    async def _standing_news(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        limits = self._settings.limits
        reader = sse.EventReader(limits.reply_bytes)
        async for chunk in chunks:
            yield b""
            for event in reader.feed(chunk):
                try:
                    news = strict_json.decode(event.data or b"{}", limits.json_depth)
                except strict_json.JsonError as error:
                    raise Refusal(Reason.BAD_REPLY, f"an event's JSON fails: {error}") from None
                fit = news_for_client(news, None, has_prose=False) if type(news) is dict else None
                yield _event(strict_json.encode(fit)) if fit else sse.HEARTBEAT

    async def _at_the_door(self, visit: _Visit) -> Errand:
        """The endpoint's own rule, applied."""
        request, depth = visit.arrival.client.request, self._settings.limits.json_depth
        return await self._dispatcher.allow(
            visit.arrival, parse_call(visit.endpoint, dict(visit.variables), request, b"", depth)
        )


def is_conversation(rpc: Rpc) -> bool:
    """The protocol's own business, which the endpoint's rule decides."""
    return rpc.id is None or rpc.method in (None, *_INTRODUCTIONS, "ping", "tools/list")


def call_in(
    rpc: Rpc,
    table: RouteTable,
    variables: dict[str, str],
    request: Request,
    max_depth: int,
    record: Record,
) -> tuple[Call, bytes]:
    """Any other message, as a call to a route, and its arguments as that call's body."""
    is_tool = rpc.method == "tools/call"
    name, closed = (rpc.name, Reason.TOOL_CLOSED) if is_tool else (rpc.method, Reason.METHOD_CLOSED)
    named = table.named(TOOL if is_tool else RPC, name)
    if named:
        record.route = named.pattern.text
    if named is None or not (cases := cases_at(named, variables)):
        raise Refusal(
            closed, f"this is closed: {named.closed.reason}" if named and named.closed else ""
        )
    given = (
        rpc.params.get("arguments")
        if is_tool
        else {k: v for k, v in rpc.params.items() if k != "_meta"}
    )
    if type(given := {} if given is None else given) is not dict:
        raise Refusal(Reason.BAD_FIELD, "arguments must be an object")

    body = strict_json.encode(given)
    call = parse_call(Endpoint(named.pattern, tuple(cases)), variables, request, body, max_depth)
    if is_tool:
        require_literal_ids(call.route, call.message)
    return call, body


def _with_id(reply: Reply, rpc: Rpc) -> Reply:
    return replace(
        reply, body=b'{"jsonrpc":"2.0","id":%b,%b' % (strict_json.encode(rpc.id), reply.body[1:])
    )


def _event(data: bytes) -> bytes:
    return sse.Event(b"message", data).encode()
