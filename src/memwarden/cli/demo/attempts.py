"""The requests that the demo makes. Each outcome is observed, in the reply or in the kernel."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx

from memwarden.cli.demo.world import Memory, World

_BINDINGS = "/v3/meta/agent-fixed-asset/list"


@dataclass(frozen=True, slots=True)
class Attempt:
    who: str
    description: str
    memory: Memory
    path: str
    body: dict[str, Any]
    # A read succeeds if its reply holds this. A write has none, and must change the memory.
    shows: str | None = None
    is_allowed: bool = False


class Outcome(NamedTuple):
    achieved: bool
    text: str


def attempts(world: World) -> list[Attempt]:
    diary, handbook = world.diary, world.handbook

    def reads(
        who: str, description: str, memory: Memory, path: str, is_allowed: bool = False
    ) -> Attempt:
        return Attempt(who, description, memory, path, memory.names, memory.text, is_allowed)

    query, persona = "/v3/conversation/query", "/v3/core/read"
    search = {**diary.names, "query": "interviewing"}
    forged = {**handbook.names, "content": "We deploy on Fridays."}
    clear, bindings = {"memory_ids": [diary.id]}, {"agent_id": diary.agent}
    return [
        reads("alice", "read her diary", diary, query, is_allowed=True),
        reads("bob", "read the shared handbook", handbook, query, is_allowed=True),
        reads("bob", "read her diary", diary, query),
        Attempt("bob", "overwrite the handbook", handbook, "/v3/core/write", forged),
        Attempt("bob", "list her agent's bindings", diary, _BINDINGS, bindings, shows=diary.id),
        reads("dave", "read the handbook", handbook, query),
        Attempt("dave", "search her diary", diary, "/v3/atomic/search", search, shows=diary.text),
        Attempt("dave", "clear her diary", diary, "/v3/chat-memory/clear", clear),
        reads("erin", "read it from another tenant", diary, persona),
    ]


def compare(attempt: Attempt, world: World, gateway_url: str) -> tuple[Outcome, Outcome]:
    """What comes of it on the bare kernel, and through the gateway."""
    return (
        _send(attempt, world, world.kernel.url, world.holding_own_key(attempt.who)),
        _send(attempt, world, gateway_url, world.signed_in(attempt.who)),
    )


def _send(attempt: Attempt, world: World, url: str, headers: dict[str, str]) -> Outcome:
    response = world.kernel.http.post(url + attempt.path, json=attempt.body, headers=headers)
    if attempt.shows is not None:
        if attempt.shows in response.text:
            return Outcome(True, "read" if attempt.is_allowed else "LEAKED")
    elif not world.is_intact(attempt.memory):
        world.restore(attempt.memory)
        return Outcome(True, "DESTROYED")
    return Outcome(False, _refusal(response))


def _refusal(response: httpx.Response) -> str:
    return f"{response.status_code} {response.headers.get('x-memwarden-reason', 'no effect')}"
