import csv
import gzip
import io
import json

import pytest
from typer.testing import CliRunner

from memwarden.cli.main import app
from tests.support.commands import memwarden
from tests.support.gateway import signed_in
from tests.support.servers import edited, eventually
from tests.support.settings import write_toml


@pytest.fixture
def audit(tmp_path):
    return lambda *arguments: memwarden("audit", *arguments, "-c", tmp_path / "gateway.toml")


@pytest.fixture
def who(audit):
    return lambda *arguments: [
        json.loads(line)["user"] for line in audit(*arguments, "--json").stdout.splitlines()
    ]


def test_the_three_questions(gateway, office, who):
    (message, *_) = gateway.call("alice", "conversation/query", office.handbook.ids)["messages"]
    gateway.call("bob", "conversation/query", office.handbook.ids)
    gateway.call("bob", "conversation/count", office.handbook.ids)
    gateway.post("dave", "conversation/query", office.handbook.ids)

    assert who("--item", message["id"]) == ["alice", "bob"]
    assert who("--item", office.handbook.id) == ["alice", "bob", "bob"]
    assert who("--item", office.handbook.id, "--refused") == ["dave"]
    assert who("--user", "bob", "--tenant", "acme") == ["bob", "bob"]
    assert who("--reason", "asset_not_accessible") == who("--refused") == ["dave"]
    assert who("--until", "2020-01-01") == who("--since", "2999-01-01T00:00+08:00") == []


def test_it_says_when_a_record_did_not_list_all_its_items(deploy, office, audit):
    deploy(audit={"max_items": 0}).call("alice", "conversation/query", office.diary.ids)
    assert "1 more record(s) had items beyond audit.max_items" in audit("--item", "msg-1").stderr


def test_rotation_loses_no_record_and_a_torn_line_is_counted(gateway, office, audit, who):
    log = gateway.audit_file
    gateway.post("first", "core/read", office.diary.ids)
    rotated, asked = log.rename(f"{log}.1"), []

    def ask():
        asked.append(gateway.post("later", "core/read", office.diary.ids))
        return log.exists()

    eventually(ask)
    rotated.with_name(f"{log.name}.2.gz").write_bytes(
        gzip.compress(rotated.read_bytes() + b'{"time":"20')
    )
    rotated.unlink()
    assert who() == ["first"] + ["later"] * len(asked)
    assert "1 line(s) are not audit records" in audit().stderr


def test_a_record_that_another_process_put_after_a_torn_one_is_found(gateway, office, audit, who):
    gateway.post("bob", "core/read", office.diary.ids)
    with gateway.audit_file.open("a") as log:
        log.write(gateway.audit_file.read_text()[:90])
    gateway.post('{"time":"dave', "core/read", office.diary.ids)
    assert who() == ["bob", '{"time":"dave']
    assert "1 line(s) are not audit records" in audit().stderr


@pytest.mark.parametrize("name", ["=cmd|' /c calc'!A1", "a;@SUM(1)", "[red]x[/red]", "李雷"])
def test_a_users_name_stays_text(gateway, office, audit, name):
    gateway.post(signed_in(name), "core/read", office.diary.ids)
    (row,) = csv.DictReader(io.StringIO(audit("--csv").stdout))
    assert row["user"] == name.replace("=c", "'=c").replace(";@", ";'@")
    assert name in audit().stdout


def test_mistakes_name_their_cause(gateway, audit, tmp_path):
    assert "cannot be read" in audit(tmp_path / "absent.jsonl").stderr
    assert "expected a date" in audit("--since", "yesterday").stderr


def test_a_line_without_a_whole_time_is_no_record(audit, tmp_path):
    lines = [{"time": "2027-01-31T09:00:00Z"}, {"time": "2027-01-31T09:00:00"}, {}]
    log = tmp_path / "exported.jsonl"
    log.write_text("".join(json.dumps({"request_id": "r"} | line) + "\n" for line in lines))
    result = audit(log, "--since", "2020-01-01", "--json")
    assert len(result.stdout.splitlines()) == 1
    assert "2 line(s) are not audit records" in result.stderr


def test_an_item_that_was_stripped_counts_as_refused(gateway, office, kernel, who):
    def with_a_stray(envelope):
        messages = envelope["data"]["messages"]
        messages.append(messages[0] | {"id": "stray", "user_id": "dave"})

    kernel.script("/v3/conversation/query", edited(with_a_stray))
    gateway.call("alice", "conversation/query", office.diary.ids)
    assert (who("--item", "stray"), who("--item", "stray", "--refused")) == ([], ["alice"])


def test_a_summary_counts_requests_and_users(gateway, office, audit):
    for user in ("alice", "bob", "dave", "dave"):
        gateway.post(user, "core/read", office.diary.ids)
    assert audit("--summary", "--csv", "--since", "1h").stdout.splitlines() == [
        "decision,reason,route,requests,users",
        "deny,ASSET_NOT_ACCESSIBLE,POST /v3/core/read,3,2",
        "allow,OWNER,POST /v3/core/read,1,1",
    ]
    assert "no record matches" in audit("--summary", "--until", "1h").stderr


def test_an_auditor_needs_no_secret_and_may_use_a_pipe(gateway, office, who, tmp_path):
    gateway.post("bob", "core/read", office.diary.ids)
    locked = {"auth": {"root_token": {"env": "NOT_SET_HERE"}}, "audit": {"path": "audit.jsonl"}}
    write_toml(tmp_path / "gateway.toml", locked)
    assert who() == ["bob"]
    piped = CliRunner().invoke(app, ["audit", "-", "--json"], gateway.audit_file.read_bytes())
    assert json.loads(piped.stdout)["user"] == "bob"
