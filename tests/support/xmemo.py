"""A stand-in for XMemo, as its clients describe it. It recalls everything that it has."""

import json
import uuid
from collections import defaultdict
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from starlette.requests import Request
from starlette.responses import JSONResponse

_IN_RESULTS = ("id", "content", "path", "memory_type")


class XMemo:
    def __init__(self):
        self.reset()
        self._mcp = self._tools().streamable_http_app()

    def reset(self):
        self.accounts, self.team, self.reminders = defaultdict(dict), {}, defaultdict(list)
        self.answers_in_prose = False

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http" or scope["path"] == "/mcp":
            return await self._mcp(scope, receive, send)
        request = Request(scope, receive)
        fields = await request.json() if await request.body() else dict(request.query_params)
        path = scope["path"].removeprefix("/api").removeprefix("/v1").split("/")[1:]
        result = self._answer(request.headers["authorization"], [request.method, *path], fields)
        status = 404 if result is None else 200
        response = JSONResponse({"detail": "no such memory"} if result is None else result, status)
        return await response(scope, receive, send)

    def _answer(self, key, call, fields):
        records = self.accounts[key] | self.team
        match call:
            case ["POST", "remember"]:
                return self._remember(key, fields)
            case ["POST", "recall", "context"]:
                return self._context(key)
            case ["POST", "projects", id, "context"]:
                pack = {"recent_memories": self._found(key), "durable_context": self._context(key)}
                return pack | {"project_scope": {"project_id": id}, "summary": self._prose(key)}
            case ["GET", "memories", "search"]:
                return {"results": self._found(key), "total": len(records)}
            case ["GET", "memories", "export"] | ["GET", "timeline"]:
                return self._found(key)
            case ["POST", "reminders"]:
                self.reminders[key].append({"id": str(uuid.uuid4()), "content": fields["content"]})
                return {"reminder": self.reminders[key][-1]}
            case ["GET", "reminders"]:
                return {"reminders": self.reminders[key]}
            case [method, "memories", id, *rest]:
                record = records.get(id.lower())
                return record and self._on_record([method, *rest], record, fields)
        return {"id": str(uuid.uuid4()), "status": "ok"}

    def _remember(self, key, fields):
        id = str(uuid.uuid4())
        (self.team if fields.get("team_id") else self.accounts[key])[id] = fields | {"id": id}
        return {"id": id, "status": "created"}

    def _on_record(self, call, record, fields):
        if call == ["PATCH"]:
            kept = record.get("metadata", {}) if fields.get("merge_metadata", True) else {}
            record |= fields | {"metadata": kept | fields.get("metadata", {})}
        return {"memory": record} if call == ["GET", "explain"] else record

    def _found(self, key):
        records = (self.accounts[key] | self.team).values()
        return [{name: each.get(name) for name in _IN_RESULTS} | {"score": 1} for each in records]

    def _prose(self, key):
        return "\n".join(f"[{each['path']}] {each['content']}" for each in self._found(key))

    def _context(self, key):
        items = self._found(key)
        return {
            "items": items,
            "context_text": self._prose(key),
            "budget": {"used_items": len(items), "max_tokens": 900},
            "coverage": {"previews": [each["content"] for each in items]},
            "agent_boundary": "self",
        }

    def _tools(self):
        server = MCPServer("xmemo", log_level="CRITICAL")

        def key_of(context):
            return context.request_context.request.headers["authorization"]

        @server.tool(structured_output=False)
        def remember(content: str, path: str, context: Context) -> str:
            saved = self._remember(key_of(context), {"content": content, "path": path})
            return f"Saved as {saved['id']}"

        @server.tool()
        def recall_context(query: str, context: Context) -> dict[str, Any]:
            return self._context(key_of(context))

        @server.tool(structured_output=False)
        def recall(query: str, context: Context) -> str:
            key = key_of(context)
            return self._prose(key) if self.answers_in_prose else json.dumps(self._found(key))

        @server.tool(structured_output=False)
        def read_memory(memory_id: str, context: Context) -> str:
            return self.accounts[key_of(context)][memory_id]["content"]

        @server.tool()
        def open_ledger() -> str:
            return "a page"

        return server
