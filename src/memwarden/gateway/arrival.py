"""What the first steps of the pipeline hand to the later ones."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from memwarden.audit import Record
from memwarden.gateway.client import Client
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.tenants import Backend, Tenant
from memwarden.gateway.transport import Transport
from memwarden.identity.standing import Standing
from memwarden.policy.model import Actor
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call
from memwarden.profiles.route import Endpoint


@dataclass(slots=True)
class Arrival:
    """A request whose caller, tenant, kernel and endpoint are known."""

    client: Client
    record: Record
    standing: Standing
    tenant: Tenant
    actor: Actor
    backend: Backend
    endpoint: Endpoint
    variables: dict[str, str]


@dataclass(slots=True)
class Inbound:
    """A call as its protocol, plain HTTP or MCP, has read it."""

    call: Call
    transport: Transport
    respond: Callable[[Arrival, Forwarding], Awaitable[Answer]]  # once it has been allowed
