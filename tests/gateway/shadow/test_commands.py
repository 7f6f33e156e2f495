"""`check`, SIGHUP, `audit` and `explain`, where there is a candidate."""

import csv
import io
import json
import signal

import pytest

from memwarden.gateway.read_only import Gap
from memwarden.gateway.shadow.comparison import Comparison
from tests.docs.pages import page
from tests.support.commands import announced_url, memwarden, started
from tests.support.gateway import Gateway
from tests.support.settings import merged, minimal, write_toml

READ = "/v3/core/read"
CLOSED = 'without = ["POST /v3/conversation/query"]'
SHADOW = {"shadow": {"config": "candidate.toml"}}


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        (SHADOW, "candidate.toml, compared and not enforced"),
        ({"auth": {"root_token": "short"}}, "candidate.toml: auth.root_token has under"),
        ({"cache": {"tll": 1}}, "candidate.toml:4: cache.tll: unknown key"),
        ({"state": {"url": "sqlite:///other.db"}}, "state.url: must be the state of"),
        (None, "gateway.toml:4: shadow.config:"),
    ],
)
def test_check_checks_the_candidate(tmp_path, candidate, words):
    if candidate:
        write_toml(tmp_path / "candidate.toml", merged(minimal(), candidate))
    result = memwarden("check", "-c", write_toml(tmp_path / "gateway.toml", minimal() | SHADOW))
    assert words in result.output
    assert result.exit_code == ("error:" in result.output)
    assert list(tmp_path.glob("*.db")) == []


@pytest.mark.slow
@pytest.mark.slow
def test_a_reload_takes_both_files_or_neither(
    settings, own_profile, http, office, compared, tmp_path
):
    def reload():
        process.send_signal(signal.SIGHUP)
        return next(line for line in process.stderr if "reloaded" in line)

    def query():
        response = gateway.post("alice", "conversation/query", office.diary.ids)
        return response.status_code, compared(gateway, response)["shadow"]

    closed, candidate = own_profile(CLOSED), tmp_path / "candidate.toml"
    enforced = settings | SHADOW | {"server": {"listen": "127.0.0.1:0"}, "audit": {"path": "log"}}
    write_toml(candidate, settings)
    with started("serve", "-c", write_toml(tmp_path / "gateway.toml", enforced)) as process:
        gateway = Gateway(http, announced_url(process), tmp_path / "log")
        assert query() == (200, "same")
        write_toml(candidate, merged(settings, closed))
        assert "WARNING reloaded" in reload()
        assert query() == (200, "different")

        write_toml(tmp_path / "gateway.toml", merged(enforced, closed))
        candidate.write_text("broken")
        assert "the old settings stay" in reload()
        assert query() == (200, "different")


def test_audit_lists_and_counts_comparisons(shadowed, own_profile, office, compared, tmp_path):
    def run(*arguments):
        return memwarden(*arguments, "-c", tmp_path / "gateway.toml").stdout

    def lines(*flags):
        return list(map(json.loads, run("audit", "--json", *flags).splitlines()))

    gateway = shadowed(**own_profile(CLOSED))
    gateway.call("alice", READ, office.diary.ids)
    gateway.post("=cmd()", "conversation/query", office.handbook.ids)
    for user in ("alice", "bob", "bob"):
        last = gateway.post(user, "conversation/query", office.handbook.ids)
    (item,) = compared(gateway, last)["withheld"]

    assert (len(lines()), len(lines("--shadow"))) == (5, 4)
    for flags in (["--item", item["id"]], ["--refused"], ["--reason", "route_closed", "--refused"]):
        assert [each["user"] for each in lines("--shadow", *flags)] == ["alice", "bob", "bob"]
    counts = lines("--shadow", "--summary")
    assert [(each["shadow"], each["requests"], each["users"]) for each in counts] == [
        ("different", 2, 1),
        ("different", 1, 1),
        ("different", 1, 1),
        ("same", 1, 1),
    ]
    first, *_, row = csv.DictReader(io.StringIO(run("audit", "--shadow", "--csv")))
    assert (first["user"], row["withheld"]) == ("'=cmd()", item["id"])
    change = "reason: TEAM_SHARED -> ROUTE_CLOSED"
    for output in (
        run("audit", "--shadow"),
        run("audit", "--shadow", "--summary"),
        run("audit", "--shadow", "--summary", "--csv"),
        run("explain", last.headers["x-request-id"]),
    ):
        assert change in output


def test_the_page_has_every_field_and_code():
    names = [*Comparison.__struct_fields__, *Gap.__members__]
    assert [name for name in names if f"`{name}`" not in page("shadow")] == []
