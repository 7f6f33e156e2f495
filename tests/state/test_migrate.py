"""Opening a database: empty, current, newer, or somebody else's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.ddl.impl import DefaultImpl
from alembic.migration import MigrationContext
from sqlalchemy import text

from memwarden import ConfigError
from memwarden.state.errors import ForeignDatabase
from memwarden.state.schema import REVISION, metadata
from tests.support.servers import dead_url
from tests.support.state import connected, contents, prepare

ROOT = Path(__file__).parents[2]


def test_the_migrations_lead_to_the_schema_that_the_code_uses(state_url):
    assert prepare(state_url) == REVISION
    with connected(state_url) as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_what_was_stored_is_there_after_a_restart(with_users):
    alice = with_users().add_user("alice")
    assert with_users().whoami(alice).json()["user"] == "alice"


def test_a_database_of_the_first_schema_keeps_its_rows(state_url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("memwarden.state.migrate.REVISION", "0001")
        assert prepare(state_url) == "0001"
    with connected(state_url) as db:
        db.execute(text("INSERT INTO users (username, realm, created_at) VALUES ('a', 'main', 1)"))
    before = contents(state_url)

    assert prepare(state_url) == REVISION
    assert contents(state_url)["users"] == before["users"]


def test_a_migration_that_fails_leaves_nothing(state_url, monkeypatch):
    def fail_at_the_last_table(self, table, **options):
        if table.name == "tokens":
            raise RuntimeError("power cut")
        create_table(self, table, **options)

    create_table = DefaultImpl.create_table
    with monkeypatch.context() as patch:
        patch.setattr(DefaultImpl, "create_table", fail_at_the_last_table)
        with pytest.raises(RuntimeError, match="power cut"):
            prepare(state_url)

    assert contents(state_url) == {}
    assert prepare(state_url) == REVISION


@pytest.mark.slow
def test_processes_that_start_together_migrate_once(state_url):
    code = f"import tests.state.test_migrate as t; t.sys.stdin.read(); t.prepare({state_url!r})"
    command = [sys.executable, "-c", code]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, cwd=ROOT) for _ in range(3)]
    for process in processes:
        process.stdin.close()
    assert [process.wait(60) for process in processes] == [0, 0, 0]
    assert contents(state_url)["clock"] == [(0,)]


def test_a_newer_releases_database_is_refused_and_not_altered(with_users, state_url):
    with_users().add_user("alice")
    with connected(state_url) as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    before = contents(state_url)

    with pytest.raises(ConfigError, match=r"state\.url: .*newer release \(schema 9999"):
        with_users()
    assert contents(state_url) == before


def test_another_programs_database_is_refused(state_url):
    with connected(state_url) as db:
        db.execute(text("CREATE TABLE invoices (id INTEGER)"))
    with pytest.raises(ForeignDatabase, match="another program"):
        prepare(state_url)
    assert list(contents(state_url)) == ["invoices"]


def test_a_file_that_is_no_database_is_named_and_kept(deploy, tmp_path):
    (file := tmp_path / "notes.txt").write_text("a shopping list, long enough to have a header")
    with pytest.raises(ConfigError, match=r"state\.url: .*notes\.txt: file is not a database"):
        deploy(state={"url": "sqlite:///notes.txt"})
    assert file.read_text().startswith("a shopping list")


def test_by_default_the_state_is_a_private_file_beside_the_settings(deploy, tmp_path):
    deploy().whoami({})
    assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("memwarden.db*")} == {0o600}


@pytest.mark.parametrize(
    "password",
    ["s3cret", "s3cret%40", "s3cret%zz", "s3 cret", "s3@cr", "s3/et", "s3cret%00", "s3cret%ff"],
)
def test_a_server_that_cannot_be_used_is_reported_without_its_password(deploy, password):
    with dead_url() as url, pytest.raises(ConfigError, match=r"state\.url") as caught:
        deploy(state={"url": f"postgresql://ann:{password}@{url.removeprefix('http://')}/db"})
    assert not re.search("s3|cret|/et", caught.value.cause)


@pytest.mark.parametrize(
    "rest", ["ann:s3cret@[::1/db", "/db?password=s3%zzcret", "/db?password=s3&cret"]
)
def test_nor_is_a_malformed_url_quoted(deploy, rest):
    with pytest.raises(ConfigError, match="the URL is malformed") as caught:
        deploy(state={"url": f"postgresql://{rest}"})
    assert "cret" not in caught.value.cause
