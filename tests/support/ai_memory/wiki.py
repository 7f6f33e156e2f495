"""What a stand-in for ai-memory 1.31 holds, and its rules. It keeps nobody from anything."""

import re
from dataclasses import dataclass, field
from itertools import count
from uuid import NAMESPACE_OID, NAMESPACE_URL, UUID, uuid4, uuid5

DEFAULT, GLOBAL = ("default", "scratch"), ("default", "_global")
_LINK = re.compile(r"\[\[(?:(?:([\w.-]+)/)?([\w.-]+):)?([^\]]+)\]\]")


class Failure(Exception):
    def __init__(self, message, status=404):
        super().__init__(message)
        self.status = status


@dataclass
class Project:
    pages: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)  # on the disk, and in no index
    observations: list = field(default_factory=list)
    handoffs: list = field(default_factory=list)


def session_uuid(text):
    try:
        return str(UUID(text))
    except ValueError:
        return str(uuid5(NAMESPACE_OID, text))


def slot_folder(user):
    if len(user) <= 64 and re.fullmatch(r"[a-z0-9._-]+", user):
        return f"u-{user}"
    return f"uh-{uuid5(NAMESPACE_URL, f'user:{user}').hex}"


def may_have(user, owner):
    return owner in (None, user)


class Wiki:
    def __init__(self):
        self.projects, self.sessions = {DEFAULT: Project()}, {}
        self.current, self.searches_everything = DEFAULT, False  # one for the whole server
        self._clock = count()

    def project(self, scope):
        if scope not in self.projects:
            raise Failure(f"no project '{scope[1]}' in '{scope[0]}'")
        return self.projects[scope]

    def scope_of(self, arguments, *, creates=False):
        workspace, project = arguments.get("workspace"), arguments.get("project")
        if workspace and not project:
            raise Failure("a workspace needs a project", 400)
        scope = (workspace or self.current[0], project) if project else self.current
        if creates:
            self.projects.setdefault(scope, Project())
        self.project(scope)
        return scope

    def write(self, scope, path, body, user=None, title=None):
        page = {"id": str(uuid4()), "path": path, "title": title or body.partition("\n")[0]}
        page |= {"body": body, "user": user, "at": next(self._clock)}
        self.projects.setdefault(scope, Project()).pages[path] = page
        return page

    def newest(self, scope):
        return sorted(self.project(scope).pages.values(), key=lambda page: -page["at"])

    def search(self, scopes, words, limit):
        found = [
            (scope, page)
            for scope in dict.fromkeys(scopes)
            for page in self.newest(scope)
            if words in page["body"]
        ]
        return sorted(found, key=lambda pair: -pair[1]["at"])[:limit]

    def links(self):
        """Each pair of a page and one that it links to, in any project."""
        for scope, project in self.projects.items():
            for page in project.pages.values():
                for workspace, name, path in _LINK.findall(page["body"]):
                    there = (workspace or scope[0], name or scope[1])
                    path = path.removesuffix(".md") + ".md"
                    if target := self.projects.get(there, Project()).pages.get(path):
                        yield (scope, page), (there, target)

    def briefing(self, scope, user):
        project, pages = self.project(scope), self.newest(scope)

        def under(prefix):
            return [summary(page) for page in pages if page["path"].startswith(prefix)]

        return {
            "counts": {"pages_latest": len(pages), "observations": len(project.observations)},
            "activity_7d": {"days": 7},
            "pending_handoff_count": len(self.open_handoffs(scope, user)),
            "rules": under("_rules/"),
            "slots": under("_slots/"),
            "recent_pages": under("")[:10],
        }

    def open_handoffs(self, scope, user):
        mine = [each for each in self.project(scope).handoffs if may_have(user, each["owner"])]
        return [each for each in mine if each["state"] == "open"]

    def hand_off(self, scope, text, owner):
        handoff = {"id": str(uuid4()), "summary": text, "owner": owner, "state": "open"}
        self.projects.setdefault(scope, Project()).handoffs.append(handoff)
        return handoff

    def take_handoff(self, scope, user):
        for handoff in self.open_handoffs(scope, user)[-1:]:
            handoff["state"] = "accepted"
            return handoff
        return None

    def sessions_in(self, scope, user):
        self.project(scope)
        return [
            {"session_id": id, "actor_user": session["owner"]}
            for id, session in self.sessions.items()
            if session["scope"] == scope and may_have(user, session["owner"])
        ]

    def observations(self, scope, user, id):
        found = [each for each in self.sessions_in(scope, user) if id in (None, each["session_id"])]
        if not found:
            raise Failure("no such session")
        rows = self.project(scope).observations
        rows = [row for row in rows if row["session_id"] == found[-1]["session_id"]]
        return {"session": found[-1], "observations": rows, "total": len(rows)}

    def hook_scope(self, query, cwd):
        project = query.get("project") or re.split(r"[/\\]", (cwd or "").rstrip("/\\"))[-1]
        scope = (query.get("workspace") or "default", project)
        scope = DEFAULT if project in ("", "_global") else scope
        self.projects.setdefault(scope, Project())
        self.current = scope
        return scope

    def ingest(self, query, body, user):
        body = body if isinstance(body, dict) else {}
        nested = body.get("properties", {})
        named = body.get("session_id") or body.get("sessionId") or nested.get("sessionID")
        id = session_uuid(named or query.get("session_id") or str(uuid4()))
        scope = self.hook_scope(query, body.get("cwd") or query.get("cwd"))
        self.searches_everything = "default_global" in query
        session = self.sessions.setdefault(id, {"scope": scope, "owner": user})
        if not may_have(user, session["owner"]):
            return
        project, text = self.project(scope), body.get("prompt", "")
        project.observations.append({"session_id": id, "kind": query.get("event"), "body": text})
        project.files["log-2026-12.md"] = project.files.get("log-2026-12.md", "") + text
        if query.get("event") == "session-end" and session["scope"] == scope:
            said = " ".join(row["body"] for row in project.observations if row["session_id"] == id)
            self.write(scope, f"sessions/{id}.md", said, user)
            self.hand_off(scope, said, user)


def summary(page):
    return {"path": page["path"], "title": page["title"], "kind": "note"}


def located(scope, page):
    return {"workspace": scope[0], "project": scope[1]} | summary(page)
