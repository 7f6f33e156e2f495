"""Everything that serves one tenant, wired together once."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

from memwarden.cache.versions import Versions
from memwarden.config import settings
from memwarden.directory.cached import CachedDirectory, new_memo
from memwarden.directory.interface import Directory, Keyring
from memwarden.gateway.deployment import ADAPTERS, Deployment
from memwarden.policy.model import Actor, Ref, Resource
from memwarden.profiles.route import Profile
from memwarden.profiles.schema import Credential
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Upstream
from memwarden.wire.http import BodyLimit, Headers


@dataclass(frozen=True, slots=True)
class Tenant:
    name: str
    config: settings.Tenant
    profile: Profile
    upstream: Upstream
    body_limit: BodyLimit
    separate_sessions: bool
    keyring: Keyring
    fresh_facts: Directory
    recent_facts: Directory
    permissions_scope: str


class _NoDirectory:
    """For a profile whose routes are confined by pins alone. It knows nothing and grants none."""

    async def find(self, ref: Ref) -> Resource | None:
        return None

    async def is_member(self, user: str, resource: Resource) -> bool:
        return False

    async def has_borrowed(self, actor: Actor, resource: Resource) -> bool:
        return False

    def headers_for(
        self, credential: Credential, user: str
    ) -> AbstractAsyncContextManager[Headers]:
        raise Refusal(Reason.LOOKUP_FAILED)


def connect_upstreams(deployment: Deployment) -> dict[str, Upstream]:
    upstreams = {}
    for name, config in deployment.settings.upstreams.items():
        placeholder = deployment.profiles[name].document.placeholder_token
        token = config.token.value if config.token else placeholder
        upstreams[name] = Upstream(name, config, token, deployment.settings.limits.reply_bytes)
    return upstreams


def connect_tenants(
    deployment: Deployment, upstreams: dict[str, Upstream], versions: Versions
) -> dict[str, Tenant]:
    facts = new_memo(deployment.settings.cache.facts_ttl)
    tenants = {}
    for name, config in deployment.settings.tenants.items():
        profile, upstream = deployment.profiles[config.upstream], upstreams[config.upstream]
        directory: Directory = _NoDirectory()
        keyring: Keyring = _NoDirectory()
        if profile.document.directory:
            adapter = ADAPTERS[profile.document.directory]
            directory, keyring = adapter.connect(name, config, upstream, deployment.settings.limits)
        scope = f"{name}/permissions"
        tenants[name] = Tenant(
            name=name,
            config=config,
            profile=profile,
            upstream=upstream,
            body_limit=_body_limit(deployment, config.upstream),
            separate_sessions=deployment.settings.upstreams[config.upstream].separate_sessions,
            keyring=keyring,
            fresh_facts=directory,
            recent_facts=CachedDirectory(directory, scope, facts, versions),
            permissions_scope=scope,
        )
    return tenants


def _body_limit(deployment: Deployment, upstream: str) -> BodyLimit:
    ours = deployment.settings.limits.body_bytes
    kernels = (
        deployment.settings.upstreams[upstream].body_bytes
        or deployment.profiles[upstream].document.body_bytes
    )
    if kernels and kernels < ours:
        return BodyLimit(kernels, "the kernel's body_bytes")
    return BodyLimit(ours, "limits.body_bytes")
