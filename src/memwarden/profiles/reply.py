"""A kernel's reply, understood and then cut down to what the caller may see."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from memwarden.policy.model import Ref
from memwarden.profiles.items import Tally, Verdict, id_at, sift
from memwarden.profiles.route import Route
from memwarden.profiles.schema import Envelope, Filter
from memwarden.profiles.sessions import unmark_sessions
from memwarden.profiles.terms import Context
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import MISSING, Message, WrongShape, dig
from memwarden.wire.http import Reply
from memwarden.wire.shape import Shape


class Parsed(Struct, frozen=True):
    """A reply that has every field that its route expects, or is an error in due form."""

    raw: Reply
    message: Message
    succeeded: bool


class Answer(Struct, frozen=True):
    """A reply that is fit for the caller."""

    reply: Reply
    succeeded: bool
    tally: Tally


def parse_reply(route: Route, raw: Reply, max_depth: int) -> Parsed:
    if raw.status == 401:
        raise Refusal(Reason.UPSTREAM_REJECTED_GATEWAY)
    if not (200 <= raw.status < 300 or 400 <= raw.status < 600):
        raise _not_understood(f"its status is {raw.status}")
    try:
        message = {"body": strict_json.decode(raw.body, max_depth)} if raw.body else {}
    except strict_json.JsonError as error:
        raise _not_understood(f"its status is {raw.status}, and its JSON fails: {error}") from None
    succeeded = _succeeded(route.envelope, raw.status, message)
    if succeeded:
        _require_fields(route, message)
    return Parsed(raw, message, succeeded)


def refs_to_check(route: Route, parsed: Parsed) -> set[Ref]:
    """The resources that need a verdict before the reply can be filtered."""
    return {
        Ref(rule.check.kind, item_id)
        for rule in route.rule.filter
        if rule.check and parsed.succeeded
        for item in dig(parsed.message, rule.place)
        if (item_id := id_at(item, rule.id))
    }


def filter_reply(
    route: Route, parsed: Parsed, contexts: Sequence[Context], verdicts: Mapping[Ref, Verdict]
) -> Answer:
    raw, message, tally = parsed.raw, parsed.message, Tally()
    suffix, unmarked = contexts[0].session_suffix, False
    for rule in route.rule.filter if parsed.succeeded else ():
        kept = _apply(rule, message, contexts, verdicts, tally)
        if suffix and rule.session:
            unmark_sessions(kept, rule.session, suffix)
            unmarked = True

    # Beside a list that has to be filtered, a value that nobody named might be made from it.
    has_list = any(rule.items.many for rule in route.rule.filter)
    shape = route.reply_shape if parsed.succeeded else route.error_shape
    dropped = _drop_unnamed(message, shape, keep_plain=parsed.succeeded and not has_list)
    body = raw.body
    if dropped or unmarked or tally.stripped:
        if "body" not in message:
            raise _not_understood("the profile names no part of it")
        body = strict_json.encode(message["body"])
    relayed = () if tally.stripped else route.envelope.headers
    headers = [pair for pair in raw.headers if pair[0] in relayed]
    return Answer(Reply(raw.status, headers, body), parsed.succeeded, tally)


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
    verdicts: Mapping[Ref, Verdict],
    tally: Tally,
) -> list[Any]:
    """Strips the message in place, and returns the items that stay."""
    found = dig(message, rule.place)
    items = found if rule.items.many else [found]
    kept = sift(rule, items, contexts, verdicts, tally)
    if len(kept) < len(items):
        if not rule.items.many:
            raise _not_understood(f"{rule.items} is not what was asked for")
        if rule.total:
            # The kernel counted other people's items on other pages too; only this page is known.
            rule.total.set(message, len(kept))
    items[:] = kept
    return kept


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
