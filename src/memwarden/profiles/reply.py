"""A kernel's reply, understood and then cut down to what the caller may see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct

from memwarden.policy.model import Ref, Resource
from memwarden.profiles.route import Route
from memwarden.profiles.schema import Envelope, Filter
from memwarden.profiles.terms import Context, ItemKey
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import EACH, MISSING, Message, WrongShape, dig
from memwarden.wire.http import Reply, is_id
from memwarden.wire.shape import Shape


class Item(Struct, frozen=True, gc=False):
    """What the audit log may know of a thing in a reply."""

    id: str | None
    owner: str | None
    visibility: str | None


class Verdict(NamedTuple):
    resource: Resource | None
    readable: bool


@dataclass(frozen=True, slots=True)
class Parsed:
    raw: Reply
    message: Message
    succeeded: bool


@dataclass(slots=True)
class Answer:
    """A reply that is fit for the caller."""

    reply: Reply
    succeeded: bool
    returned: list[Item] = field(default_factory=list)
    stripped: list[Item] = field(default_factory=list)


def parse_reply(route: Route, raw: Reply, max_depth: int) -> Parsed:
    if raw.status == 401:
        raise Refusal(Reason.UPSTREAM_REJECTED_GATEWAY)
    if not (200 <= raw.status < 300 or 400 <= raw.status < 600):
        raise _not_understood(f"its status is {raw.status}")
    try:
        message = {"body": strict_json.decode(raw.body, max_depth)} if raw.body else {}
        succeeded = _succeeded(route.envelope, raw.status, message)
        if succeeded:
            _require_fields(route, message)
    except (strict_json.JsonError, WrongShape) as error:
        raise _not_understood(str(error)) from None
    return Parsed(raw, message, succeeded)


def refs_to_check(route: Route, parsed: Parsed) -> set[Ref]:
    """The resources that need a verdict before the reply can be filtered."""
    return {
        Ref(each.check.kind, item_id)
        for each in route.rule.filter
        if each.check and parsed.succeeded
        for item in each.items.values(parsed.message)
        if (item_id := _text_at(item, each.id))
    }


def filter_reply(
    route: Route, parsed: Parsed, contexts: Sequence[Context], verdicts: Mapping[Ref, Verdict]
) -> Answer:
    """`contexts` has one entry for each resource that the caller was allowed."""
    raw, message = parsed.raw, parsed.message
    answer = Answer(raw, parsed.succeeded)
    if parsed.succeeded:
        for each in route.rule.filter:
            _apply(each, message, contexts, verdicts, answer)
    # Fields that a newer kernel adds are let through, but not where it has just shown that it
    # answers beyond the caller's scope: they might be made from what was stripped.
    trusted = parsed.succeeded and not answer.stripped
    shape = route.reply_shape if parsed.succeeded else route.error_shape
    changed = _drop_unnamed(message, shape, keep_scalars=trusted) or answer.stripped

    headers = [pair for pair in raw.headers if trusted and pair[0] in route.envelope.headers]
    body = raw.body
    if changed:
        if "body" not in message:
            raise _not_understood("the profile names no part of it")
        body = strict_json.encode(message["body"])
    answer.reply = Reply(raw.status, headers, body)
    return answer


def _succeeded(envelope: Envelope, status: int, message: Message) -> bool:
    if envelope.code is None:
        return status < 300
    code = envelope.code.get(message)
    if type(code) is not int or (code == envelope.success and status >= 300):
        raise _not_understood(f"it has no {envelope.code} that fits its status, {status}")
    return code == envelope.success


def _require_fields(route: Route, message: Message) -> None:
    for each in route.rule.filter:
        is_list = each.items.steps[-1] == EACH
        value = dig(message, each.items.steps[:-1] if is_list else each.items.steps)
        if type(value) is not (list if is_list else dict):
            raise _not_understood(f"it has no {each.items}")
        if each.total and type(each.total.get(message)) is not int:
            raise _not_understood(f"it has no {each.total}")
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
    verdicts: Mapping[Ref, Verdict],
    answer: Answer,
) -> None:
    scopes = [
        (context, [(key.steps, source.resolve(context)) for key, source in rule.match.items()])
        for context in contexts
    ]
    items = rule.items.values(message)
    kept = []
    for item in items:
        item_id = _text_at(item, rule.id)
        context = _scope_of(item, scopes, rule.ownerless)
        if context is None or (rule.check and item_id is None):
            answer.stripped.append(Item(item_id, _stated_owner(rule, item), None))
        elif rule.check:
            resource, readable = verdicts[Ref(rule.check.kind, item_id)]
            (answer.returned if readable else answer.stripped).append(_describe(item_id, resource))
            kept.append(item if readable else {k: item[k] for k in rule.check.keep if k in item})
        else:
            answer.returned.append(_describe(item_id, context.resource, context.actor.user))
            kept.append(item)

    if rule.items.steps[-1] != EACH:
        if not kept:
            raise _not_understood(f"{rule.items} is not what was asked for")
        return
    if rule.total and len(kept) < len(items):
        # The kernel counted other people's items on other pages too; only this page is known.
        rule.total.set(message, len(kept))
    rule.items.holders(message)[0][:] = kept


def _scope_of(
    item: Any, scopes: Sequence[tuple[Context, list[tuple[tuple[str, ...], Any]]]], ownerless: bool
) -> Context | None:
    if type(item) is not dict:
        return None
    for context, expected in scopes:
        for steps, value in expected:
            found = dig(item, steps)
            if not (ownerless if found is MISSING else value is not None and found == value):
                break
        else:
            return context
    return None


def _drop_unnamed(message: Message, shape: Shape, *, keep_scalars: bool) -> bool:
    dropped = False
    try:
        for holder, key, covering in shape.unnamed(message):
            if not (covering.whole or (keep_scalars and not isinstance(holder[key], dict | list))):
                del holder[key]
                dropped = True
    except WrongShape as error:
        raise _not_understood(str(error)) from None
    return dropped


def _describe(item_id: str | None, resource: Resource | None, owner: str | None = None) -> Item:
    if resource is None:
        return Item(item_id, owner, None)
    return Item(item_id, resource.owner, resource.visibility)


def _stated_owner(rule: Filter, item: Any) -> str | None:
    for key, source in rule.match.items():
        if source.name in ("resource.owner", "actor.user"):
            return _text_at(item, key)
    return None


def _text_at(item: Any, key: ItemKey | None) -> str | None:
    value = dig(item, key.steps) if key else None
    return value if is_id(value) else None


def _not_understood(cause: str) -> Refusal:
    return Refusal(Reason.BAD_REPLY, f"{Reason.BAD_REPLY.meaning}: {cause}")
