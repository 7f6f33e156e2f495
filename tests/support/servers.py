"""Real servers on loopback, which a test can watch and make misbehave."""

import asyncio
import json
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from memwarden.cli.server import listen, serving

UNWATCHED = "x-set-up-by-the-test"
TAPS = {}  # those that are running, by URL
LOOKUPS = (
    "/v3/meta/agent/get",
    "/v3/meta/asset/get",
    "/v3/meta/team/list",
    "/v3/meta/agent/list",
    "/v3/meta/user-key/",
)


@dataclass
class Seen:
    method: str
    path: str
    query: str
    headers: list
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    def header(self, name):
        return [value for key, value in self.headers if key == name]


def reply(document, status=200, headers=None):
    body = document if isinstance(document, bytes) else json.dumps(document).encode()
    return Response(body, status, headers)


def ok(data):
    return reply({"code": 0, "message": "ok", "request_id": "req-1", "data": data})


class Tap:
    """Records every request, and answers with a script or else with the app behind it."""

    def __init__(self, app=None):
        self.app = app or reply({"error": "no script"}, 404)
        self.url = self.loop = None
        self.reset()

    def reset(self):
        self.seen, self.scripts = [], {}

    def script(self, path, answer):
        """`answer` is a response, or an async function of the exchange that returns one."""
        self.scripts[path] = answer

    def sent(self, path):
        return [each for each in self.seen if each.path == path]

    @property
    def forwarded(self):
        """All but the gateway's own look-ups."""
        return [each for each in self.seen if not each.path.startswith(LOOKUPS)]

    def post_directly(self, path, headers, body):
        """The app's JSON reply, unrecorded. For setting up, at a fifth of a request's cost."""
        scope = {"type": "http", "method": "POST", "path": path, "raw_path": path.encode()}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        answer = Exchange(self.app, scope, None, None).real(body)
        return json.loads(asyncio.run_coroutine_threadsafe(answer, self.loop).result().body)

    async def __call__(self, scope, receive, send):
        self.loop = self.loop or asyncio.get_running_loop()
        if scope["type"] != "http" or UNWATCHED.encode() in dict(scope["headers"]):
            if not isinstance(self.app, Response):
                await self.app(scope, receive, send)
            return
        seen = Seen(
            scope["method"],
            scope["raw_path"].decode(),
            scope["query_string"].decode(),
            [(name.decode(), value.decode()) for name, value in scope["headers"]],
            await Request(scope, receive).body(),
        )
        self.seen.append(seen)
        exchange = Exchange(self.app, scope, receive, seen)
        answer = self.scripts.get(seen.path, Exchange.real)
        response = answer if isinstance(answer, Response) else await answer(exchange)
        await response(scope, receive, send)


@dataclass
class Exchange:
    app: object
    scope: dict
    receive: object
    seen: Seen

    async def real(self, body=None):
        """What the app behind the tap answers, to the request's own body unless given another."""
        events = []

        async def receive():
            raw = self.seen.raw if body is None else json.dumps(body).encode()
            return {"type": "http.request", "body": raw}

        async def send(event):
            events.append(event)

        await self.app(self.scope, receive, send)
        return Response(b"".join(event.get("body", b"") for event in events), events[0]["status"])


def edited(change):
    """A script that lets `change` alter the real reply's envelope in place."""

    async def script(exchange):
        envelope = json.loads((await exchange.real()).body)
        change(envelope)
        return reply(envelope)

    return script


@dataclass
class Gate:
    """A script that holds requests until it is opened: before the app acts, or after."""

    act_first: bool = False
    arrived: int = 0
    abandoned: int = 0
    _open: threading.Event = field(default_factory=threading.Event)

    def open(self):
        self._open.set()

    async def __call__(self, exchange):
        response = await exchange.real() if self.act_first else None
        self.arrived += 1
        hang_up = asyncio.ensure_future(exchange.receive())
        while not (self._open.is_set() or hang_up.done()):
            await asyncio.wait([hang_up], timeout=0.005)
        if not hang_up.cancel():
            self.abandoned += 1
            return reply(b"")
        return response or await exchange.real()


@contextmanager
def tapped(app=None):
    tap = Tap(app)
    with serving(tap, listen("127.0.0.1", 0), interface="asgi3", timeout_keep_alive=75) as tap.url:
        TAPS[tap.url] = tap
        try:
            yield tap
        finally:
            del TAPS[tap.url]


@contextmanager
def raw_server(handle):
    """Calls `handle(connection)` for each TCP connection in turn, and gives the server's URL."""

    def accept():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection:
                handle(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
    thread.join(5)


@contextmanager
def dead_url():
    """A port that this test holds, and on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def is_refused(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) != 0
