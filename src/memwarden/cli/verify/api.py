"""One server's routes, and the two ways to reach them."""

from collections.abc import Callable
from dataclasses import dataclass

import httpx

from memwarden.cli.verify.connection import Connection
from memwarden.cli.verify.requests import RequestBuilder
from memwarden.config.settings import Upstream
from memwarden.directory.verification import Tester
from memwarden.profiles.route import Profile, Route


@dataclass(frozen=True, slots=True)
class Api:
    profile: Profile
    routes: list[Route]
    requests: RequestBuilder
    gateway: Connection
    kernel: Connection


def connect_to_gateway(http: httpx.Client, url: str, profile: Profile) -> Connection:
    return Connection(
        http, profile, lambda tester: (url, {"authorization": f"Bearer {tester.token}"})
    )


def connect_to_kernel(
    http: httpx.Client, config: Upstream, profile: Profile, key_of: Callable[[Tester], str | None]
) -> Connection:
    """With what a client of the kernel holds, where there is no gateway."""
    document = profile.document

    def access(tester: Tester) -> tuple[str, dict[str, str]]:
        own = tester.account
        tenants = None if config.fronts else tester.config.token
        token = (own and own.token) or tenants or config.token
        bearer = token.value if token else document.placeholder_token
        headers = {"authorization": f"Bearer {bearer}"} if bearer else {}
        if document.clients and (key := key_of(tester)):
            headers[document.clients.key_header] = key
            headers[document.clients.service_header] = tester.config.service_id or ""
        return ((own and own.url) or config.url or "").rstrip("/"), headers

    return Connection(http, profile, access)
