"""`memwarden routes`, and the page that is made from it."""

import json
from pathlib import Path

from typer.testing import CliRunner

from memwarden.cli.main import app
from memwarden.profiles.load import shipped_names
from tests.support.settings import minimal, write_toml

PAGE = Path(__file__).parents[2] / "docs" / "routes.md"


def routes(*arguments):
    return CliRunner().invoke(app, ["routes", *map(str, arguments)])


def test_the_table_has_a_rule_or_a_reason_for_each_route_of_the_settings(tmp_path):
    file = write_toml(tmp_path / "gateway.toml", minimal())
    rows = {row["path"]: row for row in json.loads(routes("--config", file, "--json").stdout)}

    clear, seed = rows["/v3/chat-memory/clear"], rows["/seed"]
    assert (clear["open"], clear["actions"], clear["rule"]) == (
        True,
        ["clear"],
        "the memory's owner",
    )
    assert (seed["open"], seed["actions"]) == (False, [])
    assert seed["rule"] in routes("--config", file).stdout


def test_an_unknown_profile_is_named():
    result = routes("--profile", "tencent")
    assert result.exit_code == 1
    assert "no shipped profile is named 'tencent'; known:" in result.stderr


def test_the_page_is_what_the_profiles_say():
    """`make docs` writes it."""
    tables = "\n".join(routes("--profile", name, "--markdown").stdout for name in shipped_names())
    text = PAGE.read_text(encoding="utf-8")
    assert text[text.index("## ") :] == tables
