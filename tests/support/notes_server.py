"""An MCP server made with the official SDK, which believes whatever user it is given."""

import asyncio
import threading
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel, Field
from starlette.requests import Request

from tests.support.servers import Seen

PROFILE = """
format = 1

[[route]]
match = ["POST /mcp", "GET /mcp", "DELETE /mcp"]
mcp = true
action = "read"

[common.own]
pin."body.user" = "actor.user"

[[route]]
match = ["TOOL add_note"]
use = ["own"]
action = "write"
accept = ["body.text"]
filter = [{ items = "body.notes[]", match = { user = "actor.user" }, id = "id" }]

[[route]]
match = ["TOOL list_notes"]
use = ["own"]
action = "read"
cache = true
[[route.filter]]
items = "body.notes[]"
match = { user = "actor.user" }
id = "id"
total = "body.total"

[[route]]
match = ["TOOL summarize", "TOOL slowly"]
use = ["own"]
action = "read"
opaque = true

[[closed]]
match = ["TOOL wipe"]
reason = "it deletes everybody's notes"
"""

User = Annotated[str, Field(json_schema_extra={"x-mcp-header": "User"})]


class Notes(BaseModel):
    notes: list[dict[str, Any]]
    total: int
    latest: str  # made from everybody's notes


class NotesServer:
    """Records what it is sent. Its lists ignore the user, as some real servers' do."""

    def __init__(self):
        self.url = None
        self.reset()
        self._app = self._server().streamable_http_app()

    def reset(self):
        self.notes, self.seen, self.go_on = [], [], threading.Event()

    def calls(self):
        posted = (each for each in self.seen if each.method == "POST")
        return [each for each in posted if each.body.get("method") == "tools/call"]

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        body = await Request(scope, receive).body()
        headers = [(name.decode(), value.decode()) for name, value in scope["headers"]]
        self.seen.append(Seen(scope["method"], scope["path"], "", headers, body))
        unread = [{"type": "http.request", "body": body}]

        async def again():
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)

    def _everything(self):
        latest = self.notes[-1]["text"] if self.notes else ""
        return Notes(notes=self.notes, total=len(self.notes), latest=latest)

    def _server(self):
        server = MCPServer("notes", log_level="CRITICAL")

        @server.tool()
        def add_note(user: User, text: str, as_admin: bool = False) -> Notes:
            self.notes.append({"id": len(self.notes), "user": user, "text": text})
            return self._everything()

        @server.tool()
        def list_notes(user: User) -> Notes:
            return self._everything()

        @server.tool(structured_output=False)
        def summarize(user: User) -> str:
            return "You said: " + ", ".join(n["text"] for n in self.notes if n["user"] == user)

        @server.tool(structured_output=False)
        async def slowly(user: User, context: Context) -> str:
            await context.report_progress(1, 2, "half way")
            while not self.go_on.is_set():  # noqa: ASYNC110
                await asyncio.sleep(0.005)
            return "the result"

        @server.tool()
        def wipe() -> None:
            self.notes.clear()

        @server.tool()
        def undecided() -> str:
            return str(self.notes)

        @server.resource("notes://all")
        def all_notes() -> str:
            return str(self.notes)

        @server.prompt()
        def greeting() -> str:
            return "Hello"

        return server
