"""The run's users: which there are, in which tenants, and their accounts in the gateway."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx
from msgspec import structs

from memwarden.cli.verify.gateway import GatewayUnderTest
from memwarden.cli.verify.options import Options
from memwarden.cli.verify.report import Report
from memwarden.config.bounded import MAIN_REALM
from memwarden.config.settings import Tenant
from memwarden.directory.verification import MEMBERS, CannotVerify, Role, Tester, Verification
from memwarden.identity.kernel_ids import Naming, among_own_users, in_one_space

_ERASE_WAIT = 20
_LIFETIME = 6 * 3600  # of a token, in case the run is killed


class _Taken(CannotVerify):
    pass


@dataclass(frozen=True, slots=True)
class UserSpec:
    role: Role
    tenant: str
    username: str
    is_throwaway: bool = True  # or else the user of a spare account, who stays


def team_role(prefix: str) -> str:
    """A role that only this run's teammate has."""
    return f"{prefix}-team"


class GatewayUsers:
    def __init__(self, http: httpx.Client, gateway: GatewayUnderTest, prefix: str) -> None:
        self._http, self._gateway, self._prefix = http, gateway, prefix
        self._added: list[UserSpec] = []

    def add(self, spec: UserSpec) -> Tester:
        deployment, tenant, username = self._gateway.deployment, spec.tenant, spec.username
        roles = ["member", *[team_role(self._prefix)] * (spec.role is Role.TEAMMATE)]
        with suppress(*[_Taken] * (not spec.is_throwaway)):
            self._root("users", username=username, tenant=tenant, roles=roles, token=False)
        self._added.append(spec)
        limits = {"label": self._label(spec), "tenant": tenant, "lifetime": _LIFETIME}
        token = self._root(f"{_path(spec)}/tokens", "POST", **limits)["token"]
        realm = deployment.settings.auth.user_realm
        user = in_one_space(tenant, realm, username)
        if deployment.namings[tenant] is Naming.OWN_USERS:
            user = among_own_users(realm, username)
        config = deployment.settings.tenants[tenant]
        return Tester(spec.role, username, tenant, config, user, token, config.people.get(username))

    def remove_all(self) -> list[str]:
        """Ends their access, has the gateway erase what its ledger holds, and says what is left."""
        left, erasing = [], []
        for spec in self._added:
            try:
                if not spec.is_throwaway:
                    self._root(f"{_path(spec)}/tokens/{self._label(spec)}", "DELETE")
                    continue
                self._root(f"{_path(spec)}/suspend")
                if self._gateway.deployment.is_in_ledger(spec.tenant):
                    self._erase(spec, dry_run=False)
                    erasing.append(spec)
            except CannotVerify as error:
                left.append(f"the user {spec.username}, with a token for some hours: {error}")
        try:
            give_up_at = time.monotonic() + _ERASE_WAIT
            while erasing := [each for each in erasing if self._erase(each, dry_run=True)]:
                if time.monotonic() > give_up_at:
                    raise CannotVerify(f"it was not done within {_ERASE_WAIT} s")
                time.sleep(0.1)
        except CannotVerify as error:
            left.append(f"what the gateway was erasing of {self._prefix}-*: {error}")
        if any(each.is_throwaway for each in self._added) and not self._gateway.is_temporary:
            left.append(f"the suspended users {self._prefix}-*, since a gateway deletes no user")
        return left

    def _label(self, spec: UserSpec) -> str:
        return f"{self._prefix}-{spec.role.name.lower()}"

    def _erase(self, spec: UserSpec, *, dry_run: bool) -> int:
        estate = self._root(f"{_path(spec)}/erase", tenant=spec.tenant, dry_run=dry_run)
        return int(estate["erasing"])

    def _root(self, path: str, method: str = "POST", **body: Any) -> Any:
        url, headers = (
            self._gateway.url,
            {"authorization": f"Bearer {self._gateway.root_token.value}"},
        )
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


def _path(spec: UserSpec) -> str:
    return f"users/{quote(spec.username, safe='')}"


_SPARE = "memwarden-verify"


@dataclass(slots=True)
class UserPlan:
    tenants: dict[str, Tenant] = field(default_factory=dict)  # for a gateway of the run's own
    specs: list[UserSpec] = field(default_factory=list)


def throwaway(role: Role, tenant: str, prefix: str) -> UserSpec:
    return UserSpec(role, tenant, f"{prefix}-{role.name.lower()}")


def plan_throwaway_users(
    options: Options, verification: Verification, http: httpx.Client, report: Report, prefix: str
) -> UserPlan:
    settings, name = options.deployment.settings, report.tenant
    config = settings.tenants[name]

    def spare(called: str) -> Tenant:
        made = verification.spare_tenant(http, settings, config, called)
        if verification.spare_leaves:
            report.left.append(verification.spare_leaves.format(service_id=made.service_id))
        return made

    tenants = {name: config}
    if obstacle := verification.obstacle(config):
        if options.running:
            raise CannotVerify(f"{obstacle}; without --url, a spare tenant stands in for it")
        tenants[name] = spare(_SPARE)
        report.doubts.append(
            f"{obstacle}, so only a spare tenant was tried, on the same kernel and profile"
        )
    neighbours = [
        other
        for other, each in settings.tenants.items()
        if other != name and each.upstream == config.upstream
        if not (each.people or verification.obstacle(each))
    ]
    if neighbours:
        tenants[neighbours[0]] = settings.tenants[neighbours[0]]
    elif options.running:
        report.gaps.append("another tenant: the gateway has no usable one on this upstream")
    else:
        tenants[f"{_SPARE}-other"] = spare(f"{_SPARE}-other")
    places = [(role, name) for role in (Role.OWNER, *MEMBERS, Role.OUTSIDER)]
    places += [(Role.OTHER_TENANT, other) for other in list(tenants)[1:]]
    return UserPlan(tenants, [throwaway(role, tenant, prefix) for role, tenant in places])


def plan_spare_accounts(options: Options, report: Report, prefix: str) -> UserPlan | None:
    """A gateway of the run's own is given no other account, so it can reach no other."""
    tenants, name = options.deployment.settings.tenants, report.tenant
    own = [each for each in options.spares if each.tenant == name]
    others = [
        each
        for each in options.spares
        if each.tenant != name and tenants[each.tenant].upstream == tenants[name].upstream
    ]
    if len(own) < 2:
        report.doubts.append(
            "each person has an account of their own, and a throwaway user has none: "
            f"name two that hold no real data, each with --spare {name}/PERSON"
        )
        return None
    report.gaps.append("other people's accounts: nothing shows that no two of them are the same")
    if not others:
        report.gaps.append("another tenant: --spare names no account in one on this upstream")
    planned = UserPlan()
    for role, spare in zip(
        (Role.OWNER, Role.OUTSIDER, Role.OTHER_TENANT), own + others, strict=False
    ):
        spec = throwaway(role, spare.tenant, prefix)
        if options.running:
            spec = UserSpec(role, spare.tenant, spare.person, is_throwaway=False)
        config = tenants[spare.tenant]
        account = structs.replace(config.people[spare.person], realm=MAIN_REALM)
        planned.tenants.setdefault(spare.tenant, structs.replace(config, people={}))
        planned.tenants[spare.tenant].people[spec.username] = account
        planned.specs.append(spec)
    return planned
