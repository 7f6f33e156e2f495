"""A real PostgreSQL on loopback, thrown away after use. Its tests are marked `programs`."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

SETTINGS = """
listen_addresses = '127.0.0.1'
port = {port}
unix_socket_directories = ''
fsync = off
"""


class Postgres:
    def __init__(self, folder):
        self._programs, self._folder = _find_programs(), folder
        self._data, self._log = folder / "data", folder / "log"
        self._password, self._port = secrets.token_hex(16), _free_port()
        self._account = _unprivileged_account()
        self._create_cluster()

    def new_database(self):
        """The URL of a database that is empty."""
        name = f"test_{secrets.token_hex(8)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def start(self):
        """Returns once it accepts connections, on the same port and with the same data."""
        if not self._running:
            self._run("pg_ctl", "start", "--wait", "--log", self._log)

    def stop(self, mode="fast"):
        """Returns once it has gone. After "immediate", its next start is that after a crash."""
        if self._running:
            self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    @property
    def _running(self):
        return (self._data / "postmaster.pid").exists()

    def _url(self, database):
        return f"postgresql://memwarden:{self._password}@127.0.0.1:{self._port}/{database}"

    def _create_cluster(self):
        password_file = self._folder / "password"
        password_file.write_text(self._password)
        if self._account:
            for path in (self._folder, password_file):
                shutil.chown(path, self._account["user"])
        self._run(
            "initdb",
            "--username=memwarden",
            f"--pwfile={password_file}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        )
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(SETTINGS.format(port=self._port))

    def _run(self, program, *arguments):
        result = subprocess.run(
            [self._programs / program, "--pgdata", self._data, *arguments],
            cwd=self._folder,
            capture_output=True,
            text=True,
            **self._account,
        )
        if result.returncode:
            log = self._log.read_text() if self._log.exists() else ""
            pytest.fail(f"{program} failed:\n{result.stderr}{log}", pytrace=False)


@contextmanager
def postgres():
    # Not under pytest's temporary folder, which no other user may enter.
    with tempfile.TemporaryDirectory(prefix="memwarden-postgres-") as folder:
        server = Postgres(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


def _find_programs():
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    if debians := list(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return max(debians, key=lambda initdb: float(initdb.parts[-3])).parent
    pytest.fail(
        "PostgreSQL is missing. `make test-all` installs it; or put its initdb on PATH.",
        pytrace=False,
    )


def _unprivileged_account():
    """Options for `subprocess.run`. PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
