"""How the candidate's treatment of a request differs from the enforced one's."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from memwarden.audit import Record
from memwarden.gateway.read_only import Gap
from memwarden.gateway.rehearsal import Rehearsal
from memwarden.gateway.shadow.fields import differing_fields
from memwarden.gateway.shadow.replay import Replay
from memwarden.gateway.shadow.witness import Witness
from memwarden.policy.model import Actor
from memwarden.profiles.items import Item, Tally
from memwarden.refusal import Reason

_IDENTITY = ("user", "realm", "subject", "rung", "agent")
_STANDING = ("tenant", "kernel_user", "roles", "channel")

# What a rehearsal does not go through, and so could never come to.
_NOT_BY_RULES = {"REPEATED"} | {
    reason.name
    for reason in (
        *(reason for reason in Reason if reason.status >= Reason.CLIENT_LEFT.status),
        *(Reason.TOO_MANY_REQUESTS, Reason.TOO_MANY_PROMOTIONS, Reason.HEADERS_TOO_LARGE),
        *(Reason.BODY_TIMEOUT, Reason.BAD_ENCODING, Reason.UNSUPPORTED_ENCODING),
        *(Reason.IN_PROGRESS, Reason.OUTCOME_UNKNOWN, Reason.REPLY_NOT_KEPT, Reason.KEY_REUSED),
        *(Reason.NO_SUCH_SESSION, Reason.HEADER_MISMATCH, Reason.UNKNOWN_REVISION),
    )
}


class Comparison(Struct, kw_only=True, omit_defaults=True):
    """A line of the audit log. Like the request's own, it holds ids and reasons alone."""

    time: datetime
    request_id: str
    shadow: Literal["same", "different", "unknown"]
    tenant: str | None = None
    user: str | None = None
    route: str | None = None
    resource: list[str] = []
    changes: dict[str, tuple[Any, Any]] = {}  # the enforced value, then the candidate's
    detail: str | None = None  # of the candidate's refusal
    request_fields: list[str] = []
    reply_fields: list[str] = []
    withheld: list[Item] = []  # what the caller got, and would not
    withheld_more: int = 0
    shown: list[Item] = []  # what was stripped, and would not be
    shown_more: int = 0
    unknown: list[str] = []  # the names of gaps

    @classmethod
    def of(cls, record: Record, *gaps: Gap) -> "Comparison":
        return cls(
            time=record.time,
            request_id=record.request_id,
            shadow="unknown",
            tenant=record.tenant,
            user=record.user,
            route=record.route,
            unknown=[gap.name for gap in gaps],
        )

    @property
    def differences(self) -> list[str]:
        """Their kinds, of which there are few."""
        further = {
            "request_fields": self.request_fields,
            "reply_fields": self.reply_fields,
            "withheld": self.withheld or self.withheld_more,
            "shown": self.shown or self.shown_more,
        }
        return [*self.changes, *filter(further.get, further)]


def compare(witness: Witness, rehearsal: Rehearsal, replay: Replay, max_items: int) -> Comparison:
    """`same` only if nothing differs and nothing is left out."""
    ours, its = witness.record, rehearsal.record
    found = Comparison.of(ours)
    found.tenant, found.user = ours.tenant or its.tenant, ours.user or its.user
    found.route = ours.route or its.route
    gaps = [*replay.gaps, *filter(None, [rehearsal.gap])]

    found.changes |= _changed(_identity(ours), _identity(its)) if ours.user and its.user else {}
    if witness.actor and rehearsal.actor:
        standing = _standing(witness.actor, ours), _standing(rehearsal.actor, its)
        found.changes |= _changed(*standing)
        if its.action is None or ours.action is None:  # a thread's channel is found out later
            found.changes.pop("channel", None)
        elif ours.action != its.action:
            found.changes["action"] = (ours.action, its.action)
    if _is_settled_otherwise(its, has_reply=replay.has_replied):
        gaps.append(Gap.NOT_BY_RULES if its.reason == ours.reason else Gap.LOOKUP_FAILED)
        found.detail = its.detail
    else:
        gaps += _compare_decisions(found, witness, rehearsal)
    _compare_redaction(found, witness, rehearsal)
    found.request_fields = replay.request_fields
    _compare_replies(found, witness, rehearsal, replay, max_items)

    found.unknown = [gap.name for gap in dict.fromkeys(gaps)]
    found.shadow = "different" if found.differences else "unknown" if gaps else "same"
    if found.shadow != "same":
        found.resource = ours.resource or its.resource
    return found


def _changed(ours: dict[str, Any], its: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    return {key: (ours[key], its[key]) for key in ours if ours[key] != its[key]}


def _identity(record: Record) -> dict[str, Any]:
    return {key: getattr(record, key) for key in _IDENTITY}


def _standing(actor: Actor, record: Record) -> dict[str, Any]:
    return dict(
        zip(_STANDING, (actor.tenant, actor.user, actor.roles, record.channel), strict=True)
    )


def _is_settled_otherwise(record: Record, *, has_reply: bool) -> bool:
    """That a reply does not fit its route is the profile's doing."""
    is_misfit = has_reply and record.reason == Reason.BAD_REPLY.name
    return record.reason in _NOT_BY_RULES and not is_misfit


def _compare_decisions(found: Comparison, witness: Witness, rehearsal: Rehearsal) -> list[Gap]:
    ours, its, exchange = witness.record, rehearsal.record, witness.exchange
    is_unread = ours.reason == Reason.BODY_TOO_LARGE.name and (
        witness.body is None or its.reason == "PROMOTION_PENDING"
    )
    has_reply = bool(exchange and exchange.reply)
    gaps = (
        [Gap.NOT_BY_RULES] if is_unread or _is_settled_otherwise(ours, has_reply=has_reply) else []
    )
    if its.reason is None:
        # It is undecided. But it may already be past the check that refused the request.
        is_past = (its.user and not ours.user) or (rehearsal.actor and not witness.actor)
        if not gaps and ours.decision == "deny" and (is_past or rehearsal.gap is Gap.BODY_UNREAD):
            found.changes["reason"] = (ours.reason, None)
        return gaps
    verdict = {"decision": ours.decision, "reason": ours.reason}
    # Where either side did not get to the end, they are compared as they stood at the send. And a
    # stream's end, or a hook's call to another route, puts its own reason in place of the ground.
    is_through = ours.decision == "allow" and ours.reason not in Reason.__members__
    if witness.ground and (gaps or rehearsal.gap or is_through):
        verdict = {"decision": "allow", "reason": witness.ground}
    elif gaps:
        return gaps
    changes = _changed(verdict, {"decision": its.decision, "reason": its.reason})
    found.changes |= changes
    found.detail = its.detail if changes else None
    return gaps


def _compare_redaction(found: Comparison, witness: Witness, rehearsal: Rehearsal) -> None:
    ours, its, exchange = witness.record, rehearsal.record, witness.exchange
    if not ((exchange or ours.redaction) and (rehearsal.forwarding or its.redaction)):
        return
    redacted = exchange.redacted if exchange else ours.redacted
    mode = exchange.forwarding.judge.record.redaction if exchange else ours.redaction
    found.changes |= _changed(
        {"redacted": redacted, "skipped": ours.skipped},
        {"redacted": its.redacted, "skipped": its.skipped},
    )
    if redacted or its.redacted:
        found.changes |= _changed({"redaction": mode}, {"redaction": its.redaction})


def _compare_replies(
    found: Comparison, witness: Witness, rehearsal: Rehearsal, replay: Replay, max_items: int
) -> None:
    ours, its, exchange = witness.tally, rehearsal.tally, witness.exchange
    if ours is None:
        return
    if its is None:
        is_refused = found.changes.get("decision") == ("allow", "deny")
        its = Tally(stripped=[*ours.stripped, *ours.returned]) if is_refused else ours
    else:
        counts = ({"redacted_in_reply": each.redacted} for each in (ours, its))
        found.changes |= _changed(*counts)
    withheld, shown = _without(its.stripped, ours.stripped), _without(ours.stripped, its.stripped)
    found.withheld, found.shown = withheld[:max_items], shown[:max_items]
    found.withheld_more = len(withheld) - len(found.withheld)
    found.shown_more = len(shown) - len(found.shown)

    if rehearsal.tally and rehearsal.forwarding and replay.message is not None:
        assert exchange and exchange.reply, "that is where the message came from"  # noqa: S101, PT018
        routes = exchange.forwarding.route, rehearsal.forwarding.route
        shapes = [shape for route in routes for shape in (route.reply_shape, route.error_shape)]
        found.reply_fields = differing_fields(exchange.reply.message, replay.message, shapes)


def _without(items: Iterable[Item], others: Iterable[Item]) -> list[Item]:
    """By id, and counting repeats, since some items have none."""
    left, rest = Counter(item.id for item in others), []
    for item in items:
        left[item.id] -= 1
        if left[item.id] < 0:
            rest.append(item)
    return rest
