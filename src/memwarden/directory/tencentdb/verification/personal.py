"""The owner's personal space, for clients that create no metadata."""

from typing import Any

from memwarden.directory.tencentdb.api import PAGE_SIZE
from memwarden.directory.tencentdb.personal import personal_shelf
from memwarden.directory.tencentdb.verification.cleanup import SESSION
from memwarden.directory.tencentdb.verification.distilled import Scope, distil, upper_layers
from memwarden.directory.tencentdb.verification.kernel import Caller
from memwarden.directory.verification import CannotVerify, Fixture, RunContext, Tester, new_word

_PLAIN, _DISTILLED = ("private", "unpinned"), ("distilled", "distilled, unpinned")


class PersonalFixture(Fixture):
    """Each thing is made twice: where the gateway files it, and under the client's own ids.

    A route that has lost its pins reaches only the second, so each is a target.
    """

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._team, self._agent = new_word(), new_word()
        # A memory of its own, since the kernel goes on rewriting this one's upper layers.
        self._distiller: str | None = None
        self._as_distilled: list[list[bool]] = []
        self._is_distilling = False
        self.is_personal, self.private = True, {*_PLAIN, *_DISTILLED}
        if not context.may_spend:
            self.notes.append("facts and scenario files: a model makes them, which needs --spend")

    def build(self) -> None:
        self._empty(self._agent)
        call = self._kernel(self.owner)
        message = {"role": "assistant", "content": self.mark("a private message")}
        for name, scope in zip(_PLAIN, self._scopes(self.owner, self._agent), strict=True):
            said = call("conversation/add", **scope, session_id=SESSION, messages=[message])
            call("core/write", **scope, content=self.mark("a private persona"))
            ids = {"team": self._team, "agent": self._agent}
            self.targets[name] = ids | {"message": said["accepted_ids"][0]}
        # It is paid for again only if a write has changed it, and the model did its part before.
        is_changed = self._upper_layers() != self._as_distilled and not self._is_distilling
        if self.context.may_spend and (is_changed or not self._distiller):
            self._distil()

    def snapshot(self) -> dict[str, Any]:
        call, scopes = self._kernel(self.owner), self._scopes(self.owner, self._agent)
        routes = {"messages": "conversation/query", "persona": "core/read"}
        found = {what: [call(route, **each) for each in scopes] for what, route in routes.items()}
        return found | {"facts or scenario files": self._upper_layers()}

    def clean_up(self) -> list[str]:
        try:
            for agent in filter(None, (self._agent, self._distiller)):
                self._empty(agent)
        except CannotVerify as error:
            return [f"the throwaway users' memories: {error}"]
        left = ["the throwaway users' personas, which no route of the kernel deletes"]
        return left + ["whatever the kernel's model still makes of a message"] * self._is_distilling

    def _distil(self) -> None:
        if self._distiller:
            self._empty(self._distiller)
        self._distiller, self._is_distilling = new_word(), True
        call, is_whole = self._kernel(self.owner), True
        for name, scope in zip(_DISTILLED, self._scopes(self.owner, self._distiller), strict=True):
            ids = distil(call, scope, self.mark("a distilled fact"))
            if "file" in ids:  # the model need not have kept the marker
                text = self.mark("a scenario file")
                call("scenario/write", **scope, path=ids["file"], content=text, summary=text)
            is_whole &= {"fact", "file"} <= ids.keys()
            self.targets[name] = ids | {"team": self._team, "agent": self._distiller}
        self._as_distilled, self._is_distilling = self._upper_layers(), not is_whole
        if not is_whole:
            self.notes.append("facts and scenario files: the kernel's model was not done in time")

    def _upper_layers(self) -> list[list[bool]]:
        if not self._distiller:
            return []
        call, scopes = self._kernel(self.owner), self._scopes(self.owner, self._distiller)
        return [
            upper_layers(call, scope, self.targets[name], self.testers.values())
            for name, scope in zip(_DISTILLED, scopes, strict=True)
        ]

    def _kernel(self, tester: Tester) -> Caller:
        return Caller.of(self.context.http, self.context.settings, tester.config)

    def _scopes(self, tester: Tester, agent: str) -> list[Scope]:
        """Where the gateway writes, and where a client without it would."""
        shelf = personal_shelf(tester.config.service_id or "", tester.user, self._team, agent)
        places = ((str(shelf.team), str(shelf.agent)), (self._team, agent))
        return [{"team_id": t, "agent_id": a, "user_id": tester.user} for t, a in places]

    def _empty(self, agent: str) -> None:
        for tester in self.testers.values():
            call = self._kernel(tester)
            for scope in self._scopes(tester, agent):
                said = call("conversation/query", **scope, limit=PAGE_SIZE)["messages"]
                if ids := _own(said, "id", scope):
                    call("conversation/delete", **scope, message_ids=ids)
                if agent != self._distiller:
                    continue
                if ids := _own(call.items("atomic/query", **scope), "id", scope):
                    call("atomic/delete", **scope, ids=ids)
                for path in _own(call("scenario/ls", **scope)["entries"], "path", scope):
                    call("scenario/rm", **scope, path=path)


def _own(rows: list[dict[str, Any]], key: str, scope: Scope) -> list[str]:
    """A kernel that ignored the scope would list real people's too."""
    return [row[key] for row in rows if row.get("agent_id") == scope["agent_id"]]
