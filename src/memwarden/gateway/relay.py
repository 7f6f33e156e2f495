"""Takes an allowed call to the kernel, or to the cache, and brings back a filtered reply."""

from contextlib import nullcontext

from msgspec.structs import replace

from memwarden.cache.memo import Memo
from memwarden.cache.versions import Versions
from memwarden.config.settings import Settings
from memwarden.gateway.authorize import Judge
from memwarden.policy.digest import digest, permission_hash
from memwarden.policy.model import Resource
from memwarden.profiles.reply import Answer, Parsed, filter_reply, parse_reply, refs_to_check
from memwarden.profiles.request import Call, rewrite
from memwarden.profiles.terms import Context
from memwarden.wire.http import Outbound

# What a stored answer takes besides its body: once, and for each item kept for the audit log.
_ENTRY_BYTES, _ITEM_BYTES = 1024, 160


class Errand:
    """An allowed call, and the request that the kernel gets for it."""

    def __init__(self, judge: Judge, call: Call, resources: list[Resource]) -> None:
        self.judge, self.route, self.resources = judge, call.route, resources
        self.tenant = judge.tenant
        self.contexts = [self._context(each) for each in resources] or [self._context(None)]
        self.outbound = rewrite(call, self.contexts[0])
        self.tenant.body_limit.enforce(len(self.outbound.body or b""))

    def _context(self, resource: Resource | None) -> Context:
        context = Context(self.judge.actor, self.tenant.config, resource)
        if self.tenant.separate_sessions and (owner := self.route.rule.session_owner):
            return replace(context, session_suffix=f"@{owner.require(context)}")
        return context

    # A call that names no resource may touch any of the tenant's data. So its reads depend on
    # every write, and every read depends on its writes.

    @property
    def scopes_read(self) -> list[str]:
        return self._scopes("unnamed writes" if self.resources else "all writes")

    @property
    def scopes_written(self) -> list[str]:
        scopes = self._scopes("all writes", *(() if self.resources else ("unnamed writes",)))
        if self.route.action.changes_permissions:
            scopes.append(self.tenant.permissions_scope)
        return scopes

    def _scopes(self, *wide: str) -> list[str]:
        # Two scopes that came to share a name would only be retired together.
        names = [*wide, *(f"data/{resource.id}" for resource in self.resources)]
        return [f"{self.tenant.name}/{name}" for name in names]


class Relay:
    def __init__(self, settings: Settings, versions: Versions) -> None:
        self._versions = versions
        self._json_depth = settings.limits.json_depth
        self._replies = Memo(settings.cache.ttl, settings.cache.max_bytes, _weigh)

    async def read(self, errand: Errand) -> tuple[Answer, bool]:
        """The answer, and whether it came from the cache."""
        cacheable = self._replies.ttl and errand.route.rule.cache
        version = self._versions.current(errand.scopes_read) if cacheable else None
        if version is None:
            return await self.fetch(errand), False
        return await self._replies.get(_cache_key(errand, version), lambda: self.fetch(errand))

    async def fetch(self, errand: Errand) -> Answer:
        """Always from the kernel, with its own per-user credential where the route takes one."""
        route, judge = errand.route, errand.judge
        if route.rule.credential is None:
            parsed = await self._send(errand, errand.outbound)
        else:
            keyring = errand.tenant.keyring
            async with keyring.headers_for(route.rule.credential, judge.actor.user) as headers:
                signed = replace(errand.outbound, headers=[*errand.outbound.headers, *headers])
                parsed = await self._send(errand, signed)
        verdicts = await judge.verdicts(refs_to_check(route, parsed))
        return filter_reply(route, parsed, errand.contexts, verdicts)

    async def _send(self, errand: Errand, outbound: Outbound) -> Parsed:
        route = errand.route
        is_read = route.action.changes_nothing
        async with nullcontext() if is_read else self._versions.changing(errand.scopes_written):
            return parse_reply(route, await errand.tenant.upstream.send(outbound), self._json_depth)


def _cache_key(errand: Errand, data_version: tuple[int, ...]) -> bytes:
    tenant, judge, route = errand.tenant, errand.judge, errand.route
    permissions = permission_hash(
        (tenant.profile.version, judge.policy),
        errand.resources,
        viewer=None if route.same_for_all else judge.actor,
    )
    return digest(
        tenant.name,
        permissions,
        data_version,
        tenant.upstream.name,
        route.pattern.text,
        errand.outbound,
    )


def _weigh(answer: Answer) -> int | None:
    if not answer.succeeded:
        return None
    items = len(answer.tally.returned) + len(answer.tally.stripped)
    return len(answer.reply.body) + _ENTRY_BYTES + _ITEM_BYTES * items
