"""Reloads, TLS, sockets and the metrics listener, with real processes."""

import os
import signal
import socket
import ssl
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import httpx
import psutil
import pytest

from memwarden.cli.server import listen, listen_at, serving
from memwarden.gateway.reloading import log_refused_reload
from tests.support.certificates import certificate
from tests.support.commands import announced_url, memwarden, started
from tests.support.gateway import bearer, on_the_wire, refusal, signed_in
from tests.support.servers import eventually
from tests.support.settings import ROOT_TOKEN, merged, minimal, write_toml

pytestmark = pytest.mark.slow

READ, WRITE = "/v3/core/read", "/v3/core/write"


def said(process, words):
    return next(line for line in process.stderr if words in line)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_reload_drops_no_request_and_serves_no_older_reply(
    serve, office, kernel, gate, background, tmp_path
):
    office.call("core/write", **office.diary.ids, content="token=not-a-real-secret")
    with serve(redaction={"replies": False}) as (process, gateway):
        assert "not-a-real" in gateway.post("alice", READ, office.diary.ids).text
        other = office.new_memory("alice")
        kernel.script(WRITE, gate)
        in_flight = background(gateway.post, "alice", WRITE, other.ids | {"content": "c"})
        eventually(lambda: gate.arrived)

        edit(tmp_path / "gateway.toml", '"replies" = false', '"replies" = true')
        process.send_signal(signal.SIGHUP)
        assert "WARNING reloaded" in said(process, "reloaded")
        assert "[REDACTED" in gateway.post("alice", READ, office.diary.ids).text
        gate.open()
        assert in_flight.result().json()["code"] == 0
        assert gateway.call("alice", READ, other.ids)["content"] == "c"


def test_wrong_settings_change_nothing(serve, office, tmp_path):
    mistakes = [
        ('"tencentdb"', '"tencent"', "no shipped profile"),
        ("127.0.0.1:0", "127.0.0.1:1", "takes a restart"),
        ('"tencentdb"', f'"{"x" * 300}.toml"', "name too long"),
    ]
    file = tmp_path / "gateway.toml"
    with serve() as (process, gateway):
        eventually(lambda: gateway.post("alice", READ, office.diary.ids).is_success)
        edit(file, ROOT_TOKEN, "another-token-for-the-root")
        right = file.read_text()
        for old, new, cause in mistakes:
            file.write_text(right)
            edit(file, old, new)
            process.send_signal(signal.SIGHUP)
            assert cause in said(process, "not reloaded")
            assert gateway.whoami(bearer(ROOT_TOKEN)).json()["rung"] == "root"


@pytest.mark.parametrize("workers", [1, 2])
def test_a_reload_warns_as_a_start_does(serve, tmp_path, workers):
    with serve(server={"workers": workers}) as (process, gateway):
        gateway.http.get(f"{gateway.url}/healthz", timeout=120)
        edit(tmp_path / "gateway.toml", ROOT_TOKEN, "guessable")
        process.send_signal(signal.SIGHUP)
        before = takewhile(lambda line: "reloaded" not in line, process.stderr)
        assert "auth.root_token has under 16 characters" in "".join(before)


def test_a_reload_forgives_nobody_their_limits(serve, office, kernel, gate, background):
    with serve(limits={"user_rate": "2/day", "user_concurrency": 1}) as (process, gateway):

        def read(who):
            return gateway.post(who, READ, office.handbook.ids).status_code

        assert [read("alice") for _ in range(3)] == [200, 200, 429]
        kernel.script("/v3/atomic/count", gate)
        held = background(gateway.post, "bob", "atomic/count", office.handbook.ids)
        eventually(lambda: gate.arrived)
        process.send_signal(signal.SIGHUP)
        assert "WARNING reloaded" in said(process, "reloaded")
        while_held = read("alice"), read("bob")
        gate.open()
        assert while_held == (429, 429)
        assert held.result().is_success
        assert read("bob") == 200


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_reload_lets_no_write_past_a_failing_audit_log(serve, office, kernel, tmp_path):
    with serve(audit={"path": "/dev/full"}) as (process, gateway):

        def write_after_a_reload():
            process.send_signal(signal.SIGHUP)
            assert "WARNING reloaded" in said(process, "reloaded")
            return gateway.post("alice", WRITE, office.diary.ids | {"content": "c"})

        assert refusal(gateway.post("alice", READ, office.diary.ids)) == (503, "AUDIT_FAILED")
        assert refusal(write_after_a_reload()) == (503, "AUDIT_FAILED")
        assert kernel.sent(WRITE) == []
        edit(tmp_path / "gateway.toml", "/dev/full", "audit.jsonl")
        assert write_after_a_reload().is_success


@pytest.mark.parametrize("workers", [1, 2])
def test_a_reload_that_comes_during_the_start_does_not_end_it(settings, tmp_path, http, workers):
    os.mkfifo(file := tmp_path / "gateway.toml")
    whole = merged(settings, {"server": {"listen": "127.0.0.1:0", "workers": workers}})
    with started("serve", "--config", file) as process:
        with file.open("w") as being_read:
            process.send_signal(signal.SIGHUP)
            text = write_toml(tmp_path / "next.toml", whole).read_text()
            (tmp_path / "next.toml").replace(file)
            being_read.write(text)
        assert http.get(f"{announced_url(process)}/healthz", timeout=120).is_success
        for _ in range(workers):
            assert "WARNING reloaded" in said(process, "reloaded")


def test_a_new_worker_takes_no_settings_that_a_reload_would_refuse(serve, office, tmp_path, http):
    """On another state, it would miss each revocation that its fellow was told of."""
    file, other = tmp_path / "gateway.toml", tmp_path / "other.db"
    with serve(server={"workers": 2}, state={"url": "sqlite:///state.db"}) as (process, gateway):
        http.get(f"{gateway.url}/healthz", timeout=120)
        edit(file, "state.db", other.name)
        for child in psutil.Process(process.pid).children():
            if "--multiprocessing-fork" in child.cmdline():
                child.kill()
        complaint = []
        Thread(target=lambda: complaint.append(said(process, "cannot start")), daemon=True).start()
        eventually(lambda: complaint or other.exists(), 120)
        assert not other.exists()
        assert "state.url: has changed" in complaint[0]

        edit(file, other.name, "state.db")
        assert office.diary.marker in gateway.post("alice", READ, office.diary.ids).text


def test_an_unforeseen_error_in_a_reload_is_logged_without_its_text(caplog):
    log_refused_reload(ValueError(ROOT_TOKEN))
    assert "not reloaded; the old settings stay: ValueError" in caplog.text
    assert ROOT_TOKEN not in caplog.text


def test_every_worker_reloads_and_their_metrics_add_up(
    serve, office, kernel, background, tmp_path, http
):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"

    def statuses(gateway, who):
        request = on_the_wire(READ, who, office.diary.ids)
        return {
            each.result().status_code
            for each in [background(gateway.raw, request) for _ in range(20)]
        }

    with serve(
        server={"workers": 2}, metrics={"listen": address}, audit={"path": "audit.jsonl"}
    ) as (process, gateway):
        http.get(f"{gateway.url}/healthz", timeout=120)
        eventually(
            lambda: statuses(gateway, signed_in("alice")) and len(kernel.sent(READ)) == 2, 90
        )
        edit(tmp_path / "gateway.toml", "the-front-ends-own-token", "a-new-token-for-the-front-end")
        process.send_signal(signal.SIGHUP)
        assert "WARNING reloaded" in said(process, "reloaded")
        assert "WARNING reloaded" in said(process, "reloaded")
        edit(tmp_path / "gateway.toml", '"tencentdb"', '"tencent"')
        process.send_signal(signal.SIGHUP)
        assert "the old settings stay" in said(process, "reloaded")
        assert statuses(gateway, signed_in("alice")) == {401}
        exposed = http.get(f"http://{address}/metrics").text
        assert 'memwarden_reloads_total{result="done"} 2.0' in exposed
        assert 'memwarden_reloads_total{result="refused"} 1.0' in exposed
        assert 'decisions_total{decision="deny",reason="BAD_CREDENTIAL",tenant=""} 20.0' in exposed


def test_tls_on_both_sides_with_a_private_authority(serve, deploy, office, kernel, tmp_path):
    ours, kernels = certificate(tmp_path / "ours.pem"), certificate(tmp_path / "kernel.pem")
    mutual = {"ssl_certfile": kernels, "ssl_ca_certs": ours, "ssl_cert_reqs": ssl.CERT_REQUIRED}
    with serving(
        kernel, listen("127.0.0.1", 0), interface="asgi3", lifespan="off", **mutual
    ) as plain:
        core = {"url": plain.replace("http://127.0.0.1", "https://localhost"), "client_cert": ours}
        unbelieving = deploy(upstreams={"core": core | {"ca_file": ours}})
        assert refusal(unbelieving.post("alice", READ, office.diary.ids)) == (
            502,
            "UPSTREAM_UNREACHABLE",
        )
        assert kernel.seen == []

        changes = {"server": {"tls_cert": ours}, "upstreams": {"core": core | {"ca_file": kernels}}}
        with (
            serve(**changes) as (_, gateway),
            httpx.Client(
                verify=ssl.create_default_context(cafile=ours), trust_env=False, timeout=60
            ) as gateway.http,
        ):
            gateway.url = gateway.url.replace("127.0.0.1", "localhost")
            assert office.diary.marker in gateway.post("alice", READ, office.diary.ids).text


def test_unix_sockets_on_both_sides(serve, office, kernel):
    with TemporaryDirectory() as folder:  # a socket's path must be short
        ours, kernels = Path(folder, "g.sock"), Path(folder, "k.sock")
        listen_at(ours).close()  # as a killed gateway leaves it
        core = {"url": "http://localhost", "socket": str(kernels)}
        with (
            serving(kernel, listen_at(kernels), interface="asgi3", lifespan="off"),
            serve(server={"socket": str(ours)}, upstreams={"core": core}) as (_, gateway),
            httpx.Client(transport=httpx.HTTPTransport(uds=str(ours)), timeout=60) as gateway.http,
        ):
            gateway.url = "http://gateway"
            assert office.diary.marker in gateway.post("alice", READ, office.diary.ids).text
            with pytest.raises(OSError, match="in use"):
                listen_at(ours)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"server": {"tls_cert": "absent.pem"}}, "server.tls_cert: "),
        ({"server": {"tls_key": "key.pem"}}, "server.tls_cert: is required"),
        ({"upstreams": {"core": {"ca_file": os.devnull}}}, "is not PEM"),
        ({"upstreams": {"core": {"ca_file": "ca.pem"}}}, "url: must be https"),
        ({"limits": {"user_rate": "10 per min"}}, '"600/minute"'),
        ({"auth": {"cors": True}}, "needs auth.origins"),
    ],
)
def test_check_names_a_setting_that_could_not_work(tmp_path, changes, cause):
    certificate(tmp_path / "ca.pem")
    result = memwarden("check", "-c", write_toml(tmp_path / "g.toml", merged(minimal(), changes)))
    assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr
