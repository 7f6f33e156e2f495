"""The gateway under test: a running one, or one that is started from the settings."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from memwarden.cli import server
from memwarden.config.settings import Auth, State, Tenant
from memwarden.config.values import Secret, StateUrl
from memwarden.gateway.app import Gateway
from memwarden.gateway.deployment import Deployment


@dataclass(frozen=True, slots=True)
class GatewayUnderTest:
    url: str
    root_token: Secret
    deployment: Deployment
    is_temporary: bool  # its state goes when the run ends


@contextmanager
def temporary_gateway(
    deployment: Deployment, tenants: dict[str, Tenant]
) -> Iterator[GatewayUnderTest]:
    """The operator's settings, with a state, a log and a way to sign in that nobody else has."""
    settings = deployment.settings
    root_token, pepper = Secret(secrets.token_hex(24)), Secret(secrets.token_hex(24))
    with TemporaryDirectory(prefix="memwarden-verify-") as folder:
        settings = structs.replace(
            settings,
            auth=Auth(root_token=root_token, token_pepper=pepper),
            state=State(url=StateUrl.read("sqlite:///state.db", Path(folder))),
            audit=structs.replace(settings.audit, path=Path(folder, "audit.jsonl")),
            limits=structs.replace(settings.limits, user_rate=None, tenant_rate=None),
            tenants={name: structs.replace(each, rate=None) for name, each in tenants.items()},
            shadow=None,
        )
        deployment = replace(deployment, settings=settings, candidate=None)
        listener, options = server.listen("127.0.0.1", 0), server.gateway_options(settings)
        with server.serving(Gateway(deployment), listener, **options) as url:
            yield GatewayUnderTest(url, root_token, deployment, is_temporary=True)
