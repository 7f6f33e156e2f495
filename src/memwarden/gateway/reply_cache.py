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

    def key_for(self, forwarding: Forwarding) -> bytes | None:
        """None if its answer may not be stored, or not just now."""
        if not (self._memo.ttl and forwarding.route.rule.cache):
            return None
        tenant = forwarding.tenant
        version = tenant.versions.current(scopes_read(tenant.name, forwarding.resources))
        return None if version is None else _cache_key(forwarding, version)

    def stored(self, key: bytes) -> Answer | None:
        return self._memo.stored(key)

    async def fetch(self, key: bytes, forwarding: Forwarding) -> Answer:
        """Those who miss at the same time share one call to the kernel."""
        return await self._memo.get(key, forwarding.run)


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
