"""One person on loopback, with no credential."""

import asyncio

import httpx
import pytest

from memwarden import ConfigError, create_app
from tests.support.gateway import bearer, refusal, signed_in
from tests.support.settings import merged, write_toml

ALONE = {"root_token": None, "proxy": None, "allow_anonymous": True, "anonymous_user": "alice"}
LOCAL = {"Host": "127.0.0.1:8700"}


@pytest.fixture
def gateway(deploy):
    return deploy(auth=ALONE | {"anonymous_token": "local"})


@pytest.mark.parametrize("address", ["127.0.0.1:8700", "localhost", "LOCALHOST:1", "[::1]:8700"])
@pytest.mark.parametrize("credential", [{}, bearer("local")])
def test_the_one_user_needs_no_credential(gateway, ask, credential, address):
    assert ask(gateway, credential | {"Host": address}) == "delivered"


@pytest.mark.parametrize(
    "other", ["Bearer other", "Bearer mwu_x", "Bearer a.b.c", "Bearer", "Basic local", ""]
)
def test_any_other_credential_is_a_401(gateway, ask, other):
    assert ask(gateway, LOCAL | {"Authorization": other})[0] == 401


def test_there_is_no_placeholder_unless_one_is_set(deploy, ask):
    assert ask(deploy(auth=ALONE), LOCAL | bearer("local")) == (401, "BAD_CREDENTIAL")


def test_the_user_is_nobody_else_and_not_root(gateway, office, kernel):
    claim = signed_in("bob") | bearer("local")
    assert gateway.post(claim, "core/read", office.new_memory("bob").ids).status_code == 403
    assert kernel.forwarded == []
    assert refusal(gateway.admin("users", method="GET", who={})) == (403, "ROOT_ONLY")
    assert gateway.whoami(claim).json().items() >= {"rung": "anonymous", "user": "alice"}.items()


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Host": "rebound.example", "Sec-Fetch-Site": "same-origin"}, (401, "NO_CREDENTIAL")),
        ({"Host": "localhost.example"}, (401, "NO_CREDENTIAL")),
        ({"Host": "[::1"}, (401, "NO_CREDENTIAL")),
        (LOCAL | {"X-Forwarded-For": "192.0.2.1"}, (401, "NO_CREDENTIAL")),
        (LOCAL | {"Origin": "https://evil.example"}, (403, "CROSS_ORIGIN")),
    ],
)
def test_a_web_page_or_a_proxy_is_not_the_local_user(gateway, ask, headers, expected):
    assert ask(gateway, headers) == expected


def test_a_host_that_listens_more_widely_lets_nobody_in(settings, tmp_path):
    file = write_toml(
        tmp_path / "g.toml", merged(settings, {"auth": ALONE, "audit": {"path": "a"}})
    )

    async def status(peer):
        app = create_app(file)
        transport = httpx.ASGITransport(app, client=(peer, 1))
        async with app.lifespan(None), httpx.AsyncClient(transport=transport) as client:
            return (await client.get("http://localhost/memwarden/whoami")).status_code

    assert [asyncio.run(status(peer)) for peer in ("127.0.0.1", "192.0.2.1")] == [200, 401]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"auth": {"root_token": "r"}}, "past auth.root_token"),
        ({"auth": {"token_pepper": "p"}}, "past auth.token_pepper"),
        ({"auth": {"proxy": {"token": "t"}}}, "past auth.proxy"),
        ({"auth": {"jwt": [{"issuer": "https://idp.example", "audience": "a"}]}}, "past auth.jwt"),
        ({"server": {"listen": "0.0.0.0:8700"}}, "on loopback"),
        ({"auth": {"allow_anonymous": False, "anonymous_token": "t"}}, "means nothing without"),
    ],
)
def test_it_is_refused_at_start_beside_anything_else(start, settings, changes, cause):
    with pytest.raises(ConfigError, match=cause):
        start(merged(merged(settings, {"auth": ALONE}), changes))
