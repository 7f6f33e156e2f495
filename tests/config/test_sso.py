"""Presets and group mappings as settings. Nothing here starts a gateway or fetches a key."""

import re
from pathlib import Path

import pytest

from memwarden import ConfigError
from memwarden.config.load import load_settings
from memwarden.config.presets import PRESETS
from tests.support.settings import merged, minimal, write_toml

JWT = {"issuer": "https://idp.example", "audience": "memwarden", "tenant_claim": "tenant"}
ALB = JWT | {"preset": "aws-alb", "signer": "arn:aws:elasticloadbalancing:eu-west-1:1:x/app/a/1"}
STAFF = {"staff": {"tenant": "acme"}}
MANUAL = Path(__file__).parents[2] / "docs" / "identity.md"


@pytest.fixture
def load(tmp_path):
    def load(**auth):
        settings = merged(minimal(), {"auth": auth})
        return load_settings(write_toml(tmp_path / "gateway.toml", settings)).auth

    return load


def test_the_operators_keys_override_a_presets(load):
    headers = {"user": "Remote-Email", "tenant": "X-Org", "groups": False}
    proxy = load(proxy={"preset": "authelia", "headers": headers}).proxy
    assert (proxy.headers.user, proxy.headers.tenant) == ("remote-email", "x-org")
    assert proxy.headers.groups is None
    assert load(proxy={"preset": "authelia"}).proxy.headers.user == "remote-user"


def test_a_further_required_claim_keeps_the_presets(load):
    (source,) = load(jwt=[JWT | {"preset": "cognito", "required_claims": {"version": 2}}]).jwt
    assert source.required_claims == {"token_use": "access", "version": 2}


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        (
            {"preset": "pomerium", "issuer": "memory.example"},
            "https://memory.example/.well-known/pomerium/jwks.json",
        ),
        (
            {"preset": "pomerium", "issuer": "https://memory.example:8443/"},
            "https://memory.example:8443/.well-known/pomerium/jwks.json",
        ),
        ({"preset": "cloudflare-access"}, "https://idp.example/cdn-cgi/access/certs"),
        (ALB, "https://public-keys.auth.elb.eu-west-1.amazonaws.com"),
    ],
)
def test_a_preset_works_out_where_the_keys_are(load, settings, url):
    (source,) = load(jwt=[JWT | settings]).jwt
    assert (source.jwks_url or source.pem_url) == url


def test_a_source_names_a_tenant_by_a_claim_a_header_or_a_group(load):
    assert load().proxy.names_tenant
    assert not load(proxy={"preset": "authelia"}).proxy.names_tenant
    assert load(proxy={"preset": "authelia", "groups": STAFF}).proxy.names_tenant
    bare = merged(JWT, {"preset": "keycloak", "tenant_claim": None})
    named = [load(jwt=[each]).jwt[0].names_tenant for each in (JWT, bare, bare | {"roles": STAFF})]
    assert named == [True, False, True]


@pytest.mark.parametrize(
    ("changes", "key", "cause"),
    [
        ({"preset": "okta"}, "preset", "okta belongs in [[auth.jwt]]"),
        ({"preset": "oauth2_proxy"}, "preset", "choose from oauth2-proxy, "),
        ({"preset": 7}, "preset", "expected a string"),
        ({"preset": "authelia", "token": None}, "token", "is required"),
        ({"groups": STAFF}, "headers.groups", "is required with groups"),
        ({"groups": STAFF, "headers": {"user": "A", "groups": "B"}}, "separators.groups", "is req"),
        ({"preset": "authelia", "groups": {"a,b": STAFF["staff"]}}, "groups.'a,b'", "separator"),
        ({"preset": "authelia", "groups": {"a": {"roles": ["x"]}}}, "groups.'a'.tenant", "is req"),
        ({"preset": "authelia", "tenant_values": {"1": "acme"}}, "headers.tenant", "is required"),
        ({"tenant_values": {"1": "globex"}}, "tenant_values.'1'", "no tenant is named 'globex'"),
        ({"encodings": {"user": "latin-1"}}, "encodings.user", "percent"),
    ],
)
def test_a_mistake_in_a_front_end_is_named(load, changes, key, cause):
    with pytest.raises(ConfigError) as caught:
        load(proxy=changes)
    assert caught.value.key == f"auth.proxy.{key}"
    assert cause in caught.value.cause


@pytest.mark.parametrize(
    ("changes", "key", "cause"),
    [
        ({"preset": "authentik"}, "preset", "authentik belongs in [auth.proxy]"),
        ({"preset": "cloudflare-access", "audience": None}, "audience", "AUD tag"),
        ({"preset": "okta", "issuer": None}, "issuer", "custom authorization server"),
        ({"preset": "pomerium", "issuer": "a.example/path"}, "jwks_url", "is required"),
        ({"preset": "keycloak", "audience": "account"}, "audience", "audience mapper"),
        ({"preset": "keycloak", "audience": ["x", "account"]}, "audience", "audience mapper"),
        (ALB | {"signer": None}, "signer", "the load balancer's ARN"),
        (ALB | {"signer": "arn:aws-us-gov:elasticloadbalancing:x:1:y"}, "pem_url", "is required"),
        (ALB | {"pem_url": "http://keys.example"}, "pem_url", "https"),
        (ALB | {"jwks_url": "https://keys.example"}, "jwks_url", "is not used"),
        ({"pem_url": "https://keys.example"}, "signer", "is required with pem_url"),
        ({"service_claim": "cid"}, "person_claim", "is required with service_claim"),
        ({"groups": STAFF}, "groups_claim", "is required with groups"),
        ({"roles": STAFF}, "roles_claim", "is required with roles"),
        ({"preset": "auth0", "roles": {"a": {"tenant": "x"}}}, "roles.'a'.tenant", "no tenant is"),
        ({"preset": "dex", "groups": {"a": {}}}, "groups.'a'", "grants nothing"),
        ({"preset": "dex", "groups": {"a": {"roles": ["A b"]}}}, "groups.a.roles[0]", "lower"),
    ],
)
def test_a_mistake_in_an_issuer_is_named(load, changes, key, cause):
    with pytest.raises(ConfigError) as caught:
        load(jwt=[merged(JWT, changes)])
    assert caught.value.key == f"auth.jwt[0].{key}"
    assert cause in caught.value.cause


def test_the_manual_lists_every_preset():
    listed = re.findall(r'^\|[^|]+\| `preset = "(.+?)"`', MANUAL.read_text("utf-8"), re.MULTILINE)
    assert listed == [*PRESETS["proxy"], *PRESETS["jwt"]]
