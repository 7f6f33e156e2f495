from tests.support.commands import memwarden
from tests.support.settings import merged, minimal, write_toml


def test_check_summarises_and_warns(tmp_path):
    jwt = {"issuer": "https://idp.example", "audience": "m", "tenant_claim": "tenant"}
    settings = merged(
        minimal(), {"auth": {"root_token": "short", "jwt": [jwt], "default_tenant": "acme"}}
    )

    result = memwarden("check", "--config", write_toml(tmp_path / "gateway.toml", settings))

    assert result.exit_code == 0
    assert "profile tencentdb, 116 open routes" in result.stdout
    assert "realm main: auth.proxy, https://idp.example (the same id" in result.stdout
    assert "auth.root_token has under 16 characters" in result.stderr
    assert "auth.default_tenant serves no SSO source" in result.stderr
    assert "tenants.acme has no admin_key" in result.stderr
    assert "upstreams.core.separate_sessions is off" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gateway.toml"]
