"""How much one user, and one tenant, may ask of this worker."""

import math
from collections import Counter
from contextlib import ExitStack
from time import time

from limits import RateLimitItem
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from memwarden.config.settings import Settings
from memwarden.policy.model import Actor
from memwarden.refusal import Reason, Refusal


class Quotas:
    def __init__(self, settings: Settings) -> None:
        self._limits, self._tenants = settings.limits, settings.tenants
        limits = settings.limits
        per_user = limits.user_concurrency or limits.user_rate
        for_all = per_user or limits.tenant_concurrency or limits.tenant_rate
        self._limited = {
            name for name, own in settings.tenants.items() if for_all or own.concurrency or own.rate
        }
        self._limiter = FixedWindowRateLimiter(MemoryStorage())
        self._running: Counter[tuple[str, ...]] = Counter()

    def succeed(self, earlier: "Quotas") -> None:
        """Counts on from there, with the requests that are still under way."""
        self._limiter, self._running = earlier._limiter, earlier._running

    def admit(self, actor: Actor, exits: ExitStack) -> None:
        """The user's own come first, so that what they are refused costs their tenant nothing."""
        if actor.tenant not in self._limited:
            return
        limits, own = self._limits, self._tenants[actor.tenant]
        user, tenant = (actor.tenant, actor.user), (actor.tenant,)
        self._enter(user, limits.user_concurrency, "user", exits)
        self._enter(tenant, own.concurrency or limits.tenant_concurrency, "tenant", exits)
        for who, rate, whose in (
            (user, limits.user_rate, "user"),
            (tenant, own.rate or limits.tenant_rate, "tenant"),
        ):
            if rate:
                self._spend(repr(who), rate.item, whose)

    def _enter(self, who: tuple[str, ...], most: int | None, whose: str, exits: ExitStack) -> None:
        if most is None:
            return
        if self._running[who] >= most:
            detail = f"the {whose} already has {most} requests or streams under way"
            raise Refusal(Reason.TOO_MANY_REQUESTS, detail, retry_after=1)
        self._running[who] += 1
        exits.callback(self._leave, who)

    def _leave(self, who: tuple[str, ...]) -> None:
        self._running[who] -= 1
        if not self._running[who]:
            del self._running[who]

    def _spend(self, who: str, rate: RateLimitItem, whose: str) -> None:
        if not self._limiter.hit(rate, who):
            wait = self._limiter.get_window_stats(rate, who).reset_time - time()
            detail = f"the {whose} is over its rate of {rate}"
            raise Refusal(Reason.TOO_MANY_REQUESTS, detail, retry_after=max(1, math.ceil(wait)))
