"""All that Alice has in a tenant, made on the bare kernel, with a marker in each part of it."""

import secrets
from collections.abc import Sequence
from typing import Any

from conformance.surface.call import Call, Kind
from conformance.surface.meta_calls import binding
from conformance.surface.other_calls import WIKI
from conformance.surface.skill_calls import document, file
from conformance.world import Memory, Person, Tenant, said, settle, wait_for

VISIBILITIES = ("private", "team", "restricted", "agent", "task")


class Space:
    """One memory. Indexing it gives what a call's `$name` stands for."""

    def __init__(self, owner: Person, agent: str) -> None:
        self.owner, self.token = owner, f"zq{secrets.randbelow(10**10):010}"
        self.private: dict[str, str] = {}  # each word that only she may see, and what it marks
        self.for_team: dict[str, str] = {}
        self.memory = Memory(owner, agent, self.mark("memory"))
        self.names = {"user": owner.id, "team": owner.team, "agent": agent}
        self.names |= {"memory": self.memory.id, "service": owner.bare.service_id}

    def __getitem__(self, name: str) -> Any:
        match name:
            case "fact":
                return self.memory.fact_id()
            case "message":
                return self.memory.message_id()
            case "version":
                head = self.send("skill/get", skill_id="$skill")
                return head.data["version"] if head.data else 1
        return self.names[name]

    def mark(self, label: str, *, for_team: bool = False) -> str:
        word = label.replace(" ", "") + self.token
        (self.for_team if for_team else self.private)[word] = label
        return word

    def send(self, path: str, /, **body: Any) -> Any:
        return Call(Kind.WRITE, f"/v3/{path}", body).send(self.owner.bare, self)

    def make(self, path: str, /, **body: Any) -> Any:
        return self.send(path, **body).require()

    def snapshot(self) -> dict[str, Any]:
        return self.memory.layers()


class Estate(Space):
    """Alice owns the team, Carol is its admin, Bob a member, and Erin holds a grant.

    In the one service id that can have skills she has those, and elsewhere all the rest.
    """

    def __init__(self, tenant: Tenant) -> None:
        alice, self.tenant = tenant.alice, tenant
        super().__init__(alice, alice.new_memory().agent)
        self.carol = tenant.new_person("carol", joining=alice, role="admin")
        self.names["erin"] = tenant.new_person("erin", joining=alice).id
        self.names |= {"key": alice.bare.user_key, "search_word": f"find{self.token}"}
        self.private |= {tenant.admin.user_key: "admin key", tenant.lookup.user_key: "lookup key"}
        self.private |= {alice.bare.user_key: "her key", alice.bare.api_key: "kernel bearer"}
        self._agents_and_assets()
        if tenant.name == "default":
            self._skills()
        else:
            self._teams_and_tasks()
            self._knowledge()

    def _teams_and_tasks(self) -> None:
        self.tenant.new_person("leaver", joining=self.owner)
        self.tenant.new_person("newcomer")
        self.make("meta/team/update", team_id="$team", description=self.mark("team", for_team=True))
        spare = self.make("meta/team/create", name=self.mark("own team"), owner_user_id="$user")
        self.names["spare_team"] = spare["team_id"]
        ours = {"team_id": "$team", "creator_user_id": "$user"}
        for name in ("task", "spare_task"):
            task = self.make("meta/task/create", **ours, title=self.mark("task", for_team=True))
            self.names[name] = task["task_id"]
        link = {"task_id": "$task", "agent_id": "$agent"}
        self.make("meta/task-agent/link", **link, role_in_task=self.mark("link", for_team=True))
        log = {"team_id": "$team", "user_id": "$user", "source": self.mark("log", for_team=True)}
        self.make("meta/participation-log/append", **link, **log)

    def _agents_and_assets(self) -> None:
        self.make(
            "meta/agent/update",
            agent_id="$agent",
            description=self.mark("agent", for_team=True),
            prompt=self.mark("agent prompt"),
            metadata_json=f'{{"note": "{self.mark("agent metadata")}"}}',
        )
        for visibility in VISIBILITIES:
            memory = self.memory
            if visibility != "private":
                word = self.mark(f"{visibility} content", for_team=visibility == "team")
                memory = self.owner.new_memory(word)
                memory.bare("write_core", content=word)
                self.names |= {f"{visibility}_agent": memory.agent}
                self.names |= {f"{visibility}_memory": memory.id}
            # Members may bind an asset of `agent` visibility, so they may know what it is called.
            name = self.mark(f"{visibility} asset", for_team=visibility in ("team", "agent"))
            fields = {"visibility": visibility, "name": name, "description": name}
            self.make("meta/asset/update", asset_id=memory.id, **fields)
        for name in ("archived_agent", "deleted_agent"):
            self.names[name] = self.owner.new_memory().agent
        self.names["loose_asset"] = f"mem-{self.token}"
        loose = {"asset_id": "$loose_asset", "team_id": "$team", "owner_user_id": "$user"}
        loose |= {"asset_type": "chat_memory", "source_type": "manual", "visibility": "private"}
        self.make("meta/asset/create", **loose, name=self.mark("loose asset"))
        grant = {"subject_type": "user", "subject_id": "$erin", "permission": "read"}
        made = self.make(
            "meta/acl/grant", asset_id="$restricted_memory", granted_by="$user", **grant
        )
        self._keep("grant", made["id"])

    def _skills(self) -> None:
        for key, name in (("skill", "jam"), ("spare_skill", self.mark("skill name"))):
            about = f"a recipe {self['search_word']} {self.mark('skill description')}"
            made = self.make(
                "skill/create",
                **self.memory.scope,
                name=name,
                content=document(name, about, f"Stir {self.mark('skill content')}"),
                resources=[file("notes.txt", self.mark("skill file"))],
            )
            self._keep(key, made["skill_id"])

    def _knowledge(self) -> None:
        for key in ("knowledge", "spare_knowledge"):
            self._keep(key, f"wiki-{key}-{self.token}")
            self.make("knowledge/create", knowledge_id=self[key], name=self.mark("wiki"), **WIKI)
        record = {"team_id": "$team", "owner_user_id": "$user", "source_type": "manual"}
        record |= {"asset_type": "llm_wiki", "visibility": "private", "name": self.mark("wiki")}
        for key in ("bound_wiki", "unbound_wiki"):
            self._keep(key, f"wiki-{key}-{self.token}")
            self.make("meta/asset/create", asset_id=self[key], **record)
        bindings = [binding("$memory"), binding("$bound_wiki", "llm_wiki")]
        self.make("meta/agent-fixed-asset/set", agent_id="$agent", bindings=bindings)

    def finish(self) -> None:
        """What needs the pipeline to have run, or would change how it runs."""
        if "skill" in self.names:
            return
        for key in ("prompt", "spare_prompt"):
            texts = {"name": self.mark("prompt name"), "prompt": self.mark("prompt text")}
            made = self.make("memory-prompt/create", layer="l1", **texts)
            self._keep(key, made["memory_prompt_id"])
        target = {"team_id": "$team", "agent_ids": ["$agent"], "layer": "l1"}
        self.make("memory-prompt/set", action="apply", memory_prompt_id="$prompt", **target)
        for log in self.make("memory-generation-log/list", limit=100)["items"]:
            if self.has_log(log):
                self._keep("log", log["log_id"])

    def has_log(self, entry: dict[str, Any]) -> bool:
        """The kernel files some logs of L3 under a service id that is not their memory's."""
        log = self.make("memory-generation-log/get", log_id=entry["log_id"])
        return log["team_id"] == self.owner.team

    def _keep(self, name: str, private_id: str) -> None:
        self.names[name], self.private[private_id] = private_id, f"{name} id"

    def snapshot(self) -> dict[str, Any]:
        """Only what is hers, since others may add things of their own to her team."""

        def items(path: str, author: str | None = None, **body: Any) -> Any:
            rows = (self.send(path, **body).data or {}).get("items", [])
            return [row for row in rows if not author or row.get(author) == self.owner.id]

        team, user, agent = {"team_id": "$team"}, {"user_id": "$user"}, {"agent_id": "$agent"}
        hers, settings = {"owner_user_id": "$user", "limit": 100}, "memory-prompt/setting/list"
        return super().snapshot() | {
            "settings": self.send("meta/config/user/get", **user, module="asset_type").data,
            "teams": items("meta/team/list", **user),
            "members": items("meta/team-member/list", **team),
            "agents": items("meta/agent/list", **hers),
            "assets": items("meta/asset/list", **team, **hers),
            "bindings": items("meta/agent-fixed-asset/list", **agent),
            "grants": items("meta/acl/list", asset_id="$restricted_memory"),
            "tasks": items("meta/task/list", creator_user_id="$user"),
            "links": items("meta/task-agent/list", task_id=self.names.get("task", "none")),
            "participation": items("meta/participation-log/list", **team, **user),
            "skills": items("skill/list", **team, **agent),
            "knowledge": items("knowledge/list", "user_id", **team),
            "prompts": items("memory-prompt/get", "created_by"),
            "agent's prompt": items(settings, **team, **agent),
            "team's prompt": items(settings, **team, target_type="team"),
        }


def populate(spaces: Sequence[Space]) -> None:
    """Together, because the kernel's pipeline takes seconds however little it is given."""
    for space in spaces:
        text = f"my locker code is {space.memory.secret}"
        messages = [said(f"{topic}: {text}") for topic in ("travel", "v2", "v3")]
        session = space.mark("session")
        space.memory.bare("add_conversation", session_id=session, messages=messages)
    for space in spaces:
        wait_for(lambda memory=space.memory: memory.secret in str(memory.bare("read_core")))
    settle(spaces)
    for space in spaces:
        if isinstance(space, Estate):
            space.finish()
