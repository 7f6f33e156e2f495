"""A signed-in user's call to the API under `/memwarden/`."""

from collections.abc import Collection
from dataclasses import dataclass

from memwarden.config.settings import Settings
from memwarden.policy.model import Action, Actor
from memwarden.policy.rules import decide_token
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database


@dataclass(frozen=True)
class Visit:
    settings: Settings
    database: Database
    actor: Actor
    name: str
    kinds: Collection[str]  # those whose owners are in the ledger
    is_in_company: bool  # the reply may reach a channel
    manages_channels: bool

    @property
    def kernel(self) -> str:
        return self.settings.tenants[self.actor.tenant].upstream

    def require_alone(self, action: Action) -> None:
        """Otherwise a bot in a channel could list, share or confirm a person's private things."""
        if self.is_in_company:
            raise Refusal(Reason.NOT_IN_PRIVATE)
        self.require_token_for(action)

    def require_token_for(self, action: Action) -> None:
        if not (decision := decide_token(self.actor, action, names_resource=False)).allowed:
            raise Refusal(Reason[decision.reason])
