"""Each file in deploy/ passes its own tool, which would have caught a misspelt key."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from memwarden.refusal import Reason
from tests.programs.front_ends import ROOT, SEARCH_PATH

pytestmark = pytest.mark.programs

PATH = os.pathsep.join([str(ROOT / ".checkers" / "bin"), *SEARCH_PATH])
COMPOSE = "docker-compose", "--file", "compose.yaml", "config", "--format", "json"
CHECKS = {
    "compose.yaml": (COMPOSE, "read_only"),
    "kubernetes.yaml": (("kubernetes-validate", "--strict", "kubernetes.yaml"), "policyTypes"),
    "alerts.yaml": (("promtool", "check", "rules", "alerts.yaml"), "annotations"),
    "memwarden.service": (("systemd-analyze", "verify", "./memwarden.service"), "ProtectHome"),
}


@pytest.fixture
def folder(tmp_path):
    """A copy of deploy/, with what its comments leave to the operator."""
    folder = shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    (folder / "gateway.env").write_text("")
    edit(folder / "memwarden.service", "/opt/memwarden", sys.prefix)
    return folder


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def run(folder, program, *arguments):
    if not (found := shutil.which(program, path=PATH)):
        if program == "systemd-analyze":
            pytest.skip("this machine has no systemd")
        pytest.fail(f"{program} is missing. `make test-all` installs it; or put it on PATH.")
    environment = {"STATE_PASSWORD": "a1", "KERNEL_IMAGE": "kernel", "HOME": str(folder)}
    return subprocess.run(
        [found, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


def complaint(folder, name):
    """systemd only warns of a key that it does not know, and also of the machine's own units."""
    result = run(folder, *CHECKS[name][0])
    has_failed = result.returncode or name in result.stderr
    return f"{result.returncode}: {result.stdout}{result.stderr}" if has_failed else ""


def test_every_file_has_a_check():
    operators_own = {"gateway.toml", "gateway.env", ".env"}
    assert {file.name for file in (ROOT / "deploy").iterdir()} - operators_own == set(CHECKS)


@pytest.mark.parametrize("name", CHECKS)
def test_its_tool_passes_it_until_a_key_is_misspelt(folder, name):
    assert complaint(folder, name) == ""
    key = CHECKS[name][1]
    edit(folder / name, key, f"{key}x")
    assert f"{key}x" in complaint(folder, name)


def test_in_compose_only_the_gateway_reaches_the_kernel_and_the_state(folder):
    services = json.loads(run(folder, *COMPOSE).stdout)["services"]
    for hidden in ("kernel", "state"):
        networks = services[hidden]["networks"].keys()
        neighbours = {name for name, each in services.items() if networks & each["networks"].keys()}
        assert (neighbours, services[hidden].get("ports")) == ({"gateway", hidden}, None)


# ---- The alerts, on made-up series of one sample a minute

PINS = 'memwarden_ignored_pins_total{tenant="acme",route="GET /notes"}'
LOST = "memwarden_audit_failures_total"
DOWN = ("UPSTREAM_UNREACHABLE", "UPSTREAM_TIMEOUT", "STATE_UNAVAILABLE", "ISSUER_UNAVAILABLE")


def decisions(reason, values="0+60x30"):
    return {f'memwarden_decisions_total{{reason="{Reason[reason].name}"}}': values}


def calls(quick):
    """A hundred a minute, of which so many take under a second and the rest over five."""
    name, counts = "memwarden_upstream_seconds_bucket", {1: quick, 5: quick, 20: 100, "+Inf": 100}
    return {f'{name}{{upstream="core",le="{le}"}}': f"0+{n}x30" for le, n in counts.items()}


HISTORIES = [
    ("KernelIgnoresItsScope", {PINS: "_x28 1 1 1"}),
    ("KernelIgnoresItsScope", {PINS: "1x28 2 2"}),
    ("AuditLogFailing", {LOST: "0x28 1 1"}),
    *(("DependencyDown", decisions(reason)) for reason in DOWN),
    ("KernelSlow", calls(quick=90)),
    (None, {PINS: "1x30", LOST: "1x30"} | calls(quick=99)),
    (None, decisions("NOT_FOUND") | decisions("UPSTREAM_TIMEOUT", "0x27 60 120 180")),
]


def test_each_alert_fires_on_its_fault_and_on_nothing_else(folder):
    def case(alert, series):
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        question = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": each} for name, each in series.items()],
            "promql_expr_test": [{"expr": question, "eval_time": "30m", "exp_samples": firing}],
        }

    tests = {"rule_files": ["alerts.yaml"], "tests": [case(*each) for each in HISTORIES]}
    (folder / "tests.json").write_text(json.dumps(tests))
    result = run(folder, "promtool", "test", "rules", "tests.json")
    assert result.returncode == 0, result.stdout + result.stderr
    alerts = {alert for alert, _ in HISTORIES if alert}
    assert len(alerts) == (folder / "alerts.yaml").read_text().count("- alert:")
