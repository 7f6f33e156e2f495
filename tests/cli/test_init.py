"""`memwarden init`, against the sample kernel."""

import re
import secrets
import stat
from pathlib import Path

import pytest
from typer.testing import CliRunner

from memwarden import create_app
from memwarden.cli.init import answers
from memwarden.cli.main import app
from memwarden.config.load import load_settings
from memwarden.config.presets import PRESETS
from tests.support.gateway import Gateway, bearer
from tests.support.office import KERNEL_KEY
from tests.support.postgres import postgres
from tests.support.servers import dead_url, reply

pytestmark = pytest.mark.slow

INIT_ADMIN = "/v3/internal/meta/user/init-admin"
CREATE_USER = "/v3/meta/user/create"
SSO_VALUES = {
    "issuer": "https://idp.example",
    "audience": "12345",
    "signer": "arn:aws:elasticloadbalancing:eu-west-1:1:loadbalancer/app/a/b",
}


def run(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


@pytest.fixture
def config(tmp_path):
    return tmp_path / "gateway.toml"


@pytest.fixture
def init(config, kernel):
    """Runs it for one new service id. Of two equal flags the later counts."""
    service = f"new-{secrets.token_hex(6)}"
    unset = dict.fromkeys(("KERNEL_ADMIN_KEY", "KERNEL_LOOKUP_KEY", "MEMWARDEN_STATE_URL"))

    def init(*flags, typed=None, **variables):
        usual = ("--config", config, "--kernel-url", kernel.url, "--service-id", service)
        env = unset | {"KERNEL_API_KEY": KERNEL_KEY} | variables
        return run("init", *usual, *flags, input=typed, env=env)

    return init


def error_of(result):
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    return line


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_service_id_gets_settings_that_work(init, config, kernel, host, http):
    result = init()

    folder = config.with_name("gateway.secrets")
    assert (result.exit_code, result.stderr) == (0, "")
    assert set(config.parent.iterdir()) == {config, folder}
    assert (mode(folder), {mode(file) for file in folder.iterdir()}) == (0o700, {0o600})
    values = {file.read_text().strip() for file in folder.glob("[a-z]*")}
    assert len(values) == 5
    assert not [value for value in values if value in result.output + config.read_text()]
    assert f"memwarden serve --config {config}" in result.stdout
    assert load_settings(config).upstreams["core"].separate_sessions
    assert [tenant.create_users for tenant in load_settings(config).tenants.values()] == [True]

    token = run("user", "add", "alice", "--config", config).stdout.strip()
    host.replace(create_app(config))
    try:
        gateway = Gateway(http, host.url, None)
        response = gateway.post(bearer(token), "core/read", {"team_id": "t", "agent_id": "a"})
    finally:
        host.replace(None)
    # The kernel took the lookup key, and said that there is no such agent.
    assert response.json()["message"].startswith("BLOCK_NOT_FOUND")


@pytest.mark.parametrize("sign_in", answers.SIGN_INS)
def test_every_way_of_signing_in_passes_check(init, config, sign_in):
    needs = PRESETS["jwt"].get(sign_in, {}).get("needs", {})
    assert init("--sign-in", sign_in, *(f"--{k}={SSO_VALUES[k]}" for k in needs)).exit_code == 0

    result = run("check", "--config", config)
    assert (result.exit_code, result.stderr) == (0, "")
    auth = load_settings(config).auth
    presets = [source.preset for source in (auth.proxy, *auth.jwt) if source]
    assert presets == ([] if sign_in in ("tokens", "anonymous") else [sign_in])
    assert auth.allow_anonymous == (sign_in == "anonymous") == (auth.token_pepper is None)


@pytest.mark.parametrize("tenant", ["007", "true", 'a"]\\ # é😀', "a.b"])
def test_values_stay_text(init, config, tenant):
    assert init("--tenant", tenant, "--sign-in", "authelia").exit_code == 0
    settings = load_settings(config)
    assert (list(settings.tenants), settings.auth.default_tenant) == ([tenant], tenant)


@pytest.mark.parametrize("name", ["gateway.toml", "gateway.secrets"])
def test_nothing_is_overwritten(init, kernel, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert "never overwrites" in error_of(init())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert kernel.seen == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--listen 8700", "--listen: expected HOST:PORT"),
        ("--service-id ../x", "--service-id: may hold"),
        ("--state-url sqlite:///absent/x.db", "--state-url: the folder"),
        ("--sign-in ldap", "--sign-in: choose from"),
        ("--sign-in dex --audience a", "--issuer is required"),
        ("--issuer https://idp.example", "--issuer means nothing"),
        ("--sign-in keycloak --issuer https://idp.example --audience account", "--audience: "),
        ("--sign-in anonymous --listen 0.0.0.0:1", "--sign-in anonymous: needs"),
    ],
)
def test_a_mistake_names_its_flag_before_anything_changes(init, kernel, tmp_path, flags, cause):
    assert cause in error_of(init(*flags.split()))
    assert (kernel.seen, list(tmp_path.iterdir())) == ([], [])


def test_a_kernel_that_cannot_be_used_is_one_line(init, mock, tmp_path):
    with dead_url() as url:
        assert "no kernel answers at" in error_of(init("--kernel-url", url))
    assert "not as TencentDB's kernel does" in error_of(init("--kernel-url", mock.url))
    assert "set KERNEL_API_KEY" in error_of(init(KERNEL_API_KEY="wrong"))
    assert list(tmp_path.iterdir()) == []


def test_a_service_id_in_use_needs_the_right_key(init, office, tmp_path):
    for variables, cause in [
        ({}, "already has users; set KERNEL_ADMIN_KEY"),
        ({"KERNEL_ADMIN_KEY": "wrong"}, "the admin key is nobody's"),
        ({"KERNEL_ADMIN_KEY": office.keys["bob"]}, "must not be an ordinary user's"),
        ({"KERNEL_LOOKUP_KEY": office.keys["admin"]}, "must not be the system admin's"),
    ]:
        assert cause in error_of(init("--service-id", office.service, **variables))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("kind", ["admin", "lookup"])
def test_a_service_id_in_use_keeps_its_sessions(init, office, config, kernel, kind):
    result = init(
        "--service-id", office.service, **{f"KERNEL_{kind.upper()}_KEY": office.keys[kind]}
    )

    settings = load_settings(config)
    assert getattr(settings.tenants["default"], f"{kind}_key").value == office.keys[kind]
    assert not settings.upstreams["core"].separate_sessions
    assert "separate_sessions is off" in result.stderr
    assert len(kernel.sent(CREATE_USER)) == (kind == "admin")


@pytest.mark.parametrize("route", [INIT_ADMIN, CREATE_USER])
def test_a_new_admin_key_outlasts_a_lost_reply(init, kernel, tmp_path, route):
    async def lose_the_reply(exchange):
        await exchange.real()
        return reply(b"Bad Gateway", 502)

    kernel.script(route, lose_the_reply)
    error = error_of(init())
    kernel.reset()

    spare = Path(re.search(r"KERNEL_ADMIN_KEY=\$\(cat (.+)\)", error)[1])
    assert (list(tmp_path.iterdir()), mode(spare)) == ([spare], 0o600)
    assert init(KERNEL_ADMIN_KEY=spare.read_text()).exit_code == 0


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_key(init, kernel, config):
    async def race(exchange):
        config.write_text("mine")
        return await exchange.real()

    kernel.script(CREATE_USER, race)
    assert "KERNEL_ADMIN_KEY=" in error_of(init())
    assert config.read_text() == "mine"
    assert not config.with_name("gateway.secrets").exists()


def test_a_terminal_is_asked_and_asked_again(init, office, config, monkeypatch):
    monkeypatch.setattr(answers, "on_terminal", lambda: True)
    typed = [KERNEL_KEY, "acme", "nonsense", "127.0.0.1:9", "", "authelia", office.keys["admin"]]

    result = init(
        "--service-id", office.service, typed="\n".join(typed) + "\n", KERNEL_API_KEY=None
    )

    settings = load_settings(config)
    assert (settings.server.listen.port, settings.auth.proxy.preset) == (9, "authelia")
    assert settings.tenants["acme"].admin_key.value == office.keys["admin"]
    assert "expected HOST:PORT" in result.stderr
    assert KERNEL_KEY not in result.output
    assert office.keys["admin"] not in result.output


@pytest.mark.programs
def test_a_postgresql_url_is_a_secret(init, config):
    with postgres() as server:
        url = server.new_database()
        assert init(MEMWARDEN_STATE_URL=url).exit_code == 0
    assert url not in config.read_text()
    assert load_settings(config).state.url.secret.value == url
