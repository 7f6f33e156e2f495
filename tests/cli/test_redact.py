"""`memwarden redact`, and the `[redaction]` table."""

import json

import pytest
from typer.testing import CliRunner

from bench.redaction.corpus import Draw
from memwarden.cli.main import app
from tests.support.settings import minimal, write_toml

SECRET = Draw(0).id()
GONE = "[REDACTED:credential]"


def run(*arguments, given=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=given)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_all_but_the_secret_comes_out_as_it_went_in(encoding, end):
    text = f"\ufeff密码是{{}}{end}\x1b[1mnext {end}last"
    result = run("redact", "--encoding", encoding, given=text.format(SECRET).encode(encoding))
    assert (result.exit_code, result.stdout_bytes) == (0, text.format(GONE).encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "gb18030"])
def test_another_encoding_is_refused_rather_than_passed_through(encoding):
    result = run("redact", given=f"密码是 token={SECRET}".encode(encoding))
    assert (result.exit_code, result.stdout) == (1, "")
    assert "--encoding" in result.stderr


def test_check_lists_places_and_exits_with_3(tmp_path):
    (dirty := tmp_path / "dirty").write_text(f"one\r\n两 token={SECRET}\n", encoding="utf-8")
    (clean := tmp_path / "clean").write_text("nothing\n")
    result = run("redact", "--check", dirty, clean)
    assert (result.exit_code, result.stdout) == (3, f"{dirty}:2:9: credential\n")
    assert run("redact", "--check", clean).exit_code == 0


def test_the_report_holds_no_value():
    result = run("redact", "--json", "--contacts", given=f"token={SECRET} a@example.org")
    assert json.loads(result.stdout) == {
        "file": "-",
        "applied": True,
        "high_risk": False,
        "counts": {"credential": 1, "email": 1},
        "redactions": [
            {"kind": "credential", "line": 1, "column": 7, "high_risk": False},
            {"kind": "email", "line": 1, "column": 32, "high_risk": False},
        ],
        "text": f"token={GONE} [REDACTED:email]",
    }


def test_a_missing_file_leaves_no_partial_output(tmp_path):
    result = run("redact", "-", tmp_path / "missing", given="text")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "missing: cannot be read" in result.stderr


def test_own_rules_need_no_other_settings(tmp_path):
    table = {"rules": [{"kind": "badge", "pattern": r"B-\d+"}], "exempt": ["B-0+"]}
    file = write_toml(tmp_path / "rules.toml", {"redaction": table})
    assert run("redact", "-c", file, given="B-12 B-00").stdout == "[REDACTED:badge] B-00"


@pytest.mark.parametrize("command", ["check", "redact"])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"rules": [{"kind": "a", "pattern": "(?<=a)b"}]}, "rules[0].pattern: is not an RE2"),
        ({"rules": [{"kind": "a", "pattern": "a*"}]}, "rules[0].pattern: matches an empty text"),
        ({"rules": [{"kind": "a", "pattern": "\bkey"}]}, "rules[0].pattern: holds a control"),
        ({"rules": [{"kind": "A b", "pattern": "a"}]}, "rules[0].kind: expected"),
        ({"exempt": ["a", "["]}, "exempt[1]: is not an RE2"),
        ({"exmpt": []}, "exmpt: unknown key; did you mean exempt?"),
    ],
)
def test_a_mistake_is_named(tmp_path, command, table, message):
    file = write_toml(tmp_path / "gateway.toml", minimal() | {"redaction": table})
    result = run(command, "--config", file)
    assert result.exit_code == 1
    assert f"{file}:4: redaction.{message}" in result.stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_check_counts_lines_however_they_end(end):
    result = run("redact", "--check", given=f"a{end}token={SECRET}{end}{end} pw={SECRET}".encode())
    assert result.stdout == "-:2:7: credential\n-:4:5: credential\n"
