"""The stand-in's MCP tools. Like the real ones, they ignore arguments that they do not know."""

from uuid import uuid4

from tests.support.ai_memory.wiki import GLOBAL, Failure, may_have, slot_folder


def _hit(page):
    shown = {key: page[key] for key in ("id", "path", "title")}
    return shown | {"snippet": page["body"], "rank": -page["at"]}


class Tools:
    def __init__(self, wiki, user, arguments):
        self.wiki, self.user, self.given = wiki, user, arguments
        self.limit = min(arguments.get("limit") or 10, 100)

    @property
    def scope(self):
        return self.wiki.scope_of(self.given)

    @property
    def project(self):
        return self.wiki.project(self.scope)

    def query(self):
        wiki, given, words = self.wiki, self.given, self.given["query"]
        scopes = [(each["workspace"], each["project"]) for each in given.get("scopes", ())]
        if scopes and given.get("project"):
            raise Failure("give scopes or a project")
        is_unscoped = not (scopes or given.get("project"))
        if given.get("global") or (is_unscoped and wiki.searches_everything):
            found = wiki.search(wiki.projects, words, self.limit)
            named = [{"project_name": scope[1]} | _hit(page) for scope, page in found]
            return {"hits": [], "global_hits": named}
        result = {}
        if not scopes and GLOBAL in wiki.projects:  # as from 2.5, with or without a project
            result["global_scope_hits"] = [_hit(p) for _, p in wiki.search([GLOBAL], words, 10)]
        scopes = scopes or [self.scope]
        result["hits"] = [_hit(page) for _, page in wiki.search(scopes, words, self.limit)]
        rows = [row for scope in scopes for row in wiki.project(scope).observations]
        if not result["hits"] and (raw := [row for row in rows if words in row["body"]]):
            result["raw_hits"] = raw
        return result

    def recent(self):
        return {"hits": list(map(_hit, self.wiki.newest(self.scope)[: self.limit]))}

    def read_page(self):
        path = self.given.get("path")
        if path is None:
            found = self.wiki.search([self.scope], self.given["query"], 1)
            path = found[0][1]["path"] if found else ""
        disk = self.project.files | {key: page["body"] for key, page in self.project.pages.items()}
        for name, body in disk.items():
            if name.lower() == path.lower():  # as on macOS
                return {"path": path, "title": None, "body": body, "frontmatter": None}
        raise Failure(f"no page {path} in {'/'.join(self.scope)}")

    def read_session_observations(self):
        return self.wiki.observations(self.scope, self.user, self.given.get("session_id"))

    def status(self):
        return {"counts": self.briefing()["counts"]}

    def briefing(self):
        return self.wiki.briefing(self.scope, self.user)

    def explore(self):
        return {"prose": self._digest(), "gap": {"hours": 1}, "briefing": self.briefing()}

    def write_page(self):
        given, path = self.given, self.given["path"]
        if self.user and path.startswith("_slots/"):
            own = f"_slots/{slot_folder(self.user)}/"
            if path.count("/") == 1:
                path = own + path.removeprefix("_slots/")
            elif not path.startswith(own):
                raise Failure("not your slot")
        is_global = given.get("scope") == "global"
        scope = GLOBAL if is_global else self.wiki.scope_of(given, creates=True)
        page = self.wiki.write(scope, path, given["body"], self.user, given.get("title"))
        return {"page_id": page["id"], "path": path, "checkpoint": None}

    def delete_page(self):
        self.project.pages.pop(self.given["path"], None)  # anyone's slot too
        return {"path": self.given["path"], "deleted": True}

    def feedback(self):
        return {"recorded": True, "path": self.read_page()["path"]}

    def handoff_begin(self):
        scope, owner = self.wiki.scope_of(self.given, creates=True), self.user
        owner = None if self.given.get("shared") else owner
        return {"handoff_id": self.wiki.hand_off(scope, self.given["summary"], owner)["id"]}

    def handoff_accept(self):
        return {"handoff": self.wiki.take_handoff(self.scope, self.user)}

    def handoff_cancel(self):
        for each in self.project.handoffs:
            if each["id"] == self.given["handoff_id"] and may_have(self.user, each["owner"]):
                each["state"] = "expired"
                return {"handoff_id": each["id"], "cancelled": True, "state": "expired"}
        raise Failure("no such handoff")

    def consolidate(self):
        if (session := self.wiki.sessions.get(id := self.given["session_id"])) is None:
            raise Failure("no such session")
        page = self.wiki.write(session["scope"], f"sessions/{id}.md", "consolidated", self.user)
        return {"path": page["path"]}

    def auto_improve(self):
        id = str(uuid4())
        self.project.files[f"_pending/auto-improve/{id}.md"] = self._digest()
        return {"summary": self._digest(), "proposals": [{"id": id, "status": "pending"}]}

    def lint(self):
        self.wiki.write(self.scope, "_lint/report.md", self._digest())
        return {"findings": [self._digest()]}

    def forget_sweep(self):
        return {"evicted": len(self.project.pages)}

    def install_self_routing(self):
        return {"markered_block": "Use the memory."}

    def _digest(self):
        """What a model would make of the whole project."""
        return " ".join(page["body"] for page in self.project.pages.values())


NAMES = [name for name, each in vars(Tools).items() if callable(each) and name[0] != "_"]
_ARGUMENTS = ("workspace", "project", "path", "query", "global", "scope", "any_owner")
LISTED = [
    {
        "name": f"memory_{name}",
        "inputSchema": {"type": "object", "properties": {key: {} for key in _ARGUMENTS}},
    }
    for name in NAMES
]
