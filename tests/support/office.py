"""A tenant's people and memories, made directly on the kernel."""

import secrets
from dataclasses import dataclass
from functools import cached_property

from tests.support.servers import TAPS, UNWATCHED

KERNEL_KEY = "the-kernels-own-api-key"


@dataclass(frozen=True)
class Memory:
    owner: str
    team: str
    agent: str
    marker: str

    @property
    def id(self):
        return f"chat_memory-{self.team}-{self.agent}"

    @property
    def ids(self):
        return {"team_id": self.team, "agent_id": self.agent, "user_id": self.owner}

    @property
    def binding(self):
        return {"asset_id": self.id, "asset_type": "chat_memory", "created_by": "anyone"}


class Office:
    """Carol runs a team with Alice and Bob in it. Dave runs another. Alice keeps a diary."""

    def __init__(self, http, url):
        self.http, self.url = http, url
        self.service = f"service-{secrets.token_hex(6)}"
        self.keys = {}
        self.keys["admin"] = self.call("internal/meta/user/init-admin", username="a")["user_key"]
        for name in ("lookup", "alice", "bob", "carol", "dave"):
            self.hire(name)
        self.team = self.found_team("carol", "alice", "bob")
        self.other_team = self.found_team("dave")
        self.diary = self.new_memory("alice")

    @cached_property
    def handbook(self):
        """Alice's too, and shared with her team."""
        return self.new_memory("alice", visibility="team")

    def call(self, route, as_user=None, /, **body):
        headers = {
            "authorization": f"Bearer {KERNEL_KEY}",
            "x-tdai-service-id": self.service,
            UNWATCHED: "yes",
            "x-tdai-user-key": self.keys.get(as_user, "none"),
        }
        if tap := TAPS.get(self.url):
            envelope = tap.post_directly(f"/v3/{route}", headers, body)
        else:
            envelope = self.http.post(f"{self.url}/v3/{route}", json=body, headers=headers).json()
        assert envelope["code"] == 0, envelope
        return envelope.get("data")

    def as_tenant(self):
        return {
            "upstream": "core",
            "service_id": self.service,
            "lookup_key": self.keys["lookup"],
            "admin_key": self.keys["admin"],
        }

    def hire(self, name):
        user = self.call("meta/user/create", "admin", username="someone", user_id=name)
        self.keys[name] = user["default_user_key"]

    def found_team(self, owner, *members):
        team = self.call("meta/team/create", owner, name="t", owner_user_id=owner)["team_id"]
        for member in members:
            self.call("meta/team-member/add", owner, team_id=team, user_id=member)
        return team

    def dismiss(self, user):
        self.call("meta/team-member/remove", "carol", team_id=self.team, user_id=user)

    def new_agent(self, owner, team=None):
        team, marker = team or self.team, f"marker{secrets.token_hex(8)}"
        agent = self.call(
            "meta/agent/create", owner, team_id=team, owner_user_id=owner, name=marker
        )
        return Memory(owner, team, agent["agent_id"], marker)

    def new_memory(self, owner, team=None, visibility=None):
        """An agent whose marker is in its name and on all four layers."""
        memory = self.new_agent(owner, team)
        self.say(memory, memory.marker)
        self.call("core/write", **memory.ids, content=memory.marker)
        if visibility:
            self.share(memory, visibility)
        return memory

    def say(self, memory, *texts, **fields):
        messages = [{"role": "user", "content": text} for text in texts]
        return self.call("conversation/add", **memory.ids | fields, messages=messages)

    def share(self, memory, visibility, **fields):
        self.call(
            "meta/asset/update", memory.owner, asset_id=memory.id, visibility=visibility, **fields
        )

    def bind(self, borrower, *lent):
        bindings = [memory.binding for memory in (borrower, *lent)]
        self.call(
            "meta/agent-fixed-asset/set", borrower.owner, agent_id=borrower.agent, bindings=bindings
        )

    def register(self, owner, asset_id, team=None, **fields):
        fields = {"asset_type": "chat_memory", "name": "n", "source_type": "manual"} | fields
        self.call(
            "meta/asset/create",
            owner,
            asset_id=asset_id,
            team_id=team or self.team,
            owner_user_id=owner,
            **fields,
        )

    def bound_to(self, memory):
        page = self.call("meta/agent-fixed-asset/list", "lookup", agent_id=memory.agent)
        return {binding["asset_id"] for binding in page["items"]}

    def contents(self, memory):
        """All four layers, as the kernel holds them."""
        return [
            self.call("conversation/query", **memory.ids),
            self.call("atomic/query", **memory.ids),
            self.call("scenario/read", **memory.ids, path="notes.md"),
            self.call("core/read", **memory.ids),
        ]
