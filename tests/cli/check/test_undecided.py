"""`memwarden check --upstream` lists the routes and tools that a profile has not decided."""

import json

import pytest

from memwarden.cli.server import listen, serving
from memwarden.wire.jsonrpc import VERSION_KEY
from tests.support import notes_server
from tests.support.mcp_client import LEGACY, MODERN
from tests.support.moving import Operator
from tests.support.servers import dead_url, reply
from tests.support.settings import minimal, write_toml

REST = """
format = 1
openapi = "/spec.json"
[[route]]
match = ["GET /notes/{id}", "PUT /files/{id*}"]
action = "read"
accept = ["path.id"]
pin."query.user" = "actor.user"
[[public]]
match = ["GET /ok"]
[[closed]]
match = ["POST /jobs/{rest*}"]
reason = "for the operator"
"""
BANKS = """
format = 1
[[route]]
match = ["POST /mcp/{bank}/"]
mcp = true
action = "read"
pin = { "path.bank" = "actor.user", "header.x-org" = "actor.tenant", "query.v" = { value = 2 } }
[[closed]]
match = ["TOOL known"]
reason = "a test"
"""


@pytest.fixture
def operator(tmp_path):
    def operator(profile, url, **tenant):
        (tmp_path / "own.toml").write_text(profile)
        upstream = {"profile": "own.toml", "token": "theirs"} | ({"url": url} if url else {})
        settings = {
            "upstreams": {"own": upstream},
            "tenants": {"acme": {"upstream": "own"} | tenant},
        }
        write_toml(tmp_path / "gateway.toml", minimal() | settings)
        return Operator(tmp_path)

    return operator


def surface(operator, exit_code=0):
    result = operator.run("check", "--upstream", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"]) == (exit_code, exit_code == 0), report
    return report["upstreams"]["own"]


def document(*routes, **more):
    paths = {"x-comment": "not a path"}
    for method, path in map(str.split, routes):
        paths.setdefault(path, {"parameters": []})[method.lower()] = {}
    return reply({"openapi": "3.1.0", "paths": paths} | more)


def test_routes_are_compared_as_the_gateway_would_match_them(operator, mock):
    decided = ["GET /notes/{note_id}", "PUT /files/{path}", "GET /ok", "POST /jobs/a/{b}"]
    undecided = [
        "GET /notes/",
        "DELETE /notes/{note_id}",
        "GET /notes/{note_id}/tags",
        "GET /{page}",
    ]
    mock.script("/spec.json", document(*decided, *undecided, "GET /notes/export", "HEAD /ok"))
    found = surface(operator(REST, mock.url))
    assert (found["routes"], found["undecided"]) == (9, undecided)
    assert found["taken_for"] == {"GET /notes/export": "GET /notes/{id}"}
    assert [(each.method, each.header("authorization")) for each in mock.seen] == [
        ("GET", ["Bearer theirs"])
    ]


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("", {"servers": [{"url": "https://api.example/v1/"}]}, "GET /v1/new"),
        ("", {"basePath": "/v1"}, "GET /v1/new"),
        ("/v1", {"servers": [{"url": "/v1"}]}, "GET /new"),
        ("/v1", {"servers": [{"url": "/v1/beta"}]}, "GET /beta/new"),
        ("/v1", {}, "GET /new"),
        ("", {"paths": {"/new": {"$ref": "#/x/a~1b"}}, "x": {"a/b": {"put": {}}}}, "PUT /new"),
    ],
)
def test_a_path_is_named_as_a_profile_would_name_it(operator, mock, ours, theirs, expected):
    mock.script(f"{ours}/spec.json", document("GET /new", **theirs))
    assert surface(operator(REST, mock.url + ours))["undecided"] == [expected]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (reply(b"openapi: 3.1.0"), "not an OpenAPI document in JSON"),
        (reply({"status": "ok"}), "missing required field `paths`"),
        (reply({"paths": {"/a": {"$ref": "other.json"}}}), "/a is not described in it"),
        (reply({}, 500), "status is 500"),
        (reply({}, 401), "credential"),
    ],
)
def test_a_document_that_cannot_be_read_fails_the_check(operator, mock, answer, cause):
    mock.script("/spec.json", answer)
    (problem,) = surface(operator(REST, mock.url), exit_code=1)["problems"]
    assert problem.startswith("upstreams.own: GET /spec.json: ")
    assert cause in problem


def test_a_withheld_document_is_not_taken_for_an_empty_one(operator, mock):
    result = operator(REST, mock.url).run("check", "--upstream")
    assert result.exit_code == 0
    assert result.stdout.endswith("routes were not compared: upstreams.own has no /spec.json\n")


def test_the_kernels_text_does_nothing_to_a_terminal(operator, mock):
    mock.script("/spec.json", reply({"paths": {"/a\x1b[2J\nok": {"get": {}}}}))
    shown = operator(REST, mock.url).run("check", "--upstream").stdout
    assert shown.endswith("    GET /a\\x1b[2J\\nok\n")


def test_each_persons_server_is_asked_with_their_credential(operator, mock, bystander):
    mock.script("/spec.json", document("GET /ok", "GET /hers"))
    bystander.script("/spec.json", document("GET /ok", "GET /his"))
    with dead_url() as nowhere:
        people = {
            "alice": {"url": mock.url, "token": "hers"},
            "bob": {"url": bystander.url},
            "carol": {"url": nowhere},
        }
        found = surface(operator("per_person = true" + REST, None, people=people), exit_code=1)
    assert (found["routes"], found["undecided"]) == (3, ["GET /hers", "GET /his"])
    assert [each.partition(":")[0] for each in found["problems"]] == ["tenants.acme.people.carol"]
    sent = [each.header("authorization") for each in (*mock.seen, *bystander.seen)]
    assert sent == [["Bearer hers"], ["Bearer theirs"]]


def test_a_real_servers_tools_are_listed_and_its_session_is_ended(operator):
    server = notes_server.NotesServer()
    with serving(server, listen("127.0.0.1", 0), interface="asgi3") as url:
        found = surface(operator(notes_server.PROFILE, url))
    assert (found["tools"], found["undecided"]) == (6, ["TOOL undecided"])
    *posts, last = server.seen
    methods = [each.body["method"] for each in posts]
    assert methods == ["initialize", "notifications/initialized", "tools/list"]
    assert last.method == "DELETE"
    assert last.header("mcp-session-id") == posts[-1].header("mcp-session-id") != []


class OneEra(dict):
    """Scripts for a server that speaks one era alone, at any path, and lists a tool a page."""

    def __init__(self, era, pages):
        self.era, self.pages = era, pages

    def get(self, path, default):
        return self.answer

    async def answer(self, exchange):
        asked = exchange.seen.body
        if "id" not in asked:
            return reply(b"", 202)
        head, params = {"jsonrpc": "2.0", "id": asked["id"]}, asked["params"]
        if params.get("_meta", {}).get(VERSION_KEY, LEGACY) != self.era:
            return reply(head | {"error": {"code": -32600, "message": "not this era"}}, 400)
        if asked["method"] == "initialize":
            return reply(head | {"result": {"protocolVersion": self.era}})
        return reply(head | self.pages[params.get("cursor")])


@pytest.mark.parametrize("era", [LEGACY, MODERN])
def test_every_page_is_read_in_either_era_at_an_endpoint_that_is_nobodys(operator, mock, era):
    pages = {
        None: {"result": {"tools": [{"name": "known"}], "nextCursor": "2"}},
        "2": {"result": {"tools": [{"name": "new"}]}},
    }
    mock.scripts = OneEra(era, pages)
    found = surface(operator(BANKS, mock.url))
    assert (found["tools"], found["undecided"]) == (2, ["TOOL new"])
    last = mock.seen[-1]
    assert (last.header("mcp-protocol-version"), last.header("x-org")) == ([era], ["acme"])
    assert (len(last.path), last.query) == (len("/mcp//") + 36, "v=2")


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ({"error": {"code": -32601}}, "tools/list gave the error -32601"),
        ({"result": {"tools": [{}]}}, "tools/list gave no list of named tools"),
        ({"result": {"tools": [], "nextCursor": "again"}}, "its list of tools has over 100 pages"),
    ],
)
def test_tools_that_cannot_be_listed_fail_the_check(operator, mock, page, cause):
    mock.scripts = OneEra(MODERN, {None: page, "again": page})
    found = surface(operator(BANKS, mock.url), exit_code=1)
    assert found["problems"] == [f"upstreams.own: POST /mcp/{{bank}}/: {cause}"]
