"""Who asks for what, and what the kernel holds. Every process of a run shares these."""

import json
from itertools import cycle, islice
from uuid import NAMESPACE_OID, uuid5

LOOPBACK = "127.0.0.1"
ISSUER, AUDIENCE, KEY_ID = "https://idp.example", "memwarden", "bench"
LOOKUP_KEY, PEPPER = "sk-mem-bench-lookup-key", "the-benchmarks-own-pepper"

QUERY_PATH, ADD_PATH = "/v3/conversation/query", "/v3/conversation/add"
MCP_PATH, EVENTS_PATH = "/mcp", "/v3/conversation/events"  # only in profile.toml
REMEMBER_PATH, RESPONSES_PATH, THREADS_PATH = "/v1/remember", "/v1/responses", "/threads/search"

SESSION = "ses-20260114"
LEAKY_SESSION = "ses-leaky"  # the kernel slips a stranger's message into this one's page
BASE_KB, BASE_CONNECTIONS = 8, 32

_MESSAGE_BYTES = 410
_SAYINGS = (
    "Can you remind me what we decided about the billing migration? I think we moved the "
    'cut-over to "the second week of March", but I cannot find it in my notes from that call.',
    "You agreed on three steps:\n1. Freeze the old ledger on Friday.\n2. Replay the events into "
    "the new one.\n3. Compare the totals before anyone in finance signs off on the switch.",
    "Thanks. Please draft a short note for the Shenzhen office, and open it with 大家好. They "
    "prefer bullet points, and want to know who is on call during the weekend of the move.",
    "Here is a draft. I have kept it under a hundred words, named the two people on call, and "
    "linked the runbook at docs/billing/cut-over.md in case the replay has to be rolled back.",
)


def tenant_name(number: int) -> str:
    return f"tenant-{number:04}"


def user_id(tenant: int, number: int) -> str:
    """It spells the user's tenant and agent, so the stub kernel needs no table of them."""
    return f"usr-{tenant:04}{number:04}"


def tenant_of(user: str) -> str:
    return tenant_name(int(user[4:8]))


def agent_of(user: str) -> str:
    return f"agt-{user[4:]}"


def owner_of(agent_or_memory: str) -> str:
    return f"usr-{agent_or_memory[-8:]}"


def thread_id(number: int) -> str:
    return str(uuid5(NAMESPACE_OID, str(number)))


TENANT, TEAM = tenant_name(0), "team-7k2m9x4q"
OWNER, STRANGER = user_id(0, 0), user_id(0, 9999)  # everyone but the stranger is in the team


def message(number: int, content: str, user: str = OWNER) -> dict:
    return {
        "id": f"msg-{number:012x}",
        "role": "assistant" if number % 2 else "user",
        "content": content,
        "timestamp": f"2026-01-14T09:{number % 60:02}:07.412Z",
        "session_id": SESSION,
        "team_id": TEAM,
        "agent_id": agent_of(OWNER),
        "user_id": user,
        "task_id": "",
        "version": "v1",
    }


def page(reply_kb: int) -> list[dict]:
    """The owner's messages: as many as make a reply of about that size."""
    sayings = islice(cycle(_SAYINGS), _messages_in(reply_kb))
    return [message(*numbered) for numbered in enumerate(sayings)]


def query(reply_kb: int = BASE_KB, user: str = OWNER) -> dict:
    return _scope(user) | {"limit": _messages_in(reply_kb)}


def addition(kb: int = BASE_KB) -> dict:
    """A write of about that size."""
    turns = [{"role": each["role"], "content": each["content"]} for each in page(2 * kb)]
    return _scope(OWNER) | {"messages": turns}


def tool_call(arguments: dict) -> dict:
    params = {"name": "query_messages", "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def to_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def envelope(data: object) -> bytes:
    return to_json({"code": 0, "message": "ok", "request_id": "req-4be1c07a9d52", "data": data})


def page_reply(messages: list[dict]) -> bytes:
    return envelope({"messages": messages, "total": len(messages)})


def tool_reply(messages: list[dict]) -> bytes:
    content = [{"type": "text", "text": page_reply(messages).decode()}]
    return to_json({"jsonrpc": "2.0", "id": 1, "result": {"content": content, "isError": False}})


def events(messages: list[dict]) -> list[bytes]:
    return [b"data: %b\n\n" % to_json({"message": each}) for each in messages]


def as_users(reply: bytes, user: str) -> bytes:
    """The owner's reply as another user gets it from their own memory."""
    return reply.replace(f'-{OWNER[4:]}"'.encode(), f'-{user[4:]}"'.encode())


def _scope(user: str) -> dict:
    return {"team_id": TEAM, "agent_id": agent_of(user), "user_id": user, "session_id": SESSION}


def _messages_in(kb: int) -> int:
    return round(kb * 1024 / _MESSAGE_BYTES)


ADDED = envelope({"accepted_ids": ["msg-1"], "accepted_versions": ["v1"], "total_count": 1})
REMEMBERED = to_json({"id": "0b8f6c1e-52d7-4a39-9e14-7c3a5d20f6b8", "status": "created"})
