"""Whom an operation is run for: a signed-in user under `/memwarden/`, or root under `/admin/`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from memwarden.admin.names import tenant_named
from memwarden.config.settings import Settings
from memwarden.policy.model import Action, Actor
from memwarden.policy.rules import decide_token
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database


@dataclass(frozen=True)
class UserContext:
    settings: Settings
    database: Database
    actor: Actor
    name: str
    kinds: Collection[str]  # those whose owners are in the ledger
    may_reach_channel: bool  # its members may see the reply
    manages_channels: bool

    @property
    def kernel(self) -> str:
        return self.settings.tenants[self.actor.tenant].upstream

    def require_private(self, action: Action) -> None:
        """Refuses in a channel, where a bot could list, share or confirm a person's own things."""
        if self.may_reach_channel:
            raise Refusal(Reason.NOT_IN_PRIVATE)
        self.require_token_for(action)

    def require_token_for(self, action: Action) -> None:
        if not (decision := decide_token(self.actor, action, names_resource=False)).allowed:
            raise Refusal(Reason[decision.reason])


@dataclass(frozen=True)
class RootContext:
    settings: Settings
    database: Database
    is_in_ledger: Callable[[str], bool]  # of a tenant

    def ledger_tenant(self, name: str | None) -> str:
        tenant = tenant_named(self.settings, name)
        if not self.is_in_ledger(tenant):
            raise Refusal(
                Reason.BAD_FIELD, "that tenant's kernel keeps its own owners; do this on the kernel"
            )
        return tenant
