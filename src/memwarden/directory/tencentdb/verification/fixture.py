"""The owner's team, agents and things, made directly on the kernel."""

import time
from dataclasses import replace
from typing import Any

from memwarden.directory.tencentdb.api import USER_KEY_HEADER
from memwarden.directory.tencentdb.verification.cleanup import SESSION, Cleanup, memory_id
from memwarden.directory.tencentdb.verification.distilled import distil, upper_layers
from memwarden.directory.tencentdb.verification.kernel import Caller
from memwarden.directory.verification import (
    MEMBERS,
    CannotVerify,
    Declined,
    Fixture,
    Role,
    RunContext,
    Tester,
    new_word,
)
from memwarden.profiles.route import Route
from memwarden.wire.fields import Message

_MOVED_BY_READS = {"usage_count", "last_used_at", "updated_at"}


class KernelFixture(Fixture):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._keys: dict[Role, str] = {}
        self._cleanup = Cleanup()
        self._may_distil = context.may_spend
        self._owner, self.common = self.owner.user, {"team", "task"}
        if not context.may_spend:
            self.made_up = {"fact", "file"}
            self.notes.append(
                "facts and scenario files: a model makes them, so without --spend their routes "
                "only show that strangers are refused"
            )

    def own_key(self, tester: Tester) -> str | None:
        return self._keys.get(tester.role)

    def build(self) -> None:
        self._cleanup.remove_things()
        for tester in self.testers.values():
            if tester.role not in self._keys:
                self._create_user(tester)
        team = self._team(Role.OWNER, self.mark("the team's description", *MEMBERS))
        for role in MEMBERS:
            self._as(Role.OWNER)("meta/team-member/add", team_id=team, user_id=self._user(role))
        for role in self.testers.keys() - {Role.OWNER}:
            home = team if role in MEMBERS else self._team(role, "home")
            self.homes[role] = {"team": home, "agent": self._agent(role, home, "home")}

        private = self._memory(team, "private", "a private")
        common = self._other_things(private) | {word: new_word() for word in self.made_up}
        self.targets = {
            "private": common | private,
            "shared": common | self._memory(team, "team", "a shared", *MEMBERS),
            "lent": common | self._memory(team, "agent", "a lent", Role.BORROWER),
        }
        self._borrow()
        if self._may_distil:
            self._may_distil = False  # once is enough to pay for
            self.targets["distilled"] = common | self._distilled(team)

    def revoke(self) -> None:
        for name in ("shared", "lent"):
            memory = self.targets[name]["memory"]
            self._through_gateway("meta/asset/update", asset_id=memory, visibility="private")
        if self.context.settings.policy.borrow_survives_private:
            team, borrower = self.targets["lent"]["team"], self._user(Role.BORROWER)
            self._through_gateway("meta/team-member/remove", team_id=team, user_id=borrower)
        for marker in self.markers.values():
            if marker.what.startswith(("a shared", "a lent")):
                marker.readers = {Role.OWNER}

    def clean_up(self) -> list[str]:
        return self._cleanup.remove_all()

    def record_write(self, tester: Tester, route: Route, request: Message, reply: Any) -> None:
        body = request.get("body", {})
        if tester.role is Role.OTHER_TENANT and {"team_id", "agent_id", "messages"} <= body.keys():
            scope = {key: body[key] for key in ("team_id", "agent_id")}
            scope["user_id"] = body.get("user_id", tester.user)
            self._cleanup.strays.append((self._as(tester.role), scope))

    def _through_gateway(self, route: str, **body: Any) -> None:
        """So that it holds at once. Where the profile has closed the route, it holds later."""
        owner = self._as(Role.OWNER)
        bearer = {"authorization": f"Bearer {self.testers[Role.OWNER].token}"}
        try:
            replace(owner, url=self.context.gateway.url, headers=bearer)(route, **body)
        except Declined:
            owner(route, **body)
            time.sleep(self.context.settings.cache.facts_ttl)

    def _admin(self, tester: Tester) -> Caller:
        return Caller.of(self.context.http, self.context.settings, tester.config)

    def _as(self, role: Role) -> Caller:
        return self._admin(self.testers[role]).sending({USER_KEY_HEADER: self._keys[role]})

    def _user(self, role: Role) -> str:
        return self.testers[role].user

    def _create_user(self, tester: Tester) -> None:
        admin = self._cleanup.admins[tester.user] = self._admin(tester)
        made = admin("meta/user/create", user_id=tester.user, username=tester.username)
        self._keys[tester.role] = made["default_user_key"]
        self._cleanup.users[tester.user] = self._as(tester.role)

    def _team(self, role: Role, description: str) -> str:
        fields = {"name": new_word(), "description": description}
        made = self._as(role)("meta/team/create", owner_user_id=self._user(role), **fields)
        return str(made["team_id"])

    def _agent(self, role: Role, team: str, description: str, **fields: str) -> str:
        fields = {"name": new_word(), "description": description, "team_id": team} | fields
        made = self._as(role)("meta/agent/create", owner_user_id=self._user(role), **fields)
        return str(made["agent_id"])

    def _memory(self, team: str, visibility: str, what: str, *readers: Role) -> dict[str, str]:
        call = self._as(Role.OWNER)
        agent = self._agent(
            Role.OWNER,
            team,
            self.mark("an agent's description", *MEMBERS),
            prompt=self.mark("an agent's prompt"),
            name=self.mark("an agent's name", *MEMBERS),
        )
        scope = {"team_id": team, "agent_id": agent, "user_id": self._owner}
        # Only a user's message makes the kernel call its model.
        message = {"role": "assistant", "content": self.mark(f"{what} message", *readers)}
        said = call("conversation/add", **scope, session_id=SESSION, messages=[message])
        call("core/write", **scope, content=self.mark(f"{what} persona", *readers))
        # Members may bind what is lent, so they may know what it is called.
        name = self.mark(f"{what} memory's name", *(MEMBERS if readers else ()))
        memory = memory_id(team, agent)
        call(
            "meta/asset/update", asset_id=memory, visibility=visibility, name=name, description=name
        )
        return {"team": team, "agent": agent, "memory": memory, "message": said["accepted_ids"][0]}

    def _borrow(self) -> None:
        home = self.homes[Role.BORROWER]
        bound = (memory_id(home["team"], home["agent"]), self.targets["lent"]["memory"])
        fixed = {"asset_type": "chat_memory", "created_by": self._user(Role.BORROWER)}
        bindings = [{"asset_id": id} | fixed for id in bound]
        self._as(Role.BORROWER)(
            "meta/agent-fixed-asset/set", agent_id=home["agent"], bindings=bindings
        )

    def _other_things(self, private: dict[str, str]) -> dict[str, str]:
        call, team, agent = self._as(Role.OWNER), private["team"], private["agent"]
        scope = {"team_id": team, "agent_id": agent, "user_id": self._owner}
        spare = self._agent(Role.OWNER, team, self.mark("a hidden agent"), visibility="private")
        task = call(
            "meta/task/create",
            team_id=team,
            creator_user_id=self._owner,
            title=self.mark("a task", *MEMBERS),
            linked_agents=[{"agent_id": agent, "role_in_task": self.mark("a task", *MEMBERS)}],
        )
        ids = {
            "lone_team": self._team(Role.OWNER, self.mark("a team of one")),
            "spare_agent": spare,
            "spare_memory": memory_id(team, spare),
            "task": task["task_id"],
            "wiki": self._wiki(team),
            "loose_wiki": self._wiki(team),
        }
        record = {"asset_type": "llm_wiki", "source_type": "manual", "visibility": "private"}
        record |= {"team_id": team, "owner_user_id": self._owner, "name": self.mark("knowledge")}
        call("meta/asset/create", asset_id=ids["wiki"], **record)
        grant = {"subject_type": "user", "subject_id": self._owner, "permission": "read"}
        granted = call("meta/acl/grant", asset_id=ids["wiki"], granted_by=self._owner, **grant)
        prompt = call.sending({"x-tdai-user-id": self._owner})(
            "memory-prompt/create", name="verify", layer="l1", prompt=self.mark("a prompt")
        )
        ids |= {"grant": granted["id"], "prompt": prompt["memory_prompt_id"]}
        self.mark_id("a prompt's id", ids["prompt"])
        self.mark_id("a grant's id", ids["grant"])
        applied = {"team_id": team, "agent_ids": [agent], "layer": "l1"}
        call("memory-prompt/set", action="apply", memory_prompt_id=ids["prompt"], **applied)
        return ids | self._skill(scope)

    def _wiki(self, team: str) -> str:
        id, fixed = f"wiki-{new_word()}", {"type": "wiki", "service_url": "https://wiki.invalid"}
        fields = {"team_id": team, "user_id": self._owner, "name": self.mark("knowledge")}
        self._as(Role.OWNER)("knowledge/create", knowledge_id=id, **fixed, **fields)
        return id

    def _skill(self, scope: dict[str, str]) -> dict[str, str]:
        text = self.mark("a skill")
        try:
            made = self._as(Role.OWNER)(
                "skill/create",
                **scope,
                name="verify",
                content=f"---\nname: verify\ndescription: {text}\n---\nStir {text}.",
                resources=[{"path": "notes.md", "content": text, "encoding": "utf-8"}],
            )
        except Declined as error:
            del self.markers["a skill"]
            self.notes.append(f"no skill could be made: {error}")
            return {}
        return {"skill": made["skill_id"]}

    def _distilled(self, team: str) -> dict[str, str]:
        """A memory of its own, since the kernel goes on rewriting this one's upper layers."""
        call, agent = self._as(Role.OWNER), self._agent(Role.OWNER, team, "distilled")
        scope = {"team_id": team, "agent_id": agent, "user_id": self._owner}
        ids = distil(call, scope, self.mark("a distilled fact"), with_log=True)
        if "log" in ids:
            self.mark_id("a generation log's id", ids["log"])
        return ids | {"team": team, "agent": agent, "memory": memory_id(team, agent)}

    def snapshot(self) -> dict[str, Any]:
        call, private = self._as(Role.OWNER), self.targets["private"]
        team, owners = {"team_id": private["team"]}, {"owner_user_id": self._owner}
        found = {
            "teams": call.items("meta/team/list", user_id=self._owner),
            "members": call.items("meta/team-member/list", **team),
            "agents": call.items("meta/agent/list", **owners),
            "assets": call.items("meta/asset/list", **team, **owners),
            "grants": call.items("meta/acl/list", asset_id=private["wiki"]),
            "tasks": call.items("meta/task/list", **team, creator_user_id=self._owner),
            "log of work": call.items("meta/participation-log/list", **team, user_id=self._owner),
            "task's agents": call.items("meta/task-agent/list", task_id=private["task"]),
            "skills": call.items("skill/list", **team, agent_id=private["agent"]),
            "knowledge": [
                call.attempt("knowledge/get", **team, knowledge_id=private[name])
                for name in ("wiki", "loose_wiki")
            ],
            "prompt": call.attempt("memory-prompt/get", memory_prompt_id=private["prompt"]),
            "prompt settings": call.items("memory-prompt/setting/list", **team),
            "preferences": call.attempt(
                "meta/config/user/get", user_id=self._owner, module="asset_type"
            ),
        }
        for name, ids in self.targets.items():
            scope = team | {"agent_id": ids["agent"], "user_id": self._owner}
            found[f"{name} messages"] = call.attempt("conversation/query", **scope)
            found[f"{name} bindings"] = call.items(
                "meta/agent-fixed-asset/list", agent_id=ids["agent"]
            )
            if name == "distilled":
                found["distilled layers"] = upper_layers(call, scope, ids, self.testers.values())
            else:
                found[f"{name} persona"] = call.attempt("core/read", **scope)
        if not found["teams"] and not self._baseline:
            raise CannotVerify("the kernel does not list the team that was just made")
        return {what: _steady(value) for what, value in found.items()}


def _steady(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _steady(each) for key, each in value.items() if key not in _MOVED_BY_READS}
    return list(map(_steady, value)) if isinstance(value, list) else value
