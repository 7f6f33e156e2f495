"""A decision, as JSON and as lines."""

import math
from collections.abc import Iterator
from typing import Any

import msgspec

from memwarden.cli.audit.comparisons import changes_in_words
from memwarden.cli.common.times import in_utc
from memwarden.gateway.read_only import Gap
from memwarden.gateway.rehearsal import Rehearsal
from memwarden.policy.model import Share
from memwarden.profiles.request import to_outbound
from memwarden.wire.fields import is_given


def json_of(rehearsal: Rehearsal) -> dict[str, Any]:
    shown: dict[str, Any] = msgspec.to_builtins(rehearsal.record)
    del shown["time"]
    if actor := rehearsal.actor:
        shown |= {"kernel_user": actor.user, "roles": list(actor.roles)}
    shown["facts"] = [
        {
            key: getattr(resource, key)
            for key in ("kind", "id", "owner", "visibility", "team", "channel")
        }
        | {"shares": list(map(_share, resource.shares))}
        | {relation.value: holds for relation, holds in relations.items()}
        for resource, relations in rehearsal.facts.items()
    ]
    if forwarding := rehearsal.forwarding:
        rule = forwarding.route.rule
        for field in filter(None, (rule.sign_in, rule.own_key)):
            if is_given(field.get(forwarding.message)):
                field.set(forwarding.message, "***")
        sent = to_outbound(forwarding.route, forwarding.message, rehearsal.door)
        shown["rewritten"] = {
            "method": sent.method,
            "target": sent.target,
            "headers": dict(sent.headers),
            "body": sent.body.decode() if sent.body else None,
        }
        shown["hook"] = rule.hook
    return {key: value for key, value in shown.items() if value}


def _share(share: Share) -> str:
    return share.to if share.until == math.inf else f"{share.to} until {in_utc(share.until)}"


def lines_of(shown: dict[str, Any]) -> Iterator[str]:
    for key, value in shown.items():
        if key == "rewritten":
            yield f"{key:12}{value['method']} {value['target']}"
            yield from (f"{'':12}{name}: {each}" for name, each in value["headers"].items())
            yield from [f"{'':12}{value['body']}"] if value["body"] else []
        elif key == "changes":
            for number, change in enumerate(changes_in_words(value)):
                yield f"{'' if number else key:12}{change}"
        elif key == "unknown":
            for number, name in enumerate(value):
                cause = Gap[name].value if name in Gap.__members__ else ""
                yield f"{'' if number else key:12}{name}: {cause}"
        elif key == "hook":
            yield f"{key:12}{value}, which is not run here, and may still change or refuse the call"
        else:
            for number, each in enumerate(value if type(value) is list else [value]):
                yield f"{'' if number else key:11} {_in_words(each)}"


def _in_words(value: Any) -> str:
    match value:
        case dict():
            given = ((key, each) for key, each in value.items() if each not in (None, []))
            return ", ".join(f"{key} {_in_words(each)}" for key, each in given)
        case list():
            return " and ".join(value)
        case bool():
            return "yes" if value else "no"
    return str(value)
