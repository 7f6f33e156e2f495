"""Each test has a gateway and a ledger of its own, before one real server.

HINDSIGHT_TEST_URL names a server that is already running as `hindsight_server` would start it.
"""

import os
from contextlib import nullcontext

import pytest

from tests.support.gateway import signed_in
from tests.support.hindsight.banks import Caller
from tests.support.hindsight.server import hindsight_server
from tests.support.langgraph.relay import relayed
from tests.support.settings import PEPPER, merged, minimal


@pytest.fixture(scope="session")
def running_relay(tmp_path_factory):
    url = os.environ.get("HINDSIGHT_TEST_URL")
    server = nullcontext(url) if url else hindsight_server(tmp_path_factory.mktemp("hindsight"))
    with server as url, relayed(url) as relay:
        yield relay


@pytest.fixture
def relay(running_relay):
    """All that the gateway has sent the server in this test."""
    running_relay.reset()
    return running_relay


@pytest.fixture(scope="session")
def server(http, running_relay):
    """Past the gateway and the relay."""
    return Caller(http, running_relay.target, {})


@pytest.fixture(scope="session")
def old(server):
    """A bank from before the gateway came."""
    return server.bank("an old secret")


@pytest.fixture
def settings(relay):
    changes = {
        "auth": {"token_pepper": PEPPER},
        "upstreams": {"core": {"profile": "hindsight", "url": relay.url, "timeout": 120}},
        "tenants": {
            "acme": {"service_id": None, "lookup_key": None},
            "globex": {"upstream": "core"},
        },
    }
    return merged(minimal(), changes)


@pytest.fixture
def person(gateway):
    def person(name, tenant="acme", channel=None):
        headers = signed_in(name, tenant) | ({"X-Memory-Channel": channel} if channel else {})
        return Caller(gateway.http, gateway.url, headers)

    return person


@pytest.fixture
def alice(person):
    return person("alice")


@pytest.fixture
def bob(person):
    return person("bob")


@pytest.fixture
def strangers(person):
    """One of the tenant, and one of another tenant with the owner's name."""
    return [person("carol"), person("alice", "globex")]
