"""The gateway's own index of the records that may not be recalled."""

from collections.abc import Collection, Mapping

from memwarden.directory.interface import Connection, Directory, Site
from memwarden.directory.lookup_cache import LookupCache
from memwarden.policy.model import Actor
from memwarden.redaction.envelope import read_envelope
from memwarden.state.envelopes import Envelopes, StoredEnvelope


class Index(Directory):
    """One person's view. It is read afresh each time, so that all workers agree."""

    def __init__(self, site: Site, actor: Actor) -> None:
        self.site, self._user = site, actor.user

    def withholds(self, *places: object) -> bool:
        opts_in = self.site.config.vault_semantic_index
        return not read_envelope(places).may_be_recalled(tenant_opts_in=opts_in)

    async def noted(self, names: Collection[str]) -> dict[str, list[StoredEnvelope]]:
        return await self.site.ledger.read_envelopes(self._user, lambda them: them.find(names))

    async def withheld_among(self, names: Collection[str]) -> set[str]:
        found = await self.noted(names)
        return {name for name in found if any(self.withholds(each.fields) for each in found[name])}

    async def withholds_any(self) -> bool:
        distinct = await self.site.ledger.read_envelopes(self._user, Envelopes.distinct)
        return any(map(self.withholds, distinct))

    async def note(self, changes: Mapping[str, Collection[StoredEnvelope]]) -> None:
        """All in one transaction."""

        def change(envelopes: Envelopes) -> None:
            for name, noted in changes.items():
                envelopes.set(name, noted)

        if changes:
            await self.site.ledger.write_envelopes(self._user, change)


class IndexConnection(Connection):
    def __init__(self, site: Site) -> None:
        self._site = site

    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        return Index(self._site, actor)
