"""The gateway under test, and the throwaway users in it."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import httpx
from msgspec import structs

from memwarden.cli import server
from memwarden.cli.verify.plain_stage import team_role
from memwarden.config.settings import Auth, State, Tenant
from memwarden.config.values import Secret, StateUrl
from memwarden.directory.staging import CannotVerify, Player, Role
from memwarden.gateway.app import Gateway
from memwarden.gateway.deployment import Deployment
from memwarden.identity.kernel_ids import Naming, among_own_users, in_one_space

_ERASE_WAIT = 20


@dataclass(frozen=True, slots=True)
class Venue:
    url: str
    root_token: Secret
    deployment: Deployment
    is_ours: bool  # its state goes when the run ends


@contextmanager
def own_gateway(deployment: Deployment, tenants: dict[str, Tenant]) -> Iterator[Venue]:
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
            tenants=tenants,
        )
        deployment = replace(deployment, settings=settings)
        listener, options = server.listen("127.0.0.1", 0), server.gateway_options(settings)
        with server.serving(Gateway(deployment), listener, **options) as url:
            yield Venue(url, root_token, deployment, is_ours=True)


class Cast:
    def __init__(self, http: httpx.Client, venue: Venue) -> None:
        self._http, self._venue = http, venue
        self.prefix = f"verify-{secrets.token_hex(4)}"
        self.players: dict[Role, Player] = {}

    def hire(self, role: Role, tenant: str) -> None:
        deployment, username = self._venue.deployment, f"{self.prefix}-{role.name.lower()}"
        roles = ["member", *[team_role(f"{self.prefix}-owner")] * (role is Role.TEAMMATE)]
        token = self._root("users", username=username, tenant=tenant, roles=roles)["token"]
        realm = deployment.settings.auth.user_realm
        user = in_one_space(tenant, realm, username)
        if deployment.namings[tenant] is Naming.OWN_USERS:
            user = among_own_users(realm, username)
        config = deployment.settings.tenants[tenant]
        self.players[role] = Player(role, username, tenant, config, user, token)

    def dismiss(self) -> list[str]:
        """Suspends them, has the gateway erase what its ledger holds, and says what is left."""
        left, erasing = [], []
        for player in self.players.values():
            try:
                self._root(f"users/{quote(player.username)}/suspend")
                if self._venue.deployment.is_in_ledger(player.tenant):
                    self._erase(player, dry_run=False)
                    erasing.append(player)
            except CannotVerify as error:
                left.append(f"the user {player.username}, with a working token: {error}")
        try:
            give_up_at = time.monotonic() + _ERASE_WAIT
            while erasing := [each for each in erasing if self._erase(each, dry_run=True)]:
                if time.monotonic() > give_up_at:
                    raise CannotVerify(f"it was not done within {_ERASE_WAIT} s")
                time.sleep(0.1)
        except CannotVerify as error:
            left.append(f"what the gateway was erasing of {self.prefix}-*: {error}")
        if self.players and not self._venue.is_ours:
            left.append(f"the suspended users {self.prefix}-*, since a gateway deletes no user")
        return left

    def _erase(self, player: Player, *, dry_run: bool) -> int:
        path = f"users/{quote(player.username)}/erase"
        return int(self._root(path, tenant=player.tenant, dry_run=dry_run)["erasing"])

    def _root(self, path: str, **body: Any) -> Any:
        url, headers = self._venue.url, {"authorization": f"Bearer {self._venue.root_token.value}"}
        try:
            response = self._http.post(f"{url}/admin/{path}", json=body, headers=headers)
            if response.is_success:
                return response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise CannotVerify(f"{url} did not answer as a gateway does: {error}") from None
        answer = f"{response.status_code} {response.headers.get('x-memwarden-reason', '')}".strip()
        raise CannotVerify(f"{url} answered {answer} to /admin/{path}")
