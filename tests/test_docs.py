"""The reference pages cover the product, and their examples load."""

import re
from pathlib import Path

import msgspec
import pytest

from memwarden.audit import Record
from memwarden.config import settings, sources
from memwarden.profiles import schema
from memwarden.profiles.load import SHIPPED, load_profile
from memwarden.refusal import Reason

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def slug(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def test_the_table_of_errors_is_current():
    listed = re.findall(r"^\| (\d+) \| `(\w+)` \| (.+) \|$", page("reason-codes"), re.MULTILINE)
    assert {(int(status), name, text.lower()) for status, name, text in listed} == {
        (reason.status, reason.name, reason.meaning.lower()) for reason in Reason
    }


@pytest.mark.parametrize(
    ("module", "name"), [(settings, "configuration"), (sources, "identity"), (schema, "profiles")]
)
def test_every_key_is_documented(module, name):
    tables = [each for each in vars(module).values() if isinstance(each, msgspec.StructMeta)]
    own = [table for table in tables if table.__module__ == module.__name__]
    keys = {key for table in own for key in table.__struct_fields__}
    in_code_spans = " ".join(re.findall(r"`([^`\n]+)`", page(name)))
    assert keys
    assert keys - set(re.findall(r"\w+", in_code_spans)) == set()


def test_the_example_audit_record_has_every_field():
    (example,) = re.findall(r"```json\n(.+?)```", page("operations"), re.DOTALL)
    assert tuple(msgspec.json.decode(example)) == Record.__struct_fields__


def test_the_example_profiles_load(tmp_path):
    opened = []
    for example in re.findall(r"```toml\n(.+?)```", page("profiles"), re.DOTALL):
        (tmp_path / "example.toml").write_text(example)
        opened.append(len(load_profile(tmp_path / "example.toml").table.open))
    assert opened == [len(load_profile(SHIPPED / "tencentdb.toml").table.open) - 1]


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", file.read_text(encoding="utf-8")):
        target = (file.parent / path if path else file).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.+)", target, re.MULTILINE)
        assert not anchor or anchor in [slug(heading) for heading in headings]
