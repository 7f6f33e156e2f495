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
from memwarden.gateway.client import Client
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.read_only import Gap, ReadOnlyDatabase
from memwarden.gateway.rehearsal import Rehearsal, Stage
from memwarden.gateway.shadow.comparison import Comparison, compare
from memwarden.gateway.shadow.replay import Replay
from memwarden.gateway.shadow.witness import Exchange, Witness
from memwarden.profiles.reply import Answer
from memwarden.wire.http import Request

log = logging.getLogger(__name__)

Run = Callable[[Client, Record], Awaitable[Answer]]

MAX_BYTES = 64 << 20  # for the backlog, and again for what cached replies were made from
_LAST_SECONDS = 1


class Shadow:
    """Stands where the pipeline would, so that a gateway without a candidate never asks."""

    def __init__(self, enforced: Deployment, run: Run, audit: AuditLog) -> None:
        candidate, config = enforced.candidate, enforced.settings.shadow
        assert candidate and config, "there is a shadow only where one is set"  # noqa: S101, PT018
        self._enforced, self._config, self._run, self._audit = enforced, config, run, audit
        self._candidate, self._control = (
            Stage(each, ReadOnlyDatabase(enforced.settings.state.url), kernels_of=enforced)
            for each in (candidate, enforced)
        )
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
        await self._candidate.close()
        await self._control.close()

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
            witness.tally = tally = exchange.forwarding.tally
            if (
                exchange.forwarding.route.rule.cache
                and exchange.reply.succeeded
                and not witness.error
            ):
                with suppress(ValueError):  # it is too large
                    self._cached[id(tally)] = exchange

    async def _work(self) -> None:
        while self._backlog:
            witness, size = self._backlog[0]
            try:
                async with asyncio.timeout(self._config.timeout):
                    comparison = await self._confirmed(witness)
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

    async def _confirmed(self, witness: Witness) -> Comparison:
        """If the enforced settings too would now differ, the candidate is not the cause."""
        if witness.error:
            raise witness.error
        found = await self._compare(witness, self._candidate)
        if found.differences:
            control = await self._compare(witness, self._control)
            if control.differences or Gap.LOOKUP_FAILED.name in control.unknown:
                return Comparison.of(witness.record, Gap.NOT_REPRODUCED)
        return found

    async def _compare(self, witness: Witness, stage: Stage) -> Comparison:
        enforced, rehearsal = (
            self._enforced,
            Rehearsal(Record(request_id=witness.record.request_id)),
        )
        replay = Replay(enforced, stage.deployment, witness)
        await stage.rehearse(rehearsal, witness.request, witness.body, replay)
        if rehearsal.is_conversation and _versions(enforced) != _versions(stage.deployment):
            replay.gaps.append(Gap.PROTOCOL)
        return compare(witness, rehearsal, replay, enforced.settings.audit.max_items)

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
