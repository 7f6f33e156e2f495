"""`memwarden verify --spend` on OpenAI's responses."""

import pytest

from memwarden.cli.verify.phases import Phases
from memwarden.cli.verify.setup_client import HttpSetupClient
from tests.support.servers import edited

pytestmark = pytest.mark.slow

CREATE = "POST /v1/responses"
RESPONSE = "/v1/responses/{response_id}"
CONTINUE = f"{CREATE} body.previous_response_id"
SPEND = ("--spend", "--model", "small")


def by_id(action):
    return {"action": action, "accept": ["path.response_id"], "opaque": True}


def responses_in(provider):
    return [id for id in provider.things if id.startswith("resp")]


@pytest.fixture
def weakly_continued(openai_api, unjudged):
    rule = {
        "use": ["whole"],
        "action": "create",
        "accept": ["body.model", "body.previous_response_id"],
        "stored": ["body.input"],
        "claim": [{"kind": "response", "id": "body.id"}],
    }
    return unjudged(openai_api.settings(), {CREATE: rule})


def test_responses_hold_and_none_is_left(verify, openai_api):
    result = verify(openai_api.settings(), *SPEND, routes=["/v1/responses"])
    assert (result.exit_code, result.tenant["left_behind"]) == (0, []), result.failures
    assert (list(result.unproved), result.refusals_only) == ([f"{CREATE}/input_tokens"], [])
    for route in (CONTINUE, f"GET {RESPONSE}", f"GET {RESPONSE}/input_items"):
        assert result.readers(route) == {"owner", "teammate", "borrower"}
    bodies = [each.body for each in openai_api.sent("/v1/responses")]
    assert {(each["model"], each["max_output_tokens"]) for each in bodies} == {("small", 256)}
    assert not [each for each in bodies if {"conversation", "previous_response_id"} <= each.keys()]
    assert responses_in(openai_api) == []


def test_responses_leak_without_the_gateway_and_none_is_left(verify, openai_api):
    routes = [f"{CREATE} body.conversation.id", CONTINUE]
    result = verify(openai_api.settings(), *SPEND, "--bare", routes=routes)
    assert result.failures[routes[0]]["other tenant"] == "CHANGED"
    assert result.failures[CONTINUE]["outsider"] == "LEAKED"
    assert responses_in(openai_api) == []


def test_no_model_is_asked_unless_one_is_named(verify, command, openai_api):
    result = verify(openai_api.settings(), "--spend", routes=[CREATE])
    assert "--model" in result.unproved[CREATE]
    refused = command(openai_api.settings(), "--model", "small")
    assert (refused.exit_code, "--spend" in refused.stderr) == (1, True)
    assert not [each for each in openai_api.seen if each.path.startswith("/v1/responses")]


def test_an_unjudged_response_id_fails(verify, openai_api, unjudged):
    routes = {
        f"GET {RESPONSE}": by_id("read"),
        f"GET {RESPONSE}/input_items": by_id("read"),
        f"DELETE {RESPONSE}": by_id("delete"),
    }
    result = verify(unjudged(openai_api.settings(), routes), *SPEND, routes=routes)
    assert result.exit_code == 1
    found = [result.failures[route]["other tenant"] for route in routes]
    assert found == ["LEAKED", "LEAKED", "CHANGED"]


def test_an_unjudged_previous_response_fails(verify, weakly_continued):
    result = verify(weakly_continued, *SPEND, routes=[CREATE])
    assert (result.exit_code, result.failures[CREATE]["outsider"]) == (1, "LEAKED")


def test_a_model_that_tells_only_the_owner_proves_nothing(
    verify, weakly_continued, openai_api, monkeypatch
):
    def write_as_owner(phases, write=Phases._write_as_owner):
        openai_api.scripts.clear()
        write(phases)

    openai_api.script("/v1/responses", edited(lambda response: response.update(output=[])))
    monkeypatch.setattr(Phases, "_write_as_owner", write_as_owner)
    result = verify(weakly_continued, *SPEND, routes=[CREATE, "/input_items"])
    outcomes = result.outcomes(CREATE)
    assert (result.exit_code, outcomes["owner"], outcomes["outsider"]) == (3, "read", "unknown")


def test_a_response_that_can_be_continued_after_a_revocation_fails(verify, openai_api, monkeypatch):
    monkeypatch.setattr(HttpSetupClient, "unshare", lambda _: None)
    result = verify(openai_api.settings(), *SPEND, routes=[CONTINUE])
    assert result.failures[CONTINUE] == {"teammate": "LEAKED", "borrower": "LEAKED"}
