"""Looks up the facts that the rules need, and enforces what they decide."""

from collections.abc import Sequence
from contextlib import suppress
from time import time
from typing import Any

from msgspec.structs import replace

from memwarden.audit import Record
from memwarden.directory.interface import Directory
from memwarden.directory.lookup_cache import LookupCache
from memwarden.gateway.tenants import Backend, Tenant
from memwarden.policy.model import Action, Actor, Decision, Facts, Home, Ref, Relation, Resource
from memwarden.policy.rules import (
    Policy,
    decide_bindings,
    decide_personal,
    decide_token,
    writes_from_outside,
)
from memwarden.profiles.items import Verdict, id_at
from memwarden.profiles.request import Call, names_another
from memwarden.profiles.schema import Also, Filter
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import is_given

_EVERY_RELATION = frozenset(Relation)


class Crossing(Refusal):
    """A write that would cross scopes, which the client may ask to have promoted."""

    def __init__(self, scope: Home) -> None:
        super().__init__(Reason.PROMOTION_REQUIRED)
        self.scope = scope


async def decide_for(
    policy: Policy,
    actor: Actor,
    directory: Directory,
    action: Action,
    resource: Resource | None,
    noted: dict[Relation, bool] | None = None,
) -> Decision:
    """Relations only add access, so one is looked up only if the answer depends on it."""
    now, noted = time(), {} if noted is None else noted

    def given(relations: frozenset[Relation]) -> Decision:
        return policy.decide(actor, action, resource, Facts(now, relations))

    known: frozenset[Relation] = frozenset()
    decision = given(known)
    if resource is None or decision.allowed or not given(_EVERY_RELATION).allowed:
        return decision
    for relation in Relation:
        if given(_EVERY_RELATION - {relation}).allowed:
            continue
        noted[relation] = await directory.holds(relation, resource)
        if not noted[relation]:
            break
        known |= {relation}
        if (decision := given(known)).allowed:
            break
    return decision


class Judge:
    """Decides one request, for one actor in one tenant."""

    def __init__(
        self,
        policy: Policy,
        tenant: Tenant,
        backend: Backend,
        actor: Actor,
        call: Call,
        record: Record,
    ) -> None:
        self.policy, self.tenant, self.record = policy, tenant, record
        self._backend, self._profile = backend, backend.profile
        fresh = call.route.action.needs_fresh_facts or call.also
        self._lookups = LookupCache() if fresh else tenant.lookup_cache()
        self.consulted: dict[Resource, dict[Relation, bool]] = {}  # to explain the decision by
        self._drafts: list[Resource] = []
        self._listeners: list[tuple[Actor, Directory]] | None = None
        self.actor, self.directory = actor, tenant.connection.directory(actor, self._lookups)

    async def enter_channel_of(self, call: Call, *, in_private: bool) -> None:
        """A call on a channel's thread is made in that channel, whether or not it says so."""
        actor = self.actor
        if actor.channels and actor.channel is None and len(call.refs) == 1:
            is_claimed = call.refs[0].kind in call.route.kinds and not call.refs[0].made_up
            resource = await self.directory.find(call.refs[0]) if is_claimed else None
            if resource and resource.channel in actor.channels:
                self.actor = replace(actor, channel=resource.channel, in_private=in_private)
                self.directory = self.tenant.connection.directory(self.actor, self._lookups)
                self.record.channel = resource.channel

    async def authorize(self, call: Call) -> list[Resource]:
        """The resources that the call names, if the actor may have its way with every one."""
        route, action = call.route, call.route.action
        is_judged = bool(call.refs) or route.judges_each_item
        resources, ground = [], decide_token(self.actor, action, names_resource=is_judged)
        self._enforce(ground, "")
        if names_another(call, self.actor.user) or await self._holds_anothers_key(call):
            raise Refusal(Reason.NOT_YOURSELF)
        if route.acts_on_callers_own:
            self._enforce(decide_personal(self.actor, action), "")
        creates = bool(route.rule.resource and route.rule.resource.creates)
        for ref in call.refs:
            found = await (self.directory.find_or_draft if creates else self.directory.find)(ref)
            resource, ground = await self._require(action, ref, found, creates=creates)
            resources.append(resource)
        for also, refs in call.also:
            await self._authorize_also(also, refs, resources)
        self.record.decision, self.record.reason = "allow", ground.reason
        return resources

    async def require_confirmable(self, call: Call) -> None:
        """A `Crossing` ends the checks, and nobody should be asked to confirm what must fail."""
        alone, scrap = replace(self.actor, channel=None), Record(request_id="")
        with suppress(Crossing):
            await Judge(self.policy, self.tenant, self._backend, alone, call, scrap).authorize(call)

    async def claim_drafts(self) -> None:
        """Takes the ids that the call would create."""
        while self._drafts:
            if not await self.directory.claim(draft := self._drafts.pop(0)):
                raise self.refusal(Reason.ID_RESERVED, draft.kind)

    async def require(self, action: Action, ref: Ref) -> None:
        await self._require(action, ref, await self.directory.find(ref))

    async def verdicts(self, rule: Filter, items: Sequence[Any]) -> list[Verdict]:
        """Whether the actor may read each of the things that a reply mentions."""
        check, verdicts = rule.check, list[Verdict]()
        if check is None:
            return verdicts
        ids = [id_at(item, rule.id) for item in items]
        await self.directory.prefetch(check.kind, list(filter(None, ids)))
        for id, item in zip(ids, items, strict=True):
            resource = None
            if id and check.record:
                resource = await self.directory.describe(check.kind, item)
            elif id:
                resource = await self.directory.find(Ref(check.kind, id))
            verdicts.append(Verdict(resource, (await self.decide(Action.READ, resource)).allowed))
        return verdicts

    async def decide(self, action: Action, resource: Resource | None) -> Decision:
        """In a channel, what is shown must be allowed to every member."""
        noted = self.consulted.get(resource) if resource else None
        decision = await decide_for(
            self.policy, self.actor, self.directory, action, resource, noted
        )
        if decision.allowed and resource and self.actor.channel not in (None, resource.channel):
            for member, directory in await self._members():
                if not (await decide_for(self.policy, member, directory, action, resource)).allowed:
                    return Decision.refuse(Reason.NOT_SHOWABLE)
        return decision

    def may_change(self, resource: Resource | None) -> bool:
        """Whether a read may have its side effects."""
        actor = self.actor
        if actor.read_only or resource is None:
            return not actor.read_only
        return self.policy.decide(actor, Action.WRITE, resource, Facts(time())).allowed

    async def audience(self) -> list[Actor]:
        return [member for member, _ in await self._members()]

    def refusal(self, reason: Reason, kind: str) -> Refusal:
        return self._profile.refusal(reason, kind)

    async def _members(self) -> list[tuple[Actor, Directory]]:
        """The channel's other active members, each with the facts as they stand to them."""
        if self._listeners is None:
            tenant, channel = self.tenant, self.actor.channel
            members = await tenant.roster.audience(channel) if channel else []
            self._listeners = [
                (member, tenant.connection.directory(member, self._lookups.for_another()))
                for member in members
                if member.user != self.actor.user
            ]
        return self._listeners

    async def _holds_anothers_key(self, call: Call) -> bool:
        """To answer about the caller instead would tell a service that another user may act."""
        field, actor = call.route.rule.own_key, self.actor
        key = field.get(call.message) if field else None
        if not is_given(key) or (actor.key and actor.key.value == key):
            return False
        return type(key) is not str or await self.tenant.connection.identify(key) != actor.user

    async def _authorize_also(self, also: Also, refs: list[Ref], outer: list[Resource]) -> None:
        directory, found = self.directory, {}
        for ref in dict.fromkeys(refs):
            find = directory.find_or_draft if also.creates else directory.find
            named = await (directory.find_within(ref, outer[0]) if also.within else find(ref))
            found[ref], _ = await self._require(also.action, ref, named, creates=also.creates)
            if writes_from_outside(self.actor, also.action, found[ref]):
                raise self.refusal(Reason.WRONG_CHANNEL, ref.kind)
        for agent in outer if also.action is Action.BIND else ():
            self._enforce(decide_bindings(agent, [found[ref] for ref in refs]), agent.kind)

    async def _require(
        self, action: Action, ref: Ref, resource: Resource | None, *, creates: bool = False
    ) -> tuple[Resource, Decision]:
        # An id that names nothing is the client's own text, and could be anything.
        if resource and resource.id not in self.record.resource:
            self.record.resource.append(resource.id)
        if resource and resource.kind != ref.kind:
            raise self.refusal(Reason.WRONG_KIND, ref.kind)
        if resource:
            self.consulted.setdefault(resource, {})
        decision = await self.decide(action, resource)
        if not decision.allowed and await self._is_hidden(ref, resource):
            raise self.refusal(Reason.ID_RESERVED if creates else Reason.NOT_FOUND, ref.kind)
        self._enforce(decision, ref.kind, resource.home if resource else Home.PERSON)
        assert resource, "nothing is allowed on a missing resource"  # noqa: S101
        if resource.is_draft and resource not in self._drafts:
            self._drafts.append(resource)
        return resource, decision

    async def _is_hidden(self, ref: Ref, resource: Resource | None) -> bool:
        """In the ledger, what the caller could not read even alone looks like nothing at all."""
        if ref.kind not in self._profile.document.kinds:
            return False
        alone = replace(self.actor, channel=None, agent=None)
        return not (
            await decide_for(self.policy, alone, self.directory, Action.READ, resource)
        ).allowed

    def _enforce(self, decision: Decision, kind: str, home: Home = Home.PERSON) -> None:
        if decision.reason == Reason.PROMOTION_REQUIRED.name:
            raise Crossing(home)
        if not decision.allowed:
            raise self.refusal(Reason[decision.reason], kind)
