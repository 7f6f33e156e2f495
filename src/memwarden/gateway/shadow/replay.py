"""Plays the kernel's part for the candidate, from what a witness noted."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from memwarden.config.values import Secret
from memwarden.directory.interface import Connection, Directory
from memwarden.directory.lookup_cache import LookupCache
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.read_only import Gap, Unknowable
from memwarden.gateway.rehearsal import Script
from memwarden.gateway.shadow.fields import differing_fields
from memwarden.gateway.shadow.witness import Exchange, Witness, copied, made_up_ids, question
from memwarden.gateway.tenants import Tenant
from memwarden.policy.model import Actor, Ref, Relation, Resource
from memwarden.profiles.reply import Parsed, made_reply, parse_reply
from memwarden.profiles.route import Route
from memwarden.refusal import Reason
from memwarden.state.changes import permissions_of
from memwarden.wire import strict_json
from memwarden.wire.fields import Message

T = TypeVar("T")

_OWN_DEPTH = 600  # of what the gateway encoded itself: more than any `limits.json_depth`


class Replay(Script):
    def __init__(self, enforced: Deployment, candidate: Deployment, witness: Witness) -> None:
        self._enforced, self._candidate, self._witness = enforced, candidate, witness
        self._is_same_site = self._is_sent = False
        self.has_replied = False
        self.gaps: list[Gap] = []
        self.request_fields: list[str] = []
        self.message: Message | None = None  # the reply's, which the candidate's filter strips

    def connection(self, tenant: Tenant) -> Connection:
        seen = self._witness.tenant
        self._is_same_site = seen is not None and (
            _site(self._enforced, seen.name) == _site(self._candidate, tenant.name)
        )
        return _Remembered(tenant.connection, self)

    async def fact(self, asked: Hashable, look_up: Callable[[], Awaitable[T]]) -> T:
        """As the enforced path found it; or else as it is now, if that is how it was then."""
        witness, exchange = self._witness, self._witness.exchange
        later = [exchange.facts] if exchange and self._is_sent else []
        for facts in [*later, witness.facts] if self._is_same_site else ():
            if asked in facts:
                return cast(T, facts[asked])
        if exchange and exchange.may_have_changed_facts:
            raise Unknowable(Gap.FACTS_CHANGED)
        found = await look_up()
        if tenant := witness.tenant:
            await asyncio.shield(tenant.versions.catch_up())  # enforced requests share the poll
            now = tenant.versions.current([permissions_of(tenant.name)])
            if now is None or now != witness.permissions:
                raise Unknowable(Gap.FACTS_CHANGED)
        return found

    def tools(self) -> list[str]:
        if (tally := self._witness.tally) is None:
            raise Unknowable(Gap.NO_REPLY)
        return [str(tool.id) for tool in (*tally.returned, *tally.stripped)]

    async def reply(self, forwarding: Forwarding) -> Parsed:
        self._is_sent = True
        if (exchange := self._witness.exchange) is None:
            raise Unknowable(Gap.CACHED if self._witness.record.cache else Gap.NO_REPLY)
        if not forwarding.route.rule.hook:
            forwarding.backend.body_limit.enforce(len(forwarding.outbound.body or b""))
        self.request_fields = _request_fields(exchange, forwarding)
        if self.request_fields or not self._is_same_site:
            self.gaps.append(Gap.OTHER_REQUEST)
        elif not await self._is_handled_alike(exchange, forwarding):
            has_hook = forwarding.route.rule.hook or exchange.forwarding.route.rule.hook
            self.gaps.append(Gap.HOOK if has_hook else Gap.OTHER_REQUEST)
        refusal = exchange.refusal
        if refusal and refusal.reason.status < Reason.CLIENT_LEFT.status and not self.gaps:
            raise refusal
        if exchange.reply is None:
            raise Unknowable(Gap.NO_REPLY)
        if exchange.reply.rest:
            raise Unknowable(Gap.STREAM)
        self.has_replied, forwarding.tally = True, copied(exchange.tally)
        reply = _afresh(exchange, exchange.reply, forwarding)
        self.message = reply.message
        return reply

    async def _is_handled_alike(self, exchange: Exchange, forwarding: Forwarding) -> bool:
        """A hook is a function of what it is given and what it asks, so it need not run again."""
        seen = exchange.forwarding
        if _handling(seen.route) != _handling(forwarding.route):
            return False
        if not forwarding.route.rule.hook:
            return True
        # A cached reply may have been made for a teammate.
        place = {"channel": seen.actor.channel, "in_private": seen.actor.in_private}
        actor = replace(self._witness.actor or seen.actor, **place, key=None)
        if (actor, seen.resources) != (replace(forwarding.actor, key=None), forwarding.resources):
            return False
        for action, ref in exchange.required:
            await forwarding.require(action, ref)
        if exchange.refusal and exchange.required and exchange.refusal.reason.status in (403, 404):
            return False  # the last of them may be what refused it
        for action, resource, decision in exchange.decided:
            if await forwarding.decide(action, resource) != decision:
                return False
        return not exchange.calls_other_routes or (
            _rules(self._enforced, seen.tenant.name)
            == _rules(self._candidate, forwarding.tenant.name)
        )


class _Remembered(Connection):
    def __init__(self, live: Connection, replay: Replay) -> None:
        self._live, self._replay = live, replay

    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        return _RememberedDirectory(self._live.directory(actor, cache), actor, self._replay)

    async def identify(self, key: str) -> str | None:
        return await self._live.identify(key)


class _RememberedDirectory(Directory):
    """It claims, records and releases nothing."""

    def __init__(self, live: Directory, actor: Actor, replay: Replay) -> None:
        self._live, self._question, self._fact = live, partial(question, actor), replay.fact

    async def find(self, ref: Ref) -> Resource | None:
        return await self._fact(self._question("find", ref), lambda: self._live.find(ref))

    async def find_or_draft(self, ref: Ref) -> Resource | None:
        return await self._fact(self._question("draft", ref), lambda: self._live.find_or_draft(ref))

    async def find_within(self, ref: Ref, outer: Resource) -> Resource | None:
        asked = self._question("within", ref, outer)
        return await self._fact(asked, lambda: self._live.find_within(ref, outer))

    async def describe(self, kind: str, record: Any) -> Resource | None:
        asked = self._question("describe", kind, strict_json.encode(record))
        return await self._fact(asked, lambda: self._live.describe(kind, record))

    async def holds(self, relation: Relation, resource: Resource) -> bool:
        asked = self._question("holds", relation, resource)
        return await self._fact(asked, lambda: self._live.holds(relation, resource))

    async def record(self, refs: Sequence[Ref], beside: Resource | None) -> None:
        pass


def _site(deployment: Deployment, tenant: str) -> object:
    """All of the settings that a directory, or a hook, can depend on."""
    settings, document = deployment.settings, deployment.profile_of(tenant).document
    own = settings.tenants[tenant]
    upstream = settings.upstreams[own.upstream]
    secrets = (own.token or upstream.token, own.lookup_key, own.admin_key)
    return (
        (tenant, own.upstream, upstream.address, own.service_id, *map(_value, secrets)),
        (document.directory, document.kinds, upstream.namespaces),
        (own.vault_semantic_index, settings.policy.unowned),
    )


def _rules(deployment: Deployment, tenant: str) -> object:
    """All that a hook's calls to other routes can depend on."""
    settings, kernel = deployment.settings, deployment.settings.tenants[tenant].upstream
    profiles = [deployment.profiles[name].version for name in deployment.backends_of(kernel)]
    redaction = settings.redaction, settings.redaction_of(tenant)
    return profiles, settings.policy, redaction, deployment.separates_sessions(kernel)


def _handling(route: Route) -> object:
    rule = route.rule
    parts = (rule.hook, rule.credential, rule.paging, rule.stream, rule.hook and rule.accept)
    return msgspec.to_builtins(parts, enc_hook=str), rule.hook and route.action


def _request_fields(exchange: Exchange, forwarding: Forwarding) -> list[str]:
    seen = exchange.forwarding
    sent = strict_json.decode(exchange.message, _OWN_DEPTH) if exchange.message else seen.message
    shapes = [seen.route.request_shape, forwarding.route.request_shape]
    made_up = made_up_ids(seen.call_made) | made_up_ids(forwarding.call_made)
    fields = differing_fields(sent, forwarding.message, shapes, made_up)
    places = zip(
        ("upstream.url", "upstream.token"), *map(_destination, (seen, forwarding)), strict=True
    )
    return fields + [name for name, ours, its in places if ours != its]


def _destination(forwarding: Forwarding) -> tuple[str, str | None]:
    upstream, tenant = forwarding.backend.upstream.config, forwarding.tenant.config
    person = tenant.people.get(forwarding.judge.record.user or "")
    token = (person and person.token) or (not upstream.fronts and tenant.token) or upstream.token
    return (person and person.url) or upstream.address, _value(token)


def _value(secret: Secret | None) -> str | None:
    return secret.value if secret else None


def _afresh(exchange: Exchange, reply: Parsed, forwarding: Forwarding) -> Parsed:
    """The reply as it was before the enforced filter, checked by the candidate's route."""
    route = forwarding.route
    if exchange.unfiltered is None:
        return parse_reply(route, reply.raw, forwarding.settings.limits.json_depth)
    if route.rule.opaque != exchange.forwarding.route.rule.opaque:
        raise Unknowable(Gap.NO_REPLY)
    message = strict_json.decode(exchange.unfiltered, _OWN_DEPTH)
    if reply.succeeded and "body" in message:
        made_reply(route, message["body"])
    return replace(reply, message=message)
