"""Who asks for what, and what the kernel holds. Every process of a run shares these."""

import json
from itertools import cycle, islice

LOOPBACK = "127.0.0.1"
ISSUER, AUDIENCE, KEY_ID = "https://idp.example", "memwarden", "bench"
TENANT, TEAM, AGENT = "acme", "team-7k2m9x4q", "agt-3f8w1z6c"
OWNER, STRANGER = "usr-5d0h7r2b", "usr-9p4n6t1v"
LOOKUP_KEY = "sk-mem-bench-lookup-key"

QUERY_PATH, REMEMBER_PATH = "/v3/conversation/query", "/v1/remember"
SESSION = "ses-20260114"
LEAKY_SESSION = "ses-leaky"  # the kernel slips a stranger's message into this one's page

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


def message(number: int, content: str, user: str = OWNER) -> dict:
    return {
        "id": f"msg-{number:012x}",
        "role": "assistant" if number % 2 else "user",
        "content": content,
        "timestamp": f"2026-01-14T09:{number % 60:02}:07.412Z",
        "session_id": SESSION,
        "team_id": TEAM,
        "agent_id": AGENT,
        "user_id": user,
        "task_id": "",
        "version": "v1",
    }


def page(reply_kb: int) -> list[dict]:
    """The owner's messages: as many as make a reply of about that size."""
    count = round(reply_kb * 1024 / _MESSAGE_BYTES)
    return [message(*numbered) for numbered in enumerate(islice(cycle(_SAYINGS), count))]


def query(session: str = SESSION, user: str = OWNER) -> dict:
    return {"team_id": TEAM, "agent_id": AGENT, "user_id": user, "session_id": session, "limit": 20}


def to_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def envelope(data: object) -> bytes:
    return to_json({"code": 0, "message": "ok", "request_id": "req-4be1c07a9d52", "data": data})


def page_reply(messages: list[dict]) -> bytes:
    return envelope({"messages": messages, "total": len(messages)})


REMEMBERED = to_json({"id": "0b8f6c1e-52d7-4a39-9e14-7c3a5d20f6b8", "status": "created"})
