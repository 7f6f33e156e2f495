"""What a kernel's adapter provides. The plain classes know nothing and grant nothing."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from memwarden.config.settings import Limits, Settings, Tenant
from memwarden.directory.ledger import Ledger
from memwarden.directory.recall import Recall
from memwarden.policy.model import Action, Actor, Decision, Ref, Relation, Resource
from memwarden.profiles.reply import Parsed
from memwarden.profiles.route import Route
from memwarden.profiles.schema import Credential
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Upstream
from memwarden.wire.http import Headers


class Directory:
    """The facts for one actor's request. A look-up that fails raises; it never guesses."""

    async def find(self, ref: Ref) -> Resource | None:
        """May return a resource of another kind, if that is what the id names."""
        return None

    async def find_within(self, ref: Ref, outer: Resource) -> Resource | None:
        """For a thing whose id means something only inside another."""
        return None

    async def describe(self, kind: str, record: Any) -> Resource | None:
        """The resource that a record in the kernel's reply stands for."""
        return None

    async def holds(self, relation: Relation, resource: Resource) -> bool:
        """Whether the actor stands to the resource in this way."""
        return False


class Connection:
    """What lasts between one tenant's requests."""

    def directory(self, actor: Actor, recall: Recall) -> Directory:
        return Directory()

    def headers_for(
        self, credential: Credential, actor: Actor, owner: str, *, for_read: bool
    ) -> AbstractAsyncContextManager[Headers]:
        """The kernel's own credential for one call."""
        raise Refusal(Reason.LOOKUP_FAILED)

    async def identify(self, key: str) -> str | None:
        """The user whose key in the kernel this is. None also for the gateway's own keys."""
        return None

    async def enrol(self, user: str, name: str) -> None:
        """Creates the user in the kernel, unless they exist."""

    async def close(self) -> None:
        pass


class Turn(Protocol):
    """An allowed call, as a hook sees it. What the hook returns is filtered like any reply."""

    route: Route
    actor: Actor
    resources: list[Resource]
    request_id: str

    @property
    def body(self) -> dict[str, Any]:
        """As rewritten. Changes to it reach the kernel."""

    async def send(self) -> Parsed:
        """The kernel's unfiltered reply."""

    async def call(self, path: str, body: dict[str, Any]) -> Parsed:
        """Posts to another of the kernel's routes, judged and filtered as the client's own call."""

    async def decide(self, action: Action, resource: Resource | None) -> Decision: ...


Hook = Callable[[Any, Turn], Awaitable[Parsed]]  # given the adapter's own kind of directory


@dataclass(frozen=True, slots=True)
class Site:
    """Where one tenant's data is."""

    tenant: str
    config: Tenant
    upstream: Upstream
    ledger: Ledger
    limits: Limits


@dataclass(frozen=True, slots=True)
class Adapter:
    # For each kind of resource, the sets of selector keys that can name one.
    # "within" and "record" stand for `find_within` and `describe`.
    kinds: Mapping[str, Sequence[set[str]]]
    check_tenants: Callable[[Settings, Mapping[str, Tenant]], None]
    connect: Callable[[Site], Connection]
    hooks: Mapping[str, Hook] = field(default_factory=dict)
