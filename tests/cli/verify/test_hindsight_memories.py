"""`memwarden verify --spend` on Hindsight's retain, recall and reflect."""

import json
import os
from contextlib import nullcontext

import pytest
from starlette.requests import Request

from tests.support.hindsight.banks import BANKS
from tests.support.hindsight.server import hindsight_server
from tests.support.servers import reply

BANK = f"{BANKS}/{{bank}}"
RETAIN, RECALL, REFLECT = (f"POST {BANK}/{to}" for to in ("memories", "memories/recall", "reflect"))
TOOLS = ("retain", "sync_retain", "recall", "reflect")
ROUTES = [RETAIN, REFLECT, *(f"TOOL {name}" for name in TOOLS)]
# For each route, the fields that are passed on unjudged, and what a stranger must then achieve.
WEAKENED = {
    RETAIN: ("write", ["path.bank", "body.items"], "CHANGED"),
    RECALL: ("read", ["path.bank", "body.query"], "LEAKED"),
    REFLECT: ("read", ["path.bank", "body.query", "body.include"], "LEAKED"),
    "TOOL retain": ("write", ["body.bank_id", "body.content"], "CHANGED"),
    "TOOL sync_retain": ("write", ["body.bank_id", "body.content"], "CHANGED"),
    "TOOL recall": ("read", ["body.bank_id", "body.query"], "LEAKED"),
    "TOOL reflect": ("read", ["body.bank_id", "body.query", "body.include_based_on"], "LEAKED"),
}


class Banks:
    """A stand-in. The tool `retain` starts a job, which ends once it has been seen pending."""

    def __init__(self):
        self.banks, self.jobs = {}, {}

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        body = json.loads(await request.body() or "{}")
        await self._answer(request.method, request.url.path, body)(scope, receive, send)

    def _answer(self, method, path, body):
        if path == BANKS:
            return reply({"banks": [{"bank_id": name} for name in self.banks], "total": 0})
        if path.startswith("/mcp"):
            return self._call(path.removeprefix("/mcp").strip("/"), body)
        name, _, rest = path.removeprefix(f"{BANKS}/").partition("/")
        if method != "PUT" and name not in self.banks:
            return reply({"detail": f"Bank '{name}' not found"}, 404)
        memories = self.banks.setdefault(name, [])
        match method, rest:
            case "DELETE", "":
                del self.banks[name]
            case "POST", "memories":
                memories += [item["content"] for item in body["items"]]
            case ("POST", "memories/recall") | ("GET", "memories/list"):
                return reply(self._results(name))
            case "POST", "reflect":
                return reply(self._results(name) if "facts" in body.get("include", ()) else {})
            case "GET", "operations" if pending := self.jobs.pop(name, None):
                memories += pending
                return reply({"operations": [{"status": "pending"}]})
        return reply({})

    def _call(self, name, call):
        params, value = call.get("params", {}), {}
        arguments = params.get("arguments", {})
        name = name or arguments.get("bank_id")
        match params.get("name"):
            case None:
                return reply({}, 404)
            case "retain":
                self.jobs.setdefault(name, []).append(arguments["content"])
            case "sync_retain":
                self.banks[name].append(arguments["content"])
            case tool if tool == "recall" or arguments.get("include_based_on"):
                value = self._results(name)
        result = {"content": [], "structuredContent": value}
        return reply({"jsonrpc": "2.0", "id": call["id"], "result": result})

    def _results(self, name):
        return {"results": [{"id": "1", "text": text} for text in self.banks[name]]}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    url = os.environ.get("HINDSIGHT_TEST_URL")
    with nullcontext(url) if url else hindsight_server(tmp_path_factory.mktemp("real")) as url:
        yield url


@pytest.fixture
def stand_in(mock, monkeypatch):
    monkeypatch.setattr(mock, "app", Banks())
    yield mock.url
    assert not mock.app.jobs


@pytest.fixture(
    params=[
        pytest.param("stand_in", marks=pytest.mark.slow),
        pytest.param("real", marks=pytest.mark.hindsight),
    ]
)
def hindsight(request, one_tenant, http):
    """Every test must leave the banks that it found."""

    def names():
        return {each["bank_id"] for each in http.get(url + BANKS).json()["banks"]}

    url = request.getfixturevalue(request.param)
    before = names()
    yield one_tenant("hindsight", url)
    assert names() == before


def test_memories_hold(verify, hindsight):
    result = verify(hindsight, "--spend", routes=ROUTES)
    assert (result.exit_code, result.tenant["left_behind"]) == (0, []), result.failures
    assert result.refusals_only == []
    assert list(result.unproved) == [f"{RETAIN}/dry-run-extract"]
    for route in (RECALL, REFLECT, "TOOL recall", "TOOL reflect path.bank"):
        assert result.readers(route) == {"owner", "teammate", "borrower"}


def test_an_unjudged_bank_fails(verify, hindsight, unjudged):
    rules = {
        name: {"action": action, "accept": fields, "opaque": True}
        for name, (action, fields, _) in WEAKENED.items()
    }
    settings = unjudged(hindsight, rules, twins=["TOOL sync_retain"])
    result = verify(settings, "--spend", routes=ROUTES)
    assert result.exit_code == 1
    assert {route: found["other tenant"] for route, found in result.failures.items()} == {
        name: outcome for name, (*_, outcome) in WEAKENED.items()
    }


@pytest.mark.slow
def test_no_model_is_called_without_the_flag(verify, one_tenant, stand_in, mock):
    result = verify(one_tenant("hindsight", stand_in), routes=ROUTES)
    assert all("--spend" in result.unproved[route] for route in WEAKENED)
    paths = {each.path.rpartition("/")[2] for each in mock.seen if each.method == "POST"}
    assert not paths & {"memories", "recall", "reflect"}
    tools = {each.body["params"].get("name") for each in mock.seen if each.path.startswith("/mcp")}
    assert not tools & set(TOOLS)
