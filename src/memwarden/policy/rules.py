"""The rules. Enforcement, filtering and the audit log all use the decisions made here."""

from collections.abc import Sequence

from msgspec import Struct

from memwarden.policy.model import Action, Actor, Decision, Facts, Relation, Resource
from memwarden.refusal import Reason

BORROW_LIMIT = 2
LENDABLE = ("team", "agent")

AS_OWNER = Decision(True, "OWNER")
AS_MEMBER = Decision(True, "TEAM_MEMBER")
AS_ADMIN = Decision(True, "TEAM_ADMIN")
AS_BORROWER = Decision(True, "BORROWED")

# For each visibility that shares, what a member of the team must also be, and on what ground.
_READERS = {
    "team": (Relation.MEMBER, Decision(True, "TEAM_SHARED")),
    "agent": (Relation.BORROWER, AS_BORROWER),
    "restricted": (Relation.GRANTEE, Decision(True, "GRANTED")),
    "task": (Relation.PARTICIPANT, Decision(True, "TASK_SHARED")),
}


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    borrow_survives_private: bool = False

    def decide(
        self, actor: Actor, action: Action, resource: Resource | None, facts: Facts
    ) -> Decision:
        relations = facts.relations
        if resource is None or resource.tenant != actor.tenant:
            return Decision.refuse(Reason.NOT_FOUND)
        if actor.agent not in (None, resource.agent) and not (
            action is Action.READ and Relation.BORROWER in relations
        ):
            return Decision.refuse(Reason.OTHER_AGENT)
        if resource.owner == actor.user:
            return AS_OWNER

        is_member = Relation.MEMBER in relations
        is_open = is_member and facts.now < resource.shared_until
        match action:
            case Action.READ:
                needed, ground = self._readers(resource.visibility)
                if is_open and needed in relations:
                    return ground
                return Decision.refuse(Reason.NOT_SHARED)
            case Action.BIND:
                if is_open and resource.visibility in LENDABLE:
                    return AS_BORROWER
                return Decision.refuse(Reason.NOT_LENDABLE)
            case Action.CREATE:
                return AS_MEMBER if is_member else Decision.refuse(Reason.NOT_MEMBER)
            case Action.ADMINISTER:
                if is_member and Relation.ADMIN in relations:
                    return AS_ADMIN
                return Decision.refuse(Reason.NOT_ADMIN)
        return Decision.refuse(Reason.NOT_OWNER)

    def _readers(self, visibility: str) -> tuple[Relation | None, Decision]:
        if visibility == "private" and self.borrow_survives_private:
            return _READERS["agent"]
        return _READERS.get(visibility) or (None, Decision.refuse(Reason.NOT_SHARED))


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
