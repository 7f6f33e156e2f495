"""Runs ASGI apps on uvicorn."""

import asyncio
import errno
import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from prometheus_client import start_http_server
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from memwarden import metrics
from memwarden.cli.common.warnings import print_warnings
from memwarden.cli.protocol import Bounds, StrictProtocol
from memwarden.config.document import ConfigError
from memwarden.config.settings import Settings
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.reloading import (
    Reloading,
    fixed_in,
    log_refused_reload,
    next_deployment,
    release_reloads,
    reloads_held,
)

log = logging.getLogger(__name__)

# A worker answers no ping until it has done its imports. After uvicorn's default of 5 seconds, a
# busy machine would kill each new one, for ever and without a word.
_LONGEST_SILENCE = 120

# Standard output belongs to the audit log.
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "filters": {"expected": {"()": f"{__name__}._NoCancellations"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["expected"]}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}


class _NoCancellations(logging.Filter):
    """uvicorn prints a traceback for each request that it cuts short at shutdown."""

    def filter(self, record: logging.LogRecord) -> bool:
        return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def listen(host: str, port: int) -> socket.socket:
    family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    return socket.create_server(address[:2], family=family, backlog=2048)


def listen_at(path: Path) -> socket.socket:
    """Takes the place of a socket that a gateway left behind, but not of one that is in use."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
    return socket.create_server(str(path), family=socket.AF_UNIX, backlog=2048)


def url_of(listener: socket.socket) -> str:
    if listener.family == socket.AF_UNIX:
        return f"unix:{listener.getsockname()}"
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def gateway_options(settings: Settings) -> dict[str, Any]:
    limits = settings.limits
    bounds = Bounds(limits.header_bytes, limits.header_timeout, limits.send_timeout)
    return {
        "http": partial(StrictProtocol, bounds),
        "timeout_graceful_shutdown": settings.server.shutdown_timeout,
        "timeout_keep_alive": limits.idle_timeout,
    }


def serve_gateway(
    deployment: Deployment, listener: socket.socket, announce: Callable[[], None]
) -> None:
    """`announce` is called once no mistake in the settings can end it."""
    server, options = deployment.settings.server, gateway_options(deployment.settings)
    options |= {"ssl_certfile": server.tls_cert, "ssl_keyfile": server.tls_key}
    if server.workers == 1:
        _serve_metrics(deployment)
        gateway = _tuned(Reloading(deployment, print_warnings))
        announce()
        serve(gateway, listener, **options)
        return
    options["timeout_worker_healthcheck"] = _LONGEST_SILENCE
    with TemporaryDirectory(prefix="memwarden-metrics-") as folder:
        metrics.share_in(folder)
        _serve_metrics(deployment)
        announce()
        factory = partial(worker_app, deployment.file, fixed_in(deployment.settings))
        config = _config(
            factory, factory=True, workers=server.workers, log_config=_LOGGING, **options
        )
        _Supervisor(deployment, config, listener).run()


class _Supervisor(Multiprocess):
    def __init__(
        self, deployment: Deployment, config: uvicorn.Config, listener: socket.socket
    ) -> None:
        super().__init__(config, sockets=[listener])
        self._deployment = deployment

    def init_processes(self) -> None:
        """A worker inherits the hold on reloads, and lifts it once it can handle one."""
        with reloads_held():
            super().init_processes()
        release_reloads()

    def keep_subprocess_alive(self) -> None:
        # With this copy open, a worker that died during a ping would be waited for until
        # `_LONGEST_SILENCE`, and meanwhile no signal would be handled.
        for process in self.processes:
            process.child_conn.close()
        with reloads_held():
            super().keep_subprocess_alive()

    def handle_hup(self) -> None:
        """uvicorn would restart the workers, and close their clients' connections."""
        try:
            fresh = next_deployment(self._deployment.file, fixed_in(self._deployment.settings))
        except Exception as error:
            log_refused_reload(error)
            return
        print_warnings(fresh)
        for pid in filter(None, (process.pid for process in self.processes)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGHUP)


def _serve_metrics(deployment: Deployment) -> None:
    if address := deployment.settings.metrics.listen:
        try:
            start_http_server(address.port, address.host, metrics.registry())
        except OSError as error:
            raise ConfigError(
                deployment.file, "metrics.listen", f"cannot listen: {error.strerror}"
            ) from None


def worker_app(file: Path, fixed: dict[str, object]) -> Reloading:
    """One that began on another state would miss the revocations that its fellows are told of."""
    try:
        return _tuned(Reloading(next_deployment(file, fixed)))
    except ConfigError as error:
        log.error("a worker cannot start, and will be tried again: %s", error)
        raise SystemExit(1) from None


def _tuned(gateway: Reloading) -> Reloading:
    """By default the collector runs every few requests, over objects that are still in use."""
    gc.freeze()
    gc.set_threshold(20_000)
    return gateway


def serve(app: ASGIApp, listener: socket.socket, **options: Any) -> None:
    """Returns on SIGINT or SIGTERM, once the requests in flight have been answered."""
    server = uvicorn.Server(_config(app, log_config=_LOGGING, **options))
    # uvicorn raises the signal again when it has shut down, which would spoil the exit status.
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, server.handle_exit)
    server.run(sockets=[listener])


@contextmanager
def serving(app: ASGIApp, listener: socket.socket, **options: Any) -> Iterator[str]:
    """Serves from a thread for as long as the block runs, and gives the base URL."""
    server = uvicorn.Server(_config(app, log_config=None, **options))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    url = url_of(listener)
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.005)
        yield url
    finally:
        server.should_exit = True
        thread.join()


def _config(app: Callable[..., Any], **options: Any) -> uvicorn.Config:
    # With `proxy_headers`, a client on loopback could choose the peer address that is believed.
    return uvicorn.Config(
        app, ws="none", proxy_headers=False, server_header=False, access_log=False, **options
    )
