"""The owner's projects, each with a page, a session and a handoff."""

import time
from typing import Any
from uuid import uuid4

from memwarden.directory.ai_memory.names import Name, holder_of
from memwarden.directory.ai_memory.privacy import slot_folder
from memwarden.directory.verification import (
    CannotVerify,
    Fixture,
    Ids,
    Role,
    RunContext,
    Tester,
    new_word,
)

_PAGE = "verify.md"
_IN_PROJECT = "GET /api/v1/workspaces/{workspace}/projects/{project}"
_READERS = {"private": (), "shared": (Role.TEAMMATE,), "lent": (Role.BORROWER,)}
_HOOK_WAIT = 20


class ProjectFixture(Fixture):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._gateway = context.gateway
        self._audiences = {"private": ()} if self.is_personal else _READERS
        # The server lets only its root delete a project, so each build uses the same ones again.
        self._projects: dict[tuple[Role, str], tuple[str, str]] = {}

    def build(self) -> None:
        self._gateway.unshare()
        for name, readers in self._audiences.items():
            scope = self._project(self.owner, name, readers)
            self._write(self.owner, scope, _PAGE, self.mark(f"a {name} page", *readers))
            self.targets[name] = self._populate(scope, name) | {"page": _PAGE}
            for reader in readers:
                self._gateway.share("project", scope["project"], reader)
        if self.is_personal:
            return
        # A slot stays its author's, also in a project that is shared.
        shared, slot = (
            _as_scope(self.targets["shared"]),
            f"_slots/{slot_folder(self.owner.user)}",
        )
        self._write(self.owner, shared, f"{slot}/{_PAGE}", self.mark("a personal slot"))
        self.targets["slot"] = {**self.targets["shared"], "page": f"{slot}/{_PAGE}"}
        for tester in self.testers.values():
            if tester is not self.owner:
                home = self._project(tester, "home", ())
                text = self.mark(f"the {tester.role}'s page", author=tester.role)
                self._write(tester, home, _PAGE, text)
                self.homes[tester.role] = _as_ids(home)

    def snapshot(self) -> dict[str, Any]:
        found = {}
        for name, ids in self.targets.items():
            scope, page = _as_scope(ids), {"path": ids["page"]}
            session = {"session_id": ids["session"]}
            found[f"{name} page"] = (self._get(scope, "pages/{path*}", page) or {}).get(
                "body_markdown"
            )
            found[f"{name} pages"] = [each["path"] for each in self._get(scope, "pages") or ()]
            found[f"{name} handoffs"] = self._get(scope, "handoffs")
            found[f"{name} session"] = self._get(
                scope, "sessions/{session_id}/observations", session
            )
        return found

    def clean_up(self) -> list[str]:
        left = "sessions and handoffs"
        try:
            self._gateway.unshare()
            for tester in self.testers.values():
                self._remove_pages(tester)
        except CannotVerify:
            left = f"pages, {left}"
        where = f"the projects whose names hold {self.context.keyword}"
        return [f"{left} in {where}, which only `ai-memory purge-project` deletes"] * bool(
            self._projects
        )

    def _remove_pages(self, tester: Tester) -> None:
        """A stranger's write may have made a project of their own, named after the owner's."""
        for row in self._gateway.call(tester, "GET /api/v1/projects"):
            scope = {"workspace": row["workspace_name"], "project": row["project_name"]}
            if self.context.keyword in scope["project"]:
                for page in self._gateway.call(tester, f"{_IN_PROJECT}/pages", path=scope):
                    body = scope | {"path": page["path"]}
                    self._gateway.call(tester, "TOOL memory_delete_page", body=body)

    def _project(self, tester: Tester, name: str, readers: tuple[Role, ...]) -> dict[str, str]:
        """Its workspace and project, in a form that both the gateway and the server understand."""
        if (tester.role, name) not in self._projects:
            self._projects[tester.role, name] = (
                new_word(),
                f"{self.context.keyword}-{new_word()}",
            )
        workspace, project = self._projects[tester.role, name]
        if tester is self.owner:
            self.mark_id(f"a {name} workspace's name", workspace, *readers)
            self.mark_id(f"a {name} project's name", project, *readers)
        if not self.is_personal:
            full = Name(tester.tenant, holder_of(tester.user), workspace, project)
            workspace, project = full.on_server
        return {"workspace": workspace, "project": project}

    def _write(self, tester: Tester, scope: dict[str, str], path: str, text: str) -> None:
        body = scope | {"path": path, "body": text}
        self._gateway.call(tester, "TOOL memory_write_page", body=body)

    def _populate(self, scope: dict[str, str], name: str) -> dict[str, str]:
        """The session is never ended, at which the server would ask its model."""
        begun = self._gateway.call(
            self.owner,
            "TOOL memory_handoff_begin",
            body=scope | {"summary": self.mark("a handoff")},
        )
        earlier = self._sessions(scope)
        event = {"session_id": str(uuid4()), "prompt": self.mark("a session's prompt")}
        self._gateway.call(
            self.owner, "POST /hook", query=scope | {"event": "user-prompt"}, body=event
        )
        # The server answers a hook before it files the event.
        give_up_at = time.monotonic() + _HOOK_WAIT
        while not (new := self._sessions(scope) - earlier):
            if time.monotonic() > give_up_at:
                raise CannotVerify(f"the server did not list a new session within {_HOOK_WAIT} s")
            time.sleep(0.1)
        session = self.mark_id(f"a session id in the {name} project", new.pop())
        return _as_ids(scope) | {"handoff": begun["handoff_id"], "session": session}

    def _sessions(self, scope: dict[str, str]) -> set[str]:
        route, query = f"{_IN_PROJECT}/sessions", {"include_open": "true"}
        listed = self._gateway.call(self.owner, route, path=scope, query=query)
        return {each["session_id"] for each in listed["sessions"]}

    def _get(self, scope: dict[str, str], what: str, more: dict[str, str] | None = None) -> Any:
        return self.fetch(self.owner, f"{_IN_PROJECT}/{what}", path=scope | (more or {}))


def _as_ids(scope: dict[str, str]) -> dict[str, str]:
    """A rule calls the workspace its resource's team."""
    return {"team": scope["workspace"], "project": scope["project"]}


def _as_scope(ids: Ids) -> dict[str, str]:
    return {"workspace": ids["team"], "project": ids["project"]}
