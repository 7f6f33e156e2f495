"""Groups, tenant values and header encodings: which tenants and roles a credential ends with."""

import asyncio
import base64
import json

import pytest

from memwarden.config.load import load_settings
from memwarden.identity.proxy import ProxyRung
from memwarden.identity.tokens import jwt_rungs
from memwarden.wire.http import Request
from tests.support.gateway import bearer, signed_in
from tests.support.settings import PROXY_TOKEN, merged, minimal, write_toml

NO_TENANT = (403, "NO_TENANT")
AMBIGUOUS = (400, "BAD_IDENTITY")
GROUPS = {
    "Acme staff": {"tenant": "acme"},
    "acme-admins": {"tenant": "acme", "roles": ["admin"]},
    "globex": {"tenant": "globex"},
    "auditors": {"roles": ["auditor"]},
}
HEADERS = {"user": "X-User", "groups": "X-Groups"}


def base64_json(value):
    return base64.b64encode(json.dumps(value).encode()).decode()


@pytest.fixture
def auth(tmp_path):
    def auth(**changes):
        globex = minimal()["tenants"]["acme"] | {"service_id": "globex"}
        settings = merged(minimal(), {"auth": changes, "tenants": {"globex": globex}})
        return load_settings(write_toml(tmp_path / "rungs.toml", settings)).auth

    return auth


def tenants(rung, credential, headers=()):
    raw = {name.encode(): [value.encode()] for name, value in dict(headers).items()}
    return asyncio.run(rung.recognise(Request("POST", b"/", b"", raw, None), credential)).tenants


@pytest.fixture
def granted(auth, issuer):
    def granted(claims, **settings):
        (rung,) = jwt_rungs(auth(jwt=[issuer.settings(**settings)]).jwt)
        return tenants(rung, issuer.token("alice", **claims))

    return granted


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ("Acme staff", {"acme": ()}),
        (["other", "Acme staff", "globex"], {"acme": (), "globex": ()}),
        (["acme-admins", "globex"], {"acme": ("admin",), "globex": ()}),
        (
            ["auditors", "acme-admins", "globex"],
            {"acme": ("admin", "auditor"), "globex": ("auditor",)},
        ),
        (["auditors"], {}),
        (["acme", "acme staff", "globex "], {}),
        ("globex acme-admins", {}),
        ("globex,acme-admins", {}),
        ({"globex": True}, {}),
        ([["globex"]], {}),
        (None, {}),
    ],
    ids=str,
)
def test_groups_give_what_they_are_mapped_to(granted, groups, expected):
    claim = "https://example.com/groups"
    assert (
        granted({claim: groups}, tenant_claim=None, groups_claim=claim, groups=GROUPS) == expected
    )


@pytest.mark.parametrize(
    ("tenant", "groups", "expected"),
    [
        ("acme", ["acme-admins", "globex"], {"acme": ("admin",)}),
        (["acme", "globex"], ["globex"], {"globex": ()}),
        ("globex", ["acme-admins"], {}),
        ("acme", ["auditors"], {}),
        (None, ["acme-admins"], {}),
    ],
)
def test_a_named_tenant_and_a_granted_one_must_agree(granted, tenant, groups, expected):
    claims = {"tenant": tenant, "groups": groups}
    assert granted(claims, groups_claim="groups", groups=GROUPS) == expected


def test_a_group_is_not_the_role_of_the_same_name(granted):
    settings = {"groups_claim": "groups", "roles_claim": ["resource_access", "my.app", "roles"]}
    settings |= {"roles": {"boss": {"roles": ["admin"]}}, "groups": {"x": {"roles": ["auditor"]}}}
    held = {"resource_access": {"my.app": {"roles": ["boss", "x"]}}}
    assert granted(held, **settings) == {"acme": ("admin",)}
    assert granted({"groups": ["boss"]}, **settings) == {"acme": ()}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("org_1", {"acme": ()}),
        (["org_2", "org_3", "org_1"], {"acme": (), "globex": ()}),
        ("acme", {}),
        ([], {}),
        (["org_1", 2], {}),
    ],
)
def test_with_tenant_values_only_those_values_count(granted, value, expected):
    assert (
        granted({"tenant": value}, tenant_values={"org_1": "acme", "org_2": "globex"}) == expected
    )


def test_groups_that_are_not_mapped_leave_the_tenant_to_others(granted):
    assert granted({"groups": ["acme"]}, tenant_claim=None, groups_claim="groups") is None


def test_a_member_of_two_tenants_chooses_among_those_only(deploy, ask, office, issuer):
    gateway = deploy(
        auth={"jwt": [issuer.settings()]},
        tenants={"globex": office.as_tenant() | {"service_id": "globex"}},
    )
    choice = {"X-Memory-Tenant": "acme"}
    both, one = (issuer.token("alice", tenant=names) for names in (["globex", "acme"], ["globex"]))
    assert ask(gateway, bearer(both) | choice) == "delivered"
    assert ask(gateway, bearer(one) | choice) == (403, "WRONG_TENANT")


@pytest.mark.parametrize(
    ("encoding", "separator", "value", "expected"),
    [
        ("utf-8", ",", "Sales, EMEA,销售", ["globex"]),
        ("utf-8", ",", "x, 销售", []),
        ("utf-8", "|", "x,销售", []),
        ("utf-8", ",", "%E9%94%80%E5%94%AE", []),
        ("utf-8", ",", "", []),
        ("percent", ",", "x,%E9%94%80%E5%94%AE", ["globex"]),
        ("percent", ",", "x%2C%E9%94%80%E5%94%AE", []),
        ("base64-json", None, base64_json(["a,b", "销售"]), ["globex"]),
        ("base64-json", None, base64_json("销售").rstrip("="), ["globex"]),
        ("base64-json", None, "", []),
    ],
)
def test_a_groups_header_is_read_as_configured(auth, encoding, separator, value, expected):
    proxy = {"headers": HEADERS, "groups": {"销售": {"tenant": "globex"}}}
    proxy |= {"encodings": {"groups": encoding}, "separators": separator and {"groups": separator}}
    config = auth(proxy=proxy)
    sent = {"x-user": "alice", "x-groups": value}
    assert list(tenants(ProxyRung(config.proxy, config), PROXY_TOKEN, sent)) == expected


def test_a_tenant_header_may_list_several(auth):
    config = auth(
        proxy={"separators": {"tenant": ";"}, "tenant_values": {"1": "acme", "2": "globex"}}
    )
    sent = {"x-memory-actor-user": "alice", "x-memory-actor-tenant": "2;1;3"}
    assert tenants(ProxyRung(config.proxy, config), PROXY_TOKEN, sent).keys() == {"acme", "globex"}


def test_a_repeated_groups_header_is_refused(deploy, ask):
    proxy = {"headers": HEADERS, "separators": {"groups": ","}, "groups": {"a": {"tenant": "acme"}}}
    gateway = deploy(auth={"proxy": proxy, "default_tenant": "acme"})
    alice = [*bearer(PROXY_TOKEN).items(), ("X-User", "alice")]

    assert ask(gateway, [*alice, ("X-Groups", "a")]) == "delivered"
    assert ask(gateway, [*alice, ("X-Groups", "b")]) == NO_TENANT
    assert ask(gateway, [*alice, ("X-Groups", "a"), ("X-Groups", "b")]) == AMBIGUOUS


@pytest.mark.parametrize(
    ("encoding", "alice", "another", "broken"),
    [
        ("utf-8", "alice", "%61lice", []),
        ("percent", "%61lice", "%2561lice", ["alice%", "%ff", "alice%0a", "alice,bob"]),
        (
            "base64-json",
            base64_json("alice"),
            base64_json("Alice"),
            ["alice", "é", *map(base64_json, (["alice", "bob"], 7, "", [["alice"]]))],
        ),
    ],
)
def test_an_id_is_decoded_once_and_only_as_configured(
    deploy, ask, encoding, alice, another, broken
):
    gateway = deploy(auth={"proxy": {"encodings": {"user": encoding}}})
    assert ask(gateway, signed_in(alice)) == "delivered"
    assert ask(gateway, signed_in(another)) == (403, "ASSET_NOT_ACCESSIBLE")
    assert [ask(gateway, signed_in(each)) for each in broken] == [AMBIGUOUS] * len(broken)
