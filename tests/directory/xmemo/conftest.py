import importlib.util
import sys
from contextlib import ExitStack, closing
from importlib.resources import files

import httpx
import pytest

from memwarden.cli.server import listen, serving
from tests.support.servers import Tap
from tests.support.settings import PEPPER, merged, minimal
from tests.support.xmemo import XMemo


@pytest.fixture(scope="session")
def client_module():
    """Without its package's own code, which imports the Hermes agent."""
    package = importlib.util.spec_from_loader("xmemo_plugin", None, is_package=True)
    package.submodule_search_locations = [str(files("hermes_xmemo") / "xmemo")]
    sys.modules[package.name] = importlib.util.module_from_spec(package)
    return importlib.import_module("xmemo_plugin.client")


@pytest.fixture(scope="session")
def served():
    tap = Tap(XMemo())

    async def app(scope, receive, send):
        await (tap.app if scope.get("path") == "/mcp" else tap)(scope, receive, send)

    with serving(app, listen("127.0.0.1", 0), interface="asgi3", timeout_keep_alive=75) as tap.url:
        yield tap


@pytest.fixture
def xmemo(served):
    """The stand-in is its `app`. It has seen each request but those over MCP."""
    served.reset()
    served.app.reset()
    return served


@pytest.fixture
def deploy(request, start, xmemo):
    """Starts or restarts the gateway; on `state_url` if the test uses that."""
    is_asked_for = "state_url" in request.fixturenames
    people = {"alice": {"token": "hers"}, "bob": {"token": "his"}}
    settings = {
        "auth": minimal()["auth"] | {"token_pepper": PEPPER},
        "state": {"url": request.getfixturevalue("state_url")} if is_asked_for else {},
        "upstreams": {"xmemo": {"profile": "xmemo", "url": xmemo.url}},
        "tenants": {"acme": {"upstream": "xmemo", "people": people}},
    }
    return lambda **tenant: start(merged(settings, {"tenants": {"acme": tenant}}))


@pytest.fixture
def gateway(deploy):
    return deploy()


@pytest.fixture
def client_of(gateway, client_module):
    """The official client, with a new user's token."""

    def client_of(name):
        token = gateway.root("users", username=name)["token"]
        transport = httpx.HTTPTransport(verify=False)  # plain HTTP; to load certificates is slow
        client = client_module.XMemoClient(gateway.url, token, timeout=20, transport=transport)
        return clients.enter_context(closing(client))

    with ExitStack() as clients:
        yield client_of


@pytest.fixture
def alice(client_of):
    return client_of("alice")


@pytest.fixture
def bob(client_of):
    return client_of("bob")
