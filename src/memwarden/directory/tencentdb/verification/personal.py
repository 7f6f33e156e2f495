"""The owner's personal space, for clients that create no metadata."""

from typing import Any

from memwarden.directory.tencentdb.api import PAGE_SIZE
from memwarden.directory.tencentdb.personal import personal_shelf
from memwarden.directory.tencentdb.verification.cleanup import SESSION
from memwarden.directory.tencentdb.verification.kernel import Caller
from memwarden.directory.verification import CannotVerify, Fixture, RunContext, Tester, new_word

Scope = dict[str, str]


class PersonalFixture(Fixture):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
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

    def snapshot(self) -> dict[str, Any]:
        call, scopes = self._kernel(self.owner), self._scopes(self.owner)
        routes = {"messages": "conversation/query", "persona": "core/read"}
        return {what: [call(route, **each) for each in scopes] for what, route in routes.items()}

    def clean_up(self) -> list[str]:
        try:
            self._remove_messages()
        except CannotVerify as error:
            return [f"the throwaway users' messages: {error}"]
        return ["the throwaway users' personas, which no route of the kernel deletes"]

    def _kernel(self, tester: Tester) -> Caller:
        return Caller.of(self.context.http, self.context.settings, tester.config)

    def _scopes(self, tester: Tester) -> list[Scope]:
        """Where a client without the gateway would write, and where the gateway does."""
        service = tester.config.service_id or ""
        shelf = personal_shelf(service, tester.user, self._team, self._agent)
        places = ((self._team, self._agent), (str(shelf.team), str(shelf.agent)))
        return [{"team_id": t, "agent_id": a, "user_id": tester.user} for t, a in places]

    def _remove_messages(self) -> None:
        for tester in self.testers.values():
            call = self._kernel(tester)
            for scope in self._scopes(tester):
                if rows := call("conversation/query", **scope, limit=PAGE_SIZE)["messages"]:
                    call("conversation/delete", **scope, message_ids=[row["id"] for row in rows])
