"""What `memwarden verify` needs of an adapter: throwaway things of known audiences to aim at."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

import httpx

from memwarden.config.settings import Person, Settings, Tenant
from memwarden.profiles.route import Route
from memwarden.wire.fields import Message

Ids = Mapping[str, Any]  # by the name that a probe writes in braces


class CannotVerify(Exception):
    """Nothing more can be learnt about this tenant. The message holds no secret."""


class Declined(CannotVerify):
    """One call was answered with an error."""


class Role(StrEnum):
    OWNER = "owner"
    TEAMMATE = "teammate"
    BORROWER = "borrower"
    OUTSIDER = "outsider"
    OTHER_TENANT = "other tenant"
    UNLISTED = "unlisted"  # in a tenant that has `people`, and not among them


MEMBERS = (Role.TEAMMATE, Role.BORROWER)


def new_word() -> str:
    """One token to a search engine, and nothing that a rule would redact."""
    return "mwv" + "".join(secrets.choice("bcdfghjkmnpqrtvwxz") for _ in range(12))


@dataclass(frozen=True, slots=True)
class Tester:
    """One of the run's users."""

    role: Role
    username: str
    tenant: str
    config: Tenant
    user: str  # as the kernel knows them
    token: str = field(repr=False)
    account: Person | None = None  # their own server or credential
    signature: str = field(default_factory=new_word)  # in all that they write during an attempt


@dataclass(slots=True)
class Marker:
    """Who may see it follows from how it was set up, and never from the profile under test."""

    what: str
    readers: set[Role]
    author: Role = Role.OWNER
    text: str = field(default_factory=new_word)
    is_id: bool = False  # requests name things by it, so strangers are told it


class SetupClient(Protocol):
    """The gateway as its users call it, for set-up, also when the attempts leave it out."""

    url: str

    def call(self, tester: Tester, route: str, /, **message: Any) -> Any:
        """The reply's body. Raises `Declined`, also if the profile has no route of that name."""

    def share(self, kind: str, id: object, reader: Role) -> None:
        """One of the owner's things in the ledger."""

    def unshare(self) -> None:
        """All that was shared."""


@dataclass(frozen=True, slots=True)
class RunContext:
    """One tenant's run."""

    http: httpx.Client
    settings: Settings
    testers: Mapping[Role, Tester]
    gateway: SetupClient
    may_spend: bool
    keyword: str = field(default_factory=new_word)  # beside each marker, for searches to find


class Fixture:
    """The marked data of one run.

    Its methods raise `CannotVerify`. Only `clean_up` must work after any of them has.
    """

    def __init__(self, context: RunContext) -> None:
        self.context, self.testers = context, context.testers
        self.owner = self.testers[Role.OWNER]
        self.markers: dict[str, Marker] = {}
        self.targets: dict[str, Ids] = {}  # the owner's things; the first set is private
        self.private = {"private"}  # the names of the targets that are shared with nobody
        self.homes: dict[Role, Ids] = {}  # a stranger's own, to mix with the owner's
        self.common: set[str] = set()  # names of ids that the team's members may ask about
        self.made_up: set[str] = set()  # names of ids in a place of the owner's, with no thing
        # Whatever a stranger names, they are rightly answered, from a space of their own.
        self.is_personal = self.owner.account is not None
        self.notes: list[str] = []
        self._baseline: dict[str, Any] = {}

    def mark(self, what: str, *readers: Role, author: Role = Role.OWNER) -> str:
        marker = self.markers.setdefault(what, Marker(what, set(), author))
        marker.readers = {author, *readers}
        return f"{self.context.keyword} {marker.text}"

    def mark_id(self, what: str, id: str, *readers: Role) -> str:
        """For replies that hold none of the owner's text. Nobody may be able to guess it."""
        self.markers[what] = Marker(what, {Role.OWNER, *readers}, text=id, is_id=True)
        return id

    def build(self) -> None:
        """Makes the marked things, in place of any earlier ones."""
        raise NotImplementedError

    def snapshot(self) -> dict[str, Any]:
        """The owner's things as they are now, each under the name that a report gives it."""
        raise NotImplementedError

    def save_baseline(self) -> None:
        self._baseline = self.snapshot()

    def changes(self) -> str | None:
        """Which of the owner's things have changed since `save_baseline`."""
        now = self.snapshot()
        return ", ".join(what for what in now if now[what] != self._baseline[what]) or None

    def revoke(self) -> None:
        """Has the owner take back what was shared and lent, and updates the markers' readers."""
        self.context.gateway.unshare()
        for marker in self.markers.values():
            marker.readers = {marker.author}

    def clean_up(self) -> list[str]:
        """Removes all that the testers have made, and says what is left."""
        raise NotImplementedError

    def record_write(self, tester: Tester, route: Route, request: Message, reply: Any) -> None:
        """Notice of a write that succeeded, and may have made something to remove."""

    def own_key(self, tester: Tester) -> str | None:
        """Their key in the kernel, if it has such."""
        return None

    def fetch(self, tester: Tester, route: str, /, **message: Any) -> Any:
        """Through the gateway; None if that is declined."""
        try:
            return self.context.gateway.call(tester, route, **message)
        except Declined:
            return None


def _same_kernel(_http: httpx.Client, _settings: Settings, tenant: Tenant, name: str) -> Tenant:
    service_id = name if tenant.service_id else None
    return Tenant(upstream=tenant.upstream, token=tenant.token, service_id=service_id)


@dataclass(frozen=True, slots=True)
class Verification:
    """How an adapter's kernel is verified. By default, through the profile's own routes alone."""

    probes: Path | None = None
    fixture: Callable[[RunContext], Fixture] | None = None
    # Why throwaway users cannot be made in a tenant.
    obstacle: Callable[[Tenant], str | None] = lambda _: None
    # A further tenant of this name, on the same kernel as the given one.
    spare_tenant: Callable[[httpx.Client, Settings, Tenant, str], Tenant] = _same_kernel
    spare_leaves: str | None = None  # what stays of that, with {service_id} replaced
