"""Sends a tester's attempt, over HTTP or MCP, to the gateway or straight to the kernel."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import httpx

from memwarden.cli.verify.requests import Attempt, endpoint_of
from memwarden.directory.verification import CannotVerify, Tester
from memwarden.profiles.request import to_outbound
from memwarden.profiles.route import Profile, Route
from memwarden.profiles.terms import TOOL
from memwarden.refusal import Reason
from memwarden.wire import sse
from memwarden.wire.fields import dig
from memwarden.wire.http import Outbound
from memwarden.wire.jsonrpc import CAPABILITIES_KEY, REVISIONS, VERSION_KEY, Json, Rpc

_SESSION = "mcp-session-id"
_STREAM_SECONDS = 2  # some never end
_RETRIES, _LONGEST_PAUSE = 10, 10
# A tester who is refused for one of these has learnt nothing about any route.
_NOT_ABOUT_THE_ROUTE = {
    each.name
    for each in (
        *(Reason.NO_CREDENTIAL, Reason.BAD_CREDENTIAL, Reason.WRONG_TENANT, Reason.SUSPENDED),
        *(Reason.UPSTREAM_UNREACHABLE, Reason.UPSTREAM_REJECTED_GATEWAY, Reason.UPSTREAM_BUSY),
        *(Reason.UPSTREAM_TIMEOUT, Reason.STATE_UNAVAILABLE, Reason.AUDIT_FAILED),
        Reason.INTERRUPTED,
    )
}

Access = Callable[[Tester], tuple[str, dict[str, str]]]  # a base URL, and the credentials


@dataclass(frozen=True, slots=True)
class Answer:
    ok: bool
    status: int
    reason: str | None  # of a refusal by the gateway
    text: str  # all that came, headers included
    body: Any
    was_cached: bool = False

    @property
    def may_have_reached_kernel(self) -> bool:
        """The gateway also refuses replies, by when the kernel has acted."""
        reason = Reason.__members__.get(self.reason or "")
        return not self.reason or self.status >= 500 or bool(reason and reason.status >= 500)

    @property
    def is_server_error(self) -> bool:
        if self.reason:
            return self.reason in (Reason.LOOKUP_FAILED.name, Reason.INTERNAL_ERROR.name)
        return self.status >= 500

    @property
    def summary(self) -> str:
        """Never the body, which may hold real people's data."""
        if self.reason:
            return f"the gateway answered {self.reason}"
        return f"the kernel answered {self.status if self.status != 200 else 'with an error'}"


@dataclass(frozen=True, slots=True)
class _Reply:
    status: int
    headers: httpx.Headers
    content: bytes

    @property
    def documents(self) -> list[Any]:
        parts = [self.content]
        if self.headers.get("content-type", "").startswith(sse.MEDIA_TYPE):
            events = sse.EventReader(len(self.content) + 1).feed(self.content)
            parts = [event.data for event in events if event.data]
        return [_parsed(part) for part in parts] or [None]

    @property
    def text(self) -> str:
        return f"{list(self.headers.values())} {self.content.decode(errors='replace')}"


class Connection:
    def __init__(self, http: httpx.Client, profile: Profile, access: Access) -> None:
        self._http, self._profile, self._access = http, profile, access
        # The routes of writes that the kernel may have carried out, with no reply to say what came.
        self.unconfirmed: list[Route] = []
        self._sessions: dict[tuple[str, str], tuple[Tester, Outbound, str, dict[str, str]]] = {}

    def send(self, tester: Tester, attempt: Attempt) -> Answer:
        route = attempt.route
        if is_write := not route.action.changes_nothing:
            self.unconfirmed.append(route)
        answer = (self._request if route.pattern.is_http else self._call)(tester, attempt)
        if is_write and not (answer.reason and answer.may_have_reached_kernel):
            self.unconfirmed.pop()
        if answer.reason in _NOT_ABOUT_THE_ROUTE:
            raise CannotVerify(f"{answer.summary} to the {tester.role}")
        return answer

    def _request(self, tester: Tester, attempt: Attempt) -> Answer:
        route, message, envelope = attempt.route, attempt.message, self._profile.document.envelope
        if route.pattern.method in ("POST", "PUT", "PATCH"):
            message = {"body": {}} | message
        reply = self.exchange(
            tester, to_outbound(route, message), is_stream=bool(route.rule.stream)
        )
        body, code = reply.documents[-1], envelope.code
        ok = 200 <= reply.status < 300 and (
            code is None or route.rule.opaque or code.get({"body": body}) == envelope.success
        )
        reason, cache = map(reply.headers.get, ("x-memwarden-reason", "x-memwarden-cache"))
        return Answer(ok, reply.status, reason, reply.text, body, cache == "hit")

    def exchange(self, tester: Tester, outbound: Outbound, *, is_stream: bool = False) -> _Reply:
        for _ in range(_RETRIES):
            reply = self._once(tester, outbound, is_stream)
            if reply.status != 429:
                return reply
            pause = reply.headers.get("retry-after", "")
            time.sleep(min(int(pause), _LONGEST_PAUSE) if pause.isdecimal() else 1)
        raise CannotVerify(f"{self._access(tester)[0]} keeps answering 429, which proves nothing")

    def close(self) -> None:
        for tester, endpoint, _, session in self._sessions.values():
            if session:
                headers = [*endpoint.headers, *session.items()]
                with suppress(CannotVerify):
                    self._once(tester, Outbound("DELETE", endpoint.target, headers, None), False)
        self._sessions.clear()

    def _once(self, tester: Tester, outbound: Outbound, is_stream: bool) -> _Reply:
        url, credentials = self._access(tester)
        timeout = httpx.Timeout(self._http.timeout.read, read=_STREAM_SECONDS)
        content, stop_at = bytearray(), time.monotonic() + _STREAM_SECONDS
        try:
            with self._http.stream(
                outbound.method,
                url + outbound.target,
                headers=dict(outbound.headers) | credentials,
                content=outbound.body,
                timeout=timeout if is_stream and outbound.method == "GET" else self._http.timeout,
            ) as response:
                with suppress(*[httpx.ReadTimeout] * is_stream):
                    for chunk in response.iter_bytes():
                        content += chunk
                        if is_stream and outbound.method == "GET" and time.monotonic() > stop_at:
                            break
                return _Reply(response.status_code, response.headers, bytes(content))
        except httpx.HTTPError as error:
            raise CannotVerify(f"{url} did not answer: {error or 'it timed out'}") from None

    def _call(self, tester: Tester, attempt: Attempt) -> Answer:
        route, pattern = attempt.route, attempt.route.pattern
        around = {key: value for key, value in attempt.message.items() if key != "body"}
        endpoint = to_outbound(route, around, endpoint_of(self._profile.table, route))
        key = (tester.username, f"{endpoint.target} {endpoint.headers}")
        if key not in self._sessions:
            self._sessions[key] = (tester, endpoint, *self._initialize(tester, endpoint))
        *_, revision, session = self._sessions[key]
        method, params = pattern.segments[0], attempt.message.get("body", {})
        if pattern.method == TOOL:
            method, params = "tools/call", {"name": method, "arguments": params}
        if revision == REVISIONS[-1]:
            params = params | {"_meta": {VERSION_KEY: revision, CAPABILITIES_KEY: {}}}
        reply = self._post(tester, endpoint, Rpc(method, 1, params, revision), session)
        result = dig(reply.documents[-1], ("result",))
        reason = dig(reply.documents[-1], ("error", "data", "reason"))
        return Answer(
            isinstance(result, dict) and not result.get("isError"),
            reply.status,
            reason if isinstance(reason, str) else reply.headers.get("x-memwarden-reason"),
            reply.text,
            _payload(route, result) if isinstance(result, dict) else None,
            reply.headers.get("x-memwarden-cache") == "hit",
        )

    def _initialize(self, tester: Tester, endpoint: Outbound) -> tuple[str, dict[str, str]]:
        """The revision and the session. A server that knows no handshake speaks the newest."""
        client = {"name": "memwarden", "version": version("memwarden")}
        greeting = {"protocolVersion": REVISIONS[-2], "capabilities": {}, "clientInfo": client}
        reply = self._post(tester, endpoint, Rpc("initialize", 0, greeting, None), {})
        revision = dig(reply.documents[-1], ("result", "protocolVersion"))
        if not isinstance(revision, str):
            return REVISIONS[-1], {}
        session = {_SESSION: reply.headers[_SESSION]} if _SESSION in reply.headers else {}
        self._post(tester, endpoint, Rpc("notifications/initialized", None, {}, revision), session)
        return revision, session

    def _post(
        self, tester: Tester, endpoint: Outbound, rpc: Rpc, session: dict[str, str]
    ) -> _Reply:
        headers = [
            *endpoint.headers,
            ("content-type", "application/json"),
            ("accept", f"application/json, {sse.MEDIA_TYPE}"),
            *session.items(),
            *rpc.headers(),
        ]
        body = json.dumps(rpc.message()).encode()
        return self.exchange(tester, Outbound("POST", endpoint.target, headers, body))


def _payload(route: Route, result: Json) -> Any:
    if route.pattern.method != TOOL:
        return result
    texts = [each.get("text") for each in result.get("content", ()) if isinstance(each, dict)]
    parsed = _parsed(texts[0]) if texts and isinstance(texts[0], str) else None
    return result.get("structuredContent") if parsed is None else parsed


def _parsed(text: bytes | str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
