"""The kernel takes a metadata write only with the acting user's own key, so one is minted."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from msgspec import Struct

from memwarden.config.values import Secret
from memwarden.directory.tencentdb.api import USER_KEY_HEADER, Api, KernelSaidNo, nonsense
from memwarden.profiles.schema import Credential
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Headers, is_id

log = logging.getLogger(__name__)

_KEY_NAME = "memwarden"
_LIFETIME = timedelta(minutes=5)


class _Minted(Struct):
    key_id: str
    user_id: str
    key_value: str


class _Listed(Struct):
    key_id: str
    name: str | None = None
    expires_at: str | None = None


class KernelKeyring:
    """A user may hold 20 keys, expired ones included, so ours are few and are always revoked."""

    def __init__(self, lookup_key: Secret, admin: Api | None) -> None:
        self._lookup_key, self._admin = lookup_key, admin
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def headers_for(self, credential: Credential, user: str) -> AsyncIterator[Headers]:
        if credential == "lookup":
            yield [(USER_KEY_HEADER, self._lookup_key.value)]
            return
        if self._admin is None:
            raise Refusal(
                Reason.ADMIN_KEY_REQUIRED,
                "the kernel wants the caller's own key for this; "
                "set the tenant's admin_key so that the gateway can mint one",
            )
        async with self._turns[user]:
            key = await _mint(self._admin, user)
            try:
                yield [(USER_KEY_HEADER, key.key_value)]
            finally:
                await _revoke(self._admin, key.key_id)


async def _mint(admin: Api, user: str) -> _Minted:
    if minted := await _create(admin, user):
        return minted
    # Keys that a crash or an outage left behind are in the way.
    now = _timestamp(datetime.now(UTC))
    held = [key async for key in admin.walk("/v3/meta/user-key/list", _Listed, user_id=user)]
    for key in held:
        if key.name == _KEY_NAME and key.expires_at and key.expires_at < now:
            await _revoke(admin, key.key_id)
    if minted := await _create(admin, user):
        return minted
    raise Refusal(Reason.KEY_LIMIT_REACHED)


async def _create(admin: Api, user: str) -> _Minted | None:
    """None if the user holds as many keys as they may."""
    path, expires_at = "/v3/meta/user-key/create", _timestamp(datetime.now(UTC) + _LIFETIME)
    try:
        key = await admin.call(path, _Minted, user_id=user, name=_KEY_NAME, expires_at=expires_at)
    except KernelSaidNo as error:
        if error.name == "key_limit_exceeded":
            return None
        raise
    if key.user_id != user or not is_id(key.key_value):
        raise nonsense(path)
    return key


async def _revoke(admin: Api, key_id: str) -> None:
    try:
        await admin.call("/v3/meta/user-key/revoke", object, key_id=key_id)
    except Refusal as refusal:
        log.warning("minted key %r is left to expire: %s", key_id, refusal)


def _timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.000Z")
