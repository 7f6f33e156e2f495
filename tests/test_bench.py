"""The benchmark notices a job that is not done, and writes only its own part of the page."""

import re
import shutil
from contextlib import ExitStack
from dataclasses import replace

import pytest

from bench import page, workload
from bench.__main__ import PARTS
from bench.failure import Failure
from bench.gateways import before_stub
from bench.goals import Goal, Verdict
from bench.issuer import Issuer
from bench.layers import LAYERS
from bench.load import Load, request
from bench.parity import Inspector
from bench.parts.proxies import BASE
from bench.report import Findings
from bench.servers import ROOT, Launcher
from bench.trials import Trial, take_turns
from bench.workload import EVENTS_PATH, MCP_PATH, OWNER, QUERY_PATH

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with ExitStack() as cleanup:
        launcher, issuer = Launcher(tmp_path_factory.mktemp("bench"), cleanup), Issuer()
        kernel = launcher.kernel(workload.BASE_KB, issuer.jwks())
        settings = before_stub(kernel, profile=str(ROOT / "bench" / "profile.toml"))
        yield issuer, kernel, launcher.with_settings("Memwarden", settings)


@pytest.mark.parametrize("path", [QUERY_PATH, MCP_PATH, EVENTS_PATH])
def test_the_gateway_does_the_whole_job_and_the_bare_kernel_does_not(stack, path):
    issuer, kernel, gateway = stack
    inspector = Inspector(kernel, issuer)
    inspector.require(inspector.whole_job, gateway, path)
    with pytest.raises(Failure, match="fails the check 'refuses a forged token'"):
        inspector.require(inspector.whole_job, kernel, path)


def test_a_trial_that_goes_wrong_has_no_figures_and_the_others_do(stack, tmp_path):
    issuer, kernel, gateway = stack
    token = issuer.token(OWNER)
    (tmp_path / "silent").touch()
    short = Load([request(QUERY_PATH, workload.query(1), token)], b"{}")
    trials = wrong, uncached, silent, right = [
        Trial("wrong", gateway, short, kernel),
        Trial("uncached", gateway, BASE.load(token), kernel, hits=True),
        Trial("silent", replace(gateway, audit=tmp_path / "silent"), BASE.load(token), kernel),
        Trial("right", gateway, BASE.load(token), kernel),
    ]
    take_turns(trials, rounds=1, seconds=0.001)

    assert wrong.failure.startswith("a wrong reply")
    assert uncached.failure.endswith("requests reached the kernel")
    assert silent.failure.endswith("left 0 audit lines")
    assert [len(trial.samples) for trial in trials] == [0, 0, 0, 1], right.failure


def test_a_part_rewrites_its_own_section_and_goals_alone(tmp_path):
    copy = tmp_path / "performance.md"
    shutil.copy(page.PAGE, copy)
    for part in PARTS:
        page.write(part, Findings([f"Figures of {part}."]), copy)
    page.write("proxies", Findings(["Newer."], verdicts=[Verdict(Goal.HIT, 0.4)]), copy)
    page.write("memory", Findings(["Newest."], verdicts=[Verdict(Goal.MEMORY, 1.11)]), copy)

    text = copy.read_text(encoding="utf-8")
    assert set(re.findall(r"Figures of (\w+)", text)) == set(PARTS) - {"proxies", "memory"}
    assert re.search(r"against a miss +\| +0\.400 \| +0\.4 \| met", text)
    assert re.search(r"cache full +\| +1\.11 \| +1\.1 \| \*\*missed", text)
    assert all(text.count(goal.measure) == 1 for goal in Goal)


@pytest.mark.parametrize("layer", LAYERS)
def test_each_layer_of_the_profile_still_names_some_source(layer):
    files = map(str, (ROOT / "src").rglob("*.py"))
    assert any(re.search(LAYERS[layer], file) for file in files)
