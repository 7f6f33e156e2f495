"""Does in each kernel what follows from a change of people: stops crons, and erases."""

import asyncio
import logging
from contextlib import suppress
from time import monotonic

from memwarden.cache.versions import Versions
from memwarden.gateway.tenants import Tenant
from memwarden.refusal import Refusal
from memwarden.state.changes import PEOPLE
from memwarden.state.database import Database
from memwarden.state.locks import locked

log = logging.getLogger(__name__)

_POLL_EVERY = 1
_RETRY_AFTER = 5
_LONGEST_TURN = 60
# Also without a change, for a cron that was being made or restarted just as its owner left.
_REPEAT_EVERY = 300


class Upkeep:
    """Every worker looks, because the change may have come from a command and not a request."""

    def __init__(self, tenants: list[Tenant], database: Database, versions: Versions) -> None:
        self._tenants, self._database, self._versions = tenants, database, versions
        self._done_for: dict[str, object] = {}
        self._failing: set[str] = set()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        if self._tenants and self._task is None:
            self._task = asyncio.create_task(self._keep_up())

    async def stop(self) -> None:
        if task := self._task:
            self._task = None
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    async def _keep_up(self) -> None:
        while True:
            for tenant in self._tenants:
                await self._reconcile(tenant)
            await asyncio.sleep(_RETRY_AFTER if self._failing else _POLL_EVERY)

    async def _reconcile(self, tenant: Tenant) -> None:
        name = tenant.name
        try:
            await self._versions.catch_up()
            version = self._versions.current([PEOPLE]), monotonic() // _REPEAT_EVERY
            if version != self._done_for.get(name):
                if await tenant.connection.may_need_reconciling():
                    async with locked(self._database, f"upkeep/{name}", _LONGEST_TURN):
                        await self._versions.catch_up()
                        await tenant.connection.reconcile(tenant.roster)
                self._done_for[name] = version
            self._failing.discard(name)
        except Exception as error:
            if name not in self._failing:
                cause = error if isinstance(error, Refusal) else type(error).__name__
                log.warning(
                    "tenant %s: stopping crons or erasing will be tried again: %s", name, cause
                )
            self._failing.add(name)
