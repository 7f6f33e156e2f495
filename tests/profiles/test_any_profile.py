"""A profile with any one mistake loads, or is refused with its file and a cause."""

import tomllib
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.config.document import ConfigError
from memwarden.gateway.deployment import load_usable_profile
from memwarden.profiles import schema
from tests.support.notes_server import PROFILE
from tests.support.settings import write_toml

WHOLE = tomllib.loads(PROFILE) | {"directory": "ledger", "kinds": {"note": {"path": "/n/{id}"}}}
WHOLE["route"].append(
    {
        "match": ["PUT /n/{id}"],
        "action": "write",
        "resource": {"kind": "note", "id": "path.id", "creates": True},
        "case": [{"has": ["body.a"], "stored": ["body.a"]}, {"returns": ["body.b"]}],
    }
)
TABLES = (schema.Document, schema.Rule, schema.Selector, schema.Filter, schema.Capture)
KEYS = st.sampled_from(sorted({key for table in TABLES for key in table.__struct_fields__}))
WORDS = (
    "", "own", "note", "read", "body", "body.a", "body[]", "path.id", "actor.user", "resource.id",
    "GET /{a*}", "TOOL x", "/", ".", "\0",
)  # fmt: skip
VALUES = st.recursive(
    st.sampled_from([True, False, 0, -1, 1.5, *WORDS]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(KEYS | st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=4,
)


def tables_in(node):
    if isinstance(node, dict):
        yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from tables_in(child)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("any") / "profile.toml"


def test_the_profile_that_is_spoilt_below_is_a_good_one(file):
    assert len(load_usable_profile(write_toml(file, WHOLE)).table.open) == 8


@given(data=st.data())
def test_no_mistake_ends_in_a_traceback(file, data):
    document = deepcopy(WHOLE)
    tables = list(tables_in(document))
    table = tables[data.draw(st.integers(0, len(tables) - 1))]
    key = data.draw(KEYS | st.sampled_from(sorted(table)) if table else KEYS)
    if (value := data.draw(st.none() | VALUES)) is None:
        table.pop(key, None)
    else:
        table[key] = value
    try:
        outcome = load_usable_profile(write_toml(file, document)).table.open
    except ConfigError as error:
        outcome = error.cause
    assert outcome
