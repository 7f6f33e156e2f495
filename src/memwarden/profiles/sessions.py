"""Keeps the session ids that clients choose apart, in a kernel that has one space for them all.

Each gets a suffix that says whose it is. A prefix would hide the start of the id, by which
kernels tell special sessions.
"""

from collections.abc import Iterable
from typing import Any

from memwarden.profiles.schema import Session
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import EACH, Message
from memwarden.wire.http import trim


def mark_sessions(rule: Session, message: Message, suffix: str) -> None:
    key = rule.field.steps[-1]
    for holder in rule.field.holders(message):
        if key == EACH:
            holder[:] = [_marked(rule, name, suffix) for name in holder]
        elif key in holder or rule.default:
            holder[key] = _marked(rule, holder.get(key, rule.default), suffix)


def unmark_sessions(items: Iterable[Any], key: str, suffix: str) -> None:
    for item in items:
        if type(item.get(key)) is str:
            item[key] = item[key].removesuffix(suffix)


def _marked(rule: Session, name: Any, suffix: str) -> str:
    if type(name) is not str:
        raise Refusal(Reason.BAD_FIELD, f"{rule.field} must be a string")
    text = trim(name) if rule.trim else name
    # An empty name means no session, or every one, and must go on meaning that.
    return text + suffix if text else ""
