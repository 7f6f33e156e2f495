"""A memory and a reminder in the owner's account."""

from typing import Any

from memwarden.directory.verification import CannotVerify, Fixture, RunContext, Tester
from memwarden.directory.xmemo.records import objects_in, text_of

_FORGET = "POST /v1/memories/{id}/forget"


class AccountFixture(Fixture):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._call, self._keyword = context.gateway.call, context.keyword
        self._memories: list[str] = []  # a search may not find the newest yet

    def build(self) -> None:
        memory = {"content": self.mark("a memory"), "path": self._keyword, "dedupe": False}
        made = {
            "memory": self._call(self.owner, "POST /v1/remember", body=memory),
            "reminder": self.fetch(
                self.owner, "POST /v1/reminders", body={"content": self.mark("a reminder")}
            ),
        }
        self.targets["private"] = {what: id for what in made for id in _ids_in(made[what])[:1]}
        if "memory" not in self.targets["private"]:
            raise CannotVerify("XMemo's reply did not name the memory that was just stored")
        self._memories.append(self.targets["private"]["memory"])

    def snapshot(self) -> dict[str, Any]:
        path = {"id": self.targets["private"]["memory"]}
        replies = {
            "memory": self.fetch(self.owner, "GET /v1/memories/{id*}", path=path),
            "reminders": self.fetch(self.owner, "GET /v1/reminders"),
        }
        # A read may move a record's other fields.
        return {
            what: [(text_of(each), each.get("status")) for each in objects_in(reply)]
            for what, reply in replies.items()
        }

    def clean_up(self) -> list[str]:
        left = "reminders, events and state, which no route of XMemo deletes"
        try:
            for id in self._memories:
                self.fetch(self.owner, _FORGET, path={"id": id}, body={"mode": "hard_delete"})
            for tester in self.testers.values():
                self._forget(tester)
        except CannotVerify as error:
            left = f"memories that hold {self._keyword} ({error}); and {left}"
        return [f"in the spare accounts, {left}"] * bool(self.targets)

    def _forget(self, tester: Tester) -> None:
        """A search also finds what is merely similar, so each hit must hold the run's own word."""
        search = {"query": self._keyword, "limit": 100}
        found = self._call(tester, "GET /v1/memories/search", body=search)
        ours = [each for each in objects_in(found) if self._keyword in (text_of(each) or "")]
        ids = [str(each["id"]) for each in ours if "id" in each]
        for id in set(ids) - set(self._memories):
            self._call(tester, _FORGET, path={"id": id}, body={"mode": "hard_delete"})


def _ids_in(reply: Any) -> list[str]:
    return [str(each["id"]) for each in objects_in(reply) if "id" in each]
