"""The cache of filtered replies."""

from memwarden.cache.memo import Memo
from memwarden.config.settings import Cache
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.scopes import scopes_read
from memwarden.policy.digest import digest, permission_hash
from memwarden.profiles.reply import Answer

# What a stored answer takes besides its body: once, and for each item kept for the audit log.
_ENTRY_BYTES, _ITEM_BYTES = 1024, 160


class ReplyCache:
    def __init__(self, config: Cache) -> None:
        self._memo = Memo(config.ttl, config.max_bytes, _weigh)

    async def read(self, forwarding: Forwarding) -> tuple[Answer, bool]:
        """The answer, and whether it came from the cache."""
        tenant, version = forwarding.tenant, None
        if self._memo.ttl and forwarding.route.rule.cache:
            version = tenant.versions.current(scopes_read(tenant.name, forwarding.resources))
        if version is None:
            return await forwarding.run(), False
        return await self._memo.get(_cache_key(forwarding, version), forwarding.run)


def _cache_key(forwarding: Forwarding, data_version: tuple[int, ...]) -> bytes:
    backend, route = forwarding.backend, forwarding.route
    permissions = permission_hash(
        (backend.profile.version, forwarding.judge.policy),
        forwarding.resources,
        viewer=None if route.same_for_all else forwarding.actor,
    )
    return digest(
        forwarding.tenant.name,
        permissions,
        data_version,
        backend.upstream.name,
        route.name,
        forwarding.outbound,
    )


def _weigh(answer: Answer) -> int | None:
    if not answer.succeeded:
        return None
    items = len(answer.tally.returned) + len(answer.tally.stripped)
    return len(answer.reply.body) + _ENTRY_BYTES + _ITEM_BYTES * items
