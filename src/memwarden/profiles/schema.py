"""Every key of a profile, with its type and default."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from memwarden.config.bounded import Count, Text, matching
from memwarden.config.document import Table
from memwarden.config.values import HeaderName
from memwarden.policy.model import Action
from memwarden.profiles.terms import ItemKey, Pattern, Places, Source
from memwarden.wire.fields import Field

FORMAT = 1

Code = Annotated[str, Meta(pattern=r"^[A-Z][A-Z0-9_]*$(?!\n)")]
Prefix = Annotated[str, Meta(pattern=r"^(/[\w.-]+)+$(?!\n)")]
Credential = Literal["lookup", "actor", "owner"]


class Selector(Table, frozen=True):
    """Where a request names the resources that it touches."""

    kind: Text
    id: Places | None = None
    team: Places | None = None
    agent: Places | None = None
    default: Text | None = None
    trim: bool = False
    max_ids: Count = 100
    creates: bool = False

    @property
    def places(self) -> list[Places]:
        return [places for places in (self.id, self.team, self.agent) if places]


class Also(Selector, frozen=True, kw_only=True):
    """Further resources that a request refers to, and the right that it needs over each."""

    action: Action
    within: bool = False


class Session(Table, frozen=True):
    """Where a request names a session, and how the kernel reads that name."""

    field: Field
    default: Text | None = None
    trim: bool = False


class Paging(Table, frozen=True, kw_only=True):
    """How a list is cut into pages, which the gateway must redo once it has stripped items."""

    limit: Field
    offset: Field | None = None
    default: Count
    max: Count


class ItemCheck(Table, frozen=True):
    """Each item stands for a resource, which the caller must be able to read."""

    kind: Text
    record: bool = False
    keep: tuple[str, ...] = ()
    absent: int | None = None


class Filter(Table, frozen=True):
    items: Field
    match: dict[ItemKey, Source] = field(default_factory=dict)
    ownerless: bool = False
    check: ItemCheck | None = None
    security: tuple[ItemKey, ...] | None = None
    owner_only: dict[str, str] = field(default_factory=dict)
    id: ItemKey | None = None
    session: Text | None = None
    total: Field | None = None

    @property
    def place(self) -> tuple[str, ...]:
        """The steps to the list of items, or to the one record."""
        return self.items.steps[:-1] if self.items.many else self.items.steps


class Claim(Table, frozen=True):
    """Where a reply or an event announces ids that the kernel has made."""

    kind: Text
    id: Field


class Capture(Table, frozen=True):
    """A route that records by itself whatever happened, and its reply if all of that is skipped."""

    events: Field
    status: Annotated[int, Meta(ge=200, le=299)] = 200
    reply: Any = None


class Security(Table, frozen=True):
    """Where a write has its security envelope, and how the kernel is kept from indexing it."""

    at: tuple[Field, ...]
    content: tuple[Field, ...] = ()
    unindexed: dict[Field, Source] | None = None
    partial: bool = False


class Kind(Table, frozen=True):
    """A kind of thing whose owners are in the ledger."""

    path: Annotated[str, matching(r"(/[\w.-]+)+/\{id\}", "a path that ends in /{id}")] | None = None
    probe: (
        Annotated[str, matching(r"(/[\w.-]+)+/\{id\}(/[\w.-]+)*", "a path with one /{id}")] | None
    ) = None
    uuid: bool = False
    names: bool = False


class Verify(Table, frozen=True):
    """What `memwarden verify` cannot tell from the rest of a rule."""

    sample: dict[Field, Any] = field(default_factory=dict)
    skip: Text | None = None
    spends: bool | None = None


class Rule(Table, frozen=True):
    """A `[[route]]`, `[[route.case]]` or `[common.NAME]` table."""

    match: tuple[Pattern, ...] = ()
    use: tuple[str, ...] = ()
    case: tuple["Rule", ...] = ()
    has: tuple[Field, ...] = ()
    when: dict[Field, Annotated[tuple[str, ...], Meta(min_length=1)]] = field(default_factory=dict)
    action: Action | None = None
    resource: Selector | None = None
    also: tuple[Also, ...] = ()
    yourself: tuple[Field, ...] = ()
    own_key: Field | None = None
    mcp: bool = False
    anyone: bool = False
    in_channels: bool = False
    sign_in: Field | None = None
    query_is_body: bool = False
    accept: tuple[Field, ...] = ()
    stored: tuple[Field, ...] = ()
    spared: tuple[Field, ...] = ()
    longest: dict[Field, Count] = field(default_factory=dict)
    capture: Capture | None = None
    security: Security | None = None
    strict: bool = False
    effects: tuple[Field, ...] = ()
    forbid: tuple[Field, ...] = ()
    confine: dict[Field, Literal["relative", "rooted"]] = field(default_factory=dict)
    sessions: tuple[Session, ...] = ()
    session_owner: Source | None = None
    pin: dict[Field, Source] = field(default_factory=dict)
    credential: Credential | None = None
    changes_facts: bool = False
    claim: tuple[Claim, ...] = ()
    releases: bool = False
    exclusive: bool = False
    stream: Literal["events", "body"] | None = None
    events: tuple[Filter, ...] = ()
    hook: Text | None = None
    thread: Field | None = None
    opaque: bool = False
    returns: tuple[Field, ...] = ()
    optional: tuple[Field, ...] = ()
    unfiltered: tuple[Field, ...] = ()
    errors: tuple[Field, ...] = ()
    filter: tuple[Filter, ...] = ()
    paging: Paging | None = None
    cache: bool = False
    verify: Verify = field(default_factory=Verify)


class Closed(Table, frozen=True):
    """Routes that the kernel has and the gateway does not open."""

    reason: Text
    match: tuple[Pattern, ...] = ()
    under: tuple[Prefix, ...] = ()
    always: bool = False


class Public(Table, frozen=True):
    """Pages that hold nobody's data, and that a browser needs before it can sign in."""

    match: tuple[Pattern, ...]
    keep: tuple[Field, ...] = ()


class Clients(Table, frozen=True):
    """How the kernel's own clients say who they are."""

    key_header: HeaderName
    service_header: HeaderName
    user: Places
    headers: tuple[HeaderName, ...] = ()


class Envelope(Table, frozen=True):
    """What all of a kernel's replies have in common, and how it writes an error."""

    code: Field | None = None
    success: int = 0
    fields: tuple[Field, ...] = ()
    headers: tuple[HeaderName, ...] = ()
    refusal: dict[str, Any] = field(
        default_factory=lambda: {"error": "{message}", "request_id": "{request_id}"}
    )


class Part(Table, frozen=True, kw_only=True):
    """What an included file may hold."""

    codes: dict[str, dict[Code, Code]] = field(default_factory=dict)
    numbers: dict[str, dict[Code, int]] = field(default_factory=dict)
    common: dict[str, Rule] = field(default_factory=dict)
    route: tuple[Rule, ...] = ()
    closed: tuple[Closed, ...] = ()
    public: tuple[Public, ...] = ()


class Document(Part, frozen=True):
    """A profile's file, once merged with those that it extends and includes."""

    format: int
    extends: Text | None = None
    mount: dict[Prefix, Prefix] = field(default_factory=dict)
    without: tuple[Pattern, ...] = ()
    include: tuple[Text, ...] = ()
    directory: Text | None = None
    kinds: dict[str, Kind] = field(default_factory=dict)
    per_person: bool = False
    token_headers: tuple[HeaderName, ...] = ()
    front: bool = False
    health: Annotated[str, Meta(pattern=r"^/[!-~]*$(?!\n)")] | None = None
    openapi: Annotated[str, Meta(pattern=r"^/[!-~]*$(?!\n)")] | None = None
    body_bytes: Count | None = None
    placeholder_token: Annotated[str, Meta(pattern=r"^[!-~]+$(?!\n)")] | None = None
    separate_sessions: bool = False
    clients: Clients | None = None
    envelope: Envelope = field(default_factory=Envelope)
