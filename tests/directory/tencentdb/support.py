"""More of what people keep in the kernel, made directly on it."""

import secrets
from dataclasses import dataclass

from memwarden.profiles.load import SHIPPED, load_profile
from tests.support.office import KERNEL_KEY, Office
from tests.support.servers import UNWATCHED

CORE, PANEL = (load_profile(SHIPPED / f"{name}.toml") for name in ("tencentdb", "tencentdb-panel"))
PEOPLE = ("alice", "bob", "carol", "dave")
BLOCKS = "/api/v1/chat-memory"


def new_marker():
    return f"marker{secrets.token_hex(8)}"


def recipe(name, text="plain"):
    return f"---\nname: {name}\ndescription: about {text}\n---\nStir {text}."


def column(page, key):
    return [item[key] for item in page["items"]]


def in_front(url):
    return {"panel": {"profile": "tencentdb-panel", "url": url, "fronts": "core"}}


@dataclass(frozen=True)
class Thing:
    """Something that an asset record shares, and the request that reads its marker."""

    owner: str
    id: str
    marker: str
    route: str
    body: dict

    @property
    def binding(self):
        kinds = {"skill/get": "skill", "knowledge/get": "llm_wiki"}
        kind = kinds.get(self.route, "chat_memory")
        return {"asset_id": self.id, "asset_type": kind, "created_by": "anyone"}

    @property
    def path(self):
        return self.route if self.route.startswith("/") else f"/v3/{self.route}"

    @property
    def kernel_path(self):
        return "/v3/core/read" if self.route.startswith(BLOCKS) else self.path


class Firm(Office):
    def new_thing(self, kind, memory=None):
        memory = memory or self.diary
        if kind == "skill":
            return self.new_skill(memory)
        if kind == "knowledge":
            return self.new_knowledge(memory.owner, memory.team)
        if kind == "block":
            read = f"{BLOCKS}/layer", {"block_id": memory.id, "layer": "L3"}
        else:
            read = "core/read", memory.ids
        return Thing(memory.owner, memory.id, memory.marker, *read)

    def new_skill(self, memory, name=None, **fields):
        marker, name = new_marker(), name or f"jam-{secrets.token_hex(4)}"
        file = {"path": "notes.md", "content": marker, "encoding": "utf-8"}
        fields |= {"name": name, "content": recipe(name, marker), "resources": [file]}
        id = self.call("skill/create", **memory.ids, **fields)["skill_id"]
        return Thing(memory.owner, id, marker, "skill/get", {"skill_id": id})

    def new_knowledge(self, owner, team=None, *, registered=True):
        id, marker = f"wiki-{secrets.token_hex(6)}", new_marker()
        self.call("knowledge/create", **self.wiki(id, team), user_id=owner, summary=marker)
        if registered:
            self.register(owner, id, team, asset_type="llm_wiki", name=marker, visibility="private")
        return Thing(owner, id, marker, "knowledge/get", {"knowledge_id": id})

    def wiki(self, id, team=None):
        fixed = {"type": "wiki", "name": "n", "service_url": "https://wiki.invalid"}
        return {"knowledge_id": id, "team_id": team or self.team} | fixed

    def new_prompt(self, owner, text):
        body = {"name": "n", "layer": "l1", "prompt": text}
        headers = self.bare_headers(owner) | {"x-tdai-user-id": owner}
        made = self.http.post(f"{self.url}/v3/memory-prompt/create", json=body, headers=headers)
        return made.json()["data"]["memory_prompt_id"]

    def new_task(self, creator, *memories, team=None, title="t"):
        links = [{"agent_id": memory.agent} for memory in memories]
        fields = {"team_id": team or self.team, "title": title, "linked_agents": links}
        return self.call("meta/task/create", creator, creator_user_id=creator, **fields)["task_id"]

    def grant(self, thing, kind, subject, **fields):
        body = granting(thing, kind, subject, **fields)
        return self.call("meta/acl/grant", thing.owner, **body, granted_by=thing.owner)["id"]

    def bindings_of(self, memory):
        bindings = []
        while items := self.call(
            "meta/agent-fixed-asset/list",
            "lookup",
            agent_id=memory.agent,
            limit=100,
            offset=len(bindings),
        )["items"]:
            bindings += items
        return {each["asset_id"]: (each["asset_type"], each["priority"]) for each in bindings}

    def bind_wikis(self, memory, count, *lent):
        """The wikis come first in the kernel's order, and push the memories off the first page."""
        wikis = [f"wiki-{memory.agent}-{number}" for number in range(count)]
        for id in wikis:
            self.register(memory.owner, id, memory.team, asset_type="llm_wiki")
        fixed = {"asset_type": "llm_wiki", "created_by": memory.owner, "priority": 70}
        bindings = [{"asset_id": id} | fixed for id in wikis]
        bindings += [each.binding for each in (memory, *lent)]
        self.call(
            "meta/agent-fixed-asset/set", memory.owner, agent_id=memory.agent, bindings=bindings
        )

    def minted_keys(self, user):
        keys = self.call("meta/user-key/list", "admin", user_id=user)["items"]
        return [key for key in keys if key["name"] == "memwarden"]

    def bare_headers(self, user):
        return {
            "authorization": f"Bearer {KERNEL_KEY}",
            "x-tdai-service-id": self.service,
            "x-tdai-user-key": self.keys[user],
            UNWATCHED: "yes",
        }


def granting(thing, kind, subject, **fields):
    whom = {"subject_type": kind, "subject_id": subject}
    return {"asset_id": thing.id, "permission": "read"} | whom | fields
