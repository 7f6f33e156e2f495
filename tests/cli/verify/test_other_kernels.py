"""`memwarden verify` on the other shipped profiles."""

import pytest

from tests.support.ai_memory import PROXY_TOKEN, AiMemory
from tests.support.hindsight.server import hindsight_server
from tests.support.langgraph.server import langgraph_server
from tests.support.settings import merged, write_toml

pytestmark = pytest.mark.slow

PAGE = "GET /api/v1/workspaces/{workspace}/projects/{project}/pages/{path*}"
HANDOFFS = "GET /api/v1/workspaces/{workspace}/projects/{project}/handoffs"


@pytest.fixture
def wiki(mock, monkeypatch):
    """Every test must leave somebody's page, and no other."""
    monkeypatch.setattr(mock, "app", AiMemory())
    theirs = mock.app.wiki.write(("default", "api"), "verify.md", "not the run's")
    yield mock
    projects = mock.app.wiki.projects.values()
    assert [page for each in projects for page in each.pages.values()] == [theirs]


def test_ai_memory_holds_on_every_route_and_only_with_the_gateway(verify, one_tenant, wiki):
    settings = one_tenant("ai-memory", wiki.url, PROXY_TOKEN)
    result = verify(settings, "--spend", "--strict")
    assert (result.exit_code, result.unproved) == (0, {}), result.failures
    assert result.outcomes(PAGE)["borrower"] == "read"
    bare = verify(settings, "--bare", routes=[PAGE, "delete_page"])
    assert bare.failures[PAGE]["outsider"] == "LEAKED"
    assert bare.failures["TOOL memory_delete_page"] == {"other tenant": "CHANGED"}


def test_ai_memory_fails_if_a_shared_project_shows_its_slots(verify, one_tenant, wiki, tmp_path):
    unhooked = {"match": [PAGE], "use": ["at_path"], "accept": ["path.path"], "opaque": True}
    profile = {"format": 1, "extends": "ai-memory", "without": [PAGE], "route": [unhooked]}
    write_toml(tmp_path / "own.toml", profile)
    result = verify(one_tenant("own.toml", wiki.url, PROXY_TOKEN), routes=[PAGE, HANDOFFS])
    assert (result.exit_code, result.failures) == (1, {PAGE: {"teammate": "LEAKED"}})
    assert (result.outcomes(HANDOFFS)["owner"], result.unproved) == ("read", {})


def test_openai_is_verified_without_a_model(verify, openai_api):
    result = verify(openai_api.settings(), routes=["/items", "POST /v1/responses", "DELETE"])
    assert (result.exit_code, result.tenant["left_behind"]) == (0, [])
    assert result.outcomes("GET /v1/conversations/{conversation_id}/items")["borrower"] == "read"
    assert "--spend" in result.unproved["POST /v1/responses"]
    assert not [each for each in openai_api.seen if each.path.startswith("/v1/responses")]
    assert not [id for id in openai_api.things if id.startswith(("conv", "vs"))]


@pytest.mark.parametrize(("flags", "exit_code"), [((), 0), (("--bare",), 1)])
def test_a_personal_space_holds_only_with_the_gateway(verify, settings, flags, exit_code):
    personal = {
        "upstreams": {"core": {"profile": "tencentdb-personal"}},
        "tenants": {"acme": {"lookup_key": None, "admin_key": None}},
    }
    routes = ["/v3/core/", "/v3/conversation/query"]
    result = verify(merged(settings, personal), *flags, routes=routes)
    assert result.exit_code == exit_code, result.failures
    assert result.outcomes("POST /v3/core/read")["owner"] == "read"


@pytest.mark.programs
def test_langgraph_holds_only_with_the_gateway_and_is_left_empty(
    verify, one_tenant, http, tmp_path
):
    def contents():
        searches = (
            "threads/search",
            "assistants/search",
            "runs/crons/search",
            "store/items/search",
        )
        return [
            http.post(f"{url}/{path}", json={"namespace_prefix": []}).json() for path in searches
        ]

    with langgraph_server(tmp_path) as url:
        before, settings = contents(), one_tenant("langgraph", url)
        result = verify(settings)
        assert (result.exit_code, result.tenant["left_behind"]) == (0, []), result.failures
        for route in ("GET /threads/{thread_id}", "GET /runs/crons/{cron_id}", "GET /store/items"):
            assert result.outcomes(route)["owner"] == "read"
        assert contents() == before
        bare = verify(settings, "--bare", routes=["GET /threads/{thread_id}", "DELETE /threads"])
        assert bare.failures["GET /threads/{thread_id}"]["outsider"] == "LEAKED"
        assert contents() == before


@pytest.mark.hindsight
def test_hindsight_holds_only_with_the_gateway_and_keeps_no_bank(
    verify, one_tenant, http, tmp_path
):
    with hindsight_server(tmp_path) as url:
        settings = one_tenant("hindsight", url)
        result = verify(settings)
        assert (result.exit_code, result.tenant["left_behind"]) == (0, []), result.failures
        route = "GET /v1/default/banks/{bank}/directives"
        assert result.outcomes(route)["borrower"] == "read"
        assert result.outcomes("TOOL list_directives path.bank")["owner"] == "read"
        assert verify(settings, "--bare", routes=[route]).failures[route]["outsider"] == "LEAKED"
        assert http.get(f"{url}/v1/default/banks").json()["banks"] == []
