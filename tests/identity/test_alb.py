"""An AWS load balancer's tokens, with a key host on loopback."""

import time
from uuid import UUID

import pytest

from tests.support.issuer import by_hand, pem, signer
from tests.support.servers import eventually, reply
from tests.support.settings import merged

INVALID = (401, "BAD_CREDENTIAL")
UNAVAILABLE = (503, "ISSUER_UNAVAILABLE")
ARN = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:loadbalancer/app/ours/0123"
KID, OTHER_KID = str(UUID(int=1)), str(UUID(int=2))


@pytest.fixture
def trusting(deploy, mock):
    mock.script(f"/{KID}", reply(pem("ec-1")))
    source = {
        "preset": "aws-alb",
        "issuer": "https://idp.example",
        "audience": "our-client",
        "signer": ARN,
        "pem_url": mock.url,
    }
    return lambda **changes: deploy(auth={"jwt": [source | changes], "default_tenant": "acme"})


def signed(user, key="ec-1", claims=None, **changes):
    header = {"alg": "ES256", "kid": KID, "signer": ARN, "iss": "https://idp.example"}
    header |= {"client": "our-client", "exp": int(time.time()) + 120}
    payload = {"sub": user} | (claims or {})
    return {"X-Amzn-Oidc-Data": by_hand(merged(header, changes), payload, signer(key), padded=True)}


def test_a_padded_token_is_its_subject_and_its_key_is_fetched_once(trusting, ask, mock):
    gateway, alices = trusting(), signed("alice")
    assert alices["X-Amzn-Oidc-Data"].endswith("=")
    assert ask(gateway, alices) == "delivered"
    assert ask(gateway, signed("bob")) == (403, "ASSET_NOT_ACCESSIBLE")
    assert ask(gateway, {"X-Amzn-Oidc-Identity": "alice"}) == (401, "NO_CREDENTIAL")
    assert [each.path for each in mock.seen] == [f"/{KID}"]


@pytest.mark.parametrize(
    "header",
    [
        {"signer": ARN.replace("111122223333", "999999999999")},
        {"signer": ARN + "4"},
        {"signer": [ARN]},
        {"signer": None},
        {"iss": "https://other.example"},
        {"iss": None},
        {"kid": f"../{KID}"},
        {"kid": f"{KID}?x"},
        {"kid": f"{KID}\n"},
        {"kid": None},
        {"exp": 1},
        {"exp": None},
        {"exp": "9999999999"},
    ],
    ids=lambda header: str(header)[:70],
)
def test_a_wrong_header_is_refused_before_any_key_is_fetched(trusting, ask, mock, header):
    right = {"signer": ARN, "iss": "https://idp.example", "exp": 9_999_999_999}
    assert ask(trusting(), signed("alice", claims=right, **header)) == INVALID
    assert mock.seen == []


@pytest.mark.parametrize(
    "change",
    [
        {"client": "another-client"},
        {"client": None, "claims": {"client": "our-client"}},
        {"claims": {"exp": 1}},
        {"key": "ec-2"},
        {"key": "rsa-1", "alg": "RS256"},
        {"kid": OTHER_KID},
    ],
    ids=str,
)
def test_the_client_and_the_signature_must_be_right(trusting, ask, change):
    gateway = trusting()
    assert ask(gateway, signed("alice")) == "delivered"
    assert ask(gateway, signed("alice", **change)) == INVALID


def test_a_remembered_token_ends_when_its_header_says(trusting, ask):
    gateway = trusting(leeway=0)
    token = signed("alice", exp=int(time.time()) + 2, claims={"exp": 9_999_999_999})
    assert ask(gateway, token) == "delivered"
    assert eventually(lambda: ask(gateway, token) == INVALID)


def test_two_keys_work_at_once(trusting, ask, mock):
    mock.script(f"/{OTHER_KID}", reply(pem("ec-2")))
    gateway = trusting(keys_cooldown=200)
    assert ask(gateway, signed("alice")) == "delivered"
    assert ask(gateway, signed("alice", "ec-2", kid=OTHER_KID)) == "delivered"


@pytest.mark.parametrize(("kids", "fetches"), [([2] * 60, 1), (range(2, 62), 7)])
def test_unknown_key_ids_cause_no_storm_of_fetches(trusting, ask, mock, background, kids, fetches):
    gateway = trusting(keys_cooldown=200)
    assert ask(gateway, signed("alice")) == "delivered"
    tokens = [signed("alice", kid=str(UUID(int=number))) for number in kids]
    responses = [background(gateway.post, token, "core/read", {}) for token in tokens]

    assert {each.result().status_code for each in responses} <= {401, 503}
    assert len(mock.seen) == 1 + fetches
    assert ask(gateway, signed("alice")) == "delivered"


@pytest.mark.parametrize(
    "outage",
    [reply(b"", 500), reply(b"<html>"), reply(pem("rsa-1")), reply(pem("ec-1")[:60])],
    ids=["error", "page", "another kind of key", "cut short"],
)
def test_an_outage_is_a_503_and_is_recovered_from(trusting, ask, mock, outage):
    gateway = trusting()
    mock.script(f"/{KID}", outage)
    assert ask(gateway, signed("alice")) == UNAVAILABLE
    mock.script(f"/{KID}", reply(pem("ec-1")))
    assert ask(gateway, signed("alice")) == "delivered"
