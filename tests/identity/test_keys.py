"""An issuer's keys: discovery, rotation and outages."""

import json
import time

import pytest

from tests.support.gateway import bearer
from tests.support.issuer import DISCOVERY, jwk
from tests.support.servers import dead_url, eventually, reply

INVALID = (401, "BAD_CREDENTIAL")
UNAVAILABLE = (503, "ISSUER_UNAVAILABLE")


@pytest.fixture
def trusting(deploy, issuer):
    return lambda **changes: deploy(auth={"jwt": [issuer.settings(**changes)]})


def test_keys_are_discovered_and_fetched_once(trusting, ask, issuer):
    gateway = trusting()
    for jti in "abc":
        assert ask(gateway, bearer(issuer.token("alice", jti=jti))) == "delivered"
    assert [each.path for each in issuer.tap.seen] == [issuer.discovery_path, issuer.keys_path]


def test_jwks_url_skips_discovery(trusting, ask, issuer):
    gateway = trusting(issuer="urn:idp", jwks_url=issuer.url + issuer.keys_path)
    assert ask(gateway, bearer(issuer.token("alice", iss="urn:idp"))) == "delivered"
    assert [each.path for each in issuer.tap.seen] == [issuer.keys_path]


def test_discovery_must_be_for_this_issuer(trusting, ask, issuer):
    document = {"issuer": "https://other.example", "jwks_uri": issuer.url + issuer.keys_path}
    issuer.tap.script(issuer.discovery_path, reply(document))
    assert ask(trusting(), bearer(issuer.token("alice"))) == UNAVAILABLE
    assert issuer.fetches == 0


def test_an_https_issuer_cannot_point_at_plain_http(trusting, ask, bystander, issuer, monkeypatch):
    asked = []

    async def download(url):
        asked.append(url)
        return json.dumps({"issuer": "https://idp.example", "jwks_uri": bystander.url}).encode()

    monkeypatch.setattr("memwarden.identity.keys.download", download)
    token = issuer.token("alice", iss="https://idp.example")
    assert ask(trusting(issuer="https://idp.example"), bearer(token)) == UNAVAILABLE
    assert asked == [f"https://idp.example{DISCOVERY}"]


def test_a_redirect_is_no_source_of_keys(trusting, ask, issuer, bystander):
    bystander.script("/keys", reply({"keys": [jwk("rsa-1")]}))
    issuer.tap.script(issuer.keys_path, reply(b"", 302, {"location": f"{bystander.url}/keys"}))
    assert ask(trusting(), bearer(issuer.token("alice"))) == UNAVAILABLE
    assert bystander.seen == []


def test_an_odd_entry_spoils_no_other(trusting, ask, issuer):
    odd = [
        "text",
        {},
        {"kty": "RSA", "n": 7, "e": []},
        {"kty": ["EC"]},
        {"kty": "oct", "k": "c2VjcmV0", "kid": "shared"},
        jwk("ec-1", x="AA"),
        jwk("rsa-2", use="enc"),
        jwk("weak-1"),
    ]
    issuer.publish(*odd, jwk("rsa-1", alg=None, use=None))
    gateway = trusting()

    assert ask(gateway, bearer(issuer.token("alice"))) == "delivered"
    assert ask(gateway, bearer(issuer.token("alice", algorithm="PS512"))) == "delivered"
    assert ask(gateway, bearer(issuer.token("alice", key="rsa-2"))) == INVALID
    with pytest.warns(UserWarning, match="1024"):
        weak = issuer.token("alice", key="weak-1")
    assert ask(gateway, bearer(weak)) == INVALID


@pytest.mark.parametrize("kid", ["rsa-2", "rsa-1"], ids=["new id", "same id"])
def test_a_rotated_key_works_and_the_old_one_stops(trusting, ask, issuer, kid):
    gateway, old = trusting(keys_cooldown=0.05), bearer(issuer.token("alice"))
    assert ask(gateway, old) == "delivered"
    issuer.publish(jwk("rsa-2") | {"kid": kid})
    time.sleep(0.06)

    assert (
        ask(gateway, bearer(issuer.token("alice", key="rsa-2", header={"kid": kid}))) == "delivered"
    )
    assert ask(gateway, old) == INVALID


@pytest.mark.parametrize("remaining", [["rsa-2"], []])
def test_a_withdrawn_key_ends_even_a_remembered_token(trusting, ask, issuer, remaining):
    gateway, token = trusting(keys_refresh=0.1, keys_cooldown=0.05), bearer(issuer.token("alice"))
    assert ask(gateway, token) == "delivered"
    issuer.publish(*map(jwk, remaining))
    assert eventually(lambda: ask(gateway, token) == INVALID)


def test_unknown_key_ids_cause_no_storm_of_fetches(trusting, issuer, background):
    gateway = trusting(keys_cooldown=200)
    tokens = [issuer.token("alice", key="ed-1", header={"kid": str(n)}) for n in range(200)]
    responses = [background(gateway.post, bearer(token), "core/read", {}) for token in tokens]
    assert {each.result().status_code for each in responses} == {401}
    assert issuer.fetches == 1


@pytest.mark.parametrize(
    "outage",
    [
        reply(b"", 500),
        reply(b"<html>"),
        reply({"error": "busy"}),
        reply(b" " * 2_000_000),
        reply(b"[" * 99_999),
    ],
    ids=["error", "page", "no set", "huge", "deep"],
)
def test_known_keys_survive_an_outage(trusting, ask, issuer, outage):
    gateway = trusting(keys_refresh=0.02, keys_cooldown=0.02)
    assert ask(gateway, bearer(issuer.token("alice"))) == "delivered"
    issuer.tap.script(issuer.keys_path, outage)

    def still_works_after_two_failures():
        assert ask(gateway, bearer(issuer.token("alice", jti=str(time.time())))) == "delivered"
        return issuer.fetches > 3

    eventually(still_works_after_two_failures)


def test_an_issuer_that_hangs_does_not_stop_known_keys(trusting, ask, issuer, gate, monkeypatch):
    monkeypatch.setattr("memwarden.identity.keys._PATIENCE", 0.01)
    gateway, token = trusting(keys_refresh=0.02, keys_cooldown=0.02), bearer(issuer.token("alice"))
    ask(gateway, token)
    issuer.tap.script(issuer.keys_path, gate)

    eventually(lambda: ask(gateway, token) and gate.arrived)
    assert ask(gateway, token) == "delivered"
    assert gate.abandoned == 0


def test_an_outage_is_survived_for_a_bounded_time_and_then_recovered_from(trusting, ask, issuer):
    gateway = trusting(keys_refresh=0.05, keys_cooldown=0.05, keys_max_age=0.5)
    token = bearer(issuer.token("alice"))
    assert eventually(lambda: ask(gateway, token) == "delivered")

    issuer.tap.script(issuer.keys_path, reply(b"", 500))
    assert eventually(lambda: ask(gateway, token) == UNAVAILABLE)
    issuer.publish(jwk("rsa-1"))
    assert eventually(lambda: ask(gateway, token) == "delivered")


def test_with_no_keys_at_all_it_is_a_503(trusting, ask, issuer, caplog):
    with dead_url() as url:
        assert ask(trusting(jwks_url=url), bearer(issuer.token("alice"))) == UNAVAILABLE
    assert issuer.url in caplog.text
