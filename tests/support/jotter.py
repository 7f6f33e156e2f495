"""The kernel of docs/writing-a-profile.md: notes over REST and MCP, with no idea of an owner."""

from typing import Any
from uuid import uuid4

from fastapi import FastAPI, HTTPException
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel


class Draft(BaseModel):
    text: str
    author: str = ""
    id: str | None = None  # replaces that note


def create_app():
    notes: dict[str, dict[str, Any]] = {}
    tools = MCPServer("jotter", log_level="CRITICAL")

    def store(draft):
        id = draft.id or uuid4().hex
        notes[id] = {"id": id, "text": draft.text, "author": draft.author}
        return notes[id]

    @tools.tool()
    def add_note(text: str, author: str = "") -> dict[str, Any]:
        return store(Draft(text=text, author=author))

    @tools.tool()
    def search_notes(q: str = "") -> dict[str, Any]:
        found = [note for note in notes.values() if q in note["text"]]
        return {"notes": found, "total": len(found)}

    @tools.tool(structured_output=False)
    def summarize() -> str:
        return "The notes say: " + "; ".join(note["text"] for note in notes.values())

    mcp = tools.streamable_http_app()
    app = FastAPI(lifespan=lambda _: tools.session_manager.run())

    @app.get("/count")
    async def count(author: str):
        return {"count": sum(note["author"] == author for note in notes.values())}

    @app.post("/notes")
    async def add(draft: Draft):
        return store(draft)

    @app.get("/notes")
    async def search(q: str = ""):
        return search_notes(q)

    @app.get("/notes/{id}")
    async def read(id: str):
        if id not in notes:
            raise HTTPException(404, "no such note")
        return notes[id]

    @app.delete("/notes/{id}")
    async def delete(id: str):
        return notes.pop((await read(id))["id"])

    @app.get("/export")
    async def export():
        return list(notes.values())

    app.mount("/", mcp)
    return app
