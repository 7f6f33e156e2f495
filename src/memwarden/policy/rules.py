"""The rules. Enforcement, filtering and the audit log all use the decisions made here."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from memwarden.policy.model import Action, Actor, Decision, Facts, Home, Relation, Resource
from memwarden.refusal import Reason

BORROW_LIMIT = 2
LENDABLE = ("team", "agent")

AS_OWNER = Decision(True, "OWNER")
AS_MEMBER = Decision(True, "TEAM_MEMBER")
AS_ADMIN = Decision(True, "TEAM_ADMIN")
AS_BORROWER = Decision(True, "BORROWED")
AS_GRANTEE = Decision(True, "GRANTED")
AS_WRITER = Decision(True, "TENANT_WRITER")
IN_CHANNEL = Decision(True, "CHANNEL_MEMBER")
BUILT_IN = Decision(True, "BUILT_IN")

# For each visibility that shares, what a member of the team must also be, and on what ground.
_READERS = {
    "team": (Relation.MEMBER, Decision(True, "TEAM_SHARED")),
    "agent": (Relation.BORROWER, AS_BORROWER),
    "restricted": (Relation.GRANTEE, AS_GRANTEE),
    "task": (Relation.PARTICIPANT, Decision(True, "TASK_SHARED")),
}


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    borrow_survives_private: bool = False
    tenant_writers: tuple[str, ...] = ("admin",)
    unowned: Literal["refused", "shared"] = "refused"

    def decide(
        self, actor: Actor, action: Action, resource: Resource | None, facts: Facts
    ) -> Decision:
        """In a channel, what is only shown must be allowed to each other member as well."""
        if resource is None or resource.tenant != actor.tenant:
            return Decision.refuse(Reason.NOT_FOUND)
        if actor.agent not in (None, resource.agent) and not (
            action is Action.READ and Relation.BORROWER in facts.relations
        ):
            return Decision.refuse(Reason.OTHER_AGENT)
        decision = self._by_right(actor, action, resource, facts)
        if not decision.allowed or actor.channel in (None, resource.channel):
            return decision
        if resource.channel:
            return Decision.refuse(Reason.WRONG_CHANNEL)
        # Even with nobody else there yet: what is run leaves its settings in the channel's thread.
        if action is Action.USE and resource.home is Home.PERSON:
            return Decision.refuse(Reason.NOT_SHOWABLE)
        return decision if action.only_shows else Decision.refuse(Reason.PROMOTION_REQUIRED)

    def writes_for_tenant(self, actor: Actor) -> bool:
        return any(role in self.tenant_writers for role in actor.roles)

    def _by_right(self, actor: Actor, action: Action, resource: Resource, facts: Facts) -> Decision:
        if resource.channel:
            if resource.channel not in actor.channels:
                return Decision.refuse(Reason.NOT_SHARED)
            if action is Action.SHARE:
                return Decision.refuse(Reason.CHANNELS_OWN)
            if action in (Action.READ, Action.WRITE, Action.COPY, Action.USE):
                return IN_CHANNEL
        if resource.home is Home.TENANT and action in (Action.WRITE, Action.DELETE):
            is_writer = self.writes_for_tenant(actor)
            return AS_WRITER if is_writer else Decision.refuse(Reason.PROMOTION_REQUIRED)
        if resource.home is Home.KERNEL and action in (Action.READ, Action.USE):
            return BUILT_IN
        if resource.owner == actor.user:
            return AS_OWNER

        relations = facts.relations
        is_member = Relation.MEMBER in relations
        is_open = is_member and facts.now < resource.shared_until
        match action:
            case Action.READ | Action.COPY:
                if any(facts.now < s.until and s.to in actor.grantees for s in resource.shares):
                    return AS_GRANTEE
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


def decide_personal(actor: Actor, action: Action) -> Decision:
    """For a call that names no resource, and acts on whatever is the caller's."""
    if actor.channel is None:
        return AS_OWNER
    return Decision.refuse(Reason.NOT_SHOWABLE if action.only_shows else Reason.PROMOTION_REQUIRED)


def writes_from_outside(actor: Actor, action: Action, further: Resource) -> bool:
    """Only a call's main resource takes it into a channel. Outside, it may hold private things."""
    return not action.only_shows and further.channel not in (None, actor.channel)


def decide_bindings(agent: Resource, bound: Sequence[Resource]) -> Decision:
    """Whether an agent may hold this set, given that its owner may bind each member of it."""
    if any(resource.team != agent.team for resource in bound):
        return Decision.refuse(Reason.TEAM_MISMATCH)
    if len({resource.id for resource in bound}) < len(bound):
        return Decision.refuse(Reason.DUPLICATE_BINDING)
    if sum(resource.is_memory and resource.agent != agent.id for resource in bound) > BORROW_LIMIT:
        return Decision.refuse(Reason.IMPORT_LIMIT_EXCEEDED)
    return AS_OWNER
