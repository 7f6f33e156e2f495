"""Tells the other workers of writes. Those that end during one commit all share the next."""

import asyncio
import logging
from collections.abc import Sequence

from memwarden.refusal import Refusal
from memwarden.state.changes import publish
from memwarden.state.database import Database

log = logging.getLogger(__name__)


class Announcer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, float] = {}  # each scope, and until when it is unsettled
        self._latest: asyncio.Task[bool] | None = None  # it takes all that are waiting

    async def announce(self, scopes: Sequence[str], unsettled_until: float) -> bool:
        """Whether it was stored. It goes ahead even if the caller is cancelled."""
        if self._latest is None or self._latest.done() or not self._waiting:
            self._latest = asyncio.create_task(self._commit_after(self._latest))
        for scope in scopes:
            self._waiting[scope] = max(unsettled_until, self._waiting.get(scope, 0))
        return await asyncio.shield(self._latest)

    async def _commit_after(self, earlier: asyncio.Task[bool] | None) -> bool:
        try:
            if earlier and not earlier.done():
                await asyncio.wait([earlier])
        finally:
            scopes, self._waiting = self._waiting, {}
        try:
            await self._database.in_background(lambda: publish(self._database, scopes))
        except Refusal as failure:
            log.warning("a change could not be stored in the state: %s", failure.__cause__)
            return False
        return True
