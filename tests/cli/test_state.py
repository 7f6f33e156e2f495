import json
import stat
from contextlib import closing

import pytest

from memwarden.config.load import load_settings
from memwarden.state.database import Database
from memwarden.state.own_keys import own_key
from tests.support.commands import memwarden
from tests.support.settings import PEPPER, merged, write_toml


@pytest.fixture
def state(tmp_path):
    return lambda *arguments, config="gateway.toml": memwarden(
        "state", *arguments, "-c", tmp_path / config
    )


def test_a_running_gateway_is_backed_up_and_restored(with_users, state, tmp_path):
    gateway, file = with_users(), tmp_path / "monday.db"
    alice = gateway.add_user("alice")
    gateway.root("tenants/acme/channels/c", "PUT", members=["alice"])
    assert json.loads(state("backup", file, "--json").stdout)["rows"]["users"] == 1
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    bob, before = gateway.add_user("bob"), file.read_bytes()
    gateway.root("users/alice/suspend")
    assert (gateway.whoami(alice).status_code, gateway.whoami(bob).status_code) == (403, 200)

    assert "add --replace" in state("restore", file).stderr
    assert "exists" in state("backup", file).stderr
    assert state("restore", file, "--replace").exit_code == 0
    assert (gateway.whoami(alice).status_code, gateway.whoami(bob).status_code) == (200, 401)
    assert gateway.root("tenants/acme/channels/c", "GET")["members"][0]["user"] == "alice"
    assert file.read_bytes() == before


def test_a_backup_moves_the_state_to_another_database(deploy, settings, state, state_url, tmp_path):
    alice = deploy(auth={"token_pepper": PEPPER}).add_user("alice")
    state("backup", tmp_path / "b.db")
    moved = {"auth": {"token_pepper": PEPPER}, "state": {"url": state_url}}
    write_toml(tmp_path / "new.toml", merged(settings, moved))
    assert state("restore", tmp_path / "b.db", config="new.toml").exit_code == 0
    assert deploy(**moved).whoami(alice).json()["user"] == "alice"


def test_what_could_not_be_restored_changes_nothing(deploy, settings, state, tmp_path):
    gateway = deploy(auth={"token_pepper": PEPPER})
    alice = gateway.add_user("alice")
    state("backup", tmp_path / "good.db")
    (tmp_path / "empty.db").touch()
    (tmp_path / "cut.db").write_bytes((tmp_path / "good.db").read_bytes()[:9000])
    write_toml(tmp_path / "other.toml", merged(settings, {"auth": {"token_pepper": "another"}}))
    for name, config, cause in [
        ("absent.db", "gateway.toml", "No such file"),
        ("empty.db", "gateway.toml", "is not a backup"),
        ("cut.db", "gateway.toml", "cannot be restored"),
        ("gateway.toml", "gateway.toml", "cannot be restored"),
        ("good.db", "other.toml", "another auth.token_pepper"),
    ]:
        assert cause in state("restore", tmp_path / name, "--replace", config=config).stderr
    assert gateway.whoami(alice).is_success


def test_a_restore_keeps_the_keys_that_running_workers_hold(deploy, settings, state, tmp_path):
    deploy(auth={"token_pepper": PEPPER})
    state("backup", tmp_path / "before.db")
    with closing(Database(load_settings(tmp_path / "gateway.toml").state.url)) as database:
        with database.writing() as (db, _):
            in_use = own_key(db, "mcp sessions")
        assert state("restore", tmp_path / "before.db", "--replace").exit_code == 0
        with database.writing() as (db, _):
            assert own_key(db, "mcp sessions") == in_use


def test_a_restore_that_would_leak_or_lose_is_refused(deploy, settings, state, tmp_path):
    gateway = deploy(auth={"token_pepper": PEPPER})
    state("backup", tmp_path / "b.db")
    alice, live = gateway.add_user("alice"), load_settings(tmp_path / "gateway.toml").state.url.file
    assert "lacks the changes" in state("restore", live, "--replace").stderr
    shared = {"auth": {"token_pepper": PEPPER}, "policy": {"unowned": "shared"}}
    write_toml(tmp_path / "shared.toml", merged(settings, shared))
    refused = state("restore", tmp_path / "b.db", "--replace", config="shared.toml")
    assert "everyone could read" in refused.stderr
    assert gateway.whoami(alice).is_success
