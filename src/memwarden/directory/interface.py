"""What a kernel's adapter provides."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from memwarden.config.settings import Limits, Settings, Tenant
from memwarden.policy.model import Actor, Ref, Resource
from memwarden.profiles.schema import Credential
from memwarden.upstream import Upstream
from memwarden.wire.http import Headers


class Directory(Protocol):
    """One tenant's facts. A look-up that fails raises a refusal; it never guesses."""

    async def find(self, ref: Ref) -> Resource | None:
        """May return a resource of another kind, if that is what the id names."""

    async def is_member(self, user: str, resource: Resource) -> bool:
        """Whether the user is an active member of the resource's team."""

    async def has_borrowed(self, actor: Actor, resource: Resource) -> bool:
        """Whether an active agent of the actor's, in the resource's team, is bound to it.

        For an actor who is tied to one agent, only that one counts.
        """


class Keyring(Protocol):
    def headers_for(
        self, credential: Credential, user: str
    ) -> AbstractAsyncContextManager[Headers]:
        """The kernel's own credential for one call."""


@dataclass(frozen=True, slots=True)
class Adapter:
    # For each kind of resource, the sets of selector keys that can name one.
    kinds: Mapping[str, tuple[set[str], ...]]
    check_tenants: Callable[[Settings, Mapping[str, Tenant]], None]
    connect: Callable[[str, Tenant, Upstream, Limits], tuple[Directory, Keyring]]
