"""What a credential proves."""

from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from memwarden.policy.model import Key
from memwarden.state.people import Token
from memwarden.wire.http import Request


class Caller(Struct, frozen=True):
    rung: str
    realm: str
    id: str
    # The tenants that the credential names, each with its roles. None if its source is not set
    # up to name any, which leaves stored memberships and the default; empty is a refusal.
    tenants: Mapping[str, tuple[str, ...]] | None = None
    tenant_source: str = ""  # why `tenants` would be empty
    agent: str | None = None
    # A front end adds such a credential to whatever a signed-in browser sends, for any site.
    ambient: bool = False
    token: Token | None = None  # if the credential is a user token, or came with one
    key: Key | None = None
    require_channel: bool = False

    @property
    def is_kernel_user(self) -> bool:
        """Then `id` is the kernel's own name for them, in the one tenant that `tenants` names."""
        return self.key is not None and self.key.is_kernels


class Rung(Protocol):
    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        """None means "not my kind of credential". One that is, and is bad, raises a refusal."""
