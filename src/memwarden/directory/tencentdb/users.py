"""The kernel's own users: whose key this is, and making those that are new."""

from typing import Any

from cachetools import LRUCache

from memwarden.directory.interface import Site
from memwarden.directory.tencentdb.api import Api, EnvelopeError
from memwarden.directory.tencentdb.keys import Keyring, is_minted
from memwarden.directory.tencentdb.records import User, Verification
from memwarden.identity.user_tokens import PREFIX
from memwarden.policy.digest import digest
from memwarden.policy.model import Actor
from memwarden.wire.http import is_id

_REMEMBERED = 100_000


async def holder_of(site: Site, key: str) -> User | None:
    api = Api(site, "upstream", None)
    return (await api.call("/v3/meta/auth/verify", Verification, user_key=key)).holder


class Users:
    def __init__(self, site: Site) -> None:
        config = site.config
        self._site = site
        self._admin = Api(site, "admin_key", config.admin_key.value) if config.admin_key else None
        self._own_keys = [key for key in (config.lookup_key, config.admin_key) if key]
        self._not_minted: LRUCache[bytes, bool] = LRUCache(_REMEMBERED)
        self._enrolled: LRUCache[str, bool] = LRUCache(_REMEMBERED)
        self.keyring = Keyring(self._admin)

    async def identify(self, key: str) -> str | None:
        if key.startswith(PREFIX) or not (is_id(key) and key.isascii()):
            return None
        if key != key.strip() or any(own.matches(key) for own in self._own_keys):
            return None
        holder = await holder_of(self._site, key)
        if not (holder and is_id(holder.user_id)):
            return None
        if not self._not_minted.get(digest(key)):
            if await is_minted(Api(self._site, "upstream", key), key):
                return None
            self._not_minted[digest(key)] = True
        return holder.user_id

    async def record_of(self, actor: Actor) -> dict[str, Any]:
        async with self.keyring.of_actor(actor, for_read=True) as key:
            api = Api(self._site, "admin_key", key)
            return await api.call("/v3/meta/user/get", dict[str, Any], user_id=actor.user)

    async def enrol(self, user: str, name: str) -> None:
        admin = self._admin
        if admin is None or self._enrolled.get(user):
            return
        if not await admin.get("user", User, user):
            try:
                await admin.call("/v3/meta/user/create", User, user_id=user, username=name)
            except EnvelopeError:
                if not await admin.get("user", User, user):  # or another request was first
                    raise
        self._enrolled[user] = True
