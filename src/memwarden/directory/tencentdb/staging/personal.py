"""The owner's personal space, for clients that create no metadata."""

from typing import Any

from memwarden.directory.staging import CannotVerify, Player, Production, Stage, new_word
from memwarden.directory.tencentdb.api import PAGE_SIZE
from memwarden.directory.tencentdb.personal import personal_shelf
from memwarden.directory.tencentdb.staging.kernel import Caller
from memwarden.directory.tencentdb.staging.sweep import SESSION

Scope = dict[str, str]


class PersonalStage(Stage):
    def __init__(self, production: Production) -> None:
        super().__init__(production)
        self._team, self._agent = new_word(), new_word()
        self.is_personal = True
        self.notes.append("facts and scenario files: a model makes them")

    def build(self) -> None:
        self._remove_messages()
        call = self._kernel(self.owner)
        message = {"role": "assistant", "content": self.mark("a private message")}
        for scope in self._scopes(self.owner):
            said = call("conversation/add", **scope, session_id=SESSION, messages=[message])
            call("core/write", **scope, content=self.mark("a private persona"))
        ids = {"team": self._team, "agent": self._agent, "message": said["accepted_ids"][0]}
        self.targets["private"] = ids

    def look(self) -> dict[str, Any]:
        call, scopes = self._kernel(self.owner), self._scopes(self.owner)
        routes = {"messages": "conversation/query", "persona": "core/read"}
        return {what: [call(route, **each) for each in scopes] for what, route in routes.items()}

    def strike(self) -> list[str]:
        try:
            self._remove_messages()
        except CannotVerify as error:
            return [f"the players' messages: {error}"]
        return ["the throwaway users' personas, which no route of the kernel deletes"]

    def _kernel(self, player: Player) -> Caller:
        return Caller.of(self.production.http, self.production.settings, player.config)

    def _scopes(self, player: Player) -> list[Scope]:
        """Where a client without the gateway would write, and where the gateway does."""
        service = player.config.service_id or ""
        shelf = personal_shelf(service, player.user, self._team, self._agent)
        places = ((self._team, self._agent), (str(shelf.team), str(shelf.agent)))
        return [{"team_id": t, "agent_id": a, "user_id": player.user} for t, a in places]

    def _remove_messages(self) -> None:
        for player in self.players.values():
            call = self._kernel(player)
            for scope in self._scopes(player):
                if rows := call("conversation/query", **scope, limit=PAGE_SIZE)["messages"]:
                    call("conversation/delete", **scope, message_ids=[row["id"] for row in rows])
