"""`memwarden verify` on the other shipped profiles."""

import pytest

from tests.support.hindsight.server import hindsight_server
from tests.support.langgraph.server import langgraph_server
from tests.support.settings import PEPPER, merged


def one_tenant(profile, url, **tenant):
    return {
        "auth": {"token_pepper": PEPPER},
        "upstreams": {"core": {"profile": profile, "url": url}},
        "tenants": {"acme": {"upstream": "core"} | tenant},
    }


def test_openai_is_verified_without_a_model(verify, openai_api):
    result = verify(openai_api.settings(), routes=["/items", "POST /v1/responses", "DELETE"])
    assert (result.exit_code, result.tenant["left_behind"]) == (0, [])
    assert result.outcomes("GET /v1/conversations/{conversation_id}/items")["borrower"] == "read"
    assert "--spend" in result.untried["POST /v1/responses"]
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


def test_a_kernel_without_a_set_up_is_not_verified_and_not_called(verify, bystander):
    result = verify(one_tenant("ai-memory", bystander.url))
    assert (result.exit_code, result.tenant["verdict"], bystander.seen) == (3, "not verified", [])


@pytest.mark.programs
def test_langgraph_holds_only_with_the_gateway_and_is_left_empty(verify, http, tmp_path):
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
def test_hindsight_holds_only_with_the_gateway_and_keeps_no_bank(verify, http, tmp_path):
    with hindsight_server(tmp_path) as url:
        settings = one_tenant("hindsight", url)
        result = verify(settings)
        assert (result.exit_code, result.tenant["left_behind"]) == (0, []), result.failures
        route = "GET /v1/default/banks/{bank}/directives"
        assert result.outcomes(route)["borrower"] == "read"
        assert result.outcomes("TOOL list_directives path.bank")["owner"] == "read"
        assert verify(settings, "--bare", routes=[route]).failures[route]["outsider"] == "LEAKED"
        assert http.get(f"{url}/v1/default/banks").json()["banks"] == []
