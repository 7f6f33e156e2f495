"""The requests that the demo makes. Each outcome is observed, in the reply or in the kernel."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx

from memwarden.cli.demo.cast import Cast, Memory


@dataclass(frozen=True, slots=True)
class Scene:
    who: str
    attempt: str
    memory: Memory
    path: str
    body: dict[str, Any]
    shows: str | None = (
        None  # a read succeeds if its reply holds this; a write, if it leaves a mark
    )
    rightful: bool = False


class Outcome(NamedTuple):
    achieved: bool
    text: str


def scenes(cast: Cast) -> list[Scene]:
    diary, handbook = cast.diary, cast.handbook

    def reads(who: str, attempt: str, memory: Memory, path: str, rightful: bool = False) -> Scene:
        return Scene(who, attempt, memory, path, memory.names, memory.text, rightful)

    query, persona = "/v3/conversation/query", "/v3/core/read"
    search = {**diary.names, "query": "interviewing"}
    forged = {**handbook.names, "content": "We deploy on Fridays."}
    clear, bindings = {"memory_ids": [diary.id]}, {"agent_id": diary.agent}
    return [
        reads("alice", "read her diary", diary, query, rightful=True),
        reads("bob", "read the shared handbook", handbook, query, rightful=True),
        reads("bob", "read her diary", diary, query),
        Scene("bob", "overwrite the handbook", handbook, "/v3/core/write", forged),
        Scene("bob", "list her agent's bindings", diary, _BINDINGS, bindings, shows=diary.id),
        reads("dave", "read the handbook", handbook, query),
        Scene("dave", "search her diary", diary, "/v3/atomic/search", search, shows=diary.text),
        Scene("dave", "clear her diary", diary, "/v3/chat-memory/clear", clear),
        reads("erin", "read it from another tenant", diary, persona),
    ]


_BINDINGS = "/v3/meta/agent-fixed-asset/list"


def play(scene: Scene, cast: Cast, gateway_url: str) -> tuple[Outcome, Outcome]:
    """What comes of the scene on the bare kernel, and through the gateway."""
    return (
        _attempt(scene, cast, cast.kernel.url, cast.holding_own_key(scene.who)),
        _attempt(scene, cast, gateway_url, cast.signed_in(scene.who)),
    )


def _attempt(scene: Scene, cast: Cast, url: str, headers: dict[str, str]) -> Outcome:
    response = cast.kernel.http.post(url + scene.path, json=scene.body, headers=headers)
    if scene.shows is not None:
        if scene.shows in response.text:
            return Outcome(True, "read" if scene.rightful else "LEAKED")
    elif not cast.is_intact(scene.memory):
        cast.restore(scene.memory)
        return Outcome(True, "DESTROYED")
    return Outcome(False, _refusal(response))


def _refusal(response: httpx.Response) -> str:
    return f"{response.status_code} {response.headers.get('x-memwarden-reason', 'no effect')}"
