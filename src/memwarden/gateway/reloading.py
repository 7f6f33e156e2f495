"""Swaps a running gateway for one made from the settings as they are now."""

import asyncio
import logging
import signal
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from memwarden import metrics
from memwarden.config.document import ConfigError
from memwarden.config.settings import Settings
from memwarden.gateway.app import Gateway
from memwarden.gateway.deployment import Deployment, load_deployment

log = logging.getLogger(__name__)


def fixed_in(settings: Settings) -> dict[str, object]:
    """What only a restart can change."""
    return {
        "server": settings.server,
        "metrics": settings.metrics,
        "state.url": settings.state.url.secret.value,
        **{
            f"limits.{key}": getattr(settings.limits, key)
            for key in ("header_bytes", "header_timeout", "idle_timeout", "send_timeout")
        },
    }


def next_deployment(file: Path, fixed: dict[str, object]) -> Deployment:
    """Raises `ConfigError`, also if anything that is `fixed` has changed."""
    fresh = load_deployment(file)
    for key, value in fixed_in(fresh.settings).items():
        if value != fixed[key]:
            raise ConfigError(file, key, "has changed, which takes a restart")
    return fresh


@contextmanager
def reloads_held() -> Iterator[None]:
    """Until something handles it, SIGHUP would end the process. Instead it waits."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def release_reloads() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])


def log_refused_reload(error: Exception) -> None:
    metrics.RELOADS.labels("refused").inc()
    # Any other error's text may quote a secret from the settings.
    where = "".join(traceback.format_tb(error.__traceback__))
    cause = error if isinstance(error, ConfigError) else f"{type(error).__name__} at\n{where}"
    log.error("not reloaded; the old settings stay: %s", cause)


@dataclass(slots=True)
class _Generation:
    deployment: Deployment
    gateway: Gateway
    requests: set[asyncio.Task[None]] = field(default_factory=set)


class Reloading:
    """Each generation has caches of its own, so nothing that older rules shaped is served."""

    def __init__(
        self, deployment: Deployment, on_reload: Callable[[Deployment], None] = lambda _: None
    ) -> None:
        self._on_reload = on_reload
        self._present = _Generation(deployment, Gateway(deployment))
        self._turn = asyncio.Lock()
        self._reloads: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await Router(lifespan=self._lifespan).lifespan(scope, receive, send)
            return
        generation, task = self._present, cast("asyncio.Task[None]", asyncio.current_task())
        generation.requests.add(task)
        try:
            await generation.gateway.http(scope, receive, send)
        finally:
            generation.requests.discard(task)

    @asynccontextmanager
    async def _lifespan(self, _app: object) -> AsyncIterator[None]:
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._begin_reload)
        release_reloads()
        self._present.gateway.start()
        try:
            yield
        finally:
            await asyncio.gather(*self._reloads)
            await self._present.gateway.close()

    def _begin_reload(self) -> None:
        self._reloads.add(task := asyncio.create_task(self._reload()))
        task.add_done_callback(self._reloads.discard)

    async def _reload(self) -> None:
        async with self._turn:
            old = self._present
            try:
                new = await asyncio.to_thread(_after, old)
            except Exception as error:
                log_refused_reload(error)
                return
            new.gateway.succeed(old.gateway)
            new.gateway.start()
            self._present = new
        self._on_reload(new.deployment)
        metrics.RELOADS.labels("done").inc()
        log.warning("reloaded %s", old.deployment.file)
        await _retire(old)


def _after(old: _Generation) -> _Generation:
    deployment = next_deployment(old.deployment.file, fixed_in(old.deployment.settings))
    return _Generation(deployment, Gateway(deployment))


async def _retire(old: _Generation) -> None:
    """Its requests finish under the rules that they began with.

    Each has its own timeouts. Only a stream could go on for ever, and so only streams are ended.
    """
    patience = old.deployment.settings.server.shutdown_timeout
    while old.requests:
        _, late = await asyncio.wait(old.requests, timeout=patience)
        for task in late & old.gateway.streams:
            task.cancel()
    await old.gateway.close()
