"""The small values that a profile is written with."""

import re
from operator import attrgetter
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from memwarden.config.settings import Tenant
from memwarden.policy.model import Actor, Resource
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import Field
from memwarden.wire.http import is_plain_segment

SOURCES = (
    "actor.user",
    "actor.tenant",
    "tenant.service_id",
    "resource.id",
    "resource.owner",
    "resource.team",
    "resource.agent",
)


class Context(Struct, frozen=True):
    """What the gateway has established, and the client could not choose."""

    actor: Actor
    tenant: Tenant
    resource: Resource | None
    session_suffix: str = ""  # empty unless the upstream keeps sessions apart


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


class ItemKey:
    """A key of an item in a reply, with dots for a nested one."""

    def __init__(self, text: str) -> None:
        if not re.fullmatch(r"[^.\[\]\s]+(\.[^.\[\]\s]+)*", text):
            raise ValueError(f"{text!r} is not a key such as user_id or metadata.owner")
        self.steps = tuple(text.split("."))
        self.is_flat = len(self.steps) == 1


class Pattern:
    """A method and a path, in which `{name}` stands for exactly one segment."""

    def __init__(self, text: str) -> None:
        found = re.fullmatch(r"(GET|POST|PUT|PATCH|DELETE) /([^\s?#%]*)", text)
        if not found or "//" in text:
            raise ValueError(f'{text!r} is not a method and a path, such as "GET /notes/{{id}}"')
        self.text, self.method, self.segments = text, found[1], tuple(found[2].split("/"))
        self.quoted = tuple(quote(segment, safe=":@") for segment in self.segments)
        self.variables = {
            index: segment[1:-1]
            for index, segment in enumerate(self.segments)
            if re.fullmatch(r"\{\w+\}", segment)
        }
        for index, segment in enumerate(self.segments):
            if index not in self.variables and re.search("[{}*<>]|^:", segment):
                raise ValueError(f"{text!r}: a variable is a whole segment, written {{name}}")
            if not is_plain_segment(segment):
                raise ValueError(f"{text!r} has a segment that no request may have")
        if len(set(self.variables.values())) < len(self.variables):
            raise ValueError(f"{text!r} names one variable twice")

    def bind(self, method: str, segments: tuple[str, ...]) -> dict[str, str] | None:
        """The values of the variables, if the request matches."""
        if method != self.method or len(segments) != len(self.segments):
            return None
        for index, segment in enumerate(segments):
            if not (segment if index in self.variables else segment == self.segments[index]):
                return None
        return {name: segments[index] for index, name in self.variables.items()}

    def overlaps(self, other: "Pattern") -> bool:
        if self.method != other.method or len(self.segments) != len(other.segments):
            return False
        return all(
            ours == theirs or index in self.variables or index in other.variables
            for index, (ours, theirs) in enumerate(zip(self.segments, other.segments, strict=True))
        )


def read_term(kind: type, setting: Any) -> Any:
    if kind not in (Source, Places) and not isinstance(setting, str):
        raise ValueError("expected a string")
    return kind(setting)
