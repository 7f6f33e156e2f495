import pytest

from memwarden.cli.server import listen, serving
from tests.support.mcp_client import ERAS
from tests.support.notes_server import PROFILE, NotesServer
from tests.support.settings import PEPPER, merged, minimal


@pytest.fixture(scope="session")
def notes_server():
    server = NotesServer()
    with serving(server, listen("127.0.0.1", 0), interface="asgi3") as server.url:
        yield server


@pytest.fixture
def notes(notes_server):
    notes_server.reset()
    yield notes_server
    notes_server.go_on.set()


@pytest.fixture(params=ERAS)
def era(request):
    return request.param


@pytest.fixture
def before(start, tmp_path):
    """Starts a gateway before an MCP server, for the tenants acme and globex."""

    def before(server, profile=PROFILE, /, **changes):
        (tmp_path / "notes.toml").write_text(profile)
        settings = {
            "auth": minimal()["auth"] | {"token_pepper": PEPPER},
            "cache": {"ttl": 600, "facts_ttl": 0.2},
            "upstreams": {"notes": {"profile": "notes.toml", "url": server.url, "token": "theirs"}},
            "tenants": {"acme": {"upstream": "notes"}, "globex": {"upstream": "notes"}},
        }
        return start(merged(settings, changes))

    return before
