"""The running kernel and Panel, and the service ids in which the run may make tenants."""

import hashlib
import random
import secrets
from dataclasses import dataclass
from functools import cached_property

import httpx

from conformance.clients import Access
from conformance.world import ServiceInUseError, Tenant


@dataclass
class Stack:
    kernel: Access
    panel: str | None = None

    @cached_property
    def instances(self) -> dict[str, str]:
        """Each service id that the Panel knows, and where it looks for that one's kernel."""
        listed = httpx.get(f"{self.panel}/api/v1/meta/instances").json()["instances"]
        return {each["instance_id"]: each["gateway_endpoint"] for each in listed}

    def skill_tenant(self) -> Tenant:
        """New people in `default`: a standalone kernel makes skills in no other service id."""
        key = f"sk-mem-{hashlib.sha256(self.kernel.api_key.encode()).hexdigest()[:32]}"
        return Tenant(self.kernel, "default", f"-zq{secrets.randbelow(10**10):010}", key)

    def tenant(self, prefix: str = "conformance-", suffix: str = "") -> Tenant:
        """The Panel serves only the ids in its settings, so with one we take an empty of those."""
        if not self.panel:
            return Tenant(self.kernel, suffix=suffix)
        names = [name for name in self.instances if name.startswith(prefix)]
        for name in random.sample(names, len(names)):
            try:
                return Tenant(self.kernel, name, suffix)
            except ServiceInUseError:
                continue
        raise RuntimeError(f"the Panel has no empty instance left whose id starts with {prefix}")
