"""The app as a whole: probes, mounting, and what it does with other kinds of connection."""

import asyncio

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from memwarden import ConfigError, create_app
from memwarden.cli.server import listen, serving
from tests.support.gateway import signed_in
from tests.support.servers import dead_url, eventually, reply
from tests.support.settings import merged, minimal, write_toml


def test_probes_need_no_credential_and_say_nothing_more(gateway, http):
    for path in ("/healthz", "/readyz"):
        assert http.get(gateway.url + path).json() == {"status": "ok"}
        assert http.head(gateway.url + path).status_code == 200


def test_with_its_kernel_down_the_gateway_is_alive_but_not_ready(deploy, http):
    with dead_url() as url:
        gateway = deploy(upstreams={"core": {"url": url}})
        assert http.get(f"{gateway.url}/healthz").status_code == 200
        assert http.get(f"{gateway.url}/readyz").status_code == 503


def test_readiness_returns_with_the_kernel(deploy, http, kernel, monkeypatch):
    monkeypatch.setattr("memwarden.gateway.health._PROBE_INTERVAL", 0.05)
    gateway = deploy()
    kernel.script("/health", reply(b"", 500))
    assert http.get(f"{gateway.url}/readyz").status_code == 503
    kernel.reset()
    assert eventually(lambda: http.get(f"{gateway.url}/readyz").status_code == 200)


def test_strangers_cannot_hammer_the_kernel_through_readyz(deploy, http, kernel, monkeypatch):
    monkeypatch.setattr("memwarden.gateway.health._PROBE_INTERVAL", 600)
    gateway = deploy()
    for _ in range(10):
        http.get(f"{gateway.url}/readyz")
    assert len(kernel.seen) == 1


def test_the_app_can_be_mounted_under_a_prefix(settings, office, http, tmp_path):
    file = write_toml(tmp_path / "g.toml", merged(settings, {"audit": {"path": "audit.jsonl"}}))
    gateway = create_app(str(file))
    site = Starlette(routes=[Mount("/memory", gateway)], lifespan=gateway.lifespan)

    with serving(site, listen("127.0.0.1", 0)) as url:

        def read(user):
            return http.post(
                f"{url}/memory/v3/core/read", json=office.diary.ids, headers=signed_in(user)
            )

        assert office.diary.marker in read("alice").text
        assert read("bob").status_code == 403


def test_a_websocket_is_refused(tmp_path):
    sent = []

    async def send(event):
        sent.append(event["type"])

    app = create_app(write_toml(tmp_path / "g.toml", minimal()))
    asyncio.run(app({"type": "websocket", "path": "/v3/core/read"}, None, send))
    assert sent == ["websocket.close"]


def test_wrong_settings_make_no_app(tmp_path):
    with pytest.raises(ConfigError, match=r"missing\.toml: cannot be read"):
        create_app(tmp_path / "missing.toml")
