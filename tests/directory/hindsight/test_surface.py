"""The profile against what the real server says that it has."""

import re

import pytest

from memwarden.profiles.load import SHIPPED, load_profile
from memwarden.profiles.terms import TOOL
from tests.support.hindsight.tools import ONLY_ACROSS_BANKS
from tests.support.mcp_client import MODERN, with_client

pytestmark = pytest.mark.hindsight

TABLE = load_profile(SHIPPED / "hindsight.toml").table


@pytest.fixture(scope="module")
def api(server):
    return server.ask("GET", "/openapi.json").json()


def operations(api):
    for path, item in api["paths"].items():
        for method, operation in item.items():
            found = TABLE.find(method.upper(), tuple(path.split("/")[1:]))
            yield f"{method.upper()} {path}", operation, *(found or (None, {}))


def tools_at(url):
    async def act(client):
        return (await client.list_tools()).tools

    return {tool.name: tool.input_schema for tool in with_client(url, {}, MODERN, act)}


def sent_on(route, root):
    shape = route.request_shape.children.get(root)
    return set(shape.children) if shape else set()


def test_every_operation_is_decided(api):
    decided = list(operations(api))
    assert [name for name, _, endpoint, _ in decided if endpoint is None] == []
    # A variable of the profile's must not swallow a route that nobody has looked at.
    words = {value for *_, variables in decided for value in variables.values() if value[0] != "{"}
    assert words == {"list", "graph", "stats"}
    closed = [name for name, _, endpoint, _ in decided if endpoint.closed]
    assert (len(decided), len(closed)) == (101, 15)


def test_every_parameter_of_an_open_operation_reaches_the_server(api):
    for name, operation, endpoint, _ in operations(api):
        query = {each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"}
        schemas = re.findall(r"schemas/([\w-]+)", str(operation.get("requestBody")))
        for route in endpoint.cases:
            body = {
                key for each in schemas for key in api["components"]["schemas"][each]["properties"]
            }
            assert query <= sent_on(route, "query"), name
            assert body <= sent_on(route, "body"), name


def test_every_tool_and_argument_is_decided(server):
    across, within = tools_at(f"{server.url}/mcp/"), tools_at(f"{server.url}/mcp/any/")
    assert (len(across), set(across) - set(within)) == (39, ONLY_ACROSS_BANKS)
    assert {name for name in across if "bank_id" not in across[name]["properties"]} == {
        "list_banks"
    }
    for tools, variables in ((across, set()), (within, {"bank"})):
        for name, schema in tools.items():
            endpoint = TABLE.named(TOOL, name)
            assert endpoint, f"{name} is undecided"
            (route,) = (each for each in endpoint.cases if each.variables == variables)
            assert set(schema["properties"]) <= sent_on(route, "body"), name


def test_what_describes_the_server_itself(gateway, alice):
    for path in ("/health", "/health/ready", "/health/live"):
        assert list(gateway.http.get(gateway.url + path).json()) == ["status"]
    assert alice.ask("GET", "/version").json()["api_version"] == "1.2.0"
    assert "properties" in alice.ask("GET", "/v1/bank-template-schema").json()
    assert gateway.http.get(f"{gateway.url}/version").status_code == 401
    assert gateway.http.get(f"{gateway.url}/readyz").status_code == 200
