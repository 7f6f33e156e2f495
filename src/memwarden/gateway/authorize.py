"""Looks up the facts that the rules need, and enforces what they decide."""

from collections.abc import Sequence
from time import time
from typing import Any

from memwarden.audit import Record
from memwarden.directory.interface import Directory
from memwarden.directory.recall import Recall
from memwarden.gateway.tenants import Face, Tenant
from memwarden.policy.model import Action, Actor, Decision, Facts, Ref, Relation, Resource
from memwarden.policy.rules import Policy, decide_bindings, decide_token
from memwarden.profiles.items import Verdict, id_at
from memwarden.profiles.request import Call, names_another
from memwarden.profiles.schema import Also, Filter
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import is_given

_EVERY_RELATION = frozenset(Relation)


class Judge:
    """Decides one request, for one actor in one tenant."""

    def __init__(
        self, policy: Policy, tenant: Tenant, face: Face, actor: Actor, call: Call, record: Record
    ) -> None:
        self.policy, self.tenant, self.actor, self.record = policy, tenant, actor, record
        self._profile = face.profile
        fresh = call.route.action.needs_fresh_facts or call.also
        self.directory: Directory = tenant.connection.directory(
            actor, Recall() if fresh else tenant.recall()
        )

    async def authorize(self, call: Call) -> list[Resource]:
        """The resources that the call names, if the actor may have its way with every one."""
        action = call.route.action
        is_judged = bool(call.refs) or call.route.judges_each_item
        resources, ground = [], decide_token(self.actor, action, names_resource=is_judged)
        self._enforce(ground, "")
        if names_another(call, self.actor.user) or await self._holds_anothers_key(call):
            raise Refusal(Reason.NOT_YOURSELF)
        for ref in call.refs:
            resource, ground = await self._require(action, ref, await self.directory.find(ref))
            resources.append(resource)
        for also, refs in call.also:
            await self._authorize_also(also, refs, resources)
        self.record.decision, self.record.reason = "allow", ground.reason
        return resources

    async def verdicts(self, rule: Filter, items: Sequence[Any]) -> list[Verdict]:
        """Whether the actor may read each of the things that a reply mentions."""
        check, verdicts = rule.check, list[Verdict]()
        if check is None:
            return verdicts
        for item in items:
            resource = None
            if (id := id_at(item, rule.id)) and check.record:
                resource = await self.directory.describe(check.kind, item)
            elif id:
                resource = await self.directory.find(Ref(check.kind, id))
            verdicts.append(Verdict(resource, (await self.decide(Action.READ, resource)).allowed))
        return verdicts

    async def decide(self, action: Action, resource: Resource | None) -> Decision:
        """Relations only add access, so one is looked up only if the answer depends on it."""
        now = time()

        def given(relations: frozenset[Relation]) -> Decision:
            return self.policy.decide(self.actor, action, resource, Facts(now, relations))

        known: frozenset[Relation] = frozenset()
        decision = given(known)
        if resource is None or decision.allowed or not given(_EVERY_RELATION).allowed:
            return decision
        for relation in Relation:
            if given(_EVERY_RELATION - {relation}).allowed:
                continue
            if not await self.directory.holds(relation, resource):
                break
            known |= {relation}
            if (decision := given(known)).allowed:
                break
        return decision

    def refusal(self, reason: Reason, kind: str) -> Refusal:
        return self._profile.refusal(reason, kind)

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
            named = directory.find_within(ref, outer[0]) if also.within else directory.find(ref)
            found[ref], _ = await self._require(also.action, ref, await named)
        for agent in outer if also.action is Action.BIND else ():
            self._enforce(decide_bindings(agent, [found[ref] for ref in refs]), agent.kind)

    async def _require(
        self, action: Action, ref: Ref, resource: Resource | None
    ) -> tuple[Resource, Decision]:
        # An id that names nothing is the client's own text, and could be anything.
        if resource and resource.id not in self.record.resource:
            self.record.resource.append(resource.id)
        if resource and resource.kind != ref.kind:
            raise self.refusal(Reason.WRONG_KIND, ref.kind)
        decision = await self.decide(action, resource)
        self._enforce(decision, ref.kind)
        assert resource, "nothing is allowed on a missing resource"  # noqa: S101
        return resource, decision

    def _enforce(self, decision: Decision, kind: str) -> None:
        if not decision.allowed:
            raise self.refusal(Reason[decision.reason], kind)
