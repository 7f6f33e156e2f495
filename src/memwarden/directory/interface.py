"""What a kernel's adapter provides. The base classes find nothing and grant nothing."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from memwarden.config.settings import Limits, Settings, Tenant
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.survey import NoSurveyor, Surveyor
from memwarden.directory.verification import Verification
from memwarden.identity.kernel_ids import Naming
from memwarden.identity.roster import Roster
from memwarden.policy.model import Action, Actor, Decision, Ref, Relation, Resource
from memwarden.policy.rules import Policy
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Parsed
from memwarden.profiles.route import Route
from memwarden.profiles.schema import Credential, Kind
from memwarden.refusal import Reason, Refusal
from memwarden.state.ledger import Ledger
from memwarden.upstream import Upstream
from memwarden.wire.fields import Message
from memwarden.wire.http import Headers


class Directory:
    """The facts for one actor's request. A look-up that fails raises; it never guesses."""

    async def find(self, ref: Ref) -> Resource | None:
        """May return a resource of another kind, if that is what the id names."""
        return None

    def is_guess(self, ref: Ref) -> bool:
        """Whether the request names nothing, so that `find` goes by what the user did before."""
        return False

    async def find_within(self, ref: Ref, outer: Resource) -> Resource | None:
        """For a thing whose id means something only inside another."""
        return None

    async def describe(self, kind: str, record: Any) -> Resource | None:
        """The resource that a record in the kernel's reply stands for."""
        return None

    async def holds(self, relation: Relation, resource: Resource) -> bool:
        """Whether the actor stands to the resource in this way."""
        return False

    async def prefetch(self, kind: str, ids: Sequence[str]) -> None:
        """Loads in one go what `find` is about to be asked for."""

    async def find_or_draft(self, ref: Ref) -> Resource | None:
        """For a call that creates the thing if it is not there. A draft is not claimed yet."""
        return await self.find(ref)

    async def claim(self, draft: Resource) -> bool:
        """Whether the id is proven new, and now the actor's."""
        return False

    async def has_same_holder(self, resource: Resource) -> bool:
        """As when it was judged? During a wait it may have been deleted, and its id reused."""
        return True

    async def record(self, refs: Sequence[Ref], beside: Resource | None) -> None:
        """Claims ids that the kernel has made: for the holder of `beside`, or else the actor."""
        raise Refusal(Reason.LOOKUP_FAILED)

    async def release(self, resources: Sequence[Resource]) -> None:
        """Ends the claims on what the kernel has deleted."""


class Connection:
    """One tenant's use of a kernel. It lasts between requests, and makes a directory for each."""

    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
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

    async def may_need_reconciling(self) -> bool:
        return False

    async def reconcile(self, roster: Roster) -> None:
        """Brings the kernel in line with who has left, and what root has erased."""

    def surveyor(self) -> Surveyor:
        return NoSurveyor()

    async def close(self) -> None:
        pass


class HookCall(Protocol):
    """An allowed call, as a hook sees it. What the hook returns is filtered like any reply."""

    route: Route
    actor: Actor
    resources: list[Resource]
    request_id: str
    message: Message  # as rewritten; changes to it reach the kernel
    skipped: list[int]  # the places, in the client's list, of the events that a capture has dropped
    tally: Tally  # for the items that a hook keeps or strips itself

    @property
    def body(self) -> dict[str, Any]:
        """That of `message`."""

    async def send(self) -> Parsed:
        """The kernel's unfiltered reply."""

    async def subrequest(self, path: str, body: dict[str, Any]) -> Parsed:
        """Posts to another of the kernel's routes, judged and filtered as the client's own call."""

    async def decide(self, action: Action, resource: Resource | None) -> Decision: ...

    async def require(self, action: Action, ref: Ref) -> None:
        """Refuses the call unless the actor may have this of a further resource."""

    async def audience(self) -> list[Actor]:
        """The others who will see the reply."""


Hook = Callable[[Any, HookCall], Awaitable[Parsed]]  # given the adapter's own kind of directory


def by_name(*hooks: Hook) -> dict[str, Hook]:
    """A profile names a hook as its function is named."""
    return {hook.__name__: hook for hook in hooks}


@dataclass(frozen=True, slots=True)
class Site:
    """All that an adapter is given for one tenant: its settings, its kernel and its ledger."""

    tenant: str
    config: Tenant
    upstream: Upstream
    ledger: Ledger
    limits: Limits
    kinds: Mapping[str, Kind]
    policy: Policy


@dataclass(frozen=True, slots=True)
class Adapter:
    """The code behind a profile's `directory`."""

    # For each kind of resource, the sets of selector keys that can name one.
    # "within" and "record" stand for `find_within` and `describe`.
    kinds: Mapping[str, Sequence[set[str]]]
    connect: Callable[[Site], Connection]
    check_tenants: Callable[[Settings, Mapping[str, Tenant]], None] | None = None
    hooks: Mapping[str, Hook] = field(default_factory=dict)
    # Those whose reply is made from the request and its resource alone, whoever asks.
    cacheable_hooks: Collection[str] = ()
    naming: Naming = Naming.OWN_USERS
    can_share_unowned: bool = False
    verification: Verification = field(default_factory=Verification)
