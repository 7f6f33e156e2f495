"""The JWT rung."""

import hmac
import time

import pytest

from tests.support.gateway import bearer, signed_in
from tests.support.issuer import Issuer, by_hand, jwk, pem, signer
from tests.support.servers import eventually

INVALID = (401, "BAD_CREDENTIAL")
NOT_HERS = (403, "ASSET_NOT_ACCESSIBLE")

rs256 = signer("rsa-1")


@pytest.fixture
def gateway(deploy, issuer):
    return deploy(auth={"jwt": [issuer.settings()]})


@pytest.mark.parametrize("key", ["rsa-1", "ec-1", "ed-1"])
def test_a_token_is_its_subject(gateway, ask, issuer, key):
    issuer.publish(jwk("rsa-1"), jwk("ec-1"), jwk("ed-1"))
    assert ask(gateway, bearer(issuer.token("alice", key=key))) == "delivered"
    assert ask(gateway, signed_in("alice") | bearer(issuer.token("bob", key=key))) == NOT_HERS


def test_the_token_does_not_go_upstream(gateway, ask, issuer, kernel):
    token = issuer.token("alice")
    assert ask(gateway, bearer(token)) == "delivered"
    assert token not in str(kernel.seen)


@pytest.mark.parametrize(
    "claims",
    [
        {"exp": 1},
        {"exp": None},
        {"exp": [1]},
        {"exp": "soon"},
        {"exp": float("inf")},
        {"nbf": 9_999_999_999},
        {"aud": None},
        {"aud": "another-app"},
        {"aud": "memwarden-2"},
        {"aud": {"memwarden": 1}},
        {"iss": None},
        {"iss": ["x"]},
        {"sub": None},
        {"sub": ""},
        {"sub": ["alice"]},
        {"sub": "alice\n"},
    ],
    ids=lambda claims: str(claims)[:30],
)
def test_a_bad_claim_is_a_401(gateway, ask, issuer, claims):
    token = by_hand({"alg": "RS256", "kid": "rsa-1"}, issuer.claims("alice", **claims), rs256)
    assert ask(gateway, bearer(token)) == INVALID


@pytest.mark.parametrize("claims", [{"aud": ["other", "memwarden"]}, {"iat": 9_999_999_999}])
def test_a_usual_variation_is_accepted(gateway, ask, issuer, claims):
    assert ask(gateway, bearer(issuer.token("alice", **claims))) == "delivered"


def test_the_issuer_must_match_whole_and_an_unknown_one_is_never_called(
    gateway, ask, issuer, bystander
):
    for claimed in (issuer.url[:-1], issuer.url + "/", bystander.url):
        token = issuer.token("alice", iss=claimed, header={"jku": bystander.url})
        assert ask(gateway, bearer(token)) == INVALID
    assert bystander.seen == issuer.tap.seen == []


def test_only_the_issuers_key_and_its_algorithm_verify(gateway, ask, issuer):
    claims, kid = issuer.claims("alice"), {"kid": "rsa-1"}
    public = pem("rsa-1")
    forgeries = [
        by_hand({"alg": "none"} | kid, claims, lambda _: b""),
        by_hand({"alg": "HS256"} | kid, claims, lambda data: hmac.digest(public, data, "sha256")),
        by_hand({"alg": ["RS256"]} | kid, claims, rs256),
        by_hand({"alg": "RS256", "kid": ["rsa-1"]}, claims, rs256),
        by_hand({"alg": "RS256", "crit": ["x"], "x": 1} | kid, claims, rs256),
        by_hand(b"[" * 20_000, claims, rs256),
        by_hand({"alg": "RS256"} | kid, b"[" * 20_000, rs256),
        by_hand({"alg": "RS256"} | kid, b"[]", rs256),
        issuer.token("alice", algorithm="PS256"),
        issuer.token("alice", key="rsa-2", header=kid | {"jwk": jwk("rsa-2")}),
        issuer.token("alice", key="ec-1", header=kid),
        "a.b.c",
        "..",
    ]
    assert [ask(gateway, bearer(token)) for token in forgeries] == [INVALID] * len(forgeries)
    assert ask(gateway, bearer(by_hand({"alg": "RS256"}, claims, rs256))) == "delivered"


def test_algorithms_can_be_narrowed(deploy, ask, issuer):
    issuer.publish(jwk("rsa-1"), jwk("ec-1"))
    gateway = deploy(auth={"jwt": [issuer.settings(algorithms=["ES256"])]})
    assert ask(gateway, bearer(issuer.token("alice", key="ec-1"))) == "delivered"
    assert ask(gateway, bearer(issuer.token("alice"))) == INVALID


def test_a_padded_token_verifies_and_one_with_junk_does_not(gateway, ask, issuer):
    token = by_hand({"alg": "RS256", "kid": "rsa-1"}, issuer.claims("alice"), rs256, padded=True)
    assert "=" in token
    assert ask(gateway, bearer(token)) == "delivered"
    assert ask(gateway, bearer(token + "junk")) == INVALID


def test_a_remembered_token_vouches_for_no_other(gateway, ask, issuer):
    alices, bobs = issuer.token("alice"), issuer.token("bob")
    assert (ask(gateway, bearer(alices)), ask(gateway, bearer(bobs))) == ("delivered", NOT_HERS)
    spliced = f"{alices.rpartition('.')[0]}.{bobs.rpartition('.')[2]}"
    assert ask(gateway, bearer(spliced)) == INVALID


def test_a_remembered_token_skips_no_check_of_the_request(deploy, ask, issuer, office):
    sources = [
        issuer.settings(header="X-Assertion", realm="main"),
        issuer.settings(audience="the-api", realm="main"),
    ]
    globex = office.as_tenant() | {"service_id": "globex"}
    gateway, token = (
        deploy(auth={"jwt": sources}, tenants={"globex": globex}),
        issuer.token("alice"),
    )
    signed = {"X-Assertion": token}

    assert ask(gateway, signed) == "delivered"
    assert ask(gateway, signed | {"X-Memory-Tenant": "globex"}) == (403, "WRONG_TENANT")
    assert ask(gateway, signed | {"Origin": "https://evil.example"}) == (403, "CROSS_ORIGIN")
    assert ask(gateway, bearer(token)) == INVALID
    assert ask(gateway, bearer(issuer.token("alice", aud="the-api"))) == "delivered"


def test_a_token_in_constant_use_still_expires(deploy, ask, issuer):
    gateway = deploy(auth={"jwt": [issuer.settings(leeway=0)]})

    def accepted_in_time():
        token = bearer(issuer.token("alice", exp=(expiry := int(time.time()) + 2)))
        return ask(gateway, token) == "delivered" and (token, expiry)

    token, expiry = eventually(accepted_in_time)

    def refused():
        asked_at, outcome = time.time(), ask(gateway, token)
        assert outcome == INVALID or asked_at < expiry
        return outcome == INVALID

    eventually(refused)
    assert "expired" in gateway.audit()[-1]["detail"]


def test_the_same_subject_from_two_issuers_is_two_people(deploy, ask, issuer, mock):
    partner = Issuer(mock, "/partner")
    partner.publish(jwk("rsa-2"))
    gateway = deploy(
        auth={"jwt": [issuer.settings(realm="main"), partner.settings(realm="partner")]}
    )

    assert ask(gateway, bearer(issuer.token("alice"))) == "delivered"
    assert ask(gateway, bearer(partner.token("alice", key="rsa-2"))) == NOT_HERS
    assert ask(gateway, bearer(issuer.token("alice", key="rsa-2"))) == INVALID


def test_a_person_in_another_realm_owns_what_their_encoded_id_owns(deploy, office, issuer):
    gateway = deploy(auth={"jwt": [issuer.settings(realm="partner")]})
    kernel_id = "mw--partner--ann-40x-2eio"
    office.hire(kernel_id)
    memory = office.new_memory(kernel_id, office.found_team(kernel_id))

    assert (
        memory.marker
        in gateway.post(bearer(issuer.token("ann@x.io")), "core/read", memory.ids).text
    )
    assert gateway.post(kernel_id, "core/read", memory.ids).status_code == 403


@pytest.mark.parametrize(
    ("setting", "claims"),
    [
        ("https://example.com/tenant", {"https://example.com/tenant": "acme"}),
        (["org", "id"], {"org": {"id": "acme"}}),
    ],
)
def test_a_claim_is_one_literal_key_or_a_list_of_keys(deploy, ask, issuer, setting, claims):
    source = issuer.settings(tenant_claim=setting, user_claim="email")
    gateway = deploy(auth={"jwt": [source], "default_tenant": "acme"})

    assert ask(gateway, bearer(issuer.token("x", email="alice", **claims))) == "delivered"
    assert ask(gateway, bearer(issuer.token("x", email="alice"))) == (403, "NO_TENANT")
    assert ask(gateway, bearer(issuer.token("alice", **claims))) == INVALID


def test_an_issuer_with_no_tenant_claim_gets_the_default_tenant(deploy, ask, issuer):
    gateway = deploy(auth={"jwt": [issuer.settings(tenant_claim=None)], "default_tenant": "acme"})
    assert ask(gateway, bearer(issuer.token("alice", tenant="globex"))) == "delivered"


def test_a_front_ends_signed_header(deploy, ask, issuer):
    gateway = deploy(auth={"jwt": [issuer.settings(header="X-Assertion")]})
    signed = {"X-Assertion": issuer.token("alice")}

    assert ask(gateway, signed | bearer("the client's own")) == "delivered"
    assert ask(gateway, signed | {"Origin": "https://evil.example"}) == (403, "CROSS_ORIGIN")
    assert ask(gateway, bearer(issuer.token("alice"))) == INVALID


@pytest.mark.parametrize("verified", [False, "true", 1, None])
def test_a_required_claim_must_have_that_very_value(deploy, ask, issuer, verified):
    gateway = deploy(auth={"jwt": [issuer.settings(required_claims={"email_verified": True})]})
    assert ask(gateway, bearer(issuer.token("alice", email_verified=True))) == "delivered"
    assert ask(gateway, bearer(issuer.token("alice", email_verified=verified))) == INVALID
    assert "email_verified" in gateway.audit()[-1]["detail"]


def test_an_empty_subject_is_nobody_even_beside_other_names(gateway, ask, issuer):
    token = issuer.token("", common_name="alice", email="alice", client_id="alice")
    assert ask(gateway, bearer(token)) == INVALID
