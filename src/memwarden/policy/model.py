"""The words that the rules are written in."""

from enum import StrEnum

from msgspec import Struct

from memwarden.refusal import Reason


class Action(StrEnum):
    READ = "read"
    WRITE = "write"
    DELETE = "delete"
    CLEAR = "clear"
    SHARE = "share"
    LIST_BINDINGS = "list_bindings"
    SET_BINDINGS = "set_bindings"
    BIND = "bind"

    @property
    def changes_nothing(self) -> bool:
        return self in (Action.READ, Action.LIST_BINDINGS)

    @property
    def changes_permissions(self) -> bool:
        return self in (Action.SHARE, Action.SET_BINDINGS)

    @property
    def needs_fresh_facts(self) -> bool:
        """What destroys data or grants access is never decided on cached facts."""
        return self.changes_permissions or self in (Action.DELETE, Action.CLEAR)


class Actor(Struct, frozen=True):
    tenant: str
    user: str  # the id by which the kernel knows this person
    roles: tuple[str, ...] = ()  # in the tenant; none gives access to content
    read_only: bool = False
    agent: str | None = None  # the one agent that their token is tied to


class Ref(Struct, frozen=True):
    """How a request names a resource. Only a directory can say what the name stands for."""

    kind: str
    id: str | None = None
    team: str | None = None
    agent: str | None = None


class Resource(Struct, frozen=True):
    tenant: str
    kind: str
    id: str
    owner: str
    visibility: str = "private"
    team: str | None = None
    agent: str | None = None  # the agent that this is, or whose own memory it is
    is_memory: bool = False  # only memories count towards the borrowing limit
    shared_until: float = float("inf")  # epoch seconds


class Facts(Struct, frozen=True):
    """How the actor stands to one resource. A fact only ever adds access."""

    now: float
    member: bool = False  # of the resource's team
    borrowed: bool = False  # bound to an active agent of the actor's there; if tied, to that one


class Decision(Struct, frozen=True):
    allowed: bool
    reason: str  # the ground when allowed; otherwise the name of a `Reason`

    @classmethod
    def refuse(cls, reason: Reason) -> "Decision":
        return cls(False, reason.name)
