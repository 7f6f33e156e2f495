"""Shows that each proxy does the job that is claimed for it, before its cost is compared."""

import json
from collections.abc import Callable

import httpx

from bench import workload
from bench.failure import Failure
from bench.issuer import Issuer
from bench.kernel import LAST_WRITE_PATH
from bench.servers import Server, http
from bench.workload import ADD_PATH, EVENTS_PATH, MCP_PATH, OWNER, QUERY_PATH, STRANGER, TENANT

_SECRET = "ghp_" + "q7Xw2LmZ9vKc4TbN8rYd1HsF6pGj3UaE5oVi"


class Inspector:
    """Each duty is a method that says whether a proxy did it, for a read by `path` or a write."""

    def __init__(self, kernel: Server, issuer: Issuer) -> None:
        self._kernel, self._page = kernel, workload.page(workload.BASE_KB)
        self._owner, self._stranger = issuer.token(OWNER), issuer.token(STRANGER)
        self._forged = Issuer().token(OWNER)
        self.relaying = [self.answers_the_owner]
        self.signing_in = [*self.relaying, self.refuses_a_forged_token]
        self.isolating = [
            *self.signing_in,
            self.refuses_a_stranger,
            self.pins_the_owner,
            self.strips_a_foreign_item,
            self.audits_the_items,
            self.guards_a_write,
        ]
        self.whole_job = [*self.isolating, self.redacts_a_write]

    def require(
        self, duties: list[Callable[[Server, str], bool]], proxy: Server, path: str = QUERY_PATH
    ) -> None:
        for duty in duties:
            name = duty.__name__.replace("_", " ")
            if not duty(proxy, path):
                raise Failure(f"{proxy.name} fails the check '{name}' at {path}")
            if duty not in self.relaying and duty(self._kernel, path):
                raise Failure(f"the check '{name}' at {path} passes without any proxy")

    def answers_the_owner(self, proxy: Server, path: str) -> bool:
        return self._read(proxy, path, self._owner) == self._page

    def refuses_a_forged_token(self, proxy: Server, path: str) -> bool:
        return _ask(proxy, path, self._forged, workload.query()).status_code in (401, 403)

    def refuses_a_stranger(self, proxy: Server, path: str) -> bool:
        response = _ask(proxy, path, self._stranger, workload.query())
        is_refused_call = (
            path == MCP_PATH and response.json().get("error", {}).get("code") == -32003
        )
        return response.status_code == 403 or is_refused_call

    def pins_the_owner(self, proxy: Server, path: str) -> bool:
        return self._read(proxy, path, self._owner, user_id=STRANGER) == self._page

    def strips_a_foreign_item(self, proxy: Server, path: str) -> bool:
        return self._read(proxy, path, self._owner, session_id=workload.LEAKY_SESSION) == self._page

    def audits_the_items(self, proxy: Server, path: str) -> bool:
        if not proxy.audit:
            return False
        proxy.take_audit_lines()
        self.strips_a_foreign_item(proxy, path)
        stripped = workload.message(len(self._page), "")
        # A stream's record names only what was withheld.
        items = [stripped] if path == EVENTS_PATH else [stripped, *self._page]
        return all(item["id"] in proxy.audit.read_text() for item in items)

    def guards_a_write(self, proxy: Server, _path: str) -> bool:
        self._write(proxy, self._owner, "The owner's.")
        stored = self._write(proxy, self._stranger, "A stranger's.")
        return stored == (OWNER, "The owner's.")

    def redacts_a_write(self, proxy: Server, _path: str) -> bool:
        _, text = self._write(proxy, self._owner, f"Push it with {_SECRET} today.")
        return text.startswith("Push it with") and _SECRET not in text

    def _read(self, proxy: Server, path: str, token: str, **changes: str) -> list[dict] | None:
        response = _ask(proxy, path, token, workload.query() | changes)
        if response.status_code != 200:
            return None
        if path == EVENTS_PATH:
            events = response.text.split("data: ")[1:]
            return [json.loads(event).get("message") for event in events]
        reply = response.json()
        if "result" in reply:
            reply = json.loads(reply["result"]["content"][0]["text"])
        return reply.get("data", {}).get("messages")

    def _write(self, proxy: Server, token: str, text: str) -> tuple[str, str]:
        """The user and the text of the last write that reached the kernel."""
        changes = {"user_id": STRANGER, "messages": [{"role": "user", "content": text}]}
        _ask(proxy, ADD_PATH, token, workload.addition() | changes)
        stored = http.get(self._kernel.url + LAST_WRITE_PATH).json()
        return stored.get("user_id"), stored.get("messages", [{}])[0].get("content", "")


def _ask(server: Server, path: str, token: str, body: dict) -> httpx.Response:
    headers = {"authorization": f"Bearer {token}", "x-tdai-service-id": TENANT}
    try:
        sent = workload.tool_call(body) if path == MCP_PATH else body
        return http.post(server.url + path, json=sent, headers=headers)
    except httpx.TransportError as error:
        raise Failure(f"{server.name} did not answer: {error!r}") from None
