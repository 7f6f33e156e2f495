"""`/healthz` and `/readyz`. They need no credential, so they say yes or no and nothing more."""

import asyncio

from memwarden.audit import AuditLog, Record
from memwarden.cache.memo import Memo
from memwarden.cache.versions import Versions
from memwarden.gateway.deployment import Deployment
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Upstream
from memwarden.wire.http import Outbound, Reply, Request

_PROBE_TIMEOUT = 2
_PROBE_INTERVAL = 1  # however many ask, a kernel is probed no more often
_OK = Reply(200, (), b'{"status":"ok"}')
_UNAVAILABLE = Reply(503, (), b'{"status":"unavailable"}')


class Health:
    def __init__(
        self,
        deployment: Deployment,
        upstreams: dict[str, Upstream],
        versions: Versions,
        audit: AuditLog,
    ) -> None:
        self._versions, self._audit = versions, audit
        self._probes = [
            (upstreams[name], Outbound("GET", profile.document.health, (), None))
            for name, profile in deployment.profiles.items()
            # A kernel's clients must not be turned away because a page in front of it is down.
            if profile.document.health
            and not (profile.document.front or profile.document.per_person)
            and upstreams[name].config.url
        ]
        self._recent: Memo[bool] = Memo(_PROBE_INTERVAL, 1, weigh=lambda _: 1)

    @staticmethod
    def is_probe(request: Request) -> bool:
        return request.raw_path in (b"/healthz", b"/readyz") and request.method in ("GET", "HEAD")

    async def answer(self, request: Request, record: Record) -> Reply:
        if request.raw_path == b"/healthz":
            return _OK
        # A gateway that is not ready gets no requests, so the probe itself must try the log.
        if self._audit.failing:
            record.note(Refusal(Reason.AUDIT_FAILED, "records before this one were lost"))
            self._audit.write(record)
            return _UNAVAILABLE
        ready = await self._recent.get(None, self._all_answer)
        return _OK if ready else _UNAVAILABLE

    async def _all_answer(self) -> bool:
        try:
            await self._versions.catch_up()
        except Refusal:
            return False
        return all(await asyncio.gather(*(_answers(*probe) for probe in self._probes)))


async def _answers(upstream: Upstream, probe: Outbound) -> bool:
    try:
        async with asyncio.timeout(_PROBE_TIMEOUT):
            return 200 <= (await upstream.send(probe)).status < 300
    except (Refusal, TimeoutError):
        return False
