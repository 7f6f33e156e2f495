"""A request that carries a client's own credential as well as a front end's."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.gateway import bearer, refusal, signed_in
from tests.support.settings import PEPPER, PROXY_TOKEN

KEY, SERVICE = "X-Tdai-User-Key", "X-Tdai-Service-Id"


@pytest.fixture(params=["secret header", "proxy bearer", "signed header", "JWT bearer"])
def front(request, deploy, issuer):
    """A gateway, and the headers of someone whom the front end signed in, and who sends a token."""
    auth = {"token_pepper": PEPPER}
    if request.param == "secret header":
        auth["proxy"] = {"token_header": "X-Secret"}
    elif request.param == "signed header":
        auth["jwt"] = [issuer.settings(header="X-Assertion")]
    elif request.param == "JWT bearer":
        auth["jwt"] = [issuer.settings()]

    def headers(user, token):
        match request.param:
            case "secret header":
                return signed_in(user) | {"X-Secret": PROXY_TOKEN} | bearer(token)
            case "proxy bearer":
                return signed_in(user) | {KEY: token}
            case "signed header":
                return {"X-Assertion": issuer.token(user)} | bearer(token)
        return bearer(issuer.token(user)) | {KEY: token}

    gateway = deploy(auth=auth)
    for name in ("alice", "bob"):
        gateway.add_user(name)
    return gateway, headers


def token_of(gateway, user, label="further", **limits):
    return gateway.root(f"users/{user}/tokens", label=label, **limits)["token"]


@pytest.mark.slow
def test_those_who_share_one_sign_in_do_not_become_one_person(front, ask):
    gateway, headers = front
    hers, his = token_of(gateway, "alice"), token_of(gateway, "bob")
    assert ask(gateway, headers("alice", hers)) == "delivered"
    assert ask(gateway, headers("alice", his)) == (400, "BAD_IDENTITY")
    assert ask(gateway, headers("00u1", hers)) == (400, "BAD_IDENTITY")
    gateway.root("users/alice/link", subject="00u1")
    assert ask(gateway, headers("00u1", hers)) == "delivered"


@pytest.mark.slow
def test_a_token_keeps_its_limits_behind_a_front_end(front, ask, office, kernel):
    gateway, headers = front
    bots = headers("alice", token_of(gateway, "alice", "bot", require_channel=True))
    tied = headers("alice", token_of(gateway, "alice", "tied", agent="another"))
    reader = headers("alice", token_of(gateway, "alice", "reader", read_only=True))
    assert ask(gateway, bots) == (403, "CHANNEL_REQUIRED")
    assert ask(gateway, tied) == (403, "OTHER_AGENT")
    assert ask(gateway, reader) == "delivered"

    kernel.reset()
    write = gateway.post(reader, "core/write", office.diary.ids | {"content": "x"})
    assert (refusal(write), kernel.forwarded) == ((403, "READ_ONLY"), [])
    gateway.root("users/alice/expire")
    assert ask(gateway, reader) == (401, "BAD_CREDENTIAL")


@pytest.mark.slow
def test_nor_do_those_with_a_jwt_or_a_key_behind_one_service_account(
    deploy, ask, issuer, office, kernel
):
    sources = [
        issuer.settings(
            header="X-Assertion", realm="main", person_claim="email", service_claim="sub"
        ),
        issuer.settings(audience="the-api", realm="main"),
    ]
    gateway = deploy(auth={"jwt": sources, "kernel_key": {}, "token_pepper": PEPPER})
    gateway.add_user("alice")
    gateway.root("users/alice/link", subject="laptops", realm="service:main")
    machine = {"X-Assertion": issuer.token("laptops"), SERVICE: office.service}
    assert ask(gateway, machine) == "delivered"
    for own in (
        lambda user: bearer(issuer.token(user, aud="the-api")),
        lambda user: {KEY: office.keys[user]},
    ):
        assert ask(gateway, machine | own("alice")) == "delivered"
        kernel.reset()
        his = gateway.post(machine | own("bob"), "core/read", office.diary.ids)
        assert (refusal(his), kernel.sent("/v3/core/read")) == ((400, "BAD_IDENTITY"), [])


@pytest.mark.parametrize("rung", ["shared_bearer", "kernel_key"])
def test_an_old_bearer_with_two_dots_is_not_taken_for_a_jwt(deploy, ask, issuer, office, rung):
    tomorrow = datetime.now(UTC).date() + timedelta(1)
    old, key = "the.old.api-key-of-all-clients", {KEY: office.keys["alice"]}
    table = {"token": old, "until": str(tomorrow)} if rung == "shared_bearer" else {"bearer": old}
    gateway = deploy(auth={rung: table, "jwt": [issuer.settings()]})
    sent = key | {SERVICE: office.service}
    assert ask(gateway, sent | bearer(old)) == "delivered"
    assert ask(gateway, sent | bearer(f"{old}x")) == (401, "BAD_CREDENTIAL")
