import pytest

from tests.support.ai_memory import PROXY_TOKEN, AiMemory
from tests.support.ai_memory.agent import Agent
from tests.support.gateway import signed_in
from tests.support.ledger import set_members
from tests.support.servers import tapped
from tests.support.settings import PEPPER, minimal


@pytest.fixture(scope="session")
def memory_taps():
    with tapped() as first, tapped() as second:
        yield first, second


@pytest.fixture
def server(memory_taps):
    """An empty stand-in, and all that the gateway has sent it in this test."""
    tap = memory_taps[0]
    tap.reset()
    tap.app = AiMemory()
    return tap


@pytest.fixture
def wiki(server):
    return server.app.wiki


@pytest.fixture
def deploy(start, server):
    def deploy(token=PROXY_TOKEN, tenants=("acme", "globex")):
        return start(
            {
                "auth": minimal()["auth"] | {"token_pepper": PEPPER},
                "upstreams": {"wiki": {"profile": "ai-memory", "url": server.url, "token": token}},
                "tenants": {name: {"upstream": "wiki"} for name in tenants},
            }
        )

    return deploy


@pytest.fixture
def alice(gateway):
    return Agent(gateway, gateway.add_user("alice"))


@pytest.fixture
def bob(gateway):
    return Agent(gateway, signed_in("bob"))


@pytest.fixture
def design(gateway, alice):
    set_members(gateway, "design", "alice", "bob")
    return "acme:@design:api"
