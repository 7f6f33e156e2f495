"""A state and a kernel that a rehearsal can ask, and cannot change."""

from collections.abc import Callable, Collection
from contextlib import ExitStack
from enum import Enum
from typing import NoReturn, TypeVar

from memwarden.config import settings
from memwarden.state.database import Database
from memwarden.upstream import Opened, Upstream
from memwarden.wire.http import Outbound, Reply

T = TypeVar("T")


class Gap(Enum):
    """Why a rehearsal, or a comparison with one, stops short."""

    OWN_ROUTE = "the gateway answers that path itself, so only the caller's identity is judged"
    SHARED_BEARER = "the shared bearer is not judged"
    BODY_UNREAD = "the request was refused before its body was read"
    OTHER_KERNEL = "a fact would have to come from a kernel that only the candidate names"
    NEEDS_KEY = "the kernel tells a fact that is needed only to a key minted for the purpose"
    WOULD_WRITE = "a fact that is needed cannot be had without a write"
    LOOKUP_FAILED = "the kernel, the state or an issuer failed the candidate's look-up"
    FACTS_CHANGED = "a fact that the enforced path did not need may have changed since"
    NOT_REPRODUCED = "the enforced settings too would now answer otherwise, as when a token expires"
    NOT_BY_RULES = "a failure, a quota, a session or an Idempotency-Key settled the request"
    NO_REPLY = "the enforced path has no reply from the kernel for the candidate to filter"
    CACHED = "the reply came from the cache, and what it was made from is not at hand"
    STREAM = "a stream's content is not compared"
    OTHER_REQUEST = "the kernel would be asked otherwise; items are judged on the reply it did give"
    HOOK = "the route's hook is not run again, and might do otherwise under the candidate"
    PROTOCOL = "of MCP's own messages, only the decision and the names of tools are compared"
    TIMEOUT = "the candidate took over shadow.timeout"
    ERROR = "the candidate raised an error; the gateway's log has the place"
    DROPPED = "the backlog was full, or the gateway was stopping"


class Unknowable(Exception):
    """Not a `Refusal`, so that no directory can take it for a "no"."""

    def __init__(self, gap: Gap) -> None:
        super().__init__(gap.value)
        self.gap = gap


class ReadOnlyDatabase(Database):
    def prepare(self) -> NoReturn:
        raise Unknowable(Gap.WOULD_WRITE)

    def writing(self) -> NoReturn:
        raise Unknowable(Gap.WOULD_WRITE)

    async def in_background(self, work: Callable[[], T]) -> NoReturn:
        raise Unknowable(Gap.WOULD_WRITE)


class LookupsOnly(Upstream):
    """A directory writes to a kernel only with an admin key, so none of those is ever sent."""

    def __init__(
        self,
        name: str,
        config: settings.Upstream,
        token: str | None,
        reply_bytes: int,
        *,
        addresses: Collection[str],
        admin_keys: Collection[str],
    ) -> None:
        super().__init__(f"shadow/{name}", config, token, reply_bytes)
        self._is_trusted, self._admin_keys = config.address in addresses, admin_keys

    async def send(self, outbound: Outbound) -> Reply:
        if not self._is_trusted:
            raise Unknowable(Gap.OTHER_KERNEL)
        if any(value in self._admin_keys for _, value in outbound.headers):
            raise Unknowable(Gap.NEEDS_KEY)
        if outbound.method not in ("GET", "POST"):
            raise Unknowable(Gap.WOULD_WRITE)
        return await super().send(outbound)

    async def open(
        self, outbound: Outbound, exits: ExitStack, is_stream: Callable[[Opened], bool]
    ) -> NoReturn:
        raise Unknowable(Gap.WOULD_WRITE)
