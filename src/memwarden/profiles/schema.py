"""Every key of a profile, with its type and default."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from memwarden.config.document import Table
from memwarden.config.kinds import Count, Text
from memwarden.config.values import HeaderName
from memwarden.policy.model import Action
from memwarden.profiles.terms import ItemKey, Pattern, Places, Source
from memwarden.wire.fields import Field

FORMAT = 1

Code = Annotated[str, Meta(pattern=r"^[A-Z][A-Z0-9_]*$(?!\n)")]
Credential = Literal["lookup", "actor"]


class Selector(Table, frozen=True):
    """Where a request names the resources that it touches."""

    kind: Text
    id: Places | None = None
    team: Places | None = None
    agent: Places | None = None
    trim: bool = False
    max_ids: Count = 100

    @property
    def places(self) -> list[Places]:
        return [places for places in (self.id, self.team, self.agent) if places]


class Also(Selector, frozen=True, kw_only=True):
    """Further resources that a request refers to, and the right that it needs over each."""

    action: Action


class Session(Table, frozen=True):
    """Where a request names a session, and how the kernel reads that name."""

    field: Field
    default: Text | None = None
    trim: bool = False


class ItemCheck(Table, frozen=True):
    """Each item's id names a resource. Of one that the caller may not read, only `keep` stays."""

    kind: Text
    keep: tuple[str, ...]


class Filter(Table, frozen=True):
    items: Field
    match: dict[ItemKey, Source] = field(default_factory=dict)
    ownerless: bool = False
    check: ItemCheck | None = None
    id: ItemKey | None = None
    session: Text | None = None
    total: Field | None = None

    @property
    def place(self) -> tuple[str, ...]:
        """The steps to the list of items, or to the one record."""
        return self.items.steps[:-1] if self.items.many else self.items.steps


class Rule(Table, frozen=True):
    """A `[[route]]` or `[common.NAME]` table."""

    match: tuple[Pattern, ...] = ()
    use: tuple[str, ...] = ()
    action: Action | None = None
    resource: Selector | None = None
    also: tuple[Also, ...] = ()
    accept: tuple[Field, ...] = ()
    effects: tuple[Field, ...] = ()
    forbid: tuple[Field, ...] = ()
    confine: dict[Field, Literal["relative", "rooted"]] = field(default_factory=dict)
    sessions: tuple[Session, ...] = ()
    session_owner: Source | None = None
    pin: dict[Field, Source] = field(default_factory=dict)
    credential: Credential | None = None
    thread: Field | None = None
    returns: tuple[Field, ...] = ()
    unfiltered: tuple[Field, ...] = ()
    filter: tuple[Filter, ...] = ()
    cache: bool = False


class Envelope(Table, frozen=True):
    """What all of a kernel's replies have in common, and how it writes an error."""

    code: Field | None = None
    success: int = 0
    fields: tuple[Field, ...] = ()
    headers: tuple[HeaderName, ...] = ()
    refusal: dict[str, Any] = field(
        default_factory=lambda: {"error": "{message}", "request_id": "{request_id}"}
    )


class Document(Table, frozen=True):
    """A profile's file, once merged with the one that it extends."""

    format: int
    extends: Text | None = None
    without: tuple[Pattern, ...] = ()
    directory: Text | None = None
    health: Annotated[str, Meta(pattern=r"^/[!-~]*$(?!\n)")] | None = None
    body_bytes: Count | None = None
    placeholder_token: Annotated[str, Meta(pattern=r"^[!-~]+$(?!\n)")] | None = None
    envelope: Envelope = field(default_factory=Envelope)
    codes: dict[str, dict[Code, Code]] = field(default_factory=dict)
    common: dict[str, Rule] = field(default_factory=dict)
    route: tuple[Rule, ...] = ()
