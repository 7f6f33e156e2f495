"""A real `memwarden serve`, and the identity provider whose tokens it accepts."""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from conformance.clients import Access
from conformance.world import Person, Tenant

# Gives a person the gateway's endpoint and a token of their own.
SignIn = Callable[[Person], Access]

SETTINGS = """
server.listen = "127.0.0.1:0"
audit.path = "audit.jsonl"

[upstreams.core]
profile = "{profile}"
url = {url}
token = {token}
separate_sessions = {separate_sessions}

[[auth.jwt]]
issuer = "{issuer}"
audience = "memwarden"
jwks_url = "{issuer}/keys"
tenant_claim = "tenant"
"""
PANEL = """
[upstreams.panel]
profile = "tencentdb-panel"
url = {url}
fronts = "core"
"""
KERNEL_KEYS = """
[auth.kernel_key]
bearer = "{bearer}"
"""
TENANT = """
[tenants.{0.name}]
upstream = "core"
service_id = "{0.name}"
"""
KEYS = """\
lookup_key = "{0.lookup.user_key}"
admin_key = "{0.admin.user_key}"
"""
OLD_BEARER = "the-bearer-that-every-client-had-before-the-gateway"


def with_kernel_key(person: Person, sign_in: SignIn) -> Access:
    """A client from before the gateway, which has changed only its URL."""
    return replace(sign_in(person), api_key=OLD_BEARER)


@contextmanager
def gateway_for(
    tenants: Sequence[Tenant],
    *,
    profile: str = "tencentdb",
    url: str | None = None,
    panel: str | None = None,
    kernel_keys: bool = False,
    separate_sessions: bool = False,
) -> Iterator[SignIn]:
    key, kernel = ec.generate_private_key(ec.SECP256R1()), tenants[0].admin
    with _publish(key.public_key()) as issuer:
        settings = SETTINGS.format(
            profile=profile,
            url=json.dumps(url or kernel.endpoint),
            token=json.dumps(kernel.api_key),
            issuer=issuer,
            separate_sessions=json.dumps(separate_sessions),
        )
        settings += PANEL.format(url=json.dumps(panel)) if panel else ""
        settings += KERNEL_KEYS.format(bearer=OLD_BEARER) if kernel_keys else ""
        tenant = TENANT + KEYS if profile == "tencentdb" else TENANT
        distinct = {each.name: each for each in tenants}.values()
        with _serve(settings + "".join(map(tenant.format, distinct))) as endpoint:

            @cache
            def sign_in(person: Person) -> Access:
                claims = {"iss": issuer, "aud": "memwarden", "exp": int(time.time()) + 3600}
                claims |= {"sub": person.id, "tenant": person.bare.service_id}
                token = jwt.encode(claims, key, "ES256")
                return replace(person.bare, endpoint=endpoint, api_key=token)

            yield sign_in


@contextmanager
def _publish(key: ec.EllipticCurvePublicKey) -> Iterator[str]:
    jwk = jwt.algorithms.ECAlgorithm.to_jwk(key, as_dict=True)

    class Keys(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": [jwk]}).encode())

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Keys) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def _serve(settings: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        config, log = Path(folder, "gateway.toml"), Path(folder, "stderr")
        config.write_text(settings)
        command = [sys.executable, "-m", "memwarden", "serve", "--config", str(config)]
        with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
            try:
                while not (listening := re.search(r"listening on (\S+)\n", log.read_text())):
                    if process.poll() is not None:
                        raise RuntimeError(f"the gateway did not start:\n{log.read_text()}")
                    time.sleep(0.1)
                yield listening[1]
            finally:
                process.terminate()
        sys.stderr.write(log.read_text().partition(listening[0])[2])
