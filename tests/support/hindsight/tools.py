"""The three ways in which an MCP call names its bank."""

import json
from urllib.parse import quote

from tests.support.mcp_client import MODERN, message, messages_in

WAYS = ("path", "argument", "header")
ONLY_ACROSS_BANKS = {"list_banks", "create_bank", "get_bank_stats"}


def naming(way, bank):
    """The endpoint's path, further headers and further arguments."""
    return {
        "path": (f"/mcp/{quote(bank, safe='')}/", {}, {}),
        "argument": ("/mcp/", {}, {"bank_id": bank}),
        "header": ("/mcp", {"X-Bank-Id": bank.encode()}, {}),
    }[way]


def raw_call(caller, path, tool, arguments, headers=None, era=MODERN):
    """Without the handshake, at which a client would already have been turned away."""
    body, own = message("tools/call", {"name": tool, "arguments": arguments}, era)
    headers = caller.headers | own | (headers or {})
    response = caller.http.post(caller.url + path, json=body, headers=headers, timeout=120)
    return messages_in(response)[-1]


def reason_in(answer):
    return answer.get("error", {}).get("data", {}).get("reason")


def value_of(result):
    assert not result.is_error, result.content
    return json.loads(result.content[0].text)
