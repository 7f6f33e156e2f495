"""A coding agent: its hooks, shaped as ai-memory's scripts send them, and its MCP client."""

import json
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from tests.support.gateway import Gateway
from tests.support.mcp_client import LEGACY, call_tool, message


class Refused(Exception):
    """With the gateway's reason, or else the server's words."""


@dataclass(frozen=True)
class Agent:
    gateway: Gateway
    headers: dict
    era: str | None = None  # set to call tools through the official SDK

    def with_headers(self, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return replace(self, headers=self.headers | named)

    def within(self, channel):
        return self.with_headers(x_memory_channel=channel)

    def request(self, method, path, **options):
        url = self.gateway.url + path
        return self.gateway.http.request(method, url, headers=self.headers, **options)

    def event(self, event, cwd="/src/api", session="s1", prompt="", **marker):
        """As an item of a batch."""
        query = urlencode({"event": event, "agent": "claude-code", "cwd": cwd} | marker)
        body = {"session_id": session, "cwd": cwd, "hook_event_name": event, "prompt": prompt}
        return {"url": f"{self.gateway.url}/hook?{query}", "body": body}

    def hook(self, *arguments, **named):
        item = self.event(*arguments, **named)
        return self.gateway.http.post(item["url"], json=item["body"], headers=self.headers)

    def work(self, prompt, **where):
        """A whole session, which leaves a page and a handoff."""
        for event, said in (("session-start", ""), ("user-prompt", prompt), ("session-end", "")):
            assert self.hook(event, prompt=said, **where).status_code == 202

    def handoff(self, cwd="/src/api", **marker):
        query = {"agent": "claude-code", "cwd": cwd, "session_id": "next"} | marker
        return self.request("GET", "/handoff", params=query)

    def api(self, path, body=None, /, **query):
        method = "GET" if body is None else "POST"
        response = self.request(method, f"/api/v1/{path}", params=query, json=body)
        if response.status_code != 200:
            raise Refused(response.headers.get("x-memwarden-reason") or response.json()["error"])
        return response.json()

    def at(self, project, path, workspace="default", **query):
        return self.api(f"workspaces/{workspace}/projects/{quote(project)}/{path}", **query)

    def tool(self, name, /, **arguments):
        url, name = f"{self.gateway.url}/mcp", f"memory_{name}"
        if self.era:
            answer = call_tool(url, self.headers, self.era, name, **arguments).model_dump()
        else:
            body, headers = message("tools/call", {"name": name, "arguments": arguments}, LEGACY)
            sent = self.gateway.http.post(url, json=body, headers=self.headers | headers).json()
            answer = sent.get("result") or sent["error"]
        if "content" not in answer:
            raise Refused((answer.get("data") or {}).get("reason") or answer["message"])
        return json.loads(answer["content"][0]["text"])

    def spill(self, secret):
        """Says it by every way of storing text, in one session."""
        session = "9f1c2d3e-1111-4222-8333-abcdefabcdef"
        self.hook("user-prompt", session=session, prompt=secret)
        self.request("POST", "/hook/batch", json=[self.event("stop", "/src/api", session, secret)])
        self.write("plan.md", secret, title=secret, tags=[secret])
        self.tool("feedback", path="plan.md", signal="wrong", reason=secret)
        self.tool("handoff_begin", summary=secret, next_steps=[secret])
        assert self.tool("read_session_observations", session_id=session)["total"] == 2

    def write(self, path, body, project="api", **more):
        return self.tool("write_page", path=path, body=body, project=project, **more)
