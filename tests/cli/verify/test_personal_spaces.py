"""`memwarden verify --spend` on TencentDB's personal spaces."""

import pytest

from memwarden.directory.tencentdb.verification import distilled
from tests.support.settings import merged

pytestmark = pytest.mark.slow

SCOPE = ["body.team_id", "body.agent_id", "body.user_id"]
# For each route, its further fields, and what the first stranger to try must achieve.
UNPINNED = {
    "POST /v3/atomic/query": ("read", [], "LEAKED"),
    "POST /v3/atomic/count": ("read", [], "LEAKED"),
    "POST /v3/scenario/read": ("read", ["body.path"], "LEAKED"),
    "POST /v3/conversation/delete": ("delete", ["body.message_ids"], "CHANGED"),
    "POST /v3/atomic/delete": ("delete", ["body.ids"], "CHANGED"),
    "POST /v3/scenario/write": ("write", ["body.path", "body.content"], "CHANGED"),
}


@pytest.fixture
def personal(settings):
    changes = {
        "upstreams": {"core": {"profile": "tencentdb-personal"}},
        "tenants": {"acme": {"lookup_key": None, "admin_key": None}},
    }
    return merged(settings, changes)


def test_facts_and_files_are_proved_and_removed(verify, personal, kernel):
    result = verify(personal, "--spend", routes=["/v3/atomic/", "/v3/scenario/"])
    assert (result.exit_code, result.unproved) == (0, {}), result.failures
    # The kernel itself lets only one user of a service id update a fact.
    assert set(result.refusals_only) <= {"POST /v3/atomic/update"}
    for route in ("atomic/query", "atomic/search", "scenario/ls", "scenario/read"):
        assert result.readers(f"POST /v3/{route}") == {"owner"}
    added = kernel.sent("/v3/conversation/add")
    assert len(added) > 2
    for each in added:
        for route in ("conversation", "atomic", "scenario"):
            scope = {key: each.body[key] for key in ("team_id", "agent_id", "user_id")}
            left = kernel.post_directly(f"/v3/{route}/count", dict(each.headers), scope)
            assert left["data"]["total"] == 0


def test_a_route_that_has_lost_its_pins_fails(verify, personal, unjudged):
    rules = {
        name: {"use": ["tenant"], "action": action, "accept": SCOPE + fields}
        | ({"returns": ["body.data.total"]} if "count" in name else {"opaque": True})
        for name, (action, fields, _) in UNPINNED.items()
    }
    result = verify(unjudged(personal, rules), "--spend", routes=rules)
    assert result.exit_code == 1
    assert {route: set(found.values()) for route, found in result.failures.items()} == {
        name: {outcome} for name, (*_, outcome) in UNPINNED.items()
    }


def test_a_model_that_makes_nothing_is_reported(verify, personal, monkeypatch):
    monkeypatch.setattr(distilled, "_WAIT", 0)
    result = verify(personal, "--spend", routes=["/v3/atomic/delete", "/v3/core/read"])
    assert result.unproved == {"POST /v3/atomic/delete": "there is no fact to aim at"}
    assert "model still makes" in result.tenant["left_behind"][-1]
