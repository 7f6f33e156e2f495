"""The words that the rules are written in."""

from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from memwarden.refusal import Reason

EVERYONE = "tenant"


class Action(StrEnum):
    READ = "read"
    CREATE = "create"
    WRITE = "write"
    COPY = "copy"  # make something new from it
    USE = "use"
    DELETE = "delete"
    CLEAR = "clear"
    SHARE = "share"
    ADMINISTER = "administer"
    LIST_GRANTS = "list_grants"
    LIST_BINDINGS = "list_bindings"
    SET_BINDINGS = "set_bindings"
    BIND = "bind"

    @cached_property
    def changes_nothing(self) -> bool:
        return self in (Action.READ, Action.LIST_GRANTS, Action.LIST_BINDINGS)

    @cached_property
    def only_shows(self) -> bool:
        """Whether the resource itself stays as it is."""
        return self.changes_nothing or self in (Action.COPY, Action.USE)

    @cached_property
    def changes_permissions(self) -> bool:
        return self in (Action.SHARE, Action.SET_BINDINGS, Action.ADMINISTER)

    @cached_property
    def needs_fresh_facts(self) -> bool:
        """What destroys data or grants access is never decided on cached facts."""
        return self.changes_permissions or self in (Action.CREATE, Action.DELETE, Action.CLEAR)


class Key(Struct, frozen=True):
    """What a caller signed in with, where a kernel has per-user keys."""

    value: str
    is_kernels: bool  # otherwise a token of ours, which no kernel may see

    def __repr__(self) -> str:
        return "Key(***)"


class Actor(Struct, frozen=True):
    tenant: str
    user: str  # the id by which the kernel knows this person
    roles: tuple[str, ...] = ()  # in the tenant; none gives access to content
    read_only: bool = False
    agent: str | None = None  # the one agent that their token is tied to
    key: Key | None = None
    channels: tuple[str, ...] = ()  # those that they are a member of
    channel: str | None = None  # the one that they are asking in
    in_private: bool = False  # in it only by naming a thing of its, so the reply is theirs alone

    @property
    def is_overheard(self) -> bool:
        """Whether a channel's other members will see the reply."""
        return self.channel is not None and not self.in_private

    @property
    def grantees(self) -> list[str]:
        """All the names under which something can be shared with them."""
        groups = (("user", [self.user]), ("role", self.roles), ("channel", self.channels))
        return [EVERYONE, *(f"{kind}:{name}" for kind, names in groups for name in names)]


class Ref(Struct, frozen=True):
    """How a request names a resource. Only a directory can say what the name stands for."""

    kind: str
    id: str | None = None
    team: str | None = None
    agent: str | None = None
    made_up: bool = False  # by the gateway, so the id is certain to be new


class Share(Struct, frozen=True):
    to: str  # one of `Actor.grantees`
    until: float = float("inf")


class Home(StrEnum):
    """Whose a thing is. One that was made in a channel is its maker's only while they are in it."""

    PERSON = "personal"
    TENANT = "tenant"
    KERNEL = "kernel"  # built in


class Shelf(Struct, frozen=True):
    """The ids under which the kernel files a resource's content."""

    team: str | None
    agent: str | None
    user: str


class Resource(Struct, frozen=True):
    tenant: str
    kind: str
    id: str
    owner: str
    visibility: str = "private"
    team: str | None = None
    agent: str | None = None  # the agent that this is, or that it belongs to
    is_memory: bool = False  # only memories count towards the borrowing limit
    shared_until: float = float("inf")  # epoch seconds
    task: str | None = None  # the one that its owner names, for the visibility `task`
    shelf: Shelf | None = None  # where that differs from its team, agent and owner
    home: Home = Home.PERSON
    channel: str | None = None
    shares: tuple[Share, ...] = ()
    is_draft: bool = False  # the request would create it, and it is not yet claimed
    session_owner: str | None = None  # in place of the route's, which others may have too

    @property
    def stored(self) -> Shelf:
        return self.shelf or Shelf(self.team, self.agent, self.owner)


class Relation(StrEnum):
    """How an actor can stand to a resource, the cheapest to find out first."""

    MEMBER = "member"  # of its team
    ADMIN = "admin"  # of its team
    BORROWER = "borrower"  # it is bound to an active agent of theirs there; if tied, to that one
    GRANTEE = "grantee"  # a grant to read it names them, their team role or an agent of theirs
    PARTICIPANT = "participant"  # in a task that it is shared with


class Facts(Struct, frozen=True):
    """A relation only ever adds access."""

    now: float
    relations: frozenset[Relation] = frozenset()


class Decision(Struct, frozen=True):
    allowed: bool
    reason: str  # the ground when allowed; otherwise the name of a `Reason`

    @classmethod
    def refuse(cls, reason: Reason) -> "Decision":
        return cls(False, reason.name)
