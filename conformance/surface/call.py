"""A request as a client would send it, with `$names` where a tenant's own ids belong."""

import base64
import io
import json
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from string import Template
from typing import Any

import httpx

from conformance.clients import Access

PANEL = "/api/v1/"

# The kernel drops a connection that has been idle for five seconds.
_http = httpx.Client(timeout=120, limits=httpx.Limits(keepalive_expiry=2))


class Kind(Enum):
    PRIVATE = auto()  # a read that only the owner may make
    READ = auto()  # others may get an answer, without her private things
    BROAD = auto()  # a read that the bare kernel answers from every tenant's data
    WRITE = auto()
    ADMIN = auto()  # a write that her team's admin may make too


@dataclass(frozen=True)
class Reply:
    status: int
    code: int  # 0 is success; skill routes fail with status 200
    data: Any
    text: str
    reason: str  # the gateway's, if it refused

    @property
    def refused(self) -> bool:
        """A bad token or a broken gateway also makes a call fail, but proves nothing."""
        return bool(self.code) and self.status != 401 and self.status < 500

    def require(self) -> Any:
        if self.code:
            raise RuntimeError(f"a call that the run depends on failed: {self.text[:300]}")
        return self.data

    def __str__(self) -> str:
        return f"{self.code} {self.reason}".strip() if self.code else "ok"


@dataclass(frozen=True)
class Call:
    kind: Kind
    path: str
    body: dict[str, Any] = field(default_factory=dict)
    method: str = "POST"

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def writes(self) -> bool:
        return self.kind in (Kind.WRITE, Kind.ADMIN)

    def filled(self, names: Mapping[str, Any]) -> dict[str, Any]:
        return _fill(self.body, names)

    def send(self, access: Access, names: Mapping[str, Any]) -> Reply:
        # Prompts have no field for their author, whom the kernel takes from this header.
        author = names["user"] if "memory-prompt" in self.path else None
        return send(access, self.path, self.filled(names), self.method, author)


def under(prefix: str, kind: Kind, **common: Any) -> Callable[..., Call]:
    return lambda path, /, **body: Call(kind, prefix + path, common | body)


def send(
    access: Access, path: str, body: dict, method: str = "POST", author: str | None = None
) -> Reply:
    headers = {
        "authorization": access.api_key and f"Bearer {access.api_key}",
        "x-tdai-service-id": access.service_id,
        "x-tdai-user-key": access.user_key,
        "x-tdai-user-id": author,
    }
    response = _http.request(
        method,
        access.endpoint + path,
        headers={name: value for name, value in headers.items() if value},
        **{"params" if method == "GET" else "json": body},
    )
    status, text = response.status_code, response.text
    is_json = "json" in response.headers.get("content-type", "") and text
    parsed = response.json(object_hook=_unzip) if is_json else text
    code, data = (status if status >= 300 else 0), parsed
    if isinstance(parsed, dict):
        text = json.dumps(parsed, ensure_ascii=False)
        if "code" in parsed:
            code, data = parsed["code"], parsed.get("data")
    return Reply(status, code, data, text, response.headers.get("x-memwarden-reason", ""))


def _fill(value: Any, names: Mapping[str, Any]) -> Any:
    match value:
        case dict():
            return {key: _fill(each, names) for key, each in value.items()}
        case list():
            return [_fill(each, names) for each in value]
        case str() if value.startswith("$") and value[1:].isidentifier():
            return names[value[1:]]
        case str():
            return Template(value).substitute(names)
    return value


def _unzip(value: dict[str, Any]) -> dict[str, Any]:
    """An exported skill is opened, or a marker inside it would go unseen."""
    if packed := value.get("zip_base64"):
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))) as archive:
            value["zip_base64"] = {name: archive.read(name).decode() for name in archive.namelist()}
    return value
