"""A kernel's reply, understood and then cut down to what the caller may see."""

import re
from collections.abc import AsyncIterator, Sequence
from typing import Any

from msgspec import Struct

from memwarden.policy.model import Ref
from memwarden.profiles.items import Tally, Verdict, sift
from memwarden.profiles.paging import Window, echo_window
from memwarden.profiles.request import canonical_uuid
from memwarden.profiles.route import Route
from memwarden.profiles.schema import Capture, Envelope, Filter
from memwarden.profiles.sessions import unmark_sessions
from memwarden.profiles.terms import Context
from memwarden.refusal import Reason, Refusal
from memwarden.wire import sse, strict_json
from memwarden.wire.fields import MISSING, Field, Message, WrongShape, dig, is_given
from memwarden.wire.http import Headers, Reply, is_id
from memwarden.wire.shape import Shape


class Parsed(Struct, frozen=True):
    """A reply that has every field that its route expects, or is an error in due form."""

    raw: Reply
    message: Message
    succeeded: bool
    code: int  # the envelope's, or else the status
    edited: bool = False  # the message no longer says what the raw body does
    rest: AsyncIterator[bytes] | None = None  # a body that is still to come, and is not parsed


class Answer(Struct, frozen=True):
    """A reply that is fit for the caller."""

    reply: Reply
    succeeded: bool
    tally: Tally
    rest: AsyncIterator[bytes] | None = None  # in pieces, of which an empty one marks a pause

    @classmethod
    def plain(cls, reply: Reply) -> "Answer":
        return cls(reply, reply.status < 300, Tally())


def parse_reply(route: Route, raw: Reply, max_depth: int) -> Parsed:
    if raw.status == 401:
        raise Refusal(Reason.UPSTREAM_REJECTED_GATEWAY)
    if not (200 <= raw.status < 300 or 400 <= raw.status < 600):
        raise _not_understood(f"its status is {raw.status}")
    if route.rule.opaque:
        return Parsed(raw, {}, raw.status < 300, raw.status)
    try:
        message = {"body": strict_json.decode(raw.body, max_depth)} if raw.body else {}
    except strict_json.JsonError as error:
        raise _not_understood(f"its status is {raw.status}, and its JSON fails: {error}") from None
    succeeded = _succeeded(route.envelope, raw.status, message)
    if succeeded:
        _require_fields(route, message)
    code = route.envelope.code.get(message) if route.envelope.code else raw.status
    return Parsed(raw, message, succeeded, code)


def made_reply(route: Route, body: Any, headers: Headers = ()) -> Parsed:
    """A successful reply that a hook wrote or changed. It is filtered as the kernel's would be."""
    _require_fields(route, {"body": body})
    return Parsed(
        Reply(200, headers, b""), {"body": body}, True, route.envelope.success, edited=True
    )


def skipped_reply(capture: Capture, events: int, request_id: str) -> Answer:
    """What the kernel says when it has taken that many events."""
    body = fill(capture.reply, {"{count}": events, "{request_id}": request_id})
    is_text = body is None or type(body) is str
    raw = Reply(
        capture.status,
        [("content-type", "text/plain" if is_text else "application/json")],
        (body or "").encode() if is_text else strict_json.encode(body),
    )
    return Answer.plain(raw)


def fill(template: Any, values: dict[str, Any]) -> Any:
    """A string that is nothing but a name becomes that value, whatever its type."""
    match template:
        case dict():
            return {key: fill(value, values) for key, value in template.items()}
        case list():
            return [fill(value, values) for value in template]
        case str() if template in values:
            return values[template]
        case str():
            return re.sub(r"\{\w+\}", lambda name: str(values.get(name[0], name[0])), template)
    return template


def streamed_reply(route: Route, parsed: Parsed, tally: Tally) -> Answer:
    media_type = sse.MEDIA_TYPE if route.rule.stream == "events" else "application/json"
    headers = [pair for pair in parsed.raw.headers if pair[0] in route.envelope.headers]
    # The second header keeps an nginx in front of the gateway from holding events back.
    headers += [("content-type", media_type), ("x-accel-buffering", "no")]
    return Answer(Reply(parsed.raw.status, headers, b""), True, tally, parsed.rest)


def announced_ids(route: Route, message: Message) -> list[Ref]:
    """Those of a reply or an event that the route claims. Each has only some of the places."""
    refs = []
    for claim in route.rule.claim:
        try:
            ids = list(filter(is_given, claim.id.values(message)))
        except WrongShape:
            continue
        if route.kinds[claim.kind].uuid:
            ids = list(map(canonical_uuid, ids))
        if not all(map(is_id, ids)):
            raise _not_understood(f"{claim.id} is not an id")
        refs += [Ref(claim.kind, id) for id in ids]
    return list(dict.fromkeys(refs))


def keep_only(fields: Sequence[Field], body: bytes, max_depth: int) -> bytes:
    try:
        message = {"body": strict_json.decode(body, max_depth)}
    except strict_json.JsonError as error:
        raise _not_understood(f"its JSON fails: {error}") from None
    _drop_unnamed(message, Shape.of(fields), keep_plain=False)
    return strict_json.encode(message["body"])


def items_of(rule: Filter, message: Message) -> list[Any]:
    found = dig(message, rule.place)
    return found if rule.items.many else [found]


def filter_reply(
    route: Route,
    parsed: Parsed,
    contexts: Sequence[Context],
    verdicts: Sequence[Sequence[Verdict]],
    window: Window | None,
    tally: Tally,
) -> Answer:
    """`verdicts` has a list for each filter. `tally` has the items that a hook has dealt with."""
    raw, message, suffix = parsed.raw, parsed.message, contexts[0].session_suffix
    tally.edited = parsed.edited
    for rule, judged in zip(route.rule.filter, verdicts, strict=True) if parsed.succeeded else ():
        kept = _apply(rule, message, contexts, judged, window, tally)
        if suffix and rule.session:
            unmark_sessions(kept, rule.session, suffix)
            tally.edited = True

    # Beside a list that has to be filtered, a value that nobody named might be made from it.
    has_list = any(rule.items.many for rule in route.rule.filter)
    shape = route.reply_shape if parsed.succeeded else route.error_shape
    dropped = _drop_unnamed(message, shape, keep_plain=parsed.succeeded and not has_list)
    body = raw.body
    if not route.rule.opaque and (dropped or tally.edited or tally.stripped):
        if "body" not in message:
            raise _not_understood("the profile names no part of it")
        body = strict_json.encode(message["body"])
    relayed = () if tally.stripped else route.envelope.headers
    headers = [pair for pair in raw.headers if pair[0] in relayed]
    if route.rule.opaque:
        # Somebody's upload must not run as a page of the gateway's origin.
        media_type = dict(raw.headers).get("content-type", "application/octet-stream")
        headers += [("content-type", media_type), ("content-security-policy", "sandbox")]
    return Answer(Reply(raw.status, headers, body), parsed.succeeded, tally)


def filter_event(route: Route, event: Message, contexts: Sequence[Context], tally: Tally) -> bool:
    """Strips an event's lists in place. False if it holds a foreign record, and must not pass."""
    for rule in route.rule.events:
        found = dig(event, rule.place)
        if rule.items.many and type(found) is list:
            found[:] = [value for value, _ in sift(rule, found, contexts, (), tally)]
        elif is_given(found) and not sift(rule, [found], contexts, (), tally):
            return False
    return True


def _succeeded(envelope: Envelope, status: int, message: Message) -> bool:
    if envelope.code is None:
        return status < 300
    code = envelope.code.get(message)
    if type(code) is not int or (code == envelope.success and status >= 300):
        raise _not_understood(f"it has no {envelope.code} that fits its status, {status}")
    return code == envelope.success


def _require_fields(route: Route, message: Message) -> None:
    for rule in route.rule.filter:
        if type(dig(message, rule.place)) is not (list if rule.items.many else dict):
            raise _not_understood(f"it has no {rule.items}")
        if rule.total and type(rule.total.get(message)) is not int:
            raise _not_understood(f"it has no {rule.total}")
    for plain in route.rule.returns:
        if (value := plain.get(message)) is MISSING or isinstance(value, dict | list):
            raise _not_understood(f"it has no plain value at {plain}")
    for whole in route.rule.unfiltered:
        if whole.get(message) is MISSING:
            raise _not_understood(f"it has no {whole}")


def _apply(
    rule: Filter,
    message: Message,
    contexts: Sequence[Context],
    verdicts: Sequence[Verdict],
    window: Window | None,
    tally: Tally,
) -> list[Any]:
    """Strips the message in place, and returns the items that stay."""
    items = items_of(rule, message)
    kept = sift(rule, items, contexts, verdicts, tally)
    if not (kept or rule.items.many):
        raise _not_understood(f"{rule.items} is not what was asked for")
    # Without paging only this page is known, and the kernel counted others' items on the rest.
    if rule.total and (window or len(kept) < len(items)):
        rule.total.set(message, len(kept))
    if window:
        kept, tally.edited = window.cut(kept), True
        echo_window(window, rule, message)
    tally.returned += [entry for _, entry in kept if entry]
    items[:] = [value for value, _ in kept]
    return items


def _drop_unnamed(message: Message, shape: Shape, *, keep_plain: bool) -> bool:
    """Whether anything was dropped."""
    dropped = False
    try:
        for holder, key, covering in shape.unnamed(message):
            if not (covering.whole or (keep_plain and not isinstance(holder[key], dict | list))):
                del holder[key]
                dropped = True
    except WrongShape as error:
        raise _not_understood(str(error)) from None
    return dropped


def _not_understood(cause: str) -> Refusal:
    return Refusal(Reason.BAD_REPLY, f"{Reason.BAD_REPLY.meaning}: {cause}")
