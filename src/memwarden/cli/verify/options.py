"""What the operator has asked for."""

from dataclasses import dataclass
from typing import NamedTuple

from memwarden.cli.verify.gateway import GatewayUnderTest
from memwarden.gateway.deployment import Deployment
from memwarden.profiles.route import Route


class Spare(NamedTuple):
    """One of a tenant's `people`, whose account holds no real data."""

    tenant: str
    person: str


@dataclass(frozen=True, slots=True)
class Options:
    deployment: Deployment
    running: GatewayUnderTest | None  # without one, each tenant's run has a gateway of its own
    bare: bool
    may_spend: bool
    model: str | None  # for a kernel whose requests must name one
    only: list[str]  # parts of routes' names; none stands for all
    spares: list[Spare]

    def includes(self, name: str) -> bool:
        return not self.only or any(text in name for text in self.only)

    def upstreams_of(self, tenant: str) -> list[str]:
        return self.deployment.backends_of(self.deployment.settings.tenants[tenant].upstream)

    def routes_of(self, upstream: str) -> list[Route]:
        """An MCP endpoint is tried by its tools."""
        return [r for r in self.deployment.profiles[upstream].table.routes if not r.rule.mcp]
