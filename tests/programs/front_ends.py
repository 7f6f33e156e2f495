"""Real front ends on loopback, run from the files in docs/front-ends.md."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.servers import eventually
from tests.support.settings import PROXY_TOKEN

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "front-ends.md"
SEARCH_PATH = [*os.get_exec_path(), str(ROOT / ".programs" / "bin"), "/usr/sbin"]

# Replaces every path that nginx would otherwise use outside its prefix.
NGINX_MAIN = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    include memwarden.conf;
}
"""


@dataclass(frozen=True)
class FrontEnd:
    url: str
    auth: dict


class Site:
    """Starts the page's examples, with a test's own servers in place of the page's."""

    def __init__(self, folder, provider_url, gateway_url):
        self._folder, self._gateway_url = folder, gateway_url
        self._oauth2_proxy_port, self._nginx_port = two_free_ports()
        self._in_place_of = {
            "https://idp.example": provider_url,
            "http://127.0.0.1:8700": gateway_url,
            "127.0.0.1:4180": f"127.0.0.1:{self._oauth2_proxy_port}",
            "127.0.0.1:8080": f"127.0.0.1:{self._nginx_port}",
            "the value of MEMWARDEN_PROXY_TOKEN": PROXY_TOKEN,
            '{ env = "MEMWARDEN_PROXY_TOKEN" }': f'"{PROXY_TOKEN}"',
        }

    @contextmanager
    def oauth2_proxy(self):
        options = "--email-domain=*", "--cookie-samesite=lax"
        with self._oauth2_proxy("--alpha-config", self._file("proxy.yaml"), *options) as url:
            yield FrontEnd(url, self._auth("behind oauth2-proxy"))

    @contextmanager
    def nginx(self):
        self._file("memwarden.conf")
        (self._folder / "nginx.conf").write_text(NGINX_MAIN)
        options = "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"
        with (
            self._oauth2_proxy("--config", self._file("sign-in.cfg"), "--set-xauthrequest"),
            running(self._folder, "nginx", options, self._nginx_port, {}) as url,
        ):
            yield FrontEnd(url, self._auth("behind nginx"))

    @contextmanager
    def id_token(self):
        options = "--upstream", self._gateway_url, "--pass-authorization-header"
        with self._oauth2_proxy("--config", self._file("sign-in.cfg"), *options) as url:
            yield FrontEnd(url, self._auth("for the ID token"))

    def _example(self, title):
        pattern = rf"```\w+\n# {re.escape(title)}\n(.+?)```"
        (text,) = re.findall(pattern, PAGE.read_text(encoding="utf-8"), re.DOTALL)
        documented = "|".join(map(re.escape, self._in_place_of))
        unknown = re.findall(r"://\w[\w.]*|[\d.]+:\d+", re.sub(documented, "", text))
        assert not unknown, f"{title} would reach a server that is not the test's own"
        return re.sub(documented, lambda found: self._in_place_of[found[0]], text)

    def _file(self, name):
        (self._folder / name).write_text(self._example(name), encoding="utf-8")
        return self._folder / name

    def _auth(self, which):
        return tomllib.loads(self._example(f"gateway.toml, {which}"))["auth"]

    def _oauth2_proxy(self, *options):
        environment = {
            "MEMWARDEN_PROXY_TOKEN": PROXY_TOKEN,
            "OAUTH2_PROXY_CLIENT_SECRET": secrets.token_hex(16),
            "OAUTH2_PROXY_COOKIE_SECRET": secrets.token_hex(16),
            "OAUTH2_PROXY_COOKIE_SECURE": "false",
        }
        return running(self._folder, "oauth2-proxy", options, self._oauth2_proxy_port, environment)


@contextmanager
def running(folder, program, options, port, environment):
    """The environment is not inherited, so no proxy or setting of the developer's applies."""
    command, log_file = [_find(program), *options], folder / f"{program}.log"
    with (
        log_file.open("w") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            eventually(lambda: process.poll() is not None or _is_listening(port), timeout=30)
            assert process.poll() is None, log_file.read_text()
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _find(program):
    return shutil.which(program, path=os.pathsep.join(SEARCH_PATH)) or pytest.fail(
        f"{program} is missing. `make test-all` installs it; or put it on PATH.", pytrace=False
    )


def two_free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as first,
        socket.create_server(("127.0.0.1", 0)) as second,
    ):
        return first.getsockname()[1], second.getsockname()[1]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
