"""The kernel's own per-user key, so that its clients change nothing but their URL."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from memwarden.config.bounded import MAIN_REALM
from memwarden.config.values import Secret
from memwarden.identity.caller import Caller
from memwarden.policy.model import Key
from memwarden.profiles.schema import Clients
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request


@dataclass(frozen=True, slots=True)
class Door:
    """One tenant's way in for the clients that its kernel had before the gateway."""

    tenant: str
    service_id: str | None
    clients: Clients
    identify: Callable[[str], Awaitable[str | None]]

    def is_named_by(self, request: Request) -> bool:
        return request.header(self.clients.service_header) == self.service_id

    async def caller(self, key: str) -> Caller | None:
        user = await self.identify(key)
        if user is None:
            return None
        return Caller("kernel-key", MAIN_REALM, user, {self.tenant: ()}, key=Key(key, True))


class KernelKeyRung:
    def __init__(self, bearer: Secret | None, shared: Secret | None, doors: Sequence[Door]) -> None:
        """`shared` is the bearer that a later rung admits unfiltered, if there is one."""
        self._bearer, self._shared, self._doors = bearer, shared, doors
        self._key_headers = {door.clients.key_header for door in doors}

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        if not any(map(request.header, self._key_headers)):
            return None
        is_shared = bearer and self._shared and self._shared.matches(bearer)
        is_ours = is_shared or (bearer and self._bearer and self._bearer.matches(bearer))
        if request.header("authorization") is not None and not is_ours:
            return None
        # A key goes to one kernel only. An unknown service id looks like a wrong key.
        door = next((door for door in self._doors if door.is_named_by(request)), None)
        if door is None and is_shared:
            return None  # keys mean nothing in that tenant, which may still admit the bearer
        if door and (caller := await door.caller(request.header(door.clients.key_header) or "")):
            return caller
        raise Refusal(Reason.BAD_CREDENTIAL, "the user key is not valid for this service id")
