"""Looks up the facts that the rules need, and enforces what they decide."""

from collections.abc import Iterable
from time import time

from memwarden.audit import Record
from memwarden.directory.interface import Directory
from memwarden.gateway.tenants import Tenant
from memwarden.policy.model import Action, Actor, Decision, Facts, Ref, Resource
from memwarden.policy.rules import Policy, decide_bindings, decide_token
from memwarden.profiles.items import Verdict
from memwarden.profiles.request import Call
from memwarden.refusal import Reason


class Judge:
    """Decides for one actor in one tenant."""

    def __init__(self, policy: Policy, tenant: Tenant, actor: Actor) -> None:
        self.policy, self.tenant, self.actor = policy, tenant, actor

    async def authorize(self, call: Call, record: Record) -> list[Resource]:
        """The resources that the call names, if the actor may have its way with every one."""
        action, tenant = call.route.action, self.tenant
        facts = tenant.fresh_facts if action.needs_fresh_facts else tenant.recent_facts
        resources, ground = [], decide_token(self.actor, action, names_resource=bool(call.refs))
        self._enforce(ground, "")
        for ref in call.refs:
            resource, ground = await self._require(facts, action, ref, record)
            resources.append(resource)

        for also_action, refs in call.also:
            found = {}
            for ref in dict.fromkeys(refs):
                found[ref], _ = await self._require(tenant.fresh_facts, also_action, ref, record)
            if also_action is Action.BIND:
                for agent in resources:
                    self._enforce(decide_bindings(agent, [found[ref] for ref in refs]), agent.kind)

        record.decision, record.reason = "allow", ground.reason
        return resources

    async def verdicts(self, refs: Iterable[Ref]) -> dict[Ref, Verdict]:
        """Whether the actor may read each of the things that a reply mentions."""
        facts, verdicts = self.tenant.recent_facts, {}
        for ref in refs:
            resource = await facts.find(ref)
            decision = await self._decide(facts, Action.READ, ref, resource)
            verdicts[ref] = Verdict(resource, decision.allowed)
        return verdicts

    async def _require(
        self, facts: Directory, action: Action, ref: Ref, record: Record
    ) -> tuple[Resource, Decision]:
        resource = await facts.find(ref)
        # An id that names nothing is the client's own text, and could be anything.
        if resource:
            record.resource.append(resource.id)
        decision = await self._decide(facts, action, ref, resource)
        self._enforce(decision, ref.kind)
        assert resource, "nothing is allowed on a missing resource"  # noqa: S101
        return resource, decision

    async def _decide(
        self, directory: Directory, action: Action, ref: Ref, resource: Resource | None
    ) -> Decision:
        """Facts only add access, so each is looked up only if it could change the answer."""
        now = time()

        def given(*, member: bool, borrowed: bool) -> Decision:
            return self.policy.decide(self.actor, action, resource, Facts(now, member, borrowed))

        if resource and resource.kind != ref.kind:
            return Decision.refuse(Reason.WRONG_KIND)
        as_stranger = given(member=False, borrowed=False)
        if resource is None or as_stranger.allowed or not given(member=True, borrowed=True).allowed:
            return as_stranger
        if not await directory.is_member(self.actor.user, resource):
            return as_stranger
        as_member = given(member=True, borrowed=False)
        if as_member.allowed:
            return as_member
        return given(member=True, borrowed=await directory.has_borrowed(self.actor, resource))

    def _enforce(self, decision: Decision, kind: str) -> None:
        if not decision.allowed:
            raise self.tenant.profile.refusal(Reason[decision.reason], kind)
