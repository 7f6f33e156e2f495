"""The kernel takes a metadata write only with the acting user's own key, so one is minted."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from time import monotonic
from weakref import WeakValueDictionary

from msgspec import Struct

from memwarden.directory.tencentdb.api import Api, EnvelopeError, unreadable_reply
from memwarden.directory.tencentdb.records import instant
from memwarden.policy.model import Actor
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id

log = logging.getLogger(__name__)

_KEY_NAME = "memwarden"
_LIFETIME = timedelta(minutes=5)
_SHARED_FOR = 60
_LIST = "/v3/meta/user-key/list"


class _Minted(Struct):
    key_id: str
    user_id: str
    key_value: str


class _Listed(Struct):
    key_id: str
    status: str
    key_prefix: str = ""
    name: str | None = None
    expires_at: str | None = None


@dataclass(slots=True, eq=False)
class _Lease:
    key: _Minted
    shared_until: float
    holders: int = 0


class Keyring:
    """A user may hold 20 keys, expired ones included, so ours are few and are always revoked.

    Calls that overlap share a key. One minted for a read is kept, as more reads will follow.
    """

    def __init__(self, admin: Api | None) -> None:
        self.can_mint = admin is not None
        self._admin = admin
        self._leases: dict[str, _Lease] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._kept: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()

    def of_actor(self, actor: Actor, *, for_read: bool) -> AbstractAsyncContextManager[str]:
        if actor.key and actor.key.is_kernels:
            return nullcontext(actor.key.value)
        return self.minted(actor.user, for_read=for_read)

    @asynccontextmanager
    async def minted(self, user: str, *, for_read: bool) -> AsyncIterator[str]:
        admin = self._admin
        if admin is None:
            raise Refusal(
                Reason.ADMIN_KEY_REQUIRED,
                "the kernel wants the caller's own key for this; "
                "set the tenant's admin_key so that the gateway can mint one",
            )
        async with self._locks.setdefault(user, asyncio.Lock()):
            lease = self._leases.get(user)
            if lease is None or lease.shared_until < monotonic():
                lease = _Lease(await _mint(admin, user), monotonic() + _SHARED_FOR)
                self._leases[user] = lease
                if for_read:
                    lease.holders += 1
                    self._kept.add(
                        task := asyncio.create_task(self._keep_for_later_reads(admin, lease))
                    )
                    task.add_done_callback(self._kept.discard)
            lease.holders += 1
        try:
            yield lease.key.key_value
        finally:
            await self._release(admin, lease)

    async def close(self) -> None:
        self._closing.set()
        await asyncio.gather(*self._kept)

    async def _keep_for_later_reads(self, admin: Api, lease: _Lease) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._closing.wait(), _SHARED_FOR)
        await self._release(admin, lease)

    async def _release(self, admin: Api, lease: _Lease) -> None:
        lease.holders -= 1
        if not lease.holders:
            if self._leases.get(lease.key.user_id) is lease:
                del self._leases[lease.key.user_id]
            await _revoke(admin, lease.key.key_id)


async def is_minted(holder: Api, key: str) -> bool:
    """Whether a gateway made this key. The kernel lists a key by its last four characters."""
    return any(
        each.name == _KEY_NAME and each.status == "active" and each.key_prefix.endswith(key[-4:])
        for each in await holder.all(_LIST, _Listed)
    )


async def _mint(admin: Api, user: str) -> _Minted:
    if minted := await _create(admin, user):
        return minted
    # Keys that a crash or an outage left behind are in the way.
    now = instant(datetime.now(UTC))
    for key in await admin.all(_LIST, _Listed, user_id=user):
        if (key.name, key.status) == (_KEY_NAME, "active") and (key.expires_at or now) < now:
            await _revoke(admin, key.key_id)
    if minted := await _create(admin, user):
        return minted
    raise Refusal(Reason.KEY_LIMIT_REACHED)


async def _create(admin: Api, user: str) -> _Minted | None:
    """None if the user holds as many keys as they may."""
    path, expires_at = "/v3/meta/user-key/create", instant(datetime.now(UTC) + _LIFETIME)
    try:
        key = await admin.call(path, _Minted, user_id=user, name=_KEY_NAME, expires_at=expires_at)
    except EnvelopeError as error:
        if error.name == "key_limit_exceeded":
            return None
        if error.name == "user_not_found":
            raise Refusal(Reason.UNKNOWN_TO_KERNEL) from None
        raise
    if key.user_id != user or not is_id(key.key_value):
        raise unreadable_reply(path)
    return key


async def _revoke(admin: Api, key_id: str) -> None:
    try:
        await admin.call("/v3/meta/user-key/revoke", object, key_id=key_id)
    except Refusal as refusal:
        if isinstance(refusal, EnvelopeError) and refusal.name == "user_key_not_found":
            return  # it went with its user
        log.warning("minted key %r is left to expire: %s", key_id, refusal)
