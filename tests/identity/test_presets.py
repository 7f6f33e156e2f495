"""Each preset against its product's documented format. Keys always come from loopback."""

import pytest

from memwarden.config.presets import PRESETS
from tests.support.gateway import bearer
from tests.support.issuer import jwk
from tests.support.settings import PROXY_TOKEN

INVALID = (401, "BAD_CREDENTIAL")
NOT_HERS = (403, "ASSET_NOT_ACCESSIBLE")
NO_TENANT = (403, "NO_TENANT")
STAFF = {"staff": {"tenant": "acme"}}

FRONT_ENDS = {
    "oauth2-proxy": ("X-Forwarded-User", "X-Forwarded-Groups", "role:x,staff"),
    "oauth2-proxy-auth-request": ("X-Auth-Request-User", "X-Auth-Request-Groups", "staff,x"),
    "authelia": ("Remote-User", "Remote-Groups", "x,staff"),
    "authentik": ("X-authentik-uid", "X-authentik-groups", "Sales, EMEA|staff"),
}
# The header (None for the bearer), the key, the issuer, and the claims of a person.
ISSUERS = {
    "pomerium": ("X-Pomerium-Jwt-Assertion", "ec-1", "memory.example", {}),
    "cloudflare-access": (
        "Cf-Access-Jwt-Assertion",
        "rsa-1",
        "https://team.example",
        {"aud": ["memwarden"], "type": "app"},
    ),
    "google-iap": ("X-Goog-IAP-JWT-Assertion", "ec-1", "https://cloud.google.com/iap", {}),
    "keycloak": (None, "rsa-1", "https://idp.example/realms/x", {"aud": ["account", "memwarden"]}),
    "entra-id": (None, "rsa-1", "https://idp.example/t1/v2.0", {"tid": "t1", "scp": "read"}),
    "auth0": (None, "rsa-1", "https://idp.example/", {"aud": ["memwarden", "userinfo"]}),
    "cognito": (
        None,
        "rsa-1",
        "https://idp.example/pool",
        {"aud": None, "client_id": "memwarden", "token_use": "access", "username": "a"},
    ),
    "okta": (None, "rsa-1", "https://idp.example/oauth2/default", {"cid": "app", "scp": ["x"]}),
    "dex": (None, "rsa-1", "https://idp.example/dex", {}),
}


@pytest.fixture
def behind(deploy, issuer):
    """Starts a gateway with a preset. Gives it, and a maker of that product's credentials."""
    issuer.publish(jwk("rsa-1"), jwk("ec-1"))

    def behind(preset, **settings):
        header, key, name, usual = ISSUERS[preset]
        source = {"preset": preset, "audience": "memwarden"}
        source |= {"jwks_url": issuer.url + issuer.keys_path} | settings
        if preset != "google-iap":
            source["issuer"] = name

        def credential(user, **claims):
            id_claim = {"entra-id": "oid", "okta": "uid"}.get(preset)
            ids = {"sub": "not the id", id_claim: user} if id_claim else {}
            token = issuer.token(user, key=key, iss=name, **usual | ids | claims)
            return {header: token} if header else bearer(token)

        return deploy(auth={"jwt": [source], "default_tenant": "acme"}), credential

    return behind


def memory_of(office, user):
    office.hire(user)
    return office.new_memory(user, office.found_team(user))


def reads(gateway, credential, memory):
    return memory.marker in gateway.post(credential, "core/read", memory.ids).text


def test_every_preset_has_a_test():
    assert PRESETS["proxy"].keys() == FRONT_ENDS.keys()
    assert PRESETS["jwt"].keys() == ISSUERS.keys() | {"aws-alb"}


@pytest.mark.parametrize("preset", FRONT_ENDS)
def test_only_the_configured_front_ends_headers_are_read(deploy, ask, kernel, preset):
    gateway = deploy(auth={"proxy": {"preset": preset, "groups": STAFF}})
    user, groups, member = FRONT_ENDS[preset]
    forged = bearer(PROXY_TOKEN) | {"X-Memory-Actor-User": "alice", "X-Memory-Actor-Tenant": "acme"}
    for other_user, other_groups, _ in FRONT_ENDS.values():
        forged |= {other_user.replace("-", "_"): "alice", other_groups.replace("-", "_"): "staff"}
        if other_user != user:
            forged |= {other_user: "alice", other_groups: "staff"}

    assert ask(gateway, forged | {user: "alice", groups: member}) == "delivered"
    assert "staff" not in str([each.headers for each in kernel.seen])
    assert ask(gateway, forged | {user: "bob", groups: member}) == NOT_HERS
    assert ask(gateway, forged | {user: "alice"}) == NO_TENANT
    assert ask(gateway, forged | {groups: member}) == (401, "NO_CREDENTIAL")
    assert ask(gateway, {user: "alice", groups: member}) == (401, "NO_CREDENTIAL")


@pytest.mark.parametrize("preset", sorted(ISSUERS.keys() - {"entra-id"}))
def test_a_persons_token_reaches_their_own_memory(behind, ask, preset):
    gateway, credential = behind(preset)
    assert ask(gateway, credential("alice")) == "delivered"
    assert ask(gateway, credential("bob")) == NOT_HERS
    assert ask(gateway, credential("alice", aud="other", client_id="other")) == INVALID


@pytest.mark.parametrize(
    ("preset", "table", "claims"),
    [
        ("pomerium", "groups", {"groups": ["staff"]}),
        ("keycloak", "groups", {"groups": ["staff"]}),
        ("keycloak", "roles", {"realm_access": {"roles": ["offline_access", "staff"]}}),
        ("auth0", "roles", {"permissions": ["staff"]}),
        ("cognito", "groups", {"cognito:groups": ["staff"]}),
        ("okta", "groups", {"groups": ["Everyone", "staff"]}),
        ("dex", "groups", {"groups": ["staff"]}),
    ],
)
def test_a_preset_knows_where_the_groups_are(behind, ask, preset, table, claims):
    gateway, credential = behind(preset, **{table: STAFF})
    assert ask(gateway, credential("alice", **claims)) == "delivered"
    assert ask(gateway, credential("alice")) == NO_TENANT


@pytest.mark.parametrize(
    "claims",
    [
        {"client_id": "another-app"},
        {"client_id": None, "aud": "memwarden"},
        {"token_use": "id"},
        {"token_use": None},
    ],
    ids=str,
)
def test_cognito_takes_only_this_clients_access_tokens(behind, ask, claims):
    gateway, credential = behind("cognito")
    assert ask(gateway, credential("alice")) == "delivered"
    assert ask(gateway, credential("alice", **claims)) == INVALID


@pytest.mark.parametrize(
    ("preset", "no_person", "claim"),
    [
        ("cloudflare-access", {"sub": ""}, "common_name"),
        ("okta", {"uid": None}, "cid"),
        ("cognito", {"username": None}, "client_id"),
    ],
)
def test_a_machine_is_neither_a_person_nor_another_machine(
    behind, ask, office, preset, no_person, claim
):
    gateway, credential = behind(preset, audience=["memwarden", "alice", "backup"])
    own = memory_of(office, "mw--service-3amain--alice")
    machine = credential("alice", **no_person, **{claim: "alice"})

    assert reads(gateway, machine, own)
    assert ask(gateway, machine) == NOT_HERS
    assert not reads(gateway, credential("alice", **no_person, **{claim: "backup"}), own)
    assert not reads(gateway, credential("alice", **{claim: "alice"}), own)
    assert ask(gateway, credential("alice", **no_person, **{claim: None})) == INVALID


def test_machines_can_be_kept_out(behind, ask):
    gateway, credential = behind("okta", service_claim=False, user_claim="sub")
    assert ask(gateway, credential("x", sub="alice")) == "delivered"
    assert ask(gateway, credential(None, sub="alice")) == INVALID


def test_a_person_who_lacks_the_user_claim_does_not_become_their_application(behind, ask):
    gateway, credential = behind("okta", user_claim="email")
    assert ask(gateway, credential("00u1", email="alice")) == "delivered"
    assert ask(gateway, credential("00u1")) == INVALID


def test_no_tenant_comes_from_an_address(behind, ask):
    gateway, credential = behind(
        "google-iap", tenant_claim="hd", tenant_values={"corp.test": "acme"}
    )
    assert ask(gateway, credential("alice", hd="corp.test")) == "delivered"
    for address in ("a@corp.test", "a@other.test@corp.test"):
        assert ask(gateway, credential("alice", email=address)) == NO_TENANT
        assert ask(gateway, credential("alice", email=address, hd="other.test")) == NO_TENANT
        assert ask(gateway, credential("alice", hd=address)) == NO_TENANT


class TestEntra:
    def test_a_person_is_their_directory_and_object(self, behind, ask, office):
        (gateway, credential), own = behind("entra-id"), memory_of(office, "t1:o:1")
        assert reads(gateway, credential("o:1"), own)
        assert not reads(gateway, credential("o:1", tid="t2"), own)
        assert not reads(gateway, credential("o:2"), own)
        assert ask(gateway, credential("1", tid="t1:o")) == INVALID
        assert ask(gateway, credential("alice", tid=None)) == INVALID

    def test_an_application_is_a_machine_and_an_id_token_is_nobody(self, behind, ask, office):
        gateway, credential = behind("entra-id")
        own = memory_of(office, "mw--service-3amain--t1-3aapp")
        assert reads(gateway, credential("o1", scp=None, azp="app"), own)
        assert not reads(gateway, credential("app", azp="app"), own)
        assert ask(gateway, credential("o1", scp=None)) == INVALID

    @pytest.mark.parametrize("sign", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
    def test_too_many_groups_grant_nothing(self, behind, ask, office, bystander, caplog, sign):
        gateway, credential = behind("entra-id", groups=STAFF, roles={"Use": {"tenant": "acme"}})
        own = memory_of(office, "t1:overfull")
        overage = sign | {"_claim_sources": {"src1": {"endpoint": bystander.url}}}

        assert reads(gateway, credential("overfull", groups=["staff"]), own)
        assert ask(gateway, credential("overfull", groups=["staff"], **overage)) == NO_TENANT
        assert "too many" in gateway.audit()[-1]["detail"]
        assert "too many" in caplog.text
        assert reads(gateway, credential("overfull", roles=["Use"], **overage), own)
        assert bystander.seen == []
