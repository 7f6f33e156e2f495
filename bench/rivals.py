"""Starts the proxies that Memwarden is compared with."""

import os
import secrets
import shutil
import sys
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path

from bench.failure import Failure
from bench.kernel import JWKS_PATH
from bench.servers import ROOT, Launcher, Server, free_port, python
from bench.workload import AUDIENCE, ISSUER, LOOPBACK

NGINX, OAUTH2_PROXY = "nginx", "oauth2-proxy"
USUAL, TUNED = "FastAPI, usual", "FastAPI, tuned"

# `make bench` installs sniffio here, where only the tuned proxy finds it.
_TUNED_PACKAGES = Path(sys.prefix, "tuned")
_PROGRAMS = [*os.get_exec_path(), str(ROOT / ".programs" / "bin"), "/usr/sbin"]
# After 5 seconds uvicorn would replace a swamped worker, and close a waiting connection.
_PATIENT = ["--timeout-worker-healthcheck", 120, "--timeout-keep-alive", 120]

_NGINX_CONF = """
daemon off;
worker_processes {workers};
pid {port}.pid;
error_log stderr;
events {{ worker_connections 4096; }}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    client_body_buffer_size 64k;
    keepalive_requests 1000000;
    upstream kernel {{ server {host}:{kernel}; keepalive 512; keepalive_requests 1000000; }}
    server {{
        listen {host}:{port} backlog=2048 reuseport;
        location / {{
            proxy_pass http://kernel;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_buffering off;
            proxy_buffer_size 64k;
            proxy_buffers 4 64k;
        }}
    }}
}}
"""


def nginx(launcher: Launcher, kernel: Server, workers: int) -> Server:
    port = free_port()
    config = launcher.folder / f"{port}.conf"
    place = {"host": LOOPBACK, "port": port, "kernel": kernel.port}
    config.write_text(_NGINX_CONF.format(**place, workers=workers))
    options = ["-p", launcher.folder, "-c", config, "-e", "stderr"]
    return launcher.start(NGINX, port, [_find(NGINX), *options])


def oauth2_proxy(launcher: Launcher, kernel: Server, workers: int) -> Server:
    port = free_port()
    options = {
        "http-address": f"{LOOPBACK}:{port}",
        "upstream": kernel.url,
        "provider": "oidc",
        "oidc-issuer-url": ISSUER,
        "client-id": AUDIENCE,
        "skip-oidc-discovery": "true",
        "oidc-jwks-url": kernel.url + JWKS_PATH,
        "login-url": f"{kernel.url}/unused",
        "redeem-url": f"{kernel.url}/unused",
        "skip-jwt-bearer-tokens": "true",
        "bearer-token-login-fallback": "false",
        "email-domain": "*",
    }
    return launcher.start(
        OAUTH2_PROXY,
        port,
        [_find(OAUTH2_PROXY), *(f"--{name}={value}" for name, value in options.items())],
        GOMAXPROCS=str(workers),
        OAUTH2_PROXY_CLIENT_SECRET=secrets.token_hex(16),
        OAUTH2_PROXY_COOKIE_SECRET=secrets.token_hex(16),
    )


def usual(launcher: Launcher, kernel: Server, workers: int) -> Server:
    """What `pip install fastapi httpx uvicorn` gives: neither uvloop, httptools nor sniffio."""
    if PathFinder.find_spec("sniffio"):
        raise Failure("this environment has sniffio, and the usual one has not; use `make bench`")
    options = ["--workers", workers, "--loop", "asyncio", "--http", "h11"]
    return _fastapi(launcher, kernel, USUAL, options, TUNED="")


def tuned(launcher: Launcher, kernel: Server, workers: int) -> Server:
    options = ["--workers", workers, "--loop", "uvloop", "--http", "httptools"]
    return _fastapi(launcher, kernel, TUNED, options, TUNED="yes", PYTHONPATH=str(_TUNED_PACKAGES))


def _fastapi(launcher: Launcher, kernel: Server, name: str, options: list, **more: str) -> Server:
    port = free_port()
    audit = launcher.folder / f"{port}.jsonl"
    command = python("uvicorn", "bench.baseline:app", "--host", LOOPBACK, "--port", port, *options)
    proxy = launcher.start(
        name,
        port,
        [*command, "--no-access-log", *_PATIENT],
        KERNEL_URL=kernel.url,
        JWKS_URL=kernel.url + JWKS_PATH,
        AUDIT_PATH=str(audit),
        **more,
    )
    return replace(proxy, audit=audit)


def _find(program: str) -> str:
    if found := shutil.which(program, path=os.pathsep.join(_PROGRAMS)):
        return found
    raise Failure(f"{program} is not installed; `scripts/install-programs proxies` does that")
