"""A wrong setting names the file, the key and the cause."""

from pathlib import Path

import pytest

from memwarden import ConfigError
from memwarden.gateway.deployment import load_deployment
from tests.support.settings import PROXY_TOKEN, merged, minimal, write_toml

JWT = {"issuer": "https://idp.example", "audience": "memwarden", "tenant_claim": "tenant"}


def setting(key, value):
    for name in reversed(key.split(".")):
        value = {name: value}
    return value


@pytest.fixture
def load(tmp_path):
    return lambda changes: load_deployment(
        write_toml(tmp_path / "gateway.toml", merged(minimal(), changes))
    )


@pytest.fixture
def mistake(load, tmp_path):
    def mistake(changes):
        with pytest.raises(ConfigError) as caught:
            load(changes)
        error = caught.value
        assert error.file == tmp_path / "gateway.toml"
        assert str(error) == f"{error.place}: {error.key}: {error.cause}"
        return error

    return mistake


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("cahce", {}, "did you mean cache?"),
        ("cache.TTL", 5, "did you mean ttl?"),
        ("cache.ttl", "5s", "expected a number, got a string"),
        ("cache.ttl", -1, ">= 0"),
        ("server.listen", "8700", "HOST:PORT"),
        ("server.listen", "localhost:99999", "HOST:PORT"),
        ("server.listen", 8700, "expected a string"),
        ("server.workers", 0, ">= 1"),
        ("state.url", "mysql://x", "sqlite"),
        ("state.url", "sqlite:///:memory:", "must be a file"),
        ("state.url", "sqlite:///no/such/state.db", "does not exist"),
        ("audit.path", "no/such/audit.jsonl", "does not exist"),
        ("audit.path", ".", "is a folder"),
        ("audit.path", "a\0b", "no control character"),
        ("audit.path", "logs\new.jsonl", "write / for a backslash"),
        pytest.param("audit.path", "x" * 300, "File name too long", id="long path"),
        pytest.param("upstreams.core.profile", "x" * 300 + ".toml", "too long", id="long profile"),
        ("state.url", "sqlite:///a\0b", "no control character"),
        ("server.listen", "a..b:80", "the host's name is malformed"),
        ("upstreams.core.url", "http://a..b", "the host's name is malformed"),
        ("upstreams.core.url", "http://a/\x1b", "must be printable"),
        ("auth.user_realm", "Staff", "expected lower-case letters, digits and hyphens"),
        ("auth.root_username", "", "must not be empty"),
        ("auth", None, "is required"),
        ("auth.default_tenant", "globex", "no tenant is named 'globex'"),
        ("auth.root_token", "", "is empty"),
        ("auth.root_token", "  ", "is empty"),
        ("auth.root_token", "two\nlines", "one line"),
        ("auth.proxy.token", "${PROXY_TOKEN}", 'write { env = "NAME" }'),
        ("auth.proxy.token", "$PROXY_TOKEN", "unfilled placeholder"),
        ("auth.proxy.token", "{{ proxy_token }}", "unfilled placeholder"),
        ("auth.proxy.token", "Bearer abc", "without the word Bearer"),
        ("auth.proxy.token", '"abc"', "without quotes"),
        ("auth.proxy.token", "PROXY_TOKEN=abc", "without NAME="),
        ("auth.proxy.token", {"env": "sk-mem-0123456789ab"}, "variable that it names is not set"),
        ("auth.proxy.token", {"file": "sk-mem-0123456789ab"}, "file that it names cannot"),
        ("auth.root_token", 12345, "a secret is a string"),
        ("auth.root_token", {"env": "A", "file": "b"}, "a secret is a string"),
        ("auth.root_token", {"env": "MEMWARDEN_UNSET"}, "MEMWARDEN_UNSET is not set"),
        ("auth.root_token", {"env": "MEMWARDEN_EMPTY"}, "MEMWARDEN_EMPTY is empty"),
        ("auth.token_pepper", {"file": "missing"}, "cannot be read"),
        ("auth.proxy.token", None, "is required"),
        ("auth.jwt", JWT, "got a table; start each with [[auth.jwt]]"),
        ("upstreams.core.url", "127.0.0.1:8420", "http://"),
        ("upstreams.core.url", "http://user:password@kernel", "no user"),
        ("upstreams.core.url", "http://kernel/?a=b", "no query"),
        ("upstreams.core.url", "http://kernel:99999", "malformed host or port"),
        ("upstreams.core.url", None, "is required"),
        ("upstreams.core.profile", "tencent", "langgraph, openai, tencentdb"),
        ("upstreams.core.profile", "mine.toml", "is not a file"),
        ("tenants.acme.upstream", "kernel", "known: core"),
        ("tenants.acme.lookup_key", None, "is required"),
        ("tenants.acme.service_id", None, "is required"),
        ("tenants.acme.service_id", "..", "may hold"),
        ("tenants.acme.service_id", "a/b", "may hold"),
        ("policy.borrow_survives_private", "yes", "true or false"),
    ],
)
def test_one_wrong_setting(mistake, monkeypatch, key, value, cause):
    monkeypatch.setenv("MEMWARDEN_EMPTY", "")
    error = mistake(setting(key, value))
    assert error.key == key
    assert cause in error.cause


@pytest.mark.parametrize(
    ("auth", "key", "cause"),
    [
        ({"root_token": None, "proxy": None}, "auth", "nobody could sign in"),
        ({"root_token": PROXY_TOKEN}, "auth.proxy.token", "must differ from auth.root_token"),
        ({"root_token": "a-key"}, "auth.root_token", "must differ from tenants.acme.lookup_key"),
        ({"origins": ["https://app.example/chat"]}, "auth.origins[0]", "has no path"),
        ({"proxy": {"peers": ["0.0.0.0/0"]}}, "auth.proxy.peers[0]", "every address"),
        ({"proxy": {"headers": {"subject": "X-Sub"}}}, "auth.proxy.headers", "go together"),
        ({"proxy": {"headers": {"tenant": "X-T"}}}, "auth.proxy.headers.user", "is required"),
        ({"jwt": [merged(JWT, {"audience": None})]}, "auth.jwt[0].audience", "is required"),
        ({"jwt": [JWT | {"jwks_url": "http://idp.example/k"}]}, "auth.jwt[0].jwks_url", "https"),
        ({"jwt": [JWT | {"issuer": "http://idp.example"}]}, "auth.jwt[0].issuer", "set jwks_url"),
        ({"jwt": [JWT | {"algorithms": ["HS256"]}]}, "auth.jwt[0].algorithms[0]", "from RS256"),
        ({"jwt": [JWT | {"keys_max_age": 10}]}, "auth.jwt[0].keys_max_age", "at least"),
        ({"jwt": [JWT, JWT | {"issuer": "https://b.example"}]}, "auth.jwt[0].realm", "is required"),
        ({"jwt": [JWT | {"realm": "a"}, JWT | {"realm": "b"}]}, "auth.jwt[1].issuer", "twice"),
    ],
)
def test_sources_of_identity_that_would_be_unsafe(mistake, auth, key, cause):
    error = mistake({"auth": auth})
    assert error.key == key
    assert cause in error.cause


def test_the_kernels_bearer_cannot_double_as_a_credential(mistake):
    error = mistake(setting("upstreams.core.token", PROXY_TOKEN))
    assert (error.key, error.cause) == ("auth.proxy.token", "must differ from upstreams.core.token")


@pytest.mark.parametrize(("one", "other"), [("a", "a"), ("a.b", "A_B"), ("x" * 50 + "1", "x" * 51)])
def test_two_tenants_cannot_land_in_one_database(load, mistake, one, other):
    def tenants(second_url):
        acme = minimal()["tenants"]["acme"] | {"service_id": one}
        return {
            "upstreams": {"second": {"profile": "tencentdb", "url": second_url}},
            "tenants": {"acme": acme, "globex": acme | {"upstream": "second", "service_id": other}},
        }

    assert mistake(tenants("http://127.0.0.1:8420/")).key == "tenants.globex.service_id"
    assert len(load(tenants("http://127.0.0.1:8421")).settings.tenants) == 2


@pytest.mark.parametrize(
    "saved", [b"s3cret", b"s3cret\n", b"s3cret\r\n", b"\xef\xbb\xbfs3cret\r\n"]
)
def test_a_secret_file_as_editors_save_it(load, tmp_path, saved):
    (tmp_path / "token").write_bytes(saved)
    settings = load(setting("auth.root_token", {"file": "token"})).settings
    assert settings.auth.root_token.value == "s3cret"
    assert "s3cret" not in repr(settings)


@pytest.mark.parametrize(
    "resave", [lambda b: b.replace(b"\n", b"\r\n"), lambda b: b"\xef\xbb\xbf" + b]
)
def test_the_example_file_as_windows_saves_it(tmp_path, monkeypatch, resave):
    for name in ("MEMWARDEN_ROOT_TOKEN", "MEMWARDEN_PEPPER", "ACME_LOOKUP_KEY", "ACME_ADMIN_KEY"):
        monkeypatch.setenv(name, name.lower())
    example = Path(__file__).parents[2] / "gateway.toml"
    (file := tmp_path / "gateway.toml").write_bytes(resave(example.read_bytes()))
    assert load_deployment(file).settings.tenants["acme"].lookup_key.value == "acme_lookup_key"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[auth]\nroot_token = "s3cret', "is not valid TOML"),
        ("[auth]\nroot_token = \u201cs3cret\u201d".encode(), "line 2.*QUOTATION MARK"),
        ('[auth]\nroot_token =\u00a0"s3cret"'.encode(), "line 2.*NO-BREAK SPACE"),
        (b'```toml\n[auth]\nroot_token = "s3cret"\n```', "line 1.*remove the ``` lines"),
        ('[auth]\nroot_token = "s3cret"'.encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_not_quoted(tmp_path, content, cause):
    (file := tmp_path / "gateway.toml").write_bytes(content)
    with pytest.raises(ConfigError, match=cause) as caught:
        load_deployment(file)
    assert "s3cret" not in str(caught.value)


def test_every_table_together(load, tmp_path):
    settings = load(
        {
            "server": {"listen": "[::1]:8701", "workers": 1},
            "state": {"url": "sqlite:///memwarden.db"},
            "audit": {"path": "audit.jsonl"},
            "cache": {"ttl": 5, "facts_ttl": 0.5},
            "auth": {"token_pepper": "p", "jwt": [JWT | {"jwks_url": "http://localhost:1/keys"}]},
        }
    ).settings
    assert (settings.server.listen.host, settings.server.listen.port) == ("::1", 8701)
    assert settings.audit.path == tmp_path / "audit.jsonl"
