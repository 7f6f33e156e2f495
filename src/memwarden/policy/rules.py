"""The rules. Enforcement, filtering and the audit log all use the decisions made here."""

from collections.abc import Sequence

from msgspec import Struct

from memwarden.policy.model import Action, Actor, Decision, Facts, Resource
from memwarden.refusal import Reason

BORROW_LIMIT = 2
LENDABLE = ("team", "agent")

AS_OWNER = Decision(True, "OWNER")
AS_TEAMMATE = Decision(True, "TEAM_SHARED")
AS_BORROWER = Decision(True, "BORROWED")


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    borrow_survives_private: bool = False

    def decide(
        self, actor: Actor, action: Action, resource: Resource | None, facts: Facts
    ) -> Decision:
        if resource is None or resource.tenant != actor.tenant:
            return Decision.refuse(Reason.NOT_FOUND)
        if actor.agent not in (None, resource.agent) and not (
            action is Action.READ and facts.borrowed
        ):
            return Decision.refuse(Reason.OTHER_AGENT)
        if resource.owner == actor.user:
            return AS_OWNER

        open_to_actor = facts.member and facts.now < resource.shared_until
        if action is Action.READ:
            if open_to_actor and resource.visibility == "team":
                return AS_TEAMMATE
            if open_to_actor and facts.borrowed and self._loan_holds(resource):
                return AS_BORROWER
            return Decision.refuse(Reason.NOT_SHARED)
        if action is Action.BIND:
            if open_to_actor and resource.visibility in LENDABLE:
                return AS_BORROWER
            return Decision.refuse(Reason.NOT_LENDABLE)
        return Decision.refuse(Reason.NOT_OWNER)

    def _loan_holds(self, resource: Resource) -> bool:
        return resource.visibility in LENDABLE or (
            self.borrow_survives_private and resource.visibility == "private"
        )


def decide_token(actor: Actor, action: Action, *, names_resource: bool) -> Decision:
    """The limits on a token that hold whatever the resource is."""
    if actor.read_only and not action.changes_nothing:
        return Decision.refuse(Reason.READ_ONLY)
    # An agent that could set its own bindings could reach all of its owner's other memories.
    if actor.agent and (action.changes_permissions or not names_resource):
        return Decision.refuse(Reason.OTHER_AGENT)
    return AS_OWNER


def decide_bindings(agent: Resource, bound: Sequence[Resource]) -> Decision:
    """Whether an agent may hold this set, given that its owner may bind each member of it."""
    if any(resource.team != agent.team for resource in bound):
        return Decision.refuse(Reason.TEAM_MISMATCH)
    if len({resource.id for resource in bound}) < len(bound):
        return Decision.refuse(Reason.DUPLICATE_BINDING)
    if sum(resource.is_memory and resource.agent != agent.id for resource in bound) > BORROW_LIMIT:
        return Decision.refuse(Reason.IMPORT_LIMIT_EXCEEDED)
    return AS_OWNER
