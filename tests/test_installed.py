"""The package as a user gets it: put by pip into an empty environment, far from the checkout."""

import json
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import announced_url, output_until, started
from tests.support.gateway import Gateway, bearer, refusal

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
PLAIN = 'from memwarden import create_app\napp = create_app("gateway.toml")\n'
MOUNTED = """
from starlette.applications import Starlette
from starlette.routing import Mount
from memwarden import create_app

gateway = create_app("gateway.toml")
app = Starlette(routes=[Mount("/memory", gateway)], lifespan=gateway.lifespan)
"""


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that a file missing from either shows."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, tmp_path_factory):
    is_wheel = request.param == "wheel"
    source = request.getfixturevalue("wheel") if is_wheel else f"git+{ROOT.as_uri()}"
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    run(*pip, "install", "--no-compile", source)
    return folder / "bin"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture
def people(programs):
    """Settings from `init` in front of the installed sample kernel, and two users' headers."""
    memwarden = programs / "memwarden"
    with started("sample-kernel", "--port", "0", "--data", "kernel", command=[memwarden]) as kernel:
        run(memwarden, "init", "--kernel-url", announced_url(kernel), "--listen", "127.0.0.1:0")
        yield [bearer(run(memwarden, "user", "add", name).strip()) for name in ("alice", "bob")]


def assert_kept_apart(gateway, alice, bob):
    team = gateway.call(alice, "meta/team/create", {"name": "red"})["team_id"]
    agent = gateway.call(alice, "meta/agent/create", {"name": "a", "team_id": team})["agent_id"]
    ids = {"team_id": team, "agent_id": agent}
    gateway.call(alice, "core/write", ids | {"content": "Likes plums."})
    overwrite = gateway.post(bob, "core/write", ids | {"content": "Hates plums."})
    assert refusal(overwrite) == (403, "NOT_ASSET_OWNER")
    assert refusal(gateway.post(bob, "core/read", ids)) == (403, "ASSET_NOT_ACCESSIBLE")
    assert gateway.call(alice, "core/read", ids)["content"] == "Likes plums."


def test_the_wheel_holds_every_file_of_the_source_and_the_licence(wheel):
    tracked = run("git", "-C", ROOT / "src", "ls-files").splitlines()
    with zipfile.ZipFile(wheel) as archive:
        packed = archive.namelist()
    assert "memwarden/py.typed" in tracked
    assert set(tracked) - set(packed) == set()
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in packed)


def test_the_demo_runs(programs):
    with started("demo", "--port", "0", command=[programs / "memwarden"]) as demo:
        shown = "".join(output_until(demo, "Ctrl-C"))
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert "LEAKED" in shown
    assert "403 ASSET_NOT_ACCESSIBLE" in shown


def test_serve_keeps_people_apart_and_verify_agrees(programs, people, http):
    memwarden = programs / "memwarden"
    with started("serve", command=[memwarden]) as server:
        assert_kept_apart(Gateway(http, announced_url(server), None), *people)
    (report,) = json.loads(run(memwarden, "verify", "--json"))["tenants"]
    outcomes = {row["route"]: row["outcomes"] for row in report["routes"]}["POST /v3/core/read"]
    assert (outcomes["owner"], outcomes["outsider"]) == ("read", "refused")


@pytest.mark.parametrize(
    ("module", "prefix"), [(PLAIN, ""), (MOUNTED, "/memory")], ids=["plain", "mounted"]
)
def test_the_app_runs_under_uvicorn(programs, people, http, module, prefix):
    Path("own.py").write_text(module)
    flags = ("--port", "0", "--no-proxy-headers", "--http", "h11")
    with started("own:app", *flags, command=[programs / "uvicorn"]) as server:
        assert_kept_apart(Gateway(http, announced_url(server) + prefix, None), *people)
        server.terminate()
        assert "Application shutdown complete" in server.communicate(timeout=60)[1]
