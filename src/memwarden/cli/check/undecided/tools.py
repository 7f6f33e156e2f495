"""Sets an MCP server's list of tools against its profile."""

import asyncio
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import msgspec

from memwarden.cli.check.undecided.surface import Server, Surface, require_success
from memwarden.config.settings import Limits
from memwarden.gateway.mcp.link import Link, Response
from memwarden.profiles.request import to_outbound
from memwarden.profiles.route import Profile, Route
from memwarden.profiles.terms import TOOL
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Outbound
from memwarden.wire.jsonrpc import CAPABILITIES_KEY, REVISIONS, VERSION_KEY, Json, Rpc

_MAX_PAGES = 100


class _Tool(msgspec.Struct):
    name: str


class _Page(msgspec.Struct, rename="camel"):
    tools: list[_Tool]
    next_cursor: str | None = None


async def compare_tools(
    surface: Surface, profile: Profile, server: Server, endpoint: Route, limits: Limits
) -> None:
    where, upstream = _as_nobody(endpoint, server), server.upstream
    link = Link(limits, None)

    async def ask(method: str, id: int | None, params: Json, revision: str | None) -> Response:
        try:
            async with asyncio.timeout(longest := upstream.config.timeout):
                return await link.ask(upstream, where, Rpc(method, id, params, revision))
        except TimeoutError:
            detail = f"the kernel did not answer within {longest:g} s"
            raise Refusal(Reason.UPSTREAM_TIMEOUT, detail) from None

    # The handshake comes first: asked the newer way, an older server may open a session unasked.
    revision, params = REVISIONS[-2], dict[str, Any]()
    client = {"name": "memwarden", "version": version("memwarden")}
    hello = {"protocolVersion": revision, "capabilities": {}, "clientInfo": client}
    initialized = await ask("initialize", 0, hello, None)
    link = Link(limits, initialized.session)
    try:
        if initialized.result is None:
            revision = REVISIONS[-1]
            params["_meta"] = {VERSION_KEY: revision, CAPABILITIES_KEY: {}}
        else:
            agreed = initialized.result.get("protocolVersion")
            revision = agreed if agreed in REVISIONS else revision
            await ask("notifications/initialized", None, {}, revision)
        for number in range(1, _MAX_PAGES + 1):
            page = _page_in(await ask("tools/list", number, params, revision))
            for tool in page.tools:
                surface.tools.add(tool.name)
                if profile.table.named(TOOL, tool.name) is None:
                    surface.undecided.add(f"{TOOL} {tool.name}")
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor
        raise Refusal(Reason.BAD_REPLY, f"its list of tools has over {_MAX_PAGES} pages")
    finally:
        if link.headers:
            headers = [*where.headers, *link.headers, *Rpc(None, None, {}, revision).headers()]
            with suppress(Refusal):
                await upstream.send(Outbound("DELETE", where.target, headers, None))


def _as_nobody(endpoint: Route, server: Server) -> Outbound:
    """An endpoint's request, with an id that nobody has wherever it names a person or a thing."""
    nobody = str(uuid4())
    known = {"actor.tenant": server.tenant_name, "tenant.service_id": server.tenant.service_id}
    message: dict[str, Any] = {"path": dict.fromkeys(endpoint.pattern.variables.values(), nobody)}
    for place, source in endpoint.rule.pin.items():
        place.set(message, known.get(source.name, nobody) if source.name else source.resolve(None))
    return to_outbound(endpoint, message)


def _page_in(response: Response) -> _Page:
    require_success(response.status)
    if response.error:
        raise Refusal(Reason.BAD_REPLY, f"tools/list gave the error {response.error['code']}")
    try:
        return msgspec.convert(response.result, _Page)
    except msgspec.ValidationError:
        raise Refusal(Reason.BAD_REPLY, "tools/list gave no list of named tools") from None
