"""The official MCP client, and raw JSON-RPC for what it would never send."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from memwarden.wire.jsonrpc import CAPABILITIES_KEY, VERSION_KEY

MODERN, LEGACY = "2026-07-28", "2025-11-25"
ERAS = {MODERN: "auto", LEGACY: "legacy"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


@asynccontextmanager
async def connected(url, headers, era=MODERN, **options):
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=ERAS[era], **options) as client,
    ):
        yield client


def with_client(url, headers, era, act, **options):
    """What `act` returns, given a connected client."""

    async def run():
        async with connected(url, headers, era, **options) as client:
            return await act(client)

    return asyncio.run(run())


def call_tool(url, headers, era, name, /, **arguments):
    """The result, or the error that the client raises."""

    async def act(client):
        try:
            return await client.call_tool(name, arguments)
        except MCPError as error:
            return error.error

    return with_client(url, headers, era, act)


def message(method, params=None, era=LEGACY, id=1):
    """A request's body, and the headers that go with it."""
    params, headers = dict(params or {}), ACCEPT | {"Mcp-Protocol-Version": era}
    if era == MODERN:
        params["_meta"] = params.get("_meta", {}) | {VERSION_KEY: era, CAPABILITIES_KEY: {}}
        headers["Mcp-Method"] = method
        if name := params.get("name") or params.get("uri"):
            headers["Mcp-Name"] = name
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}, headers


def messages_in(response):
    if not response.headers["content-type"].startswith("text/event-stream"):
        return [response.json()]
    lines = response.text.splitlines()
    return [json.loads(line[len("data:") :]) for line in lines if line.startswith("data:")]
