"""What a populated kernel holds, in words that fit any kernel. Ids only, never content."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

from memwarden.policy.model import Action, Actor, Decision, Resource

if TYPE_CHECKING:
    from memwarden.directory.interface import Directory

Decide = Callable[[Actor, "Directory", Action, Resource | None], Awaitable[Decision]]


class Thing(Struct, frozen=True, order=True):
    """As an operator names it: a kind, and an id in as many parts as that kind has."""

    kind: str
    id: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(self.id)}"


# Where to look in a kernel that cannot list all its data: spaces, and who may have written there.
Leads = Mapping[Thing, Collection[str]]


class Holding(Struct, frozen=True, kw_only=True):
    """A thing that the survey found, and whom it has to do with."""

    thing: Thing
    owner: str | None = None  # as the gateway sees it
    is_space: bool = False  # people write rows into it, and the kernel blends them
    writers: tuple[str, ...] = ()  # the user ids on those rows
    filed_under: str | None = None  # the one of them whose rows the owner reads
    involved: tuple[str, ...] = ()  # others who made it, or something that would go with it
    traced: bool = True  # false if it could as well be another tenant's
    is_known_here: bool = False  # every tenant sees it, but this one owns it or knows its writer
    obstacle: str | None = None  # why no rule may give it to anyone

    @property
    def people(self) -> list[str]:
        return sorted({*self.writers, *self.involved})


class Cause(Struct, frozen=True):
    code: str
    meaning: str


class Loss(Struct, frozen=True):
    """Users who can read a thing today, and could not behind the gateway."""

    cause: Cause
    thing: Thing
    users: tuple[str, ...]


class SettingCheck(Struct, frozen=True):
    setting: str
    problem: str | None = None


class Unadoptable(Exception):
    """Names the cause."""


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

    async def check_settings(self) -> list[SettingCheck]:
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
