"""Direct calls to the kernel, and a service id for when the settings offer none to work in."""

import hmac
from dataclasses import dataclass, field, replace
from typing import Any

import httpx
import msgspec

from memwarden.config.settings import Settings, Tenant
from memwarden.config.values import Secret
from memwarden.directory.tencentdb.api import PAGE_SIZE, USER_KEY_HEADER, Envelope
from memwarden.directory.verification import CannotVerify, Declined


@dataclass(frozen=True, slots=True)
class Caller:
    http: httpx.Client
    url: str
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def of(cls, http: httpx.Client, settings: Settings, tenant: Tenant) -> "Caller":
        """With the tenant's admin key, if it has one."""
        upstream = settings.upstreams[tenant.upstream]
        token = tenant.token or upstream.token
        headers = {
            "authorization": f"Bearer {token.value if token else 'memwarden'}",
            "x-tdai-service-id": tenant.service_id or "",
            USER_KEY_HEADER: tenant.admin_key.value if tenant.admin_key else "none",
        }
        return cls(http, (upstream.url or "").rstrip("/"), headers)

    def sending(self, headers: dict[str, str]) -> "Caller":
        return replace(self, headers=self.headers | headers)

    def __call__(self, route: str, /, **body: Any) -> Any:
        try:
            response = self.http.post(f"{self.url}/v3/{route}", json=body, headers=self.headers)
            envelope = msgspec.json.decode(response.content, type=Envelope)
        except httpx.HTTPError as error:
            raise CannotVerify(f"{self.url} did not answer: {error}") from None
        except ValueError:
            raise CannotVerify(f"{self.url} gave {response.status_code} and no envelope") from None
        if envelope.code != 0:
            raise Declined(envelope.describe_error(route))
        return envelope.data

    def attempt(self, route: str, /, **body: Any) -> Any:
        """None if the kernel declines."""
        try:
            return self(route, **body)
        except Declined:
            return None

    def items(self, route: str, /, **body: Any) -> list[Any]:
        """All of a list, or nothing if the kernel declines."""
        found: list[Any] = []
        while True:
            window = {"limit": PAGE_SIZE, "offset": len(found)}
            paging = {"pagination": window} if route.startswith(("skill", "knowledge")) else window
            page = (self.attempt(route, **body, **paging) or {}).get("items", [])
            found += page
            if len(page) < PAGE_SIZE:
                return found


def spare_tenant(http: httpx.Client, settings: Settings, tenant: Tenant, name: str) -> Tenant:
    """The kernel cannot delete a service id, so each run derives the same one, and its key."""
    secret = tenant.lookup_key.value if tenant.lookup_key else ""

    def derived(purpose: str) -> str:
        return hmac.new(secret.encode(), f"{name} {purpose}".encode(), "sha256").hexdigest()

    kernel = Caller.of(http, settings, tenant)
    if not kernel("meta/auth/verify", user_key=secret)["valid"]:
        raise CannotVerify("the kernel does not know the tenant's lookup_key")
    service_id, key = f"{name}-{derived('id')[:8]}", Secret(f"sk-mem-{derived('key')[:32]}")
    spare = kernel.sending({"x-tdai-service-id": service_id})
    if not spare("meta/auth/verify", user_key=key.value)["valid"]:
        spare("internal/meta/user/init-admin", username=name, user_key=key.value)
    return msgspec.structs.replace(tenant, service_id=service_id, lookup_key=key, admin_key=key)
