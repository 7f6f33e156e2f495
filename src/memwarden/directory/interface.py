"""What a kernel's adapter provides. The plain classes know nothing and grant nothing."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from memwarden.config.settings import Limits, Settings, Tenant
from memwarden.directory.recall import Recall
from memwarden.directory.staging import Staging
from memwarden.directory.survey import Holding, Leads, Loss, Probe, Thing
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
        """Notice that `find` will be asked about all of these."""

    async def find_or_draft(self, ref: Ref) -> Resource | None:
        """For a call that creates the thing if it is not there."""
        return await self.find(ref)

    async def claim(self, draft: Resource) -> bool:
        """Whether the id is proven new, and now the actor's."""
        return False

    async def is_in_same_hands(self, resource: Resource) -> bool:
        """As when it was judged. During a wait it may have been deleted, and its id reused."""
        return True

    async def record(self, refs: Sequence[Ref], beside: Resource | None) -> None:
        """Ids that the kernel has made: for the actor, or else for whoever has `beside`."""
        raise Refusal(Reason.LOOKUP_FAILED)

    async def release(self, resources: Sequence[Resource]) -> None:
        """The kernel has deleted these."""


Decide = Callable[[Actor, Directory, Action, Resource | None], Awaitable[Decision]]


class Surveyor:
    """Reads one tenant's data in bulk, for one command. Only `copy` changes the kernel."""

    # What can be adopted, and the names of the parts of each kind's id.
    kinds: Mapping[str, tuple[str, ...]] = {}
    nobody: str | None = None  # the user id on what was written without one
    can_copy = False
    keeps_ledger = False  # the kernel records no owners, and knows people by their encoded ids
    copied_kind: str | None = None  # a kind that reaches its owner only by being copied

    def canonical(self, thing: Thing) -> Thing:
        """In the one spelling that the ledger holds. Raises `Unadoptable`."""
        return thing

    def claim_id(self, thing: Thing) -> tuple[str, ...]:
        """Its id in the ledger, which ends with the thing's own parts."""
        return thing.id

    def is_kernel_wide(self, kind: str) -> bool:
        """Whether an id of this kind names the same data for every tenant of the kernel."""
        return True

    async def probe(self) -> list[Probe]:
        """Whether each of the tenant's settings works."""
        return []

    async def users(self) -> Collection[str]:
        """The kernel's own, without those whose keys the gateway holds."""
        return ()

    async def leads(self, days: int) -> Leads:
        """Unregistered spaces that this tenant's records mention. They may be another's."""
        return {}

    async def holdings(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        """All that can be found. `people` may have written; `days` bounds a search of logs."""
        return []

    def blind_spots(self, days: int) -> list[str]:
        """What `holdings` and `losses` cannot find."""
        return []

    async def losses(self, decide: Decide) -> list[Loss]:
        """Who may read what today, by the kernel's own rules, and is refused by `decide`."""
        return []

    async def owner(self, thing: Thing) -> str | None:
        """As the gateway sees it."""
        return None

    async def registered_owner(self, thing: Thing) -> str | None:
        """As the kernel's own records have it, whatever the ledger says."""
        return None

    async def review(self, thing: Thing, owner: str, filed_under: str | None) -> list[str]:
        """Warnings about such a claim. Raises `Unadoptable` if it cannot be right."""
        return []

    async def copy(
        self, space: Thing, writer: str, owner: str, *, mark_sessions: bool, dry_run: bool
    ) -> int:
        """Copies those of a writer's rows that the owner's own space lacks, and counts them."""
        return 0


class NoSurveyor(Surveyor):
    def blind_spots(self, days: int) -> list[str]:
        return ["All of its data: its profile has no way to list it."]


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

    async def may_need_tidying(self) -> bool:
        return False

    async def tidy(self, roster: Roster) -> None:
        """Brings the kernel in line with who has left, and what root has erased."""

    def surveyor(self) -> Surveyor:
        return NoSurveyor()

    async def close(self) -> None:
        pass


class Turn(Protocol):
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

    async def call(self, path: str, body: dict[str, Any]) -> Parsed:
        """Posts to another of the kernel's routes, judged and filtered as the client's own call."""

    async def decide(self, action: Action, resource: Resource | None) -> Decision: ...

    async def require(self, action: Action, ref: Ref) -> None:
        """Refuses the call unless the actor may have this of a further resource."""

    async def audience(self) -> list[Actor]:
        """The others who will see the reply."""


Hook = Callable[[Any, Turn], Awaitable[Parsed]]  # given the adapter's own kind of directory


@dataclass(frozen=True, slots=True)
class Site:
    """Where one tenant's data is."""

    tenant: str
    config: Tenant
    upstream: Upstream
    ledger: Ledger
    limits: Limits
    kinds: Mapping[str, Kind]
    policy: Policy


@dataclass(frozen=True, slots=True)
class Adapter:
    # For each kind of resource, the sets of selector keys that can name one.
    # "within" and "record" stand for `find_within` and `describe`.
    kinds: Mapping[str, Sequence[set[str]]]
    connect: Callable[[Site], Connection]
    check_tenants: Callable[[Settings, Mapping[str, Tenant]], None] | None = None
    hooks: Mapping[str, Hook] = field(default_factory=dict)
    naming: Naming = Naming.OWN_USERS
    can_share_unowned: bool = False
    staging: Staging | None = None  # without it, `memwarden verify` reports "not verified"
