"""Notes what the enforced path learns, as it learns it. It awaits nothing of its own."""

import dataclasses
from collections.abc import Awaitable, Hashable
from copy import copy
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from msgspec.structs import replace

from memwarden.audit import Record
from memwarden.directory.interface import Connection, Directory, HookCall
from memwarden.directory.lookup_cache import LookupCache
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.tenants import Tenant
from memwarden.policy.model import Action, Actor, Decision, Ref, Relation, Resource
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Parsed
from memwarden.profiles.request import Call
from memwarden.refusal import Refusal
from memwarden.state.changes import permissions_of
from memwarden.wire import strict_json
from memwarden.wire.http import Request

T = TypeVar("T")
Facts = dict[Hashable, Any]

# Parsed JSON takes several times the room of its text, and the notes some more.
_TREE_FACTOR, _NOTES_BYTES = 6, 4096


def question(actor: Actor, name: str, *about: Any) -> Hashable:
    """No directory looks at roles or credentials, and each side makes up ids of its own."""
    parts = (
        replace(each, id=None) if type(each) is Ref and each.made_up else each for each in about
    )
    return actor.user, actor.agent, actor.channels, actor.channel, name, *parts


@dataclass(slots=True, eq=False)
class Exchange:
    """The client's call as it went to the kernel or a hook, and what came back."""

    forwarding: Forwarding
    redacted: dict[str, int]
    message: bytes | None  # as it was before a hook or a walk of pages changed it
    facts: Facts = field(default_factory=dict)  # those that were looked up from here on
    # What its hook asked of the judge, and whether that was allowed.
    decided: list[tuple[Action, Resource | None, Decision]] = field(default_factory=list)
    required: list[tuple[Action, Ref]] = field(default_factory=list)
    calls_other_routes: bool = False

    is_over: bool = False
    refusal: Refusal | None = None
    reply: Parsed | None = None  # the enforced filter goes on to strip its message in place
    unfiltered: bytes | None = None  # that message, unless the raw body says the same
    tally: Tally = field(default_factory=Tally)  # as its hook left it

    @property
    def size(self) -> int:
        reply = len(self.unfiltered or self.reply.raw.body) if self.reply else 0
        return _NOTES_BYTES + _TREE_FACTOR * (self.forwarding.call_made.size + reply)

    @property
    def may_have_changed_facts(self) -> bool:
        route, forwarding = self.forwarding.route, self.forwarding
        return not route.action.changes_nothing and bool(
            route.action.needs_fresh_facts
            or route.changes_facts
            or route.rule.hook
            or route.rule.releases
            or route.rule.claim
            or any(each.is_draft for each in forwarding.judge.consulted)
        )


class Witness:
    """Of one request."""

    def __init__(self, request: Request, record: Record) -> None:
        self.request, self.record = request, record
        self.body: bytes | None = None
        self.tenant: Tenant | None = None
        self.actor: Actor | None = None
        self.permissions: object = None  # the version of the tenant's, before anything was judged
        self.facts: Facts = {}  # as they were before the call was sent
        self.ground: str | None = None  # on which it was sent
        self.exchange: Exchange | None = None
        self.tally: Tally | None = None
        self.error: Exception | None = None  # its own, which the enforced path must not meet

    @property
    def size(self) -> int:
        return self.exchange.size if self.exchange else _NOTES_BYTES + len(self.body or b"")

    def watch(self, tenant: Tenant, actor: Actor) -> Tenant:
        self.tenant, self.actor = tenant, actor
        self.permissions = tenant.versions.current([permissions_of(tenant.name)])
        connection = cast(Connection, _WatchedConnection(tenant.connection, self))
        return dataclasses.replace(tenant, connection=connection, intercept=self._intercept)

    async def note(self, asked: Hashable, answer: Awaitable[T]) -> T:
        found = await answer
        if self.exchange is None:
            self.facts.setdefault(asked, found)
        else:
            self.exchange.facts.setdefault(asked, found)
        return found

    def snapshot(self, value: Any) -> bytes:
        try:
            return strict_json.encode(value)
        except Exception as error:
            self.error = error
            return b""

    async def _intercept(self, forwarding: Forwarding) -> Parsed:
        if self.exchange:  # a hook's call to another route
            return await _fetch(forwarding, forwarding)
        rule, record = forwarding.route.rule, self.record
        is_changed = rule.hook or rule.paging
        message = self.snapshot(forwarding.message) if is_changed else None
        self.exchange = exchange = Exchange(forwarding, dict(record.redacted), message)
        self.ground = record.reason
        try:
            exchange.reply = reply = await _fetch(
                forwarding, cast(HookCall, _WatchedHookCall(exchange))
            )
        except Refusal as refusal:
            exchange.refusal = refusal
            raise
        finally:
            exchange.is_over = True
        if is_changed or reply.edited or not forwarding.route.pattern.is_http:
            exchange.unfiltered = self.snapshot(reply.message)
        exchange.tally = copied(forwarding.tally)
        return reply


def copied(tally: Tally) -> Tally:
    return replace(
        tally,
        returned=copy(tally.returned),
        stripped=copy(tally.stripped),
        redacted=copy(tally.redacted),
    )


def made_up_ids(call: Call) -> set[str | None]:
    named = [*call.refs, *(ref for _, refs in call.also for ref in refs)]
    return {ref.id for ref in named if ref.made_up}


def _fetch(forwarding: Forwarding, call: HookCall) -> Awaitable[Parsed]:
    """A hook is given the adapter's own directory."""
    if hook := forwarding.route.rule.hook:
        return forwarding.backend.hook(hook)(
            cast(_WatchedDirectory, forwarding.judge.directory).real, call
        )
    return forwarding.send()


# These three inherit nothing, so that whatever they do not note reaches the real thing.


class _WatchedConnection:
    def __init__(self, real: Connection, witness: Witness) -> None:
        self._real, self._witness = real, witness

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def directory(self, actor: Actor, cache: LookupCache) -> "_WatchedDirectory":
        return _WatchedDirectory(self._real.directory(actor, cache), actor, self._witness)


class _WatchedDirectory:
    def __init__(self, real: Directory, actor: Actor, witness: Witness) -> None:
        self.real, self._actor = real, actor
        self._note, self._snapshot = witness.note, witness.snapshot

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def find(self, ref: Ref) -> Awaitable[Resource | None]:
        return self._note(question(self._actor, "find", ref), self.real.find(ref))

    def find_or_draft(self, ref: Ref) -> Awaitable[Resource | None]:
        return self._note(question(self._actor, "draft", ref), self.real.find_or_draft(ref))

    def find_within(self, ref: Ref, outer: Resource) -> Awaitable[Resource | None]:
        asked = question(self._actor, "within", ref, outer)
        return self._note(asked, self.real.find_within(ref, outer))

    def describe(self, kind: str, record: Any) -> Awaitable[Resource | None]:
        asked = question(self._actor, "describe", kind, self._snapshot(record))
        return self._note(asked, self.real.describe(kind, record))

    def holds(self, relation: Relation, resource: Resource) -> Awaitable[bool]:
        asked = question(self._actor, "holds", relation, resource)
        return self._note(asked, self.real.holds(relation, resource))


class _WatchedHookCall:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._forwarding = exchange, exchange.forwarding

    def __getattr__(self, name: str) -> Any:
        return getattr(self._forwarding, name)

    async def decide(self, action: Action, resource: Resource | None) -> Decision:
        decision = await self._forwarding.decide(action, resource)
        self._exchange.decided.append((action, resource, decision))
        return decision

    async def require(self, action: Action, ref: Ref) -> None:
        self._exchange.required.append((action, ref))
        await self._forwarding.require(action, ref)

    async def subrequest(self, path: str, body: dict[str, Any]) -> Parsed:
        self._exchange.calls_other_routes = True
        return await self._forwarding.subrequest(path, body)
