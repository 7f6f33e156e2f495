"""A stand-in for the ai-memory server, over HTTP. Put a `Tap` before it to see what it receives."""

import json
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from tests.support.ai_memory.tools import LISTED, Tools
from tests.support.ai_memory.wiki import Failure, Wiki, located, may_have, summary

ROOT_TOKEN, PROXY_TOKEN = "the-servers-root", "the-servers-proxy"


class AiMemory:
    def __init__(self, root_token=ROOT_TOKEN):
        self.wiki, self._root_token = Wiki(), root_token

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            request = Request(scope, receive)
            raw = await request.body()
            await self._answer(request, json.loads(raw) if raw else None)(scope, receive, send)

    def _answer(self, request, body):
        token, user = request.headers.get("authorization", "").removeprefix("Bearer "), None
        if token == PROXY_TOKEN:
            user = request.headers.get("x-memory-actor-user")
            if not user or "," in user:
                return PlainTextResponse("name one user", 400)
        elif token != self._root_token:
            return PlainTextResponse("who?", 401)
        query, wiki = request.query_params, self.wiki
        match request.method, request.scope["path"].split("/")[1:]:
            case "POST", ["hook"]:
                wiki.ingest(query, body, user)
                return PlainTextResponse("queued", 202)
            case "POST", ["hook", "batch"]:
                for item in body:
                    pairs = parse_qsl(item["url"].partition("?")[2])
                    is_parsed = len(pairs) == len(dict(pairs)) and "event" in dict(pairs)
                    wiki.ingest(dict(pairs) if is_parsed else {}, item.get("body"), user)
                return JSONResponse({"accepted": len(body)})
            case "GET", ["handoff"]:
                scope = wiki.hook_scope(query, query.get("cwd"))
                lines = [(wiki.take_handoff(scope, user) or {}).get("summary", "")]
                lines += [page["title"] for page in wiki.newest(scope) if query.get("briefing")]
                return PlainTextResponse("\n".join(lines))
            case "POST", ["mcp"]:
                return self._rpc(body, user, request.headers.get("mcp-protocol-version", ""))
            case _, ["api", "v1", *rest]:
                try:
                    return JSONResponse(self._api(rest, query, body, user))
                except Failure as failure:
                    return JSONResponse({"error": str(failure)}, failure.status)
        return Response(status_code=404)

    def _rpc(self, message, user, revision):
        if revision >= "2026":  # it knows only the revisions with a handshake
            return PlainTextResponse("unknown revision", 400)
        if "id" not in message:
            return Response(status_code=202)
        params, member = message.get("params", {}), {"result": {}}
        if message["method"] == "initialize":
            member["result"] = {
                "protocolVersion": params["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "ai-memory", "version": "1.31.0"},
            }
        elif message["method"] == "tools/list":
            member["result"] = {"tools": LISTED}
        elif message["method"] == "tools/call":
            tools = Tools(self.wiki, user, params.get("arguments", {}))
            try:
                value = getattr(tools, params["name"].removeprefix("memory_"))()
                member["result"] = {"content": [{"type": "text", "text": json.dumps(value)}]}
            except Failure as failure:
                member = {"error": {"code": -32603, "message": str(failure)}}
        return JSONResponse({"jsonrpc": "2.0", "id": message["id"]} | member)

    def _api(self, path, query, body, user):
        wiki = self.wiki
        match path:
            case ["projects"]:
                return [
                    {"workspace_name": workspace, "project_name": name, "last_updated": None}
                    | {"page_count": len(project.pages)}
                    for (workspace, name), project in wiki.projects.items()
                ]
            case ["workspaces"]:
                return [{"workspace_name": name} for name in {each[0] for each in wiki.projects}]
            case ["graph"]:
                return {"edges": [[located(*a), located(*b)] for a, b in wiki.links()]}
            case ["search"]:
                given = body or query
                scopes = [(each["workspace"], each["project"]) for each in given.get("scopes", ())]
                texts = ",".join(query.getlist("scope")).split(",")
                scopes += [tuple(text.split("/")) for text in texts if text]
                scopes += [wiki.scope_of(given)] if given.get("project") else []
                if len(scopes) > 25:
                    raise Failure("too many scopes", 400)
                found = wiki.search(
                    scopes or wiki.projects, given["q"], int(given.get("limit", 10))
                )
                return [located(s, p) | {"snippet": p["body"], "rank": -p["at"]} for s, p in found]
            case ["workspaces", workspace, "projects", project, *rest]:
                return self._in_project((workspace, project), rest, query, user)
        raise Failure("no such route")

    def _in_project(self, scope, path, query, user):
        wiki = self.wiki
        project = wiki.project(scope)
        match path:
            case ["pages"]:
                return list(map(summary, wiki.newest(scope)))
            case ["recent"]:
                return list(map(summary, wiki.newest(scope)[: int(query.get("limit", 10))]))
            case ["pages", *parts] if page := project.pages.get("/".join(parts)):
                return located(scope, page) | {
                    "body_markdown": page["body"],
                    "frontmatter": {"last_modified_by": {"username": page["user"]}},
                    "links": [located(*b) for a, b in wiki.links() if a[1] is page],
                    "backlinks": [located(*a) for a, b in wiki.links() if b[1] is page],
                }
            case ["briefing"]:
                return wiki.briefing(scope, user)
            case ["overview"]:
                handoffs = [{"project": scope[1]} | h for h in wiki.open_handoffs(scope, user)]
                orphans = [located(scope, page) for page in wiki.newest(scope)]
                return {
                    "handoff": handoffs[-1] if handoffs else None,
                    "briefing": wiki.briefing(scope, user),
                    "health": {"stale_pages": [], "duplicate_pages": [], "orphan_pages": orphans},
                }
            case ["handoffs"]:
                return {"handoffs": [h for h in project.handoffs if may_have(user, h["owner"])]}
            case ["sessions"]:
                return {"sessions": wiki.sessions_in(scope, user)}
            case ["sessions", id, "observations"]:
                return wiki.observations(scope, user, id)
        raise Failure("no such page")
