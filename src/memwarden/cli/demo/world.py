"""The demo's tenants, people and memories, made on the kernel as an operator would make them."""

from dataclasses import dataclass
from typing import Any

import httpx

TENANT_OF = {"alice": "acme", "bob": "acme", "dave": "acme", "erin": "globex"}


@dataclass(frozen=True, slots=True)
class Kernel:
    http: httpx.Client
    url: str

    def headers(self, tenant: str, user_key: str = "none") -> dict[str, str]:
        return {
            "Authorization": "Bearer anything",
            "x-tdai-service-id": tenant,
            "x-tdai-user-key": user_key,
        }

    def call(self, tenant: str, path: str, key: str = "none", **body: Any) -> Any:
        response = self.http.post(self.url + path, json=body, headers=self.headers(tenant, key))
        return response.raise_for_status().json().get("data")


@dataclass(frozen=True, slots=True)
class Memory:
    team: str
    agent: str
    text: str

    @property
    def id(self) -> str:
        return f"chat_memory-{self.team}-{self.agent}"

    @property
    def names(self) -> dict[str, str]:
        return {"team_id": self.team, "agent_id": self.agent, "user_id": "alice"}


class World:
    def __init__(self, kernel: Kernel, proxy_token: str) -> None:
        self.kernel, self.proxy_token = kernel, proxy_token
        self.keys = {tenant: self._add_users(tenant) for tenant in ("acme", "globex")}

        team = self._as("alice", "team/create", name="red", owner_user_id="alice")["team_id"]
        self._as("alice", "team-member/add", team_id=team, user_id="bob", role="member")
        self._as("dave", "team/create", name="blue", owner_user_id="dave")
        self.diary = self._add_memory(team, "diary", "I am interviewing elsewhere.")
        self.handbook = self._add_memory(team, "handbook", "We deploy on Tuesdays.")
        self._as("alice", "asset/update", asset_id=self.handbook.id, visibility="team")

    def signed_in(self, who: str) -> dict[str, str]:
        """What an SSO front end would send for this person."""
        return {
            "Authorization": f"Bearer {self.proxy_token}",
            "X-Memory-Actor-User": who,
            "X-Memory-Actor-Tenant": TENANT_OF[who],
        }

    def holding_own_key(self, who: str) -> dict[str, str]:
        tenant = TENANT_OF[who]
        return self.kernel.headers(tenant, self.keys[tenant][who])

    def restore(self, memory: Memory) -> None:
        self.kernel.call("acme", "/v3/chat-memory/clear", memory_ids=[memory.id])
        message = {"role": "user", "content": memory.text}
        self.kernel.call("acme", "/v3/conversation/add", **memory.names, messages=[message])
        self.kernel.call("acme", "/v3/core/write", **memory.names, content=memory.text)

    def is_intact(self, memory: Memory) -> bool:
        persona = self.kernel.call("acme", "/v3/core/read", **memory.names)["content"]
        messages = self.kernel.call("acme", "/v3/conversation/count", **memory.names)["total"]
        return memory.text in (persona or "") and messages == 1

    def _add_users(self, tenant: str) -> dict[str, str]:
        admin = self.kernel.call(tenant, "/v3/internal/meta/user/init-admin", username="admin")
        keys = {"admin": admin["user_key"]}
        for name in ["lookup", *(who for who in TENANT_OF if TENANT_OF[who] == tenant)]:
            user = self.kernel.call(
                tenant, "/v3/meta/user/create", keys["admin"], username=name, user_id=name
            )
            keys[name] = user["default_user_key"]
        return keys

    def _add_memory(self, team: str, name: str, text: str) -> Memory:
        agent = self._as("alice", "agent/create", team_id=team, owner_user_id="alice", name=name)
        memory = Memory(team, agent["agent_id"], text)
        self.restore(memory)
        return memory

    def _as(self, who: str, route: str, **body: Any) -> Any:
        return self.kernel.call("acme", f"/v3/meta/{route}", self.keys["acme"][who], **body)
