"""The canonical forms of an HTTP request and reply."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import parse_qsl, quote, unquote_to_bytes, urlencode

from msgspec import Struct

from memwarden.refusal import Reason, Refusal

Headers = Sequence[tuple[str, str]]

_PLAIN_PATH = re.compile(rb"(/[A-Za-z0-9_-]+)+")
_BAD_ESCAPE = re.compile(rb"%(?![0-9A-Fa-f]{2})")
_SEPARATOR_OR_CONTROL = re.compile(r"[/\\\x00-\x1f\x7f]")
_PLAIN = bytes(range(0x20, 0x7F))
_NOT_CONTROL = b"\t" + _PLAIN + bytes(range(0x80, 0x100))
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff"
_TRACEPARENT = re.compile(rb"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_MAX_ID_LENGTH = 512


class Request(Struct, frozen=True):
    """A client's request up to its body, which is read only once the caller is known."""

    method: str
    raw_path: bytes
    raw_query: bytes
    raw_headers: dict[bytes, list[bytes]]
    peer: str | None

    def header_values(self, name: str) -> list[str]:
        values = self.raw_headers.get(name.encode())
        if values is None:
            return []
        if b"".join(values).translate(None, _NOT_CONTROL):
            raise Refusal(Reason.BAD_HEADER, f"{name} holds a control character")
        try:
            return [value.decode() for value in values]
        except UnicodeDecodeError:
            raise Refusal(Reason.BAD_HEADER, f"{name} is not UTF-8") from None

    def header(self, name: str) -> str | None:
        """The one value of a header. Servers disagree on which repeat counts, so none does."""
        values = self.raw_headers.get(name.encode())
        if values is None:
            return None
        if len(values) == 1 and not values[0].translate(None, _PLAIN):
            return values[0].decode()
        value, *repeats = self.header_values(name)
        if repeats:
            raise Refusal(Reason.BAD_HEADER, f"{name} is repeated")
        return value

    def trace(self) -> Headers:
        """The W3C trace context. As its standard says, a malformed one is left out."""
        parents = self.raw_headers.get(b"traceparent", ())
        if len(parents) != 1 or not _TRACEPARENT.fullmatch(parents[0]):
            return ()
        state = b",".join(self.raw_headers.get(b"tracestate", ()))
        further = [("tracestate", state.decode())] if re.fullmatch(rb"[ -~]{1,512}", state) else []
        return [("traceparent", parents[0].decode()), *further]

    def label(self, name: str) -> str | None:
        """A header that is only recorded. One that could not be an id is left out."""
        value = self.header(name)
        return value if value and is_id(value) else None


class Outbound(Struct, frozen=True):
    """A request for a kernel, built from judged values alone."""

    method: str
    target: str
    headers: Headers
    body: bytes | None


class Reply(Struct, frozen=True):
    status: int
    headers: Headers
    body: bytes


class BodyLimit(Struct, frozen=True):
    size: int
    name: str

    def enforce(self, size: int) -> None:
        if size > self.size:
            raise Refusal(Reason.BODY_TOO_LARGE, f"the body is over {self.name} ({self.size})")


def is_id(value: object) -> bool:
    """Whether a value can name a person or a thing, in a log line as well as in a request."""
    return type(value) is str and 0 < len(value) <= _MAX_ID_LENGTH and value.isprintable()


def are_ids(values: list[Any]) -> bool:
    """`is_id` for all of a list that is not empty."""
    return (
        set(map(type, values)) == {str}
        and all(values)
        and max(map(len, values)) <= _MAX_ID_LENGTH
        and "".join(values).isprintable()
    )


def trim(text: str) -> str:
    """Without all that Python or JavaScript counts as white space."""
    return text.strip(_PADDING)


def path_segments(raw_path: bytes) -> tuple[str, ...]:
    """Decodes a path once, and refuses each spelling that some server resolves to another."""
    if _PLAIN_PATH.fullmatch(raw_path):
        return tuple(raw_path[1:].decode().split("/"))
    if not raw_path.startswith(b"/") or b"//" in raw_path:
        raise Refusal(Reason.BAD_PATH, "the path must start with a slash, and double none")
    if _BAD_ESCAPE.search(raw_path):
        raise Refusal(Reason.BAD_PATH, "the path has a broken percent escape")
    try:
        segments = tuple(unquote_to_bytes(part).decode() for part in raw_path[1:].split(b"/"))
    except UnicodeDecodeError:
        raise Refusal(Reason.BAD_PATH, "the path is not UTF-8") from None
    if not all(map(is_plain_segment, "/".join(segments).split("/"))):
        raise Refusal(
            Reason.BAD_PATH, "the path has a dot segment, a backslash or a control character"
        )
    return segments


def no_route(path: tuple[str, ...], detail: str = "") -> Refusal:
    if "/" in "".join(path):
        return Refusal(Reason.BAD_PATH, "the path has an escaped slash where no id may hold one")
    return Refusal(Reason.ROUTE_CLOSED, detail)


def is_plain_segment(segment: str) -> bool:
    # Servlet containers drop ";parameters" before they resolve dots.
    return segment.partition(";")[0] not in (".", "..") and not _SEPARATOR_OR_CONTROL.search(
        segment
    )


def query_pairs(raw_query: bytes) -> list[tuple[str, str]]:
    try:
        return parse_qsl(raw_query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Refusal(Reason.BAD_QUERY, "the query string is not UTF-8") from None


def query_string(grouped: dict[str, str | list[str]]) -> str:
    return urlencode(ungroup(grouped), quote_via=quote)


def group(pairs: Iterable[tuple[str, str]]) -> dict[str, str | list[str]]:
    """A repeated name gives a list, which no rule takes for an id."""
    grouped: dict[str, list[str]] = {}
    for name, value in pairs:
        grouped.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in grouped.items()}


def ungroup(grouped: dict[str, str | list[str]]) -> list[tuple[str, str]]:
    return [
        (name, str(value))
        for name, values in grouped.items()
        for value in (values if isinstance(values, list) else [values])
    ]
