"""The cache of filtered replies."""

from memwarden.cache.memo import Memo
from memwarden.config.settings import Cache
from memwarden.gateway.errand import Errand
from memwarden.gateway.scopes import scopes_read
from memwarden.policy.digest import digest, permission_hash
from memwarden.profiles.reply import Answer

# What a stored answer takes besides its body: once, and for each item kept for the audit log.
_ENTRY_BYTES, _ITEM_BYTES = 1024, 160


class Replies:
    def __init__(self, config: Cache) -> None:
        self._memo = Memo(config.ttl, config.max_bytes, _weigh)

    async def read(self, errand: Errand) -> tuple[Answer, bool]:
        """The answer, and whether it came from the cache."""
        tenant, version = errand.tenant, None
        if self._memo.ttl and errand.route.rule.cache:
            version = tenant.versions.current(scopes_read(tenant.name, errand.resources))
        if version is None:
            return await errand.run(), False
        return await self._memo.get(_cache_key(errand, version), errand.run)


def _cache_key(errand: Errand, data_version: tuple[int, ...]) -> bytes:
    face, route = errand.face, errand.route
    permissions = permission_hash(
        (face.profile.version, errand.judge.policy),
        errand.resources,
        viewer=None if route.same_for_all else errand.actor,
    )
    return digest(
        errand.tenant.name,
        permissions,
        data_version,
        face.upstream.name,
        route.name,
        errand.outbound,
    )


def _weigh(answer: Answer) -> int | None:
    if not answer.succeeded:
        return None
    items = len(answer.tally.returned) + len(answer.tally.stripped)
    return len(answer.reply.body) + _ENTRY_BYTES + _ITEM_BYTES * items
