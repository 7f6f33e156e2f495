"""One tenant's connection to a kernel whose metadata says who owns what."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

from memwarden.directory.interface import Connection, Directory, Site
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.survey import Surveyor
from memwarden.directory.tencentdb.api import USER_KEY_HEADER, Api
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.lookups import Lookups
from memwarden.directory.tencentdb.relations import Relations
from memwarden.directory.tencentdb.survey.surveyor import KernelSurveyor
from memwarden.directory.tencentdb.users import Users
from memwarden.policy.model import Actor
from memwarden.profiles.schema import Credential
from memwarden.wire.http import Headers


class KernelConnection(Connection):
    def __init__(self, site: Site) -> None:
        self._site, self._users = site, Users(site)
        self._lookup_key = site.config.lookup_key.value if site.config.lookup_key else ""
        self._api = Api(site, "lookup_key", self._lookup_key)

    def lookups(self, cache: LookupCache) -> Lookups:
        return Lookups(self._site, self._api, cache)

    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        lookups = self.lookups(cache)
        return KernelDirectory(lookups, Relations(actor, lookups, self._users.keyring), self._users)

    @asynccontextmanager
    async def headers_for(
        self, credential: Credential, actor: Actor, owner: str, *, for_read: bool
    ) -> AsyncIterator[Headers]:
        keyring = self._users.keyring
        source: AbstractAsyncContextManager[str]
        if credential == "lookup":
            source = nullcontext(self._lookup_key)
        elif credential == "owner" and owner != actor.user and keyring.can_mint:
            source = keyring.minted(owner, for_read=for_read)
        else:
            source = keyring.of_actor(actor, for_read=for_read)
        async with source as key:
            yield [(USER_KEY_HEADER, key)]

    async def identify(self, key: str) -> str | None:
        return await self._users.identify(key)

    async def enrol(self, user: str, name: str) -> None:
        await self._users.enrol(user, name)

    def surveyor(self) -> Surveyor:
        return KernelSurveyor(self._site)

    async def close(self) -> None:
        await self._users.keyring.close()
