"""A client's request, narrowed to what its route accepts, and rebuilt for the kernel."""

import re
from typing import Any
from urllib.parse import quote, urlencode

from msgspec import Struct

from memwarden.policy.model import Action, Ref
from memwarden.profiles.route import Route
from memwarden.profiles.schema import Selector
from memwarden.profiles.sessions import mark_sessions
from memwarden.profiles.terms import Context, Places
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import MISSING, Field, Message, WrongShape
from memwarden.wire.http import (
    Outbound,
    Request,
    group,
    is_id,
    is_plain_segment,
    query_pairs,
    trim,
    ungroup,
)

_CLIMBS = re.compile(r"(^|/)\.\.(/|$)|[\\\x00]")


class Call(Struct, frozen=True):
    """A request that is well-formed for its route, and not yet allowed."""

    route: Route
    message: Message
    refs: list[Ref]
    also: list[tuple[Action, list[Ref]]]
    thread: str | None


def parse_call(
    route: Route, variables: dict[str, str], request: Request, body: bytes, max_depth: int
) -> Call:
    """Every fault of form is found here, before the kernel is asked anything."""
    rule = route.rule
    message = _to_message(route, variables, request, body, max_depth)
    try:
        _refuse_variants(route, message)
        if route.action is Action.SHARE:
            _require_a_known_change(route, message)
        for field in rule.forbid:
            if any(value is not MISSING for value in field.values(message)):
                raise Refusal(Reason.FORBIDDEN_FIELD, f"{field} may not be set")
        for field, mode in rule.confine.items():
            _confine(field, message, rooted=mode == "rooted")
        refs = _refs(rule.resource, message) if rule.resource else []
        if rule.resource and not refs:
            raise Refusal(Reason.BAD_FIELD, f"{rule.resource.places[0].first} needs an id")
        also = [(each.action, _refs(each, message)) for each in rule.also]
        for field in rule.pin:
            field.holders(message)  # raises now, if the pin would find no place later
    except WrongShape as error:
        raise Refusal(Reason.BAD_FIELD, str(error)) from None
    thread = rule.thread.get(message) if rule.thread else None
    return Call(route, message, list(dict.fromkeys(refs)), also, thread if is_id(thread) else None)


def rewrite(call: Call, context: Context) -> Outbound:
    """Nothing of the client's goes upstream but the fields that the route names."""
    route, message = call.route, call.message
    for holder, key, shape in route.request_shape.unnamed(message):
        if not shape.whole:
            del holder[key]
    for field in route.rule.effects if context.actor.read_only else ():
        for holder in field.holders(message):
            holder.pop(field.steps[-1], None)
    for field, source in route.rule.pin.items():
        field.set(message, source.require(context))
    if context.session_suffix:
        for session in route.rule.sessions:
            mark_sessions(session, message, context.session_suffix)

    headers = [(name, str(value)) for name, value in message.get("header", {}).items()]
    body = None
    if "body" in message:
        body = strict_json.encode(message["body"])
        headers.append(("content-type", "application/json"))
    return Outbound(route.pattern.method, _target(route, message), headers, body)


def decode_body(body: bytes, max_depth: int) -> Any:
    try:
        return strict_json.decode(body, max_depth)
    except strict_json.JsonError as error:
        raise Refusal(Reason.BAD_JSON, f"the body is not strict JSON: {error}") from None


def _to_message(
    route: Route, variables: dict[str, str], request: Request, body: bytes, max_depth: int
) -> Message:
    message: Message = {
        "path": variables,
        "query": group(query_pairs(request.raw_query)) if request.raw_query else {},
        "header": {
            name: value for name in route.headers if (value := request.header(name)) is not None
        },
    }
    if body:
        message["body"] = decode_body(body, max_depth)
    return message


def _refuse_variants(route: Route, message: Message) -> None:
    """Some JSON libraries match keys without regard to case."""
    for _, key, shape in route.request_shape.unnamed(message):
        if known := shape.folded.get(key.casefold()):
            raise Refusal(Reason.AMBIGUOUS_FIELD, f"a key differs from {known} by case alone")


def _require_a_known_change(route: Route, message: Message) -> None:
    """An unshare whose one field is misspelt must not be answered with "ok"."""
    accept = route.rule.accept
    changes = [value for field in accept for value in field.values(message) if value is not MISSING]
    unknown = (holder is message.get("body") for holder, *_ in route.request_shape.unnamed(message))
    if accept and not changes and any(unknown):
        known = ", ".join(map(str, accept))
        raise Refusal(Reason.BAD_FIELD, f"no field to change is known; expected any of {known}")


def _confine(field: Field, message: Message, *, rooted: bool) -> None:
    for value in field.values(message):
        if value is MISSING:
            continue
        if type(value) is not str or _CLIMBS.search(value):
            raise Refusal(Reason.BAD_FIELD, f"{field} must be a path with no .. and no backslash")
        if value.startswith("/") and not rooted:
            raise Refusal(Reason.BAD_FIELD, f"{field} must not start with a slash")


def _refs(selector: Selector, message: Message) -> list[Ref]:
    team = _one_id(selector.team, message) if selector.team else None
    agent = _one_id(selector.agent, message) if selector.agent else None
    if selector.id is None:
        return [Ref(selector.kind, None, team, agent)]
    field = selector.id.first
    if not field.many:
        return [Ref(selector.kind, _one_id(selector.id, message), team, agent)]

    if selector.trim:
        for ids in field.holders(message):
            trimmed = (trim(each) if type(each) is str else None for each in ids)
            ids[:] = dict.fromkeys(trimmed)
    ids = field.values(message)
    if len(ids) > selector.max_ids:
        raise Refusal(Reason.TOO_MANY_IDS, f"{field} may name at most {selector.max_ids} ids")
    return [Ref(selector.kind, _require_id(each, field), team, agent) for each in ids]


def _one_id(places: Places, message: Message) -> str:
    """Takes the id as the kernel would, and puts it where the kernel looks first."""
    for field in places.fields:
        value = field.get(message)
        if value is not MISSING and value is not None:
            places.first.set(message, _require_id(value, field))
            return str(value)
    raise Refusal(Reason.BAD_FIELD, f"{' or '.join(map(str, places.fields))} is required")


def _require_id(value: Any, field: Field) -> str:
    if not is_id(value):
        raise Refusal(Reason.BAD_FIELD, f"{field} must be 1 to 512 printable characters")
    return str(value)


def _target(route: Route, message: Message) -> str:
    segments = list(route.pattern.quoted)
    for index, name in route.pattern.variables.items():
        value = str(message["path"][name])
        if not is_plain_segment(value):
            raise Refusal(Reason.BAD_PATH, f"path.{name} cannot be written as one segment")
        segments[index] = quote(value, safe="")
    path = "/" + "/".join(segments)
    query = message.get("query")
    return f"{path}?{urlencode(ungroup(query), quote_via=quote)}" if query else path
