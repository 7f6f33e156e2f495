"""Takes each answered request into a bounded backlog, and compares one at a time."""

import asyncio
import logging
import random
import traceback
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import copy
from operator import attrgetter

from cachetools import TTLCache

from memwarden import metrics
from memwarden.audit import AuditLog, Record
from memwarden.cache.versions import Versions
from memwarden.gateway.admission import Admission
from memwarden.gateway.client import Client
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.read_only import Gap, ReadOnlyDatabase
from memwarden.gateway.rehearsal import Rehearsal, Stage
from memwarden.gateway.shadow.comparison import IDENTITY, STANDING, Comparison, compare
from memwarden.gateway.shadow.replay import Replay
from memwarden.gateway.shadow.witness import Exchange, Witness
from memwarden.profiles.reply import Answer
from memwarden.refusal import Refusal
from memwarden.wire.http import Request

log = logging.getLogger(__name__)

Run = Callable[[Client, Record], Awaitable[Answer]]

MAX_BYTES = 64 << 20  # for the backlog, and again for what cached replies were made from
_LAST_SECONDS = 1


class Shadow:
    """Stands where the pipeline would, so that a gateway without a candidate never asks."""

    def __init__(
        self,
        enforced: Deployment,
        run: Run,
        admission: Admission,
        versions: Versions,
        audit: AuditLog,
    ) -> None:
        candidate, config = enforced.candidate, enforced.settings.shadow
        assert candidate and config, "there is a shadow only where one is set"  # noqa: S101, PT018
        self._enforced, self._candidate, self._config = enforced, candidate, config
        self._run, self._admission, self._versions, self._audit = run, admission, versions, audit
        database = ReadOnlyDatabase(enforced.settings.state.url)
        self._stage = Stage(candidate, database, kernels_of=enforced)
        self._backlog: deque[tuple[Witness, int]] = deque()
        self._backlog_bytes = 0
        self._worker: asyncio.Task[None] | None = None
        self._logged: set[str] = set()
        # By the identity of the tally, which a cached answer shares with the one that filled it.
        self._cached: TTLCache[int, Exchange] = TTLCache(
            MAX_BYTES, enforced.settings.cache.ttl, getsizeof=attrgetter("size")
        )

    async def run(self, client: Client, record: Record) -> Answer:
        if random.random() >= self._config.sample:  # noqa: S311
            return await self._run(client, record)
        witness, is_over = Witness(client.request, record), False
        client.watch = witness.watch
        try:
            answer = await self._run(client, record)
            witness.tally, exchange = answer.tally, witness.exchange
            # A stream's end may be hours away. But after progress, a tool's result is to come.
            if is_over := bool(answer.rest) and (exchange is None or exchange.is_over):
                witness.record = copy(record)
            return answer
        finally:
            if is_over:
                self._take(witness, client)
            else:
                client.exits.callback(self._take, witness, client)

    async def close(self) -> None:
        if worker := self._worker:
            await asyncio.wait([worker], timeout=_LAST_SECONDS)
            worker.cancel()
            await asyncio.wait([worker])
        while self._backlog:
            self._report(Comparison.of(self._backlog.popleft()[0].record, Gap.DROPPED))
        await self._stage.close()

    def _take(self, witness: Witness, client: Client) -> None:
        try:
            witness.body = client.body if _has_body(client.request) else client.body or b""
            self._settle_exchange(witness)
            size = witness.size
            is_full = len(self._backlog) >= self._config.backlog
            if is_full or self._backlog_bytes + size > MAX_BYTES:
                self._report(Comparison.of(witness.record, Gap.DROPPED))
                return
            self._backlog.append((witness, size))
            self._backlog_bytes += size
            if self._worker is None or self._worker.done():
                self._worker = asyncio.create_task(self._work())
        except Exception as error:
            self._log(error)

    def _settle_exchange(self, witness: Witness) -> None:
        exchange, tally = witness.exchange, witness.tally
        if tally is None:
            return
        if exchange is None:
            witness.exchange = self._cached.get(id(tally))
        elif exchange.reply and not exchange.reply.rest:
            witness.tally = tally = exchange.errand.tally
            if exchange.errand.route.rule.cache and exchange.reply.succeeded:
                with suppress(ValueError):  # it is too large
                    self._cached[id(tally)] = exchange

    async def _work(self) -> None:
        while self._backlog:
            witness, size = self._backlog[0]
            try:
                async with asyncio.timeout(self._config.timeout):
                    comparison = await self._compare(witness)
            except TimeoutError:
                comparison = Comparison.of(witness.record, Gap.TIMEOUT)
            except Exception as error:
                self._log(error)
                comparison = Comparison.of(witness.record, Gap.ERROR)
            self._backlog.popleft()
            self._backlog_bytes -= size
            self._report(comparison)
            witness.exchange = None  # a cycle, which would keep the reply until a collection
            await asyncio.sleep(0)  # enforced requests go first

    async def _compare(self, witness: Witness) -> Comparison:
        enforced, record = self._enforced, witness.record
        rehearsal = Rehearsal(Record(request_id=record.request_id))
        replay = Replay(enforced, self._candidate, witness)
        await self._stage.rehearse(rehearsal, witness.request, witness.body, replay)
        if rehearsal.is_conversation and _versions(enforced) != _versions(self._candidate):
            replay.gaps.append(Gap.PROTOCOL)
        found = compare(witness, rehearsal, replay, enforced.settings.audit.max_items)
        is_about_caller = rehearsal.actor is None or found.changes.keys() & {*IDENTITY, *STANDING}
        if found.changes and is_about_caller and not await self._is_same_caller(witness):
            return Comparison.of(record, Gap.CREDENTIAL_CHANGED)
        return found

    async def _is_same_caller(self, witness: Witness) -> bool:
        """To the enforced settings. If they too would now answer otherwise, time is the cause."""
        request, then, now, actor = witness.request, witness.record, Record(request_id=""), None
        with suppress(Refusal):
            await asyncio.shield(self._versions.catch_up())
            standing = await self._admission.identify(request, now)
            if witness.actor:
                _, actor = await self._admission.place(standing, request, now, changing=False)
        return (now.user, actor) == (then.user, witness.actor)

    def _report(self, comparison: Comparison) -> None:
        is_dropped = Gap.DROPPED.name in comparison.unknown
        metrics.SHADOW.labels("dropped" if is_dropped else comparison.shadow).inc()
        for finding in (*comparison.differences, *comparison.unknown):
            metrics.SHADOW_FINDINGS.labels(finding).inc()
        # While the log fails, whether it has recovered is for an enforced request to find out.
        if not self._audit.failing:
            self._audit.write(comparison)

    def _log(self, error: Exception) -> None:
        # An exception's text may quote a request or a reply, and each request may raise it again.
        where = "".join(traceback.format_tb(error.__traceback__))
        if where not in self._logged:
            self._logged.add(where)
            log.error("shadow mode: %s at\n%s", type(error).__name__, where)


def _has_body(request: Request) -> bool:
    headers = request.raw_headers
    return b"transfer-encoding" in headers or headers.get(b"content-length", [b"0"]) != [b"0"]


def _versions(deployment: Deployment) -> set[bytes]:
    return {profile.version for profile in deployment.profiles.values()}
