"""Each test has a gateway and a ledger of its own, before one real server that already has data."""

from types import SimpleNamespace

import pytest

from tests.support.gateway import signed_in
from tests.support.langgraph.clients import Bare, Client
from tests.support.langgraph.relay import relayed
from tests.support.langgraph.server import langgraph_server
from tests.support.moving import Operator
from tests.support.settings import PEPPER, merged, minimal


@pytest.fixture(scope="session")
def running_relay(tmp_path_factory):
    with langgraph_server(tmp_path_factory.mktemp("langgraph")) as url, relayed(url) as relay:
        yield relay


@pytest.fixture
def relay(running_relay):
    """All that the gateway has sent the server in this test."""
    running_relay.reset()
    return running_relay


@pytest.fixture
def bare(relay):
    with Bare(relay.target) as bare:
        bare.empty()
        yield bare


@pytest.fixture
def old(bare):
    """What alice had before the gateway came."""
    hers = {"metadata": {"user_id": "alice"}}
    bare.note("old memory", ["memories", "alice", "notes"])
    return SimpleNamespace(
        thread=bare.thread("old secret", **hers),
        assistant=bare.assistant(context={"user_id": "alice"}),
        cron=bare.cron(context={"user_id": "alice", "tone": "dry"}),
    )


@pytest.fixture
def settings(relay, old):
    upstream = {"profile": "langgraph", "url": relay.url}
    return merged(
        minimal(),
        {
            "auth": {"token_pepper": PEPPER},
            "cache": {"ttl": 600, "facts_ttl": 600},
            "upstreams": {"core": upstream | {"namespaces": {"personal": ["memories", "{user}"]}}},
            "tenants": {
                "acme": {"service_id": None, "lookup_key": None},
                "globex": {"upstream": "core"},
            },
        },
    )


@pytest.fixture
def client(host):
    """For a user's name, or the headers of any credential."""
    made = []

    def client(who, tenant="acme", **more):
        headers = signed_in(who, tenant) if isinstance(who, str) else who
        more = {f"x-memory-{name}": value for name, value in more.items()}
        made.append(Client(host.url, headers | more))
        return made[-1]

    yield client
    for each in made:
        each.close()


@pytest.fixture
def alice(gateway, client):
    return client("alice")


@pytest.fixture
def bob(gateway, client):
    return client("bob")


@pytest.fixture
def seat(gateway):
    """Sets the members of the channel ops."""
    return lambda *members: gateway.root("tenants/acme/channels/ops", "PUT", members=members)


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)
