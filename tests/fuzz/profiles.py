"""A profile loads and means one thing, or is refused with a place and a cause."""

import itertools
import tomllib
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

from memwarden.config.document import ConfigError
from memwarden.gateway.deployment import load_usable_profile
from memwarden.profiles import schema
from memwarden.profiles.route import Endpoint, RouteTable
from memwarden.profiles.terms import Pattern
from tests.fuzz.target import CUT, REFUSED, outcome, target
from tests.support.settings import write_toml

GOOD = """
format = 1
directory = "ledger"
kinds.note.path = "/n/{id}"

[common.own]
pin."body.user" = "actor.user"

[[route]]
match = ["POST /mcp"]
mcp = true
action = "read"

[[route]]
match = ["TOOL list_notes", "POST /n"]
use = ["own"]
action = "read"
filter = [{ items = "body.notes[]", match = { user = "actor.user" }, total = "body.total" }]

[[route]]
match = ["PUT /n/{id}"]
action = "write"
resource = { kind = "note", id = "path.id", creates = true }
case = [{ has = ["body.a"], stored = ["body.a"] }, { returns = ["body.b"] }]

[[closed]]
match = ["TOOL wipe"]
reason = "it deletes everybody's notes"
"""
WHOLE = tomllib.loads(GOOD)
TABLES = (schema.Document, schema.Rule, schema.Selector, schema.Filter, schema.Capture)
KEYS = sorted({key for table in TABLES for key in table.__struct_encode_fields__})
WORDS = [
    "", "own", "note", "read", "write", "create", "delete", "events", "body", "body.a", "body[]",
    "body.a[].b", "path.id", "query.a", "header.a", "actor.user", "resource.id", "GET /{a*}",
    "TOOL x", "/", "/n", ".", "\0", "x" * 300, "profile.toml", "value",
]  # fmt: skip
PLAIN = [True, False, 0, -1, 1.5, *WORDS]


def _loads(write):
    with TemporaryDirectory() as folder:
        write(file := Path(folder, "profile.toml"))
        try:
            profile = load_usable_profile(file)
        except ConfigError as error:
            cause, line = error.cause, error.line
        else:
            assert profile.table.open
            return True
        assert cause
        assert line is None or 1 <= line <= len(file.read_bytes().splitlines()) + 1
        return False


@target([GOOD], [*KEYS, *(f'"{word}"' for word in WORDS[:-3]), " = ", "[[", "]]", "{}", "\n", "\r"])
def profile_text(data):
    return _loads(lambda file: file.write_bytes(data))


def _tables_in(node):
    if type(node) is dict:
        yield node
    for child in node.values() if type(node) is dict else node if type(node) is list else ():
        yield from _tables_in(child)


@target([""], [chr(number) for number in range(len(KEYS))])
def profile_edits(data):
    """The bytes choose up to four keys to set or remove, so that the TOML itself stays valid."""
    choices, document = list(data[::-1]), deepcopy(WHOLE)

    def pick(options):
        return options[(choices.pop() if choices else 0) % len(options)]

    def value():
        kind = pick([None, None, list, dict]) if len(data) - len(choices) < 64 else None
        if kind is None:
            return pick(PLAIN)
        count = range(pick([0, 1, 1, 2]))
        return (
            [value() for _ in count]
            if kind is list
            else {pick(KEYS + WORDS): value() for _ in count}
        )

    for _ in range(min(4, len(data) // 4)):
        table = pick(list(_tables_in(document)))
        key = pick([*table, *KEYS])
        if key in table and pick([False, True]):
            del table[key]
        else:
            table[key] = value()
    return _loads(lambda file: write_toml(file, document))


@target(["/a/{x}|/a/b/{y*}", "/{x*}/b|/a/{y}/"], ["/", "/a", "/b", "/{x}", "/{y}", "/{z*}"])
def routes(data):
    """Of two patterns that a profile may have together, which is written first changes nothing."""
    texts = data.decode("latin-1").split(CUT.decode("latin-1"))
    patterns = [outcome(ValueError, Pattern, f"GET {text}") for text in texts]
    if len(patterns) != 2 or any(each is REFUSED or len(each.segments) > 3 for each in patterns):
        return False
    one, other = patterns
    assert one.overlaps(other) == other.overlaps(one)
    endpoints = [Endpoint(one), Endpoint(other)]
    forwards, backwards = RouteTable(endpoints), RouteTable(endpoints[::-1])
    words = {"any", *(word for each in patterns for word in each.segments if "{" not in word)}
    paths = (path for size in range(1, 5) for path in itertools.product(words, repeat=size))
    if one.overlaps(other):
        assert any(None not in (one.bind("GET", at), other.bind("GET", at)) for at in paths)
        return False
    for path in paths:
        assert forwards.find("GET", path) == backwards.find("GET", path), path
    return True
