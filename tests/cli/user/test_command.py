"""`memwarden user`, on the local state and against a running gateway."""

import json
import re

import pytest
from typer.testing import CliRunner

from memwarden.cli.main import app
from tests.support.gateway import bearer
from tests.support.servers import dead_url, reply
from tests.support.settings import PEPPER, ROOT_TOKEN

pytestmark = pytest.mark.slow


@pytest.fixture
def gateway(deploy, office):
    globex = office.as_tenant() | {"service_id": "globex"}
    return deploy(auth={"token_pepper": PEPPER}, tenants={"globex": globex})


def run(*arguments, env=None):
    return CliRunner().invoke(app, ["user", *map(str, arguments)], env=env, catch_exceptions=False)


@pytest.fixture(params=["local", "remote"])
def user(request, gateway, tmp_path):
    if request.param == "local":
        return lambda *arguments: run(*arguments, "--config", tmp_path / "gateway.toml")
    env = {"MEMWARDEN_ROOT_TOKEN": ROOT_TOKEN}
    return lambda *arguments: run(*arguments, "--url", gateway.url, "-c", "absent.toml", env=env)


def test_a_tokens_whole_life_takes_effect_on_the_running_gateway(gateway, office, user):
    def status(token):
        return gateway.post(bearer(token), "core/read", office.diary.ids).status_code

    added = json.loads(user("add", "alice", "--tenant", "acme", "--json").stdout)
    first = added["token"]
    assert (added["username"], first[:4], status(first)) == ("alice", "mwu_", 200)

    for command, expected in (("expire", 401), ("revive", 200), ("suspend", 403), ("resume", 200)):
        assert user(command, "alice").exit_code == 0
        assert status(first) == expected
    second = json.loads(user("rotate-token", "alice", "--json").stdout)["token"]
    assert (status(first), status(second)) == (401, 200)

    third = user("add-token", "alice", "--label", "ci", "--read-only").stdout.strip()
    assert gateway.whoami(bearer(third)).json()["token"]["read_only"]
    user("remove-token", "alice", "--label", "ci")
    assert (status(second), status(third)) == (200, 401)
    issued = [each["resource"] for each in gateway.audit() if "/tokens" in (each["route"] or "")]
    assert issued == [["username:alice", "label:ci"]] * 2


def test_the_list_shows_everything_but_the_tokens_themselves(user):
    user("add", "a%b?c", "--tenant", "acme", "--name", "[red]Ann", "--role", "admin", "--role", "x")
    user("add-token", "a%b?c", "--label", "ci", "--lifetime", "2d", "--agent", "agt-1")
    user("link", "a%b?c", "--subject", "123", "--kernel-user", "usr-1")
    user("join", "a%b?c", "--tenant", "globex")
    user("leave", "a%b?c", "--tenant", "globex")
    user("add", "bob", "--tenant", "acme", "--no-token")
    user("suspend", "bob")

    table, as_json = user("list").stdout, user("list", "--json").stdout

    for shown in (
        "[red]Ann",
        "acme (admin, x, as usr-1)",
        "globex (LEFT)",
        "123 in main",
        "bob (SUSPENDED)",
    ):
        assert shown in table
    assert re.search(r"ci \(until .* UTC, agent agt-1\)", table)
    assert [each["username"] for each in json.loads(as_json)["users"]] == ["a%b?c", "bob"]
    assert "mwu_" not in table + as_json


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["add", "alice"], "tenant must be one of: acme, globex"),
        (
            ["add", "a b", "--tenant", "acme"],
            "username may hold no space, slash, colon, semicolon, comma or quote",
        ),
        (["show", "."], "no username can be spelt that way"),
        (["expire", "nobody"], "no stored user has that name; add them first"),
    ],
)
def test_a_mistake_is_the_same_one_line_either_way(user, arguments, message):
    result = user(*arguments)
    assert (result.exit_code, result.stdout, result.stderr) == (1, "", f"error: {message}\n")


def test_a_url_that_is_no_gateway_or_a_wrong_root_token_is_named(gateway, mock):
    def error(url, token=ROOT_TOKEN):
        return run(
            "list", "--url", url, "-c", "absent.toml", env={"MEMWARDEN_ROOT_TOKEN": token}
        ).stderr

    mock.script("/admin/users", reply({"users": []}))
    with dead_url() as url:
        assert "did not answer" in error(url)
    assert "not as a gateway does" in error(mock.url)
    assert "the credential is not valid" in error(gateway.url, "wrong")
    assert "--url needs MEMWARDEN_ROOT_TOKEN" in error(gateway.url, None)


def test_after_a_lost_pepper_users_are_kept_and_get_new_tokens(gateway, deploy, tmp_path):
    config = tmp_path / "gateway.toml"
    run("add", "alice", "--tenant", "acme", "-c", config)
    config.write_text(config.read_text().replace(PEPPER, "a-new-pepper"))
    for command in (["check"], ["user", "add", "bob", "--tenant", "acme"]):
        result = CliRunner().invoke(app, [*command, "-c", str(config)])
        assert "auth.token_pepper: has changed" in result.stderr

    assert run("forget-tokens", "-c", config).stdout.startswith("dropped 1 token")
    assert gateway.audit()[-1]["route"] == "forget-tokens"
    token = run("rotate-token", "alice", "-c", config).stdout.strip()
    assert deploy(auth={"token_pepper": "a-new-pepper"}).whoami(bearer(token)).is_success
