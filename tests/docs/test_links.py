"""Every link leads somewhere, and every page can be found."""

import re
from collections import Counter

import pytest

from tests.docs.pages import PAGES, ROOT, headings, prose


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def links(file):
    for link in re.findall(r"\]\(([^):]+)\)", prose(file.read_text(encoding="utf-8"))):
        path, _, anchor = link.partition("#")
        yield link, (file.parent / path).resolve() if path else file, anchor


def leads_somewhere(target, anchor):
    if not (anchor and target.exists()):
        return target.exists()
    return anchor in map(anchor_of, headings(target.read_text(encoding="utf-8")))


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    assert [link for link, *place in links(file) if not leads_somewhere(*place)] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_each_anchor_names_one_heading(file):
    anchors = Counter(map(anchor_of, headings(file.read_text(encoding="utf-8"))))
    assert [anchor for anchor, count in anchors.items() if count > 1] == []


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {target for _, target, _ in links(readme)} <= {readme}


def test_the_pages_that_the_source_names_exist():
    files = [ROOT / "gateway.toml", *ROOT.glob("deploy/*")]
    files += [file for kind in ("py", "toml") for file in ROOT.glob(f"src/**/*.{kind}")]
    texts = (file.read_text(encoding="utf-8") for file in files)
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
