import pytest

from tests.support.mcp_client import ERAS
from tests.support.notes_server import PROFILE
from tests.support.settings import PEPPER, merged, minimal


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
