"""A client's request, narrowed to what its route accepts, and rebuilt for the kernel."""

import re
from typing import Any
from uuid import UUID, uuid4

from msgspec import Struct

from memwarden.policy.model import Action, Actor, Ref
from memwarden.profiles.paging import Window, read_window
from memwarden.profiles.route import Endpoint, Route
from memwarden.profiles.schema import Also, Selector
from memwarden.profiles.sessions import mark_sessions
from memwarden.profiles.stored import envelope_of
from memwarden.profiles.terms import RPC, TOOL, Context, Pattern, Places
from memwarden.redaction.envelope import SecurityEnvelope
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import EACH, MISSING, Field, Message, WrongShape, is_given
from memwarden.wire.http import (
    Outbound,
    Request,
    group,
    is_id,
    query_pairs,
    query_string,
    trim,
)

_CLIMBS = re.compile(r"(^|/)\.\.(/|$)|[\\\x00]")


class Call(Struct, frozen=True):
    """A request that is well-formed for its route, and not yet allowed."""

    route: Route
    message: Message
    refs: list[Ref]
    also: list[tuple[Also, list[Ref]]]
    thread: str | None
    window: Window | None
    envelope: SecurityEnvelope
    raw_body: bytes

    @property
    def size(self) -> int:
        return len(self.raw_body)


def parse_call(
    endpoint: Endpoint, variables: dict[str, str], request: Request, body: bytes, max_depth: int
) -> Call:
    """Every fault of form is found here, before the kernel is asked anything."""
    message = _to_message(endpoint, variables, request, body, max_depth)
    route = _choose_case(endpoint, message)
    rule = route.rule
    try:
        _refuse_variants(route, message)
        if route.action is Action.SHARE:
            _require_a_known_change(route, message)
        for field in rule.forbid:
            if any(value is not MISSING for value in field.values(message)):
                raise Refusal(Reason.FORBIDDEN_FIELD, f"{field} may not be set")
        for field, mode in rule.confine.items():
            _confine(field, message, rooted=mode == "rooted")
        refs = _refs(route, rule.resource, message) if rule.resource else []
        if rule.resource and not refs:
            raise Refusal(Reason.BAD_FIELD, f"{rule.resource.places[0].first} needs an id")
        also = [(each, _refs(route, each, message)) for each in rule.also]
        for field in (*rule.pin, *rule.yourself):
            field.holders(message)  # raises now, if the pin would find no place later
        window = read_window(rule.paging, message) if rule.paging else None
    except WrongShape as error:
        raise Refusal(Reason.BAD_FIELD, str(error)) from None
    envelope = envelope_of(route, message)
    thread = rule.thread.get(message) if rule.thread else None
    refs = list(dict.fromkeys(refs))
    return Call(
        route, message, refs, also, thread if is_id(thread) else None, window, envelope, body
    )


def names_another(call: Call, user: str) -> bool:
    named = (field.get(call.message) for field in call.route.rule.yourself)
    return any(is_given(value) and value != user for value in named)


def drop_credentials(call: Call, actor: Actor) -> bool:
    """Takes the caller's key out of the fields that no kernel is sent. Whether there was one."""
    field, message = call.route.rule.own_key, call.message
    places = [(holder, field.steps[-1]) for holder in field.holders(message)] if field else []
    for holder, key, shape in call.route.request_shape.unnamed(message):
        if actor.key and not shape.whole and holder[key] == actor.key.value:
            places.append((holder, key))
    dropped = [holder.pop(key, None) for holder, key in places]
    return any(dropped)


def rewrite(call: Call, context: Context) -> None:
    """Leaves nothing of the client's in the message but the fields that the route names."""
    route, message = call.route, call.message
    had_body = "body" in message and route.pattern.method in ("POST", TOOL, RPC)
    for holder, key, shape in route.request_shape.unnamed(message):
        if not shape.whole:
            del holder[key]
    if had_body:
        message.setdefault("body", {})
    for field in () if context.may_change else route.rule.effects:
        for holder in field.holders(message):
            holder.pop(field.steps[-1], None)
    for field, source in route.rule.pin.items():
        field.set(message, source.require(context))
    if not call.envelope.may_be_recalled(tenant_opts_in=context.tenant.vault_semantic_index):
        _keep_out_of_index(route, message, context)
    for field in route.rule.yourself:
        field.set(message, context.actor.user)
    if context.session_suffix:
        for session in route.rule.sessions:
            mark_sessions(session, message, context.session_suffix)


def _keep_out_of_index(route: Route, message: Message, context: Context) -> None:
    switches = route.rule.security.unindexed if route.rule.security else None
    if switches is None:
        raise Refusal(Reason.WOULD_BE_INDEXED)
    try:
        for field, source in switches.items():
            field.set(message, source.require(context))
    except WrongShape as error:
        raise Refusal(Reason.BAD_FIELD, str(error)) from None


def to_outbound(route: Route, message: Message, via: Pattern | None = None) -> Outbound:
    """A tool has no path of its own, and goes `via` an endpoint's."""
    pattern = via or route.pattern
    headers = [(name, str(value)) for name, value in message.get("header", {}).items()]
    body = None
    if "body" in message and not route.in_query:
        body = strict_json.encode(message["body"])
        headers.append(("content-type", "application/json"))
    target = pattern.target(message.get("path", {}))
    if query := message.get("body" if route.in_query else "query"):
        target += f"?{query_string(query)}"
    return Outbound(pattern.method, target, headers, body)


def decode_body(body: bytes, max_depth: int) -> Any:
    try:
        return strict_json.decode(body, max_depth)
    except strict_json.JsonError as error:
        raise Refusal(Reason.BAD_JSON, f"the body is not strict JSON: {error}") from None


def _to_message(
    endpoint: Endpoint, variables: dict[str, str], request: Request, body: bytes, max_depth: int
) -> Message:
    message: Message = {
        "path": variables,
        "query": group(query_pairs(request.raw_query)) if request.raw_query else {},
        "header": {
            name: value
            for route in endpoint.cases
            for name in route.headers
            if (value := request.header(name)) is not None
        },
    }
    if endpoint.cases[0].in_query:
        message["body"] = message.pop("query")
    elif body:
        message["body"] = decode_body(body, max_depth)
    return message


def _choose_case(endpoint: Endpoint, message: Message) -> Route:
    """The first that fits. Each sends only its own fields, so the kernel cannot read another."""
    for route in endpoint.cases:
        rule = route.rule
        if not (rule.has or rule.when) or (
            all(is_given(field.get(message)) for field in rule.has)
            and all(field.get(message) in values for field, values in rule.when.items())
        ):
            return route
    needs = "; or ".join(route.condition for route in endpoint.cases)
    raise Refusal(Reason.BAD_FIELD, f"this route needs {needs}")


def _refuse_variants(route: Route, message: Message) -> None:
    """Some JSON libraries match keys without regard to case."""
    for holder, key, shape in route.request_shape.unnamed(message):
        if known := shape.folded.get(key.casefold()):
            raise Refusal(Reason.AMBIGUOUS_FIELD, f"a key differs from {known} by case alone")
        if route.rule.strict and holder is message.get("body"):
            known = ", ".join(sorted(shape.children))
            raise Refusal(Reason.UNKNOWN_FIELD, f"a field is unknown; known here: {known}")


def _require_a_known_change(route: Route, message: Message) -> None:
    """An unshare whose one field is misspelt must not be answered with "ok"."""
    accept = (*route.rule.accept, *route.rule.stored)
    changes = [value for field in accept for value in field.values(message) if value is not MISSING]
    unknown = (holder is message.get("body") for holder, *_ in route.request_shape.unnamed(message))
    if accept and not changes and any(unknown):
        known = ", ".join(map(str, accept))
        raise Refusal(Reason.BAD_FIELD, f"no field to change is known; expected any of {known}")


def _confine(field: Field, message: Message, *, rooted: bool) -> None:
    for value in field.values(message):
        if value is MISSING:
            continue
        # Some servers trim a path before they resolve it.
        if type(value) is not str or _CLIMBS.search(trim(value)):
            raise Refusal(Reason.BAD_FIELD, f"{field} must be a path with no .. and no backslash")
        if trim(value).startswith("/") and not rooted:
            raise Refusal(Reason.BAD_FIELD, f"{field} must not start with a slash")


def canonical_uuid(value: Any) -> str | None:
    """A kernel that parses its ids answers to each of their many spellings."""
    try:
        return str(UUID(value)) if type(value) is str else None
    except ValueError:
        return None


def _refs(route: Route, selector: Selector, message: Message) -> list[Ref]:
    if selector.id and (kind := route.kinds.get(selector.kind)) and kind.uuid:
        return _uuid_refs(selector, selector.id, message, or_names=kind.names)
    team = _one_id(selector, selector.team, message) if selector.team else None
    agent = _one_id(selector, selector.agent, message) if selector.agent else None
    if selector.id is None:
        return [Ref(selector.kind, None, team, agent)]
    field = selector.id.first
    if not field.many:
        return [Ref(selector.kind, _one_id(selector, selector.id, message), team, agent)]

    if selector.trim:
        for ids in field.holders(message):
            trimmed = (trim(each) if type(each) is str else None for each in ids)
            ids[:] = dict.fromkeys(trimmed)
    ids = field.values(message)
    if len(ids) > selector.max_ids:
        raise Refusal(Reason.TOO_MANY_IDS, f"{field} may name at most {selector.max_ids} ids")
    return [Ref(selector.kind, _require_id(each, field), team, agent) for each in ids]


def _uuid_refs(
    selector: Selector, places: Places, message: Message, *, or_names: bool
) -> list[Ref]:
    def canonical(value: Any) -> Any:
        return canonical_uuid(value) or (value if or_names and is_id(value) else None)

    field, key = places.first, places.first.steps[-1]
    if not field.many:
        if selector.creates and places.first_given(message) is None:
            field.set(message, id := str(uuid4()))
            return [Ref(selector.kind, id, made_up=True)]
        _one_id(selector, places, message)
    if len(field.values(message)) > selector.max_ids:
        raise Refusal(Reason.TOO_MANY_IDS, f"{field} may name at most {selector.max_ids} ids")
    for holder in field.holders(message):
        if key == EACH:
            holder[:] = map(canonical, holder)
        else:
            holder[key] = canonical(holder.get(key))
    if None in (ids := field.values(message)):
        raise Refusal(Reason.BAD_FIELD, f"{field} must be a UUID{' or a name' * or_names}")
    return [Ref(selector.kind, id) for id in ids]


def _one_id(selector: Selector, places: Places, message: Message) -> str:
    """Takes the id as the kernel would, and puts it where the kernel looks first."""
    field, value = places.first_given(message) or (places.first, None)
    if selector.default and value in (None, ""):
        value = selector.default
    if value is None:
        raise Refusal(Reason.BAD_FIELD, f"{places} is required")
    if selector.trim and places is selector.id and type(value) is str:
        value = trim(value)
    places.first.set(message, _require_id(value, field))
    return str(value)


def _require_id(value: Any, field: Field) -> str:
    if not is_id(value):
        raise Refusal(Reason.BAD_FIELD, f"{field} must be 1 to 512 printable characters")
    return str(value)
