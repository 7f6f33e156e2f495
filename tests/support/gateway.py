"""A gateway on a real socket, and ways to call it."""

import asyncio
import json
import socket
from dataclasses import dataclass
from http.client import HTTPResponse
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from tests.support.settings import PROXY_TOKEN, ROOT_TOKEN


class Host:
    """One server for the whole run, into which each test puts its own gateway."""

    def __init__(self):
        self.app = self.loop = self.url = None

    async def __call__(self, scope, receive, send):
        self.loop = asyncio.get_running_loop()
        if scope["type"] != "lifespan":
            await self.app(scope, receive, send)

    def replace(self, app):
        if self.app:
            asyncio.run_coroutine_threadsafe(self.app.close(), self.loop).result()
        self.app = app


def signed_in(user, tenant="acme"):
    return {
        "Authorization": f"Bearer {PROXY_TOKEN}",
        "X-Memory-Actor-User": user,
        "X-Memory-Actor-Tenant": tenant,
    }


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@dataclass
class Gateway:
    http: httpx.Client
    url: str
    audit_file: Path

    def post(self, who, route, body=None, /, headers=None, **options):
        """`who` is a user of the tenant acme, or the headers of any credential."""
        path = route if route.startswith("/") else f"/v3/{route}"
        credential = signed_in(who) if isinstance(who, str) else who
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {name: value.encode() for name, value in (credential | (headers or {})).items()}
        return self.http.post(self.url + path, content=content, headers=headers, **options)

    def call(self, who, route, body):
        """The data of a call that has to succeed."""
        response = self.post(who, route, body)
        assert (response.status_code, response.json()["code"]) == (200, 0), response.text
        return response.json().get("data")

    def admin(self, route, body=None, method="POST", who=None):
        content = None if body is None else json.dumps(body)
        headers = bearer(ROOT_TOKEN) if who is None else who
        return self.http.request(
            method, f"{self.url}/admin/{route}", content=content, headers=headers
        )

    def root(self, route, method="POST", **body):
        """The result of an admin call that has to succeed."""
        response = self.admin(route, body or None, method)
        assert response.status_code == 200, response.text
        return response.json()

    def add_user(self, username, **fields):
        """The headers of their first token."""
        return bearer(self.root("users", username=username, **{"tenant": "acme"} | fields)["token"])

    def whoami(self, headers):
        return self.http.get(f"{self.url}/memwarden/whoami", headers=headers)

    def connect(self):
        address = urlsplit(self.url)
        return socket.create_connection((address.hostname, address.port), timeout=60)

    def raw(self, request):
        """Sends bytes that no HTTP library would."""
        with self.connect() as connection:
            connection.sendall(request)
            return read_response(connection)

    def audit(self):
        return [json.loads(line) for line in self.audit_file.read_text().splitlines()]


def on_the_wire(target, headers, body=b"", method="POST"):
    """A request's bytes. `headers` is a dictionary, or a list in which names may repeat."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    pairs = list(headers.items() if isinstance(headers, dict) else headers)
    names = {name.lower() for name, _ in pairs}
    if not names & {"content-length", "transfer-encoding"}:
        pairs.append(("Content-Length", len(body)))
    if "host" not in names:
        pairs.append(("Host", "gateway"))
    lines = [f"{method} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in pairs), "", ""]
    return "\r\n".join(lines).encode(errors="surrogateescape") + body


def read_response(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return httpx.Response(
            response.status, headers=response.getheaders(), content=response.read()
        )


def refusal(response):
    return response.status_code, response.headers.get("x-memwarden-reason")
