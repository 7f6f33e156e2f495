"""MCP's own business: introductions, the list of tools, notifications and a session's stream."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from memwarden.config.settings import Limits
from memwarden.gateway.client import Client
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.mcp import sessions
from memwarden.gateway.mcp.catalogue import callable_tools
from memwarden.gateway.mcp.link import ACCEPT, Link, is_stream
from memwarden.gateway.mcp.messages import (
    EVENTS,
    as_event,
    as_private,
    error_of,
    introduction,
    news_for_client,
    params_for_kernel,
    with_id,
)
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Answer
from memwarden.profiles.terms import RPC
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Opened
from memwarden.wire import sse, strict_json
from memwarden.wire.http import Reply
from memwarden.wire.jsonrpc import Rpc, revision_of

INTRODUCTIONS = ("initialize", "server/discover")
_NOTED = Reply(202, (), b"")


@dataclass(frozen=True, slots=True)
class Conversation:
    rpc: Rpc | None  # None for a GET or a DELETE
    link: Link
    seal: Callable[[str], Awaitable[str]]  # ties a kernel's session id to this caller

    async def answer(self, client: Client, forwarding: Forwarding) -> Answer:
        """`forwarding` is the endpoint's own rule, applied."""
        if self.rpc is None:
            return await self._on_session(client, forwarding)
        return await self._relay(self.rpc, client, forwarding)

    async def _relay(self, rpc: Rpc, client: Client, forwarding: Forwarding) -> Answer:
        # Without a session, an id in these would mean whoever else has used it.
        if rpc.id is None or rpc.method is None:
            is_in_session = self.link.headers and rpc.method in (None, "notifications/cancelled")
            if not (is_in_session or rpc.method == "notifications/initialized"):
                return Answer.plain(_NOTED)
        else:
            forwarding.judge.record.route = f"{RPC} {rpc.method}"
        sent = replace(rpc, params=params_for_kernel(rpc))
        with client.while_connected():
            response = await self.link.ask(forwarding.backend.upstream, forwarding.outbound, sent)
        table, tally, result = forwarding.backend.profile.table, Tally(), response.result
        if response.error:
            member = {"error": error_of(response.error, response.error.get("message"))}
        elif result is None:
            return Answer.plain(_NOTED)
        elif rpc.method == "tools/list":
            tools = await callable_tools(
                result, table, forwarding.judge, forwarding.route, forwarding.resources, tally
            )
            member = {"result": as_private(tools, rpc)}
        else:
            shown = introduction(result, table.mcp_features) if rpc.method in INTRODUCTIONS else {}
            member = {"result": as_private(shown, rpc)}
        headers = []
        if response.session and rpc.method == "initialize" and result:
            headers.append((sessions.HEADER, await self.seal(response.session)))
        reply = with_id(Reply(response.status, headers, strict_json.encode(member)), rpc)
        return Answer(reply, result is not None, tally)

    async def _on_session(self, client: Client, forwarding: Forwarding) -> Answer:
        """A GET listens and a DELETE ends it. To resume would replay results unfiltered."""
        if not self.link.headers:
            return Answer.plain(Reply(405, [("allow", "POST")], b""))
        revision = Rpc(None, None, {}, revision_of(client.request)).headers()
        headers = [*forwarding.outbound.headers, ACCEPT, *self.link.headers, *revision]
        with client.while_connected():
            reply = await forwarding.backend.upstream.open(
                replace(forwarding.outbound, headers=headers), client.exits, is_stream
            )
        if isinstance(reply, Opened) and client.request.method == "GET":
            chunks = reply.chunks(forwarding.settings.cache.recheck_every)
            return Answer(EVENTS, True, Tally(), _standing_news(chunks, forwarding.settings.limits))
        if reply.status == 401 or not (reply.status < 300 or 400 <= reply.status < 500):
            raise Refusal(
                Reason.UPSTREAM_REJECTED_GATEWAY if reply.status == 401 else Reason.BAD_REPLY
            )
        return Answer.plain(Reply(reply.status, (), b""))


async def _standing_news(chunks: AsyncIterator[bytes], limits: Limits) -> AsyncIterator[bytes]:
    reader = sse.EventReader(limits.reply_bytes)
    async for chunk in chunks:
        yield b""
        for event in reader.feed(chunk):
            try:
                news = strict_json.decode(event.data or b"{}", limits.json_depth)
            except strict_json.JsonError as error:
                raise Refusal(Reason.BAD_REPLY, f"an event's JSON fails: {error}") from None
            fit = news_for_client(news, None, has_prose=False) if type(news) is dict else None
            yield as_event(strict_json.encode(fit)) if fit else sse.HEARTBEAT
