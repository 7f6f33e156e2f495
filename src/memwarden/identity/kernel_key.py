"""The kernel's own per-user key, so that its clients change nothing but their URL."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from memwarden.config.bounded import MAIN_REALM
from memwarden.config.settings import Auth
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
    def __init__(self, auth: Auth, doors: Sequence[Door]) -> None:
        self._auth = auth
        self._bearer = auth.kernel_key.bearer if auth.kernel_key else None
        self._shared = auth.shared_bearer.token if auth.shared_bearer else None
        self._doors = [door for door in doors if auth.admits_kernel_keys(door.tenant)]
        self._key_headers = {door.clients.key_header for door in self._doors}

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        if not any(map(request.header, self._key_headers)):
            return None
        # A key goes to one kernel only. An unknown service id looks like a wrong key.
        door = next((door for door in self._doors if door.is_named_by(request)), None)
        is_ours = bearer and self._bearer and self._bearer.matches(bearer)
        if bearer and self._shared and self._shared.matches(bearer):
            # A later rung would let it pass unfiltered. That is right only where keys mean nothing.
            is_ours = door is not None and (is_ours or self._auth.admits_shared_bearer(door.tenant))
        if request.header("authorization") is not None and not is_ours:
            return None
        if door and (caller := await door.caller(request.header(door.clients.key_header) or "")):
            return caller
        raise Refusal(Reason.BAD_CREDENTIAL, "the user key is not valid for this service id")
