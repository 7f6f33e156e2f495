"""What a populated kernel holds, in words that fit any kernel. Ids only, never content."""

from collections.abc import Collection, Mapping

from msgspec import Struct


class Thing(Struct, frozen=True, order=True):
    """As an operator names it: a kind, and an id in as many parts as that kind has."""

    kind: str
    id: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(self.id)}"


Leads = Mapping[Thing, Collection[str]]  # spaces that may hold rows, and who may have written


class Holding(Struct, frozen=True, kw_only=True):
    thing: Thing
    owner: str | None = None  # as the gateway sees it
    is_space: bool = False  # people write rows into it, and the kernel blends them
    writers: tuple[str, ...] = ()  # the user ids on those rows
    filed_under: str | None = None  # the one of them whose rows the owner reads
    involved: tuple[str, ...] = ()  # others who made it, or something that would go with it
    traced: bool = True  # false if it could as well be another tenant's
    has_lead: bool = False  # this tenant holds it or knows its writer, where all tenants see it
    obstacle: str | None = None  # why no rule may give it to anyone

    @property
    def people(self) -> list[str]:
        return sorted({*self.writers, *self.involved})


class Cause(Struct, frozen=True):
    code: str
    meaning: str


class Loss(Struct, frozen=True):
    cause: Cause
    thing: Thing
    users: tuple[str, ...]


class Probe(Struct, frozen=True):
    setting: str
    problem: str | None = None


class Unadoptable(Exception):
    """Names the cause."""
