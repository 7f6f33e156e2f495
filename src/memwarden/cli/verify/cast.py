"""The run's users in the gateway, and their tokens."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx

from memwarden.cli.verify.venue import Venue
from memwarden.directory.staging import CannotVerify, Player, Role
from memwarden.identity.kernel_ids import Naming, among_own_users, in_one_space

_ERASE_WAIT = 20
_LIFETIME = 6 * 3600  # of a token, in case the run is killed


class _Taken(CannotVerify):
    pass


@dataclass(frozen=True, slots=True)
class Part:
    role: Role
    tenant: str
    username: str
    is_throwaway: bool = True  # or else the user of a spare account, who stays


def team_role(prefix: str) -> str:
    """A role that only this run's teammate has."""
    return f"{prefix}-team"


class Cast:
    def __init__(self, http: httpx.Client, venue: Venue, prefix: str) -> None:
        self._http, self._venue, self._prefix = http, venue, prefix
        self._hired: list[Part] = []

    def hire(self, part: Part) -> Player:
        deployment, tenant, username = self._venue.deployment, part.tenant, part.username
        roles = ["member", *[team_role(self._prefix)] * (part.role is Role.TEAMMATE)]
        with suppress(*[_Taken] * (not part.is_throwaway)):
            self._root("users", username=username, tenant=tenant, roles=roles, token=False)
        self._hired.append(part)
        limits = {"label": self._label(part), "tenant": tenant, "lifetime": _LIFETIME}
        token = self._root(f"{_path(part)}/tokens", "POST", **limits)["token"]
        realm = deployment.settings.auth.user_realm
        user = in_one_space(tenant, realm, username)
        if deployment.namings[tenant] is Naming.OWN_USERS:
            user = among_own_users(realm, username)
        config = deployment.settings.tenants[tenant]
        return Player(part.role, username, tenant, config, user, token, config.people.get(username))

    def dismiss(self) -> list[str]:
        """Ends their access, has the gateway erase what its ledger holds, and says what is left."""
        left, erasing = [], []
        for part in self._hired:
            try:
                if not part.is_throwaway:
                    self._root(f"{_path(part)}/tokens/{self._label(part)}", "DELETE")
                    continue
                self._root(f"{_path(part)}/suspend")
                if self._venue.deployment.is_in_ledger(part.tenant):
                    self._erase(part, dry_run=False)
                    erasing.append(part)
            except CannotVerify as error:
                left.append(f"the user {part.username}, with a token for some hours: {error}")
        try:
            give_up_at = time.monotonic() + _ERASE_WAIT
            while erasing := [each for each in erasing if self._erase(each, dry_run=True)]:
                if time.monotonic() > give_up_at:
                    raise CannotVerify(f"it was not done within {_ERASE_WAIT} s")
                time.sleep(0.1)
        except CannotVerify as error:
            left.append(f"what the gateway was erasing of {self._prefix}-*: {error}")
        if any(each.is_throwaway for each in self._hired) and not self._venue.is_ours:
            left.append(f"the suspended users {self._prefix}-*, since a gateway deletes no user")
        return left

    def _label(self, part: Part) -> str:
        return f"{self._prefix}-{part.role.name.lower()}"

    def _erase(self, part: Part, *, dry_run: bool) -> int:
        estate = self._root(f"{_path(part)}/erase", tenant=part.tenant, dry_run=dry_run)
        return int(estate["erasing"])

    def _root(self, path: str, method: str = "POST", **body: Any) -> Any:
        url, headers = self._venue.url, {"authorization": f"Bearer {self._venue.root_token.value}"}
        try:
            response = self._http.request(
                method, f"{url}/admin/{path}", json=body or None, headers=headers
            )
            if response.is_success:
                return response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise CannotVerify(f"{url} did not answer as a gateway does: {error}") from None
        reason = response.headers.get("x-memwarden-reason", "and is no gateway")
        problem = _Taken if response.status_code == 409 else CannotVerify
        raise problem(f"{url} answered /admin/{path} with {response.status_code} {reason}")


def _path(part: Part) -> str:
    return f"users/{quote(part.username, safe='')}"
