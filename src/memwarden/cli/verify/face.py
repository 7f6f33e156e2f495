"""One server's routes, and the two ways to reach them."""

from collections.abc import Callable
from dataclasses import dataclass

import httpx

from memwarden.cli.verify.line import Line
from memwarden.cli.verify.probes import Probes
from memwarden.config.settings import Upstream
from memwarden.directory.staging import Player
from memwarden.profiles.route import Profile, Route


@dataclass(frozen=True, slots=True)
class Face:
    profile: Profile
    routes: list[Route]
    probes: Probes
    gateway: Line
    kernel: Line


def line_to_gateway(http: httpx.Client, url: str, profile: Profile) -> Line:
    return Line(http, profile, lambda player: (url, {"authorization": f"Bearer {player.token}"}))


def line_to_kernel(
    http: httpx.Client, config: Upstream, profile: Profile, key_of: Callable[[Player], str | None]
) -> Line:
    """With what a client of the kernel holds, where there is no gateway."""
    document = profile.document

    def access(player: Player) -> tuple[str, dict[str, str]]:
        own = player.account
        tenants = None if config.fronts else player.config.token
        token = (own and own.token) or tenants or config.token
        bearer = token.value if token else document.placeholder_token
        headers = {"authorization": f"Bearer {bearer}"} if bearer else {}
        if document.clients and (key := key_of(player)):
            headers[document.clients.key_header] = key
            headers[document.clients.service_header] = player.config.service_id or ""
        return ((own and own.url) or config.url or "").rstrip("/"), headers

    return Line(http, profile, access)
