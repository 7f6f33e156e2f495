"""The small values that a profile is written with."""

import re
from collections.abc import Mapping
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from memwarden.config.settings import Tenant
from memwarden.policy.model import Actor, Resource, Shelf
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import Field, Message, is_given
from memwarden.wire.http import is_plain_segment

TOOL, RPC = "TOOL", "RPC"

SOURCES = (
    "actor.user",
    "actor.tenant",
    "tenant.service_id",
    "resource.id",
    "resource.owner",
    "resource.team",
    "resource.agent",
    "stored.team",
    "stored.agent",
    "stored.user",
)
CLIENTS_NAMES = {
    "stored.team": attrgetter("resource.team"),
    "stored.agent": attrgetter("resource.agent"),
    "stored.user": attrgetter("resource.owner"),
}


class Context(Struct, frozen=True):
    """What the gateway has established, and the client could not choose."""

    actor: Actor
    tenant: Tenant
    resource: Resource | None
    session_suffix: str = ""  # empty unless the upstream keeps sessions apart
    may_change: bool = True  # whether a read may have side effects

    @property
    def stored(self) -> Shelf | None:
        return self.resource.stored if self.resource else None


class Source:
    """Where a pinned or expected value comes from: a name in `SOURCES`, or `{ value = ... }`."""

    def __init__(self, setting: Any) -> None:
        match setting:
            case str() if setting in SOURCES:
                self.name, self.resolve = setting, attrgetter(setting)
            case {"value": str() | int() | bool() as constant} if len(setting) == 1:
                self.name, self.resolve = "", lambda _: constant  # type: ignore[assignment]
            case dict() if "value" not in setting:
                raise ValueError('a key with dots needs quotes, as in pin."body.user"')
            case _:
                raise ValueError(f"expected {{ value = ... }} or one of {', '.join(SOURCES)}")

    @property
    def needs_resource(self) -> bool:
        return self.name.startswith(("resource.", "stored."))

    def require(self, context: Context) -> Any:
        if (value := self.resolve(context)) is None:
            raise Refusal(Reason.LOOKUP_FAILED, f"{self.name} has no value")
        return value


class Places:
    """The places where an id may be given, the one that the kernel prefers first."""

    def __init__(self, setting: Any) -> None:
        texts = setting if isinstance(setting, list) else [setting]
        if not texts or not all(isinstance(text, str) for text in texts):
            raise ValueError("expected a field, or an array of fields")
        self.fields = tuple(map(Field, texts))
        self.first = self.fields[0]
        if len(texts) > 1 and any(field.many for field in self.fields):
            raise ValueError("a field with [] can have no alternatives")

    def __str__(self) -> str:
        return " or ".join(map(str, self.fields))

    def first_given(self, message: Message) -> tuple[Field, Any] | None:
        for field in self.fields:
            if is_given(value := field.get(message)):
                return field, value
        return None


class ItemKey:
    """A key of an item in a reply, with dots for a nested one."""

    def __init__(self, text: str) -> None:
        if not re.fullmatch(r"[^.\[\]\s]+(\.[^.\[\]\s]+)*", text):
            raise ValueError(f"{text!r} is not a key such as user_id or metadata.owner")
        self.steps = tuple(text.split("."))
        self.is_flat = len(self.steps) == 1


class Pattern:
    """A method and a path, in which `{name}` stands for one segment and `{name*}` for several.

    Or, for MCP, `TOOL` or `RPC` and a name.
    """

    def __init__(self, text: str) -> None:
        found = re.fullmatch(
            r"(GET|POST|PUT|PATCH|DELETE) /([^\s?#%]*)|(TOOL|RPC) ([\w./-]+)", text
        )
        if not found or "//" in text:
            raise ValueError(f'{text!r} is not a method and a path, such as "GET /notes/{{id}}"')
        self.text, self.method, self.is_http = text, found[1] or found[3], bool(found[1])
        self.segments = tuple(found[2].split("/")) if self.is_http else (found[4],)
        self.quoted = tuple(quote(segment, safe=":@") for segment in self.segments)
        self.variables = {
            index: segment[1:-1].rstrip("*")
            for index, segment in enumerate(self.segments)
            if re.fullmatch(r"\{\w+\*?\}", segment)
        }
        spreads = [index for index in self.variables if self.segments[index].endswith("*}")]
        self.spread = spreads[0] if spreads else None
        for index, segment in enumerate(self.segments if self.is_http else ()):
            if index not in self.variables and re.search("[{}*<>]|^:", segment):
                raise ValueError(f"{text!r}: a variable is a whole segment, written {{name}}")
            if not is_plain_segment(segment):
                raise ValueError(f"{text!r} has a segment that no request may have")
        if len(set(self.variables.values())) < len(self.variables) or len(spreads) > 1:
            raise ValueError(f"{text!r} names one variable twice, or has two with a star")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def is_under(self, prefix: str) -> bool:
        return f"{self.text}/".startswith(f"{self.method} {prefix}/")

    def target(self, variables: Mapping[str, object]) -> str:
        segments = list(self.quoted)
        for index, name in self.variables.items():
            value = str(variables[name])
            pieces = value.split("/") if index == self.spread else [value]
            if not all(piece and is_plain_segment(piece) for piece in pieces):
                raise Refusal(Reason.BAD_PATH, f"path.{name} cannot be written as one segment")
            segments[index] = quote(value, safe="/")
        return "/" + "/".join(segments)

    def bind(self, method: str, segments: tuple[str, ...]) -> dict[str, str] | None:
        """The values of the variables, if the request matches."""
        if method != self.method or not self.is_http:
            return None
        if (start := self.spread) is not None and len(segments) > len(self.segments):
            end = start + len(segments) - len(self.segments) + 1
            segments = (*segments[:start], "/".join(segments[start:end]), *segments[end:])
        if len(segments) != len(self.segments):
            return None
        for index, segment in enumerate(segments):
            if index == self.spread:
                fits = "" not in segment.split("/")
            elif index in self.variables:
                fits = bool(segment) and "/" not in segment
            else:
                fits = segment == self.segments[index]
            if not fits:
                return None
        return {name: segments[index] for index, name in self.variables.items()}

    def overlaps(self, other: "Pattern") -> bool:
        """One with a star gives way to one without, and to a longer one."""
        if (self.method, len(self.segments), self.spread is None) != (
            other.method,
            len(other.segments),
            other.spread is None,
        ):
            return False
        # In a path that is long enough, each star takes in what the other has between them.
        between_stars = range(*sorted((self.spread or 0, other.spread or 0)))
        return all(
            ours == theirs
            or index in between_stars
            or (index in self.variables and theirs)
            or (index in other.variables and ours)
            for index, (ours, theirs) in enumerate(zip(self.segments, other.segments, strict=True))
        )


def read_term(kind: type, setting: Any) -> Any:
    if kind not in (Source, Places) and not isinstance(setting, str):
        raise ValueError("expected a string")
    return kind(setting)
