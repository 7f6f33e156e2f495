"""The README shows what the product prints, and its figures are those of the pages."""

import re
from itertools import takewhile

import pytest

from memwarden.config.presets import PRESETS
from tests.docs.pages import ROOT, blocks, page, sections, tables
from tests.support.commands import started

README = (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_demo_prints_what_is_shown():
    with started("demo", "--port", "0") as demo:
        printed = list(takewhile(lambda line: "The gateway is at" not in line, demo.stdout))
    (shown,) = (text for language, text in blocks(README) if language == "text")
    assert "\n".join(line.rstrip() for line in printed).strip() == shown.strip()


def test_the_figures_add_up():
    owners, strangers, *_ = tables(sections(page("kernels/tencentdb"))["What was tested"])
    routes = sum(int(row[1].split()[0]) for row in owners[1:3])
    attempts, bare, through = (
        sum(int(row[column].strip("*")) for row in strangers[1:] for column in columns)
        for columns in ((1, 3), (2, 4), (5,))
    )
    text = re.sub(r"\s+", " ", README)
    assert f"all {routes} routes" in text
    assert f"Of {attempts:,} attempts" in text
    assert f"{bare} succeed without the gateway and {through or 'none'} through it" in text
    assert f"{len(PRESETS['proxy']) + len(PRESETS['jwt'])} SSO presets" in text
