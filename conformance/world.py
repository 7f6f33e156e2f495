"""Tenants, people and memories, made and observed on the bare kernel."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from conformance.clients import Access, Outcome

PATIENCE = 120
QUIET_SECONDS = 3  # longer than any of the delays in the kernel's pipeline
SCENARIO = "travel.md"

Snapshot = dict[str, Any]


@dataclass(frozen=True)
class Person:
    id: str
    team: str
    bare: Access

    def new_memory(self, secret: str | None = None) -> "Memory":
        agent = {"team_id": self.team, "owner_user_id": self.id, "name": "assistant"}
        agent_id = self.bare.meta("create_agent", agent).require()["agent_id"]
        return Memory(self, agent_id, secret or f"secret{secrets.randbelow(10**12):012}")


@dataclass(frozen=True)
class Memory:
    owner: Person
    agent: str
    secret: str  # a word that `fill` puts into each layer

    @property
    def id(self) -> str:
        return f"chat_memory-{self.owner.team}-{self.agent}"

    @property
    def scope(self) -> dict[str, str]:
        return {"team_id": self.owner.team, "agent_id": self.agent, "user_id": self.owner.id}

    def call(self, access: Access, method: str, **arguments: Any) -> Outcome:
        return access.memory(method, **self.scope | arguments)

    def bare(self, method: str, **arguments: Any) -> Any:
        return self.call(self.owner.bare, method, **arguments).require()

    def binding(self, **options: Any) -> dict[str, Any]:
        required = {"asset_id": self.id, "asset_type": "chat_memory", "created_by": self.owner.id}
        return required | options

    def message_id(self) -> str:
        return _first_id(self.bare("query_conversation")["messages"])

    def fact_id(self) -> str:
        return _first_id(sorted(self.bare("query_atomic")["items"], key=itemgetter("content")))

    def layers(self, access: Access | None = None) -> Snapshot:
        def read(method: str, **arguments: Any) -> Any:
            return self.call(access or self.owner.bare, method, **arguments).require()

        entries = read("list_scenarios")["entries"]
        paths = [entry["path"] for entry in entries if not entry["path"].endswith("/")]
        return {
            "L0": read("query_conversation", limit=100)["messages"],
            "L1": read("query_atomic", limit=100)["items"],
            "L2": {path: read("read_scenario", path=path)["content"] for path in paths},
            "L3": read("read_core")["content"],
        }

    def snapshot(self) -> Snapshot:
        meta = self.owner.bare.meta
        return self.layers() | {
            "asset": meta("get_asset", self.id).data,
            "agent": meta("get_agent", self.agent).data,
            "bindings": meta("list_agent_fixed_assets", self.agent).require()["items"],
        }


class ServiceInUseError(RuntimeError):
    pass


class Tenant:
    """A fresh service id. Alice and Bob share a team; Dave has another.

    With `admin_key` it may be one that earlier runs have used, and `suffix` keeps user ids apart.
    """

    def __init__(
        self, kernel: Access, name: str | None = None, suffix: str = "", admin_key: str = ""
    ) -> None:
        self.name, self.suffix = name or f"conformance-{secrets.token_hex(6)}", suffix
        key = admin_key or f"sk-mem-{secrets.token_hex(16)}"
        self.admin = replace(kernel, service_id=self.name, user_key=key)
        first = self.admin.post("/v3/internal/meta/user/init-admin", username="admin", user_key=key)
        if first.code != 409:
            first.require()
        elif not admin_key or self.admin.meta("list_users").code:
            raise ServiceInUseError(f"the service id {self.name} has users that no run made")
        self.lookup = self._new_user(f"lookup{suffix}")
        self.alice, self.dave = self.new_person("alice"), self.new_person("dave")
        self.bob = self.new_person("bob", joining=self.alice)

    def new_person(self, name: str, joining: Person | None = None, role: str = "member") -> Person:
        name += self.suffix
        bare = self._new_user(name)
        if joining:
            member = {"team_id": joining.team, "user_id": name, "role": role}
            joining.bare.meta("add_team_member", member).require()
            return Person(name, joining.team, bare)
        team = bare.meta("create_team", {"name": name, "owner_user_id": name}).require()
        return Person(name, team["team_id"], bare)

    def _new_user(self, name: str) -> Access:
        user = self.admin.meta("create_user", {"username": name, "user_id": name}).require()
        return replace(self.admin, user_key=user["default_user_key"])


def _first_id(rows: list[dict[str, Any]]) -> str:
    # A faulty gateway may have let them all be deleted, and the run must go on to say so.
    return rows[0]["id"] if rows else "none-left"


def said(text: str, role: str = "user", **times: str) -> dict[str, str]:
    return {"role": role, "content": text, **times}


def fill(memories: Sequence[Memory]) -> None:
    """Has the kernel distil each memory's secret into all four layers."""
    for memory in memories:
        messages = [said(f"travel: my locker code is {memory.secret}"), said("Noted", "assistant")]
        memory.bare("add_conversation", session_id=f"first-{memory.agent}", messages=messages)
    for memory in memories:
        wait_for(lambda m=memory: m.secret in str(m.layers()["L2"]))
    # When it makes dozens at once, the kernel can lose a persona that its model has written.
    time.sleep(2 * QUIET_SECONDS)
    for memory in memories:
        if memory.secret not in str(memory.bare("read_core")):
            memory.bare("write_core", content=f"Noted: {memory.secret}")


def settle(memories: Sequence[Memory]) -> list[Snapshot]:
    """Their snapshots, once the kernel's background work has stopped changing them."""
    history = [[memory.snapshot() for memory in memories]]

    def unchanged() -> bool:
        time.sleep(QUIET_SECONDS)
        history.append([memory.snapshot() for memory in memories])
        return history[-1] == history[-2]

    wait_for(unchanged)
    return history[-1]


def changes(before: Snapshot, after: Snapshot) -> list[str]:
    return [part for part in before if before[part] != after[part]]


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(
                "the kernel's pipeline did not finish: it needs `python -m conformance.model` "
                "as its model, and delays of one second"
            )
        time.sleep(0.2)
