"""The gateway's own calls to the kernel."""

import re
from collections.abc import AsyncIterator, Container
from typing import Any, TypeVar

import msgspec

from memwarden.directory.interface import Site
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.http import Outbound

T = TypeVar("T")

USER_KEY_HEADER = "x-tdai-user-key"
PAGE_SIZE = 100
_MAX_PAGES = 1000


class Envelope(msgspec.Struct):
    code: int
    message: str = ""
    data: Any = None

    @property
    def error_name(self) -> str:
        """The rest of the message may quote a request, and is never shown."""
        named = re.match(r"[a-z_]{1,40}(?=:)", self.message)
        return named[0] if named else ""

    def describe_error(self, route: str) -> str:
        return f"the kernel answered {route} with {self.code} {self.error_name}".rstrip()


class _Page(msgspec.Struct):
    items: list[Any]
    total: int


class EnvelopeError(Refusal):
    """An error in the kernel's envelope. Of its message only the leading name is kept."""

    def __init__(self, path: str, key_name: str, envelope: Envelope) -> None:
        self.name, self.kernel_code = envelope.error_name, envelope.code
        detail = envelope.describe_error(path)
        if envelope.code in (401, 403):
            detail += f"; check the tenant's {key_name} and service_id, and the upstream's token"
        super().__init__(Reason.LOOKUP_FAILED, detail)


class Api:
    """`key_name` is the setting to blame if the kernel rejects `key`."""

    def __init__(self, site: Site, key_name: str, key: str | None) -> None:
        self._upstream, self._json_depth = site.upstream, site.limits.json_depth
        self._key_name = key_name
        self._headers = [
            ("content-type", "application/json"),
            ("x-tdai-service-id", site.config.service_id or ""),
            *([(USER_KEY_HEADER, key)] if key else []),
        ]

    async def call(self, path: str, shape: type[T], **fields: object) -> T:
        outbound = Outbound("POST", path, self._headers, strict_json.encode(fields))
        reply = await self._upstream.send(outbound)
        try:
            envelope = msgspec.convert(strict_json.decode(reply.body, self._json_depth), Envelope)
        except ValueError:
            envelope = None
        if envelope and envelope.code != 0:
            raise EnvelopeError(path, self._key_name, envelope)
        if envelope is None or reply.status != 200:
            detail = f"{path} gave HTTP {reply.status} and no envelope; check the upstream's url"
            raise Refusal(Reason.LOOKUP_FAILED, detail)
        return convert(path, envelope.data, shape)

    async def find(
        self, path: str, shape: type[T], absent: Container[int] = (404,), **fields: object
    ) -> T | None:
        """For the routes whose errors have a code and no name."""
        try:
            return await self.call(path, shape, **fields)
        except EnvelopeError as error:
            if error.kernel_code in absent:
                return None
            raise

    async def get(self, entity: str, shape: type[T], entity_id: str) -> T | None:
        """None only if the kernel says, by name, that there is no such thing."""
        path, id_field = f"/v3/meta/{entity}/get", f"{entity}_id"
        try:
            found = await self.call(path, shape, **{id_field: entity_id})
        except EnvelopeError as error:
            if error.name == f"{entity}_not_found":
                return None
            raise
        if getattr(found, id_field) != entity_id:
            raise unreadable_reply(path)
        return found

    async def walk(self, path: str, shape: type[T], **fields: object) -> AsyncIterator[T]:
        """Every item of a paged list."""
        offset = 0
        for _ in range(_MAX_PAGES):
            page = await self.call(path, _Page, **fields, limit=PAGE_SIZE, offset=offset)
            for item in page.items:
                yield convert(path, item, shape)
            offset += len(page.items)
            if not page.items or offset >= page.total:
                return
        raise Refusal(Reason.LOOKUP_FAILED, f"{path} has over {_MAX_PAGES} pages")

    async def all(self, path: str, shape: type[T], **fields: object) -> list[T]:
        return [item async for item in self.walk(path, shape, **fields)]


def unreadable_reply(path: str) -> Refusal:
    return Refusal(Reason.LOOKUP_FAILED, f"the kernel's reply to {path} could not be understood")


def convert(path: str, value: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError):
        raise unreadable_reply(path) from None
