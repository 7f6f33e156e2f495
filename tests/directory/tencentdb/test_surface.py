"""Every path that the real kernel and Panel are known to serve has a decision."""

import json
from pathlib import Path

import pytest

from tests.directory.tencentdb.support import CORE, PANEL
from tests.support.gateway import refusal, signed_in
from tests.support.panel.app import ROUTES as STAND_INS

HERE = Path(__file__).parent
RECORDED = [tuple(line.split()) for line in (HERE / "paths.txt").read_text().splitlines()]
CLOSED = [each for profile in (CORE, PANEL) for each in profile.table.endpoints if each.closed]


def exchanges():
    lines = (HERE.parents[1] / "sample_kernel/exchanges.jsonl").read_text().splitlines()
    return [each for each in map(json.loads, lines) if "path" in each]


def request_line(exchange):
    return exchange.get("method", "POST"), exchange["path"].partition("?")[0]


def undecided(requests):
    return [
        (method, path)
        for method, path in requests
        if not (PANEL if path.startswith("/api/") else CORE).table.find(
            method, tuple(path.split("/")[1:])
        )
    ]


def test_the_list_of_paths_is_whole():
    # Clients call this one, which a standalone kernel does not serve.
    paths = {path for _, path in RECORDED} - {"/v2/cos/secret"}
    panels = {path for path in paths if path.startswith("/api/")}
    assert (len(paths - panels), len(panels)) == (150, 15)


def test_every_recorded_path_has_a_decision():
    # The exchanges named path.* are misspellings of a route.
    replayed = [request_line(each) for each in exchanges() if not each["name"].startswith("path.")]
    served = [("POST", f"/api/v1/{path}") for path in STAND_INS if "{" not in path]
    novel = ("POST", "/v3/conversation/export")
    assert undecided([*RECORDED, *replayed, *served, novel]) == [novel]


@pytest.mark.parametrize("endpoint", CLOSED, ids=lambda endpoint: endpoint.pattern.text)
def test_a_closed_route_reaches_nothing(stage, endpoint):
    request = endpoint.pattern.method, endpoint.pattern.target({}), {}, stage.estate.diary.ids
    response, reached = stage.send(signed_in("alice"), request)
    assert (refusal(response), reached) == ((404, "ROUTE_CLOSED"), set())
    assert endpoint.closed.reason in response.text


def test_what_must_stay_closed_is():
    closed = {each.pattern.target({}) for each in CLOSED}
    words = ("/internal/", "/destroy", "/user-key/", "meta/user/create", "meta/user/delete")
    legacy = ("/seed", "/capture", "/recall", "/search/", "/session/")
    named = {p for _, p in RECORDED if p.startswith(legacy) or any(word in p for word in words)}
    assert len(named) == 18
    assert named <= closed
