"""`check` names the file and the line of a mistake. In these files, that line ends in `# here`."""

import pytest
from typer.testing import CliRunner

from memwarden.cli.main import app
from memwarden.config.lines import line_of

HEAD = "format = 1\n"
ROUTE = '[[route]]\nmatch = ["GET /a"]\naction = "read"\npin."query.u" = "actor.user"\n'
OTHER = ROUTE.replace("/a", "/b")
USER = ROUTE + 'use = ["own"]\n'
INCLUDES, EXTENDS = HEAD + 'include = ["other.toml"]\n', HEAD + 'extends = "other.toml"\n'
FILTER = '{ items = "body.a[]", match = { u = "actor.user" } }'

MISTAKES = [
    ("route[1].acept: unknown key", HEAD + ROUTE + OTHER + "acept = [] # here\n", ""),
    ("route[1].action: is required", HEAD + ROUTE + '[[route]] # here\nmatch = ["GET /b"]', ""),
    ("route[0].accept[1]: 'x'", HEAD + ROUTE + 'accept = [\n"body.a",\n"x", # here\n"body.b"]', ""),
    ("route[0].pin.'body.x': expected", HEAD + ROUTE + 'pin."body.x" = "me" # here\n', ""),
    (
        "route[1].match[1]: GET /a overlaps",
        HEAD + ROUTE + ROUTE.replace('["GET /a"]', '[\n"GET /b",\n"GET /a", # here\n]'),
        "",
    ),
    (
        "route[0].case[1].cache: a write cannot",
        HEAD + ROUTE + '[[route.case]]\n[[route.case]]\naction = "write"\ncache = true # here',
        "",
    ),
    (
        "route[1].match: a tool needs",
        HEAD + ROUTE + ROUTE.replace('GET /a"]', 'TOOL t"] # here'),
        "",
    ),
    ("is not valid TOML", HEAD + "health = /ok # here\n" + ROUTE, ""),
    ("is not valid TOML", HEAD + ROUTE + "accept = [ # here\n\n", ""),
    ("include[0]: ", HEAD + 'include = ["absent.toml"] # here\n' + ROUTE, ""),
    ("extends: ", HEAD + 'extends = "absent.toml" # here\n', ""),
    ("route[1].cach: unknown key", INCLUDES + ROUTE, OTHER + OTHER + "cach = true # here"),
    (
        "route[0].changes_facts: a read",
        EXTENDS + OTHER,
        HEAD + ROUTE + "changes_facts = true # here",
    ),
    ("directory: is not one of", EXTENDS, HEAD + 'directory = "ldap" # here\n' + ROUTE),
    (
        "directory: is not one of",
        EXTENDS + 'directory = "ldap" # here',
        HEAD + 'directory = "ledger"\n' + ROUTE,
    ),
    (
        "codes.a.NOPE: the gateway has no",
        INCLUDES + 'codes.a.NOT_FOUND = "X"\n' + ROUTE,
        '[codes.a]\nNOPE = "X" # here',
    ),
    (
        "route[0].hook: the directory has no hook",
        INCLUDES + 'directory = "ledger"',
        ROUTE + 'hook = "h" # here',
    ),
    ("common.own.use: there is no", INCLUDES + USER, '[common.own]\nuse = ["x"] # here'),
    (
        "common.own.pin: body.x[] must end in a key (in route[0] at mine.toml:3)",
        INCLUDES + USER,
        '[common.own]\npin."body.x[]" = "actor.user" # here',
    ),
    (
        "route[0].pin: body.x[] must end in a key\n",
        INCLUDES + USER.replace('"query.u" = "actor.user"', '"body.x[]" = "actor.user" # here'),
        '[common.own]\npin."body.y" = "actor.user"',
    ),
    (
        "common.inner.accept: header.cookie is the gateway's own",
        INCLUDES + USER + 'accept = ["query.q"]',
        '[common.own]\nuse = ["inner"]\n[common.inner]\naccept = ["header.cookie"] # here',
    ),
    (
        "route[0].filter[0].items: only the last step",
        INCLUDES + USER + '[[route.filter]]\nitems = "body.b[].c[]" # here',
        f"[common.own]\nfilter = [{FILTER}]",
    ),
    (
        "common.own.filter[0].items: only the last step may be [] (in route[0] at other.toml:2)",
        EXTENDS + '[common.own]\nfilter = [\n{ items = "body.b[].c[]" }, # here\n]',
        HEAD + USER + f"[common.own]\nfilter = [{FILTER}]",
    ),
]


@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(("expected", "mine", "other"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_placed(tmp_path, monkeypatch, expected, mine, other, start, ending):
    monkeypatch.chdir(tmp_path)
    files = {"mine.toml": mine, "other.toml": other}
    for name, text in files.items():
        (tmp_path / name).write_text(start + text, encoding="utf-8", newline=ending)
    (place,) = [
        f"{name}:{number}"
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if line.endswith("# here")
    ]
    result = CliRunner().invoke(app, ["check", "--profile", "mine.toml"], catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(f"error: {place}: {expected}")


DECOYS = '''\
# b = 1
a = """
b = 2
[t]
"""
b = [
  { c = [
    1,
    2 ] },
]
[t."j.doe"]
s = "\u2028"
[t.j]
url = 1'''


@pytest.mark.parametrize(
    ("key", "line"),
    [
        ("a", 2),
        ("b", 6),
        ("b[0].c[1]", 9),
        ("b[0].absent", 7),
        ("t", 11),
        ("t.j.doe.url", 11),
        ("t.'j.doe'.s", 12),
        ("t.j.url", 14),
        ("absent", None),
    ],
)
def test_text_that_looks_like_a_key_is_not_taken_for_it(key, line):
    assert line_of(DECOYS, key) == line


def test_a_profile_is_checked_alone_or_not_at_all():
    result = CliRunner().invoke(app, ["check", "--profile", "openai", "--upstream"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "without --config or --upstream" in result.stderr
