"""Starts each server in a process of its own, and ends them all."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from bench.failure import Failure
from bench.kernel import JWKS_PATH
from bench.workload import AUDIENCE, ISSUER, LOOKUP_KEY, LOOPBACK, TENANT

_START_TIMEOUT = 30
_SETTINGS = """
server.listen = "{host}:{port}"
audit.path = "{audit}"
cache.ttl = {cache_ttl}
auth.default_tenant = "{tenant}"
auth.jwt = [{{ issuer = "{issuer}", audience = "{audience}", jwks_url = "{jwks_url}" }}]
upstreams.core = {{ profile = "tencentdb", url = "{kernel_url}" }}
tenants.{tenant} = {{ upstream = "core", service_id = "{tenant}", lookup_key = "{lookup_key}" }}
"""
_ON_LEDGER = """
server.listen = "{host}:{port}"
audit.path = "{port}.jsonl"
state.url = "sqlite:///{state}"
auth.token_pepper = "{pepper}"
upstreams.core = {{ profile = "{profile}", url = "{kernel_url}" }}
tenants.{tenant} = {{ upstream = "core" }}
"""


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: psutil.Process
    audit: Path | None

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def cpu_seconds(self) -> float:
        times = self.process.cpu_times()
        return times.user + times.system


class Servers(NamedTuple):
    kernel: Server
    usual: Server
    tuned: Server
    memwarden: Server
    memwarden_cached: Server


@contextmanager
def running(reply_kb: int, jwks: str) -> Iterator[Servers]:
    with launching() as launcher:
        kernel = launcher.kernel(reply_kb, jwks)
        yield Servers(
            kernel,
            launcher.baseline("FastAPI and httpx, usual", kernel, tuned=False),
            launcher.baseline("FastAPI and httpx, tuned", kernel, tuned=True),
            launcher.memwarden("Memwarden, reply cache off", kernel, cache_ttl=0),
            launcher.memwarden("Memwarden, reply cache on", kernel, cache_ttl=5),
        )


@contextmanager
def launching() -> Iterator["Launcher"]:
    # Left to their defaults, these would end this process and leave the servers running.
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    with TemporaryDirectory(prefix="memwarden-bench-") as folder, ExitStack() as cleanup:
        yield Launcher(Path(folder), cleanup)


class Launcher:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder, self._cleanup = folder, cleanup

    def kernel(self, reply_kb: int, jwks: str, visibility: str = "private") -> Server:
        port = _free_port()
        return self._start(
            "Stub kernel alone", port, ["bench.kernel", port, reply_kb, jwks, visibility]
        )

    def baseline(self, name: str, kernel: Server, tuned: bool) -> Server:
        port = _free_port()
        audit = self.folder / f"{port}.jsonl"
        command = ["uvicorn", "bench.baseline:app", "--host", LOOPBACK, "--port", port]
        command += ["--workers", 1, "--loop", "uvloop", "--http", "httptools", "--no-access-log"]
        return self._start(
            name,
            port,
            command,
            audit,
            KERNEL_URL=kernel.url,
            JWKS_URL=kernel.url + JWKS_PATH,
            AUDIT_PATH=str(audit),
            TUNED="yes" if tuned else "",
        )

    def memwarden(self, name: str, kernel: Server, cache_ttl: int, more: str = "") -> Server:
        port = _free_port()
        config, audit = self.folder / f"{port}.toml", self.folder / f"{port}.jsonl"
        settings = _SETTINGS.format(
            host=LOOPBACK,
            port=port,
            audit=audit.name,
            cache_ttl=cache_ttl,
            tenant=TENANT,
            issuer=ISSUER,
            audience=AUDIENCE,
            jwks_url=kernel.url + JWKS_PATH,
            kernel_url=kernel.url,
            lookup_key=LOOKUP_KEY,
        )
        config.write_text(settings + more)
        return self._start(name, port, ["memwarden", "serve", "--config", config], audit)

    def ledger_kernel(self) -> Server:
        port = _free_port()
        return self._start("Stub kernel", port, ["bench.ledger_kernel", port])

    def on_ledger(self, name: str, profile: str, kernel: Server, state: str, pepper: str) -> Server:
        port = _free_port()
        config = self.folder / f"{port}.toml"
        place = {"host": LOOPBACK, "port": port, "tenant": TENANT, "kernel_url": kernel.url}
        config.write_text(_ON_LEDGER.format(**place, profile=profile, state=state, pepper=pepper))
        return self._start(name, port, ["memwarden", "serve", "--config", config])

    def with_settings(self, name: str, settings: str) -> Server:
        port = _free_port()
        config = self.folder / f"{port}.toml"
        own = f'server.listen = "{LOOPBACK}:{port}"\naudit.path = "{port}.jsonl"\n'
        config.write_text(own + settings)
        return self._start(name, port, ["memwarden", "serve", "--config", config])

    def _start(
        self, name: str, port: int, command: list, audit: Path | None = None, **env: str
    ) -> Server:
        log = self.folder / f"{port}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", *map(str, command)],
                cwd=Path(__file__).parent.parent,
                # httpx would send even loopback traffic to a proxy named in the environment.
                env=os.environ | env | {"no_proxy": "*"},
                stdout=output,
                stderr=output,
            )
        # They hold nothing worth a graceful stop, and a kill cannot hang.
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.kill)

        deadline = time.monotonic() + _START_TIMEOUT
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{name} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        return Server(name, port, psutil.Process(process.pid), audit)


def _free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
