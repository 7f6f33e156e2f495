"""`memwarden serve` as a real process, and what stops it from starting."""

import json
import signal

import pytest

from tests.support.commands import memwarden
from tests.support.gateway import on_the_wire
from tests.support.servers import eventually, is_refused
from tests.support.settings import PEPPER, merged, minimal, write_toml

pytestmark = pytest.mark.slow

WRITE = "/v3/core/write"


@pytest.mark.parametrize("command", ["check", "serve"])
def test_a_wrong_setting_is_one_line(tmp_path, command):
    file = write_toml(tmp_path / "g.toml", merged(minimal(), {"auth": {"root_token": ""}}))
    result = memwarden(command, "--config", file)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == f"error: {file}:1: auth.root_token: the secret is empty\n"


def test_a_port_in_use_names_the_setting(tmp_path, mock):
    settings = merged(minimal(), {"server": {"listen": mock.url.removeprefix("http://")}})
    result = memwarden("serve", "--config", write_toml(tmp_path / "g.toml", settings))
    assert result.exit_code == 1
    assert "g.toml: server.listen: cannot listen" in result.stderr


@pytest.mark.parametrize(
    "stop", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_shutdown_finishes_the_write_in_flight(serve, office, kernel, gate, background, stop):
    kernel.script(WRITE, gate)
    with serve() as (process, gateway):
        writing = background(gateway.post, "alice", WRITE, office.diary.ids | {"content": "last"})
        eventually(lambda: gate.arrived)
        process.send_signal(stop)
        eventually(lambda: is_refused(gateway.url))
        gate.open()
        output, errors = process.communicate(timeout=60)

    assert writing.result().is_success
    assert (process.returncode, errors) == (0, "")
    assert [json.loads(line)["status"] for line in output.splitlines()] == [200]


def test_shutdown_does_not_wait_for_ever(serve, office, kernel, gate, background):
    kernel.script(WRITE, gate)
    with serve(server={"shutdown_timeout": 1}) as (process, gateway):
        writing = background(gateway.post, "alice", WRITE, office.diary.ids | {"content": "last"})
        eventually(lambda: gate.arrived)
        process.terminate()
        output, errors = process.communicate(timeout=60)
    assert writing.result().json()["message"].startswith("INTERRUPTED")
    assert "Traceback" not in errors
    assert json.loads(output)["reason"] == "INTERRUPTED"


def test_several_workers_share_revocations_and_one_audit_file(serve, office, kernel, background):
    def statuses(gateway, who):
        request = on_the_wire("/v3/core/read", who, office.diary.ids)
        replies = [background(gateway.raw, request) for _ in range(20)]
        return {each.result().status_code for each in replies}

    changes = {"auth": {"token_pepper": PEPPER}, "audit": {"path": "audit.jsonl"}}
    with serve(server={"workers": 2}, **changes) as (process, gateway):
        alice = gateway.add_user("alice")
        # Each worker asks the kernel once, so two calls mean that both caches are warm.
        eventually(
            lambda: statuses(gateway, alice) == {200} and len(kernel.sent("/v3/core/read")) == 2, 60
        )
        asked = len(gateway.audit())
        gateway.root("users/alice/expire")
        assert statuses(gateway, alice) == {401}
        process.terminate()
        assert process.wait(60) == 0
    assert len(gateway.audit()) == asked + 21
    assert is_refused(gateway.url)


def test_a_worker_that_is_slow_to_start_is_waited_for(serve, http, tmp_path, monkeypatch):
    slow = "import sys, time\nif '--multiprocessing-fork' in sys.orig_argv: time.sleep(7)\n"
    (tmp_path / "sitecustomize.py").write_text(slow)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with serve(server={"workers": 2}) as (process, gateway):
        assert http.get(f"{gateway.url}/readyz", timeout=120).status_code == 200
        process.terminate()
        assert process.wait(60) == 0
