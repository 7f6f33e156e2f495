"""Everything that serves one tenant, wired together once."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Any

from memwarden.cache.memo import Memo
from memwarden.cache.versions import Versions
from memwarden.config import settings
from memwarden.config.redaction import redactor_for
from memwarden.directory.interface import Connection, Hook, Site
from memwarden.directory.lookup_cache import LookupCache, new_memo
from memwarden.gateway.deployment import ADAPTERS, Deployment
from memwarden.gateway.scrubber import Scrubber
from memwarden.identity.kernel_key import Door
from memwarden.identity.people import People
from memwarden.identity.roster import Roster
from memwarden.identity.standing import Registrar
from memwarden.policy.digest import digest
from memwarden.policy.model import Resource
from memwarden.profiles.reply import Parsed
from memwarden.profiles.route import Endpoint, Profile
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import permissions_of
from memwarden.state.database import Database
from memwarden.state.ledger import Ledger
from memwarden.state.locks import locked
from memwarden.upstream import Upstream
from memwarden.wire.http import BodyLimit, no_route


@dataclass(frozen=True, slots=True)
class Backend:
    """A server through which a tenant's data is reached: its kernel, or one in front of that."""

    profile: Profile
    upstream: Upstream
    body_limit: BodyLimit

    def hook(self, name: str) -> Hook:
        return ADAPTERS[str(self.profile.document.directory)].hooks[name]


@dataclass(frozen=True, slots=True)
class Tenant:
    name: str
    config: settings.Tenant
    backends: list[Backend]  # the kernel's own first
    separate_sessions: bool
    connection: Connection
    facts: Memo[Any]
    versions: Versions
    roster: Roster
    scrubber: Scrubber
    database: Database
    personal_backends: dict[tuple[str, str], Backend]  # by realm and id
    # Given a `Forwarding`, in place of its hook or its send. Only on one request's copy of a
    # tenant, in shadow mode or a rehearsal.
    intercept: Callable[[Any], Awaitable[Parsed]] | None = None

    def backend_for(self, identity: tuple[str, str], backend: Backend) -> Backend:
        """Where anyone has a server or a credential of their own, nobody gets the common one."""
        if self.personal_backends and identity not in self.personal_backends:
            raise Refusal(Reason.NO_UPSTREAM)
        return self.personal_backends.get(identity, backend)

    def match(self, method: str, path: tuple[str, ...]) -> tuple[Backend, Endpoint, dict[str, str]]:
        for backend in self.backends:
            if found := backend.profile.table.find(method, path):
                return backend, *found
        raise no_route(path)

    def lookup_cache(self) -> LookupCache:
        """Shares what others have looked up since the tenant's permissions last changed."""
        version = self.versions.current([permissions_of(self.name)]) if self.facts.ttl else None
        return LookupCache() if version is None else LookupCache(self.facts, (self.name, version))

    def exclusively(
        self, resource: Resource, backend: Backend
    ) -> AbstractAsyncContextManager[None]:
        """One write at a time to this resource, across all workers."""
        name = f"{self.config.upstream}/{resource.kind}/{resource.id}"
        return locked(self.database, name, 2 * backend.upstream.config.timeout)

    def door(self) -> Door | None:
        async def identify(key: str) -> str | None:
            return await self.lookup_cache().shared(
                digest(key), lambda: self.connection.identify(key)
            )

        clients = self.backends[0].profile.document.clients
        return Door(self.name, self.config.service_id, clients, identify) if clients else None


def connect_backends(
    deployment: Deployment, connect: Callable[..., Upstream] = Upstream
) -> dict[str, Backend]:
    backends = {}
    for name, config in deployment.settings.upstreams.items():
        profile = deployment.profiles[name]
        token = config.token.value if config.token else profile.document.placeholder_token
        upstream = connect(name, config, token, deployment.settings.limits.reply_bytes)
        backends[name] = Backend(profile, upstream, _body_limit(deployment, name))
    return backends


def connect_tenants(
    deployment: Deployment, backends: dict[str, Backend], database: Database, versions: Versions
) -> dict[str, Tenant]:
    facts = new_memo(deployment.settings.cache.facts_ttl)
    people, settings, tenants = People(database, versions), deployment.settings, {}
    registrar = Registrar(people, deployment.namings, settings.default_tenant)
    redactor = redactor_for(settings.redaction)
    for name, config in settings.tenants.items():
        kernel, *fronts = (backends[each] for each in deployment.backends_of(config.upstream))
        connection = Connection()
        if config.token:
            kernel = replace(kernel, upstream=kernel.upstream.with_token(config.token.value))
        if directory := kernel.profile.document.directory:
            ledger = Ledger(database, config.upstream, name)
            site = Site(
                name,
                config,
                kernel.upstream,
                ledger,
                settings.limits,
                kernel.profile.document.kinds,
                settings.policy,
            )
            connection = ADAPTERS[directory].connect(site)
        tenants[name] = Tenant(
            name=name,
            config=config,
            backends=[kernel, *fronts],
            separate_sessions=deployment.separates_sessions(config.upstream),
            connection=connection,
            facts=facts,
            versions=versions,
            roster=Roster(name, people, registrar),
            scrubber=Scrubber(settings, name, redactor, people),
            database=database,
            personal_backends={
                (person.realm, who): replace(
                    kernel,
                    upstream=kernel.upstream.of_person(
                        who, person.url, person.token.value if person.token else None
                    ),
                )
                for who, person in config.people.items()
            },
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
