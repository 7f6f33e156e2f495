"""The reference tables have all that the code has, and nothing else.

The tables of routes, clients and presets are checked beside the tests of those.
"""

import re
import tomllib

import msgspec
import pytest
from msgspec import NODEFAULT
from msgspec.inspect import StructType, type_info

from memwarden import metrics
from memwarden.admin.operations import OPERATIONS
from memwarden.audit import Record
from memwarden.config.settings import KIB, MIB, Settings
from memwarden.gateway.own_routes import USER_OPERATIONS
from memwarden.gateway.read_only import Gap
from memwarden.gateway.shadow.comparison import Comparison
from memwarden.profiles.load import SHIPPED, load_profile, shipped_names
from memwarden.profiles.schema import Document, Filter, Rule
from memwarden.refusal import Reason
from tests.docs.pages import ROOT, blocks, listed, page, rows, sections, spans, tables

SOURCE = "".join(file.read_text(encoding="utf-8") for file in ROOT.glob("src/**/*.py"))


def table_in(kind):
    """The table that a value of this type is or holds, and whether its keys are free names."""
    if isinstance(kind, StructType):
        return kind.cls, False
    if hasattr(kind, "value_type"):
        return table_in(kind.value_type)[0], True
    inner = [getattr(kind, name) for name in ("type", "item_type") if hasattr(kind, name)]
    found = (table_in(each) for each in (*inner, *getattr(kind, "types", ())))
    return next((each for each in found if each[0]), (None, False))


def defaults_of(table, prefix="", given=None):
    """Each dotted key beneath a table, with its default."""
    for field in type_info(table).fields:
        default = field.default if field.default_factory is NODEFAULT else field.default_factory()
        default = getattr(given, field.name, default)
        inner, is_named = table_in(field.type)
        if inner:
            yield from defaults_of(inner, f"{prefix}{field.name}{'.NAME' * is_named}.", default)
        else:
            yield prefix + field.name, default


def documented_settings():
    for heading, text in sections(page("configuration")).items():
        table = [name.strip("[]") for name in spans(heading)]
        for keys, default, _ in rows(text):
            yield from ((".".join([*table, key]), default) for key in spans(keys))


def is_shown_as(default, cell):
    if default is NODEFAULT:
        return cell == "required"
    if size := re.fullmatch(r"(\d+) ([KM])iB", cell):
        return default == int(size[1]) * {"K": KIB, "M": MIB}[size[2]]
    if not re.fullmatch("`[^`]+`", cell):
        return cell != "required" and default in (None, (), {})
    shown = tomllib.loads(f"value = {cell[1:-1]}")["value"]
    return default is not None and type(default)(shown) == default


def test_the_settings_and_their_defaults():
    defaults = dict(defaults_of(Settings)) | {"state.url": None}  # filled in on loading
    documented = list(documented_settings())
    assert sorted(key for key, _ in documented) == sorted(defaults)
    assert [key for key, cell in documented if not is_shown_as(defaults[key], cell)] == []


@pytest.mark.parametrize(
    ("table", "section"), [(Document, "Top-level keys"), (Rule, "A route"), (Filter, "A filter")]
)
def test_the_keys_of_a_profile(table, section):
    """A key that holds a small table names that table's keys in its own row."""
    said = {}
    for keys, meaning in rows(sections(page("profiles"))[section]):
        for key in spans(keys):
            said.setdefault(key.partition(".")[0], []).extend([key, *spans(meaning)])
    assert set(said) == set(table.__struct_fields__)
    for field in type_info(table).fields:
        inner, _ = table_in(field.type)
        if inner not in (None, Rule, Filter):
            named = re.findall(r"\w+", " ".join(said[field.name]))
            named += said["resource"] if field.name == "also" else []
            assert set(inner.__struct_fields__) - set(named) == set(), field.name


def test_the_example_profiles_load(tmp_path):
    (_, change), (_, resource) = blocks(page("profiles"))
    (file := tmp_path / "example.toml").write_text(change)
    shipped = load_profile(SHIPPED / "tencentdb.toml")
    assert len(load_profile(file).table.open) == len(shipped.table.open) - 1
    endpoint = '[[route]]\nmatch = ["POST /mcp"]\nmcp = true\naction = "read"'
    file.write_text(f"format = 1\n{endpoint}\n{resource}")
    assert len(load_profile(file).table.open) == 2


def test_the_refusals():
    """`make docs` writes them."""
    found = rows(sections(page("reason-codes"))["Refusals"])
    assert sorted((name, int(status), text.lower()) for status, name, text in found) == sorted(
        (f"`{reason.name}`", reason.status, reason.meaning.lower()) for reason in Reason
    )


def test_the_renamed_refusals():
    renamed = {
        pair
        for name in shipped_names()
        for codes in load_profile(SHIPPED / f"{name}.toml").document.codes.values()
        for pair in codes.items()
    }
    renamed |= set(re.findall(r'Refusal\(\s*Reason\.(\w+),[^()]*code="(\w+)"', SOURCE))
    found = rows(sections(page("reason-codes"))["TencentDB's names"])
    assert renamed == {(code.strip("`"), new) for code, *rest in found for new in spans(str(rest))}


def test_the_other_reasons_in_the_audit_log():
    lines = re.findall(r"Decision\(True, .+|record\.reason\b.* = .+", SOURCE)
    given = set(re.findall(r'"([A-Z_]+)"', "".join(lines)))
    assert set(listed(sections(page("reason-codes"))["In the audit log"])) == given


def test_the_fields_of_an_audit_record():
    section = sections(page("operations"))["The audit log"]
    ((_, example),) = blocks(section)
    assert tuple(msgspec.json.decode(example)) == Record.__struct_fields__
    assert sorted(listed(section)) == sorted(Record.__struct_fields__)


def test_the_metrics_and_their_labels():
    own = (each for each in vars(metrics).values() if getattr(each, "_name", None))
    exported = {
        each._name + "_total" * (each._type == "counter"): list(each._labelnames) for each in own
    }
    found = rows(sections(page("operations"))["Metrics"])
    documented = [(name.strip("`"), spans(labels)) for name, labels, _ in found]
    assert sorted(documented) == sorted(exported.items())


def test_the_routes_of_the_api():
    documented = [
        route.replace(" ", f" {spans(header[0])[0]}")
        for header, *body in tables(sections(page("commands"))["The API"])
        for row in body
        for route in spans(row[0])
    ]
    operations = [*OPERATIONS.values(), *USER_OPERATIONS.values()]
    assert sorted(documented) == sorted(each.pattern.text for each in operations)


def test_shadow_modes_fields_and_codes():
    shadow = sections(page("shadow"))
    line = shadow["The log line"]
    common = spans(line.strip().partition("\n\n")[0])
    assert sorted(common + listed(line)) == sorted(Comparison.__struct_fields__)
    assert sorted(listed(shadow["Why something is unknown"])) == sorted(Gap.__members__)
