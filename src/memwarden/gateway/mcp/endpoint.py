"""A request to an MCP endpoint: a call that a route decides, or the protocol's own business."""

import asyncio
import dataclasses
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from memwarden.audit import Record
from memwarden.config.settings import Settings
from memwarden.gateway.admission import Admission
from memwarden.gateway.arrival import Arrival, Inbound
from memwarden.gateway.dispatch import Dispatcher
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.mcp import sessions
from memwarden.gateway.mcp.catalogue import Schemas
from memwarden.gateway.mcp.conversation import INTRODUCTIONS, Conversation
from memwarden.gateway.mcp.errors import RpcErrors
from memwarden.gateway.mcp.link import Link
from memwarden.gateway.mcp.messages import EVENTS, as_event
from memwarden.gateway.mcp.transport import RpcTransport
from memwarden.gateway.transport import Transport
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call, decode_body, parse_call
from memwarden.profiles.route import Endpoint, RouteTable
from memwarden.profiles.terms import RPC, TOOL
from memwarden.profiles.tools import cases_at, require_literal_ids
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.upstream import Upstream
from memwarden.wire import strict_json
from memwarden.wire.http import Outbound, Request
from memwarden.wire.jsonrpc import (
    Json,
    Rpc,
    mirrors,
    read_rpc,
    require_agreeing_headers,
    require_mirror,
)


class McpEndpoint:
    def __init__(
        self, settings: Settings, database: Database, admission: Admission, dispatcher: Dispatcher
    ) -> None:
        self._settings, self._admission, self._dispatcher = settings, admission, dispatcher
        self._sessions, self._schemas = sessions.Sessions(database), Schemas()
        self._running: set[asyncio.Task[Answer]] = set()

    async def read(self, arrival: Arrival, body: bytes, errors: RpcErrors) -> Inbound:
        client, actor, limits = arrival.client, arrival.actor, self._settings.limits
        request, variables = client.request, arrival.variables
        if request.method == "POST":
            errors.rpc = read_rpc(decode_body(body, limits.json_depth), request)
            require_agreeing_headers(errors.rpc, request)
        holder = (actor.tenant, actor.user, actor.channel, arrival.backend.upstream.name, variables)
        sealed, rpc = request.header(sessions.HEADER), errors.rpc
        link = Link(limits, None if sealed is None else await self._sessions.unseal(sealed, holder))
        if rpc is None or is_conversation(rpc):
            conversation = Conversation(rpc, link, partial(self._sessions.seal, holder=holder))
            transport = Transport(self._settings, client.exits)
            return Inbound(
                self._at_the_door(arrival), transport, partial(self._converse, conversation)
            )

        table = arrival.backend.profile.table
        call = call_in(rpc, table, variables, request, limits.json_depth, arrival.record)
        schema_of, door = partial(self._schema_of, request, link, rpc), arrival.endpoint.pattern
        transport = RpcTransport(
            self._settings, client.exits, request.trace(), door, rpc, link, schema_of
        )
        return Inbound(call, transport, partial(self._call, transport))

    async def _converse(
        self, conversation: Conversation, arrival: Arrival, forwarding: Forwarding
    ) -> Answer:
        answer = await conversation.answer(arrival.client, forwarding)
        return await self._watched(arrival, answer, None) if answer.rest else answer

    async def _call(
        self, transport: RpcTransport, arrival: Arrival, forwarding: Forwarding
    ) -> Answer:
        """The reply is a stream only if the kernel has something to say before its result."""
        task, tally = asyncio.create_task(self._dispatcher.send(arrival, forwarding)), Tally()
        self._running.add(task)  # a write is seen through even if its client leaves
        task.add_done_callback(self._forget)

        async def chunks(item: Json | None) -> AsyncIterator[bytes]:
            while item or not (task.done() and transport.news.empty()):
                yield as_event(strict_json.encode(item)) if item else b""
                item = await _next_news(transport.news, task, self._settings.cache.recheck_every)
            answer = task.result()
            tally.returned, tally.stripped = answer.tally.returned, answer.tally.stripped
            yield as_event(transport.addressed(answer).reply.body)

        if (first := await _next_news(transport.news, task, None)) is None:
            return transport.addressed(task.result())
        answer = Answer(EVENTS, True, tally, chunks(first))
        return await self._watched(arrival, answer, forwarding.call_made)

    async def _schema_of(
        self, request: Request, link: Link, rpc: Rpc, upstream: Upstream, where: Outbound
    ) -> Any:
        schema = await self._schemas.of(rpc, link, upstream, where)
        for name, value in mirrors(schema, rpc.params.get("arguments")):
            if request.header(name) is not None:
                require_mirror(request, name, value)
        return schema

    async def _watched(self, arrival: Arrival, answer: Answer, about: Call | None) -> Answer:
        """It ends when the caller may no longer sign in, or read what it is about."""
        unrecorded = dataclasses.replace(arrival, record=Record(request_id=""))
        call, transport = (
            self._at_the_door(arrival),
            Transport(self._settings, arrival.client.exits),
        )
        judge = await self._admission.judge_for(unrecorded, call)
        forwarding = Forwarding(
            judge, arrival.backend, call, await judge.authorize(call), transport
        )
        refs = about.refs if about else []
        forwarding.shown, forwarding.call_made = refs, replace(call, refs=refs)
        return self._dispatcher.guarded(answer, forwarding, arrival.client)

    def _at_the_door(self, arrival: Arrival) -> Call:
        """What the endpoint's own rule decides."""
        request, depth = arrival.client.request, self._settings.limits.json_depth
        return parse_call(arrival.endpoint, dict(arrival.variables), request, b"", depth)

    def _forget(self, task: asyncio.Task[Answer]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # its client may have left, and nobody else will ask


def is_conversation(rpc: Rpc) -> bool:
    """The protocol's own business, which the endpoint's rule decides."""
    return rpc.id is None or rpc.method in (None, *INTRODUCTIONS, "ping", "tools/list")


def call_in(
    rpc: Rpc,
    table: RouteTable,
    variables: dict[str, str],
    request: Request,
    max_depth: int,
    record: Record,
) -> Call:
    """Any other message, as a call to a route whose body is its arguments."""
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
    return call


async def _next_news(
    news: asyncio.Queue[Json], work: asyncio.Task[Answer], longest: float | None
) -> Json | None:
    """None once the work is done, or that long has passed."""
    if not news.empty():
        return news.get_nowait()
    if work.done():
        return None
    waiting = asyncio.create_task(news.get())
    try:
        await asyncio.wait([work, waiting], timeout=longest, return_when=asyncio.FIRST_COMPLETED)
        return waiting.result() if waiting.done() else None
    finally:
        waiting.cancel()
