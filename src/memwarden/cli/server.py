"""Runs ASGI apps on uvicorn."""

import asyncio
import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from memwarden.cli.protocol import StrictProtocol
from memwarden.config.settings import Settings
from memwarden.gateway.app import Gateway, create_app
from memwarden.gateway.deployment import Deployment

_CONFIG_FOR_WORKERS = "MEMWARDEN_WORKER_CONFIG"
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


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def gateway_options(settings: Settings) -> dict[str, Any]:
    return {
        "http": StrictProtocol,
        "h11_max_incomplete_event_size": settings.limits.header_bytes,
        "timeout_graceful_shutdown": settings.server.shutdown_timeout,
        # Longer than a load balancer's or a client's, so that they are the ones who close.
        "timeout_keep_alive": 75,
    }


def serve_gateway(deployment: Deployment, listener: socket.socket) -> None:
    options, workers = gateway_options(deployment.settings), deployment.settings.server.workers
    if workers == 1:
        serve(_tuned(Gateway(deployment)), listener, **options)
        return
    os.environ[_CONFIG_FOR_WORKERS] = str(deployment.file.absolute())
    factory = f"{__name__}:{worker_app.__name__}"
    options["timeout_worker_healthcheck"] = _LONGEST_SILENCE
    config = _config(factory, factory=True, workers=workers, log_config=_LOGGING, **options)
    Multiprocess(config, sockets=[listener]).run()


def worker_app() -> Gateway:
    return _tuned(create_app(os.environ[_CONFIG_FOR_WORKERS]))


def _tuned(gateway: Gateway) -> Gateway:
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


def _config(app: ASGIApp | str, **options: Any) -> uvicorn.Config:
    # With `proxy_headers`, a client on loopback could choose the peer address that is believed.
    return uvicorn.Config(
        app, ws="none", proxy_headers=False, server_header=False, access_log=False, **options
    )
