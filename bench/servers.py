"""Starts each server in a process of its own, reads what it uses, and ends them all."""

import os
import resource
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from bench.failure import Failure
from bench.workload import LOOPBACK

ROOT = Path(__file__).parents[1]

_PATIENCE_SECONDS = 120
_OPEN_FILES = 8192

http = httpx.Client(trust_env=False, timeout=30, limits=httpx.Limits(max_keepalive_connections=0))


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    process: psutil.Process | None = None  # None for one that somebody else runs
    audit: Path | None = None
    stacks: Path | None = None  # where it writes them, if it can be sampled

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)] if self.process else []

    def cpu_by_process(self) -> dict[int, float]:
        """User and system time, in seconds."""
        return {each.pid: sum(each.cpu_times()[:2]) for each in self.processes()}

    def cpu_seconds(self) -> float:
        return sum(self.cpu_by_process().values())

    def resident_mib(self) -> float:
        return sum(each.memory_info().rss for each in self.processes()) / 2**20

    def take_audit_lines(self) -> int:
        """How many were written since the last call. They are dropped, to spare the disk."""
        with self.audit.open("r+b") as log:
            lines = log.read().count(b"\n")
            log.truncate(0)
        return lines

    def wait_until_idle(self) -> None:
        """So that it takes no CPU from the next server's turn."""
        before, deadline = None, time.monotonic() + _PATIENCE_SECONDS
        with suppress(psutil.Error):
            while before != (before := self.cpu_seconds()) and time.monotonic() < deadline:
                time.sleep(0.25)


@contextmanager
def launching(*, sampled: bool = False) -> Iterator["Launcher"]:
    # Left to their defaults, these would end this process and leave the servers running.
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    files, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, _OPEN_FILES), most_files))
    with TemporaryDirectory(prefix="memwarden-bench-") as folder, ExitStack() as cleanup:
        yield Launcher(Path(folder), cleanup, sampled)


class Launcher:
    def __init__(self, folder: Path, cleanup: ExitStack, sampled: bool = False) -> None:
        self.folder, self._cleanup, self._sampled = folder, cleanup, sampled

    def kernel(self, stored_kb: int, jwks: str = "{}") -> Server:
        port = free_port()
        return self.start("Kernel alone", port, python("bench.kernel", port, stored_kb, jwks))

    def with_settings(self, name: str, settings: str) -> Server:
        """Memwarden, with its audit log on. Unless the settings name a state, it has its own."""
        port = free_port()
        config, audit = self.folder / str(port) / "gateway.toml", self.folder / f"{port}.jsonl"
        config.parent.mkdir()
        own = f'server.listen = "{LOOPBACK}:{port}"\naudit.path = "../{audit.name}"\n'
        config.write_text(own + settings)
        audit.touch()
        stacks = config.with_name("stacks") if self._sampled else None
        program = python("bench.sampled", stacks) if stacks else python("memwarden")
        gateway = self.start(name, port, [*program, "serve", "--config", config])
        return replace(gateway, audit=audit, stacks=stacks)

    def start(self, name: str, port: int, command: list, **environment: str) -> Server:
        """The environment is not inherited, so no proxy or setting of the developer's applies."""
        log = self.folder / f"{port}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [*map(str, command)],
                cwd=ROOT,
                env={"TMPDIR": str(self.folder), **environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._cleanup.callback(_kill_with_workers, process)

        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{name} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        server = Server(name, port, psutil.Process(process.pid))
        server.wait_until_idle()  # workers start after their port is open
        return server


def python(module: str, *arguments: object) -> list:
    return [sys.executable, "-m", module, *arguments]


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _kill_with_workers(process: subprocess.Popen) -> None:
    """They hold nothing worth a graceful stop, and a kill cannot hang."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
