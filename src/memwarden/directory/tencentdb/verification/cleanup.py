"""Removes what the throwaway users have made. It is found by their ids, and by their teams'."""

from typing import Any

from memwarden.directory.tencentdb.verification.kernel import Caller
from memwarden.directory.verification import CannotVerify, Declined

SESSION = "memwarden-verify"
_STAYS = "the throwaway users' preferences, and their texts in the kernel's logs and daily files"


def memory_id(team: str, agent: str) -> str:
    return f"chat_memory-{team}-{agent}"


class Cleanup:
    def __init__(self) -> None:
        self.admins: dict[str, Caller] = {}  # of each user who may have been made
        self.users: dict[str, Caller] = {}
        # Messages under a team of another service id, which no clearing of a memory reaches.
        self.strays: list[tuple[Caller, dict[str, str]]] = []
        self._left: list[str] = []
        self._had_teams = False

    def remove_all(self) -> list[str]:
        try:
            self.remove_things()
            for user, admin in self.admins.items():
                if admin.attempt("meta/user/get", user_id=user):
                    self._remove(admin, f"the user {user}", "meta/user/delete", user_ids=[user])
        except CannotVerify as error:
            self._left.append(f"the users {', '.join(self.admins)} and their things: {error}")
        return self._left + [_STAYS] * self._had_teams

    def remove_things(self) -> None:
        while self.strays:
            call, scope = self.strays.pop()
            self._remove(call, "messages", "conversation/delete", **scope, session_id=SESSION)
        # A stranger's write may have landed in their own service id, under the owner's team.
        services = {each.headers["x-tdai-service-id"]: each for each in self.users.values()}
        for service in services.values():
            prompts = service.items("memory-prompt/get")
            if ids := [p["memory_prompt_id"] for p in prompts if p.get("created_by") in self.users]:
                self._remove(service, "prompts", "memory-prompt/delete", memory_prompt_ids=ids)
        for user, call in self.users.items():
            for team in call.items("meta/team/list", user_id=user):
                if team["owner_user_id"] == user:
                    self._had_teams = True
                    self._remove_team(call, team["team_id"], list(services.values()))

    def _remove_team(self, owner: Caller, team: str, services: list[Caller]) -> None:
        agents = owner.items("meta/agent/list", team_id=team)
        for service in services:
            self._remove_content(service, team)
        for agent in agents:
            self._empty(owner, agent)
        # Deleting the team would leave their bindings, links and grants behind.
        for kind, owned_by in (("task", "creator"), ("agent", "owner"), ("asset", "owner")):
            batches: dict[str, list[str]] = {}
            for row in owner.items(f"meta/{kind}/list", team_id=team):
                batches.setdefault(row[f"{owned_by}_user_id"], []).append(row[f"{kind}_id"])
            for user, ids in batches.items():
                self.users.get(user, owner).attempt(f"meta/{kind}/delete", **{f"{kind}_ids": ids})
        self._remove(owner, f"the team {team}", "meta/team/delete", team_ids=[team])

    def _remove_content(self, call: Caller, team: str) -> None:
        for skill in call.items("skill/list", team_id=team):
            if skill["team_id"] == team:
                id, version = skill["skill_id"], skill["version"]
                fields = {"team_id": team, "agent_id": skill["owner_agent_id"], "skill_id": id}
                self._remove(call, id, "skill/delete", **fields, expected_version=version)
        listed = call.items("knowledge/list", team_id=team)
        if ids := [each["knowledge_id"] for each in listed if each["team_id"] == team]:
            self._remove(call, "knowledge", "knowledge/delete", team_id=team, knowledge_ids=ids)

    def _empty(self, owner: Caller, agent: dict[str, Any]) -> None:
        scope = {"team_id": agent["team_id"], "agent_id": agent["agent_id"]}
        memory = memory_id(*scope.values())
        if not owner.attempt("chat-memory/clear", memory_ids=[memory]):
            # Its asset is gone, without which only archiving clears it.
            call = self.users.get(agent["owner_user_id"], owner)
            self._remove(call, memory, "meta/agent/archive", agent_id=agent["agent_id"])

    def _remove(self, call: Caller, what: str, route: str, **body: Any) -> None:
        try:
            if (call(route, **body) or {}).get("failed"):
                self._left.append(f"{what}: the kernel answered {route} with a failure")
        except Declined as error:
            self._left.append(f"{what}: {error}")
