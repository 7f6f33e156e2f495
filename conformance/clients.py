"""The official clients, unchanged, behind one way of calling them."""

import asyncio
import atexit
import inspect
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx
from tencentdb_agent_memory import TDAMError, v2, v3

MEMORY_CLIENTS = {
    "v3": v3.MemoryClient,
    "v3 async": v3.AsyncMemoryClient,
    "v2": v2.MemoryClient,
    "v2 async": v2.AsyncMemoryClient,
}
METADATA_CLIENTS = {"meta": v3.MetadataClient, "meta async": v3.AsyncMetadataClient}
CLIENTS = MEMORY_CLIENTS | METADATA_CLIENTS
SCOPE = ("team_id", "agent_id", "user_id", "task_id")

_runner = asyncio.Runner()
atexit.register(_runner.close)


@dataclass(frozen=True)
class Outcome:
    code: int  # 0 is success
    message: str = ""
    data: Any = None

    @property
    def refused(self) -> bool:
        """A bad token or a broken gateway also makes a call fail, but proves nothing."""
        return self.code in (400, 403, 404)

    def require(self) -> Any:
        if self.code:
            raise RuntimeError(f"a call that the run depends on failed: {self.code} {self.message}")
        return self.data

    def __str__(self) -> str:
        return f"{self.code} {self.message.partition(':')[0][:40]}" if self.code else "ok"


@dataclass(frozen=True)
class Access:
    """All that a client is configured with. The gateway changes only the first two."""

    endpoint: str
    api_key: str
    service_id: str
    user_key: str | None = None

    def memory(self, method: str, client: str = "v3", **arguments: Any) -> Outcome:
        target = _connect(client, self)
        if client.startswith("v3"):
            target = target.with_isolation(**{key: arguments.pop(key, None) for key in SCOPE})
        return _call(getattr(target, method), **arguments)

    def meta(self, method: str, *arguments: Any, client: str = "meta", **named: Any) -> Outcome:
        return _call(getattr(_connect(client, self), method), *arguments, **named)

    def post(self, path: str, **body: Any) -> Outcome:
        """For the routes that the clients have no method for."""
        headers = {"authorization": f"Bearer {self.api_key}", "x-tdai-service-id": self.service_id}
        response = httpx.post(self.endpoint + path, json=body, headers=headers, timeout=30)
        return _failure(response) if response.is_error else Outcome(0, data=response.json())


def parameters(client: str, method: str) -> set[str]:
    """Empty if the client lacks the method."""
    function = getattr(CLIENTS[client], method, None)
    return {*inspect.signature(function).parameters, *SCOPE} - {"self"} if function else set()


@cache
def _connect(client: str, access: Access) -> Any:
    options = {} if client.startswith("v2") else {"user_key": access.user_key}
    if client.startswith("v3"):
        options |= dict.fromkeys(("team_id", "agent_id", "user_id"), "set for each call")
    return CLIENTS[client](access.endpoint, access.api_key, access.service_id, **options)


def _call(method: Any, *arguments: Any, **named: Any) -> Outcome:
    try:
        data = method(*arguments, **named)
        if inspect.iscoroutine(data):
            data = _runner.run(data)
    except TDAMError as error:
        return Outcome(error.code, error.message)
    except httpx.HTTPStatusError as error:  # the v2 client's way
        return _failure(error.response)
    data.pop("trace_id", None)
    return Outcome(0, data=data)


def _failure(response: httpx.Response) -> Outcome:
    return Outcome(response.status_code, response.json().get("message", response.text))
