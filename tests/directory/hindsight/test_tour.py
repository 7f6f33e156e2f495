"""Every route and tool, for the owner, a grantee and strangers. REST and MCP share one table."""

import asyncio
import json

import pytest
from mcp import MCPError

from memwarden.profiles.load import SHIPPED, load_profile
from tests.support.gateway import refusal
from tests.support.hindsight.banks import BANKS, WEBHOOK_SECRET, furnish, new_name, snapshot
from tests.support.hindsight.tools import (
    ONLY_ACROSS_BANKS,
    WAYS,
    naming,
    raw_call,
    reason_in,
    value_of,
)
from tests.support.hindsight.tour import QUESTION, SHARED, TOUR, refusal_for
from tests.support.ledger import share, unshare
from tests.support.mcp_client import ERAS, connected

pytestmark = pytest.mark.hindsight

OPEN = {each.pattern.text for each in load_profile(SHIPPED / "hindsight.toml").table.open}


@pytest.fixture
def ids(gateway, alice, server):
    """Those of a bank of alice's, which she shares with bob."""
    ids = furnish(alice, server, new_name())
    share(gateway, "alice", "bank", ids["bank"], user="bob")
    return ids


def allowed(gateway):
    return {each["route"] for each in gateway.audit() if each["decision"] == "allow"}


def test_every_route(gateway, ids, alice, bob, strangers, relay, server):
    for step in TOUR:
        request = step.request(ids)
        for who in (*strangers, bob):
            relay.reset()
            response, expected = who.at(*request), refusal_for(step, is_grantee=who is bob)
            assert refusal(response)[1] == expected, (step, response.text)
            assert response.is_success == (expected is None), (step, response.text)
            assert len(relay.seen) == (expected is None), step
        if step.route.startswith("DELETE"):
            server.settle(ids["bank"])
        response = alice.at(*request)
        assert response.status_code in ([step.status] if step.status else [200, 201, 202]), (
            step,
            response.text,
        )
        assert refusal(response)[1] is None
    assert server.at("GET", ids["bank"], "/config").status_code == 404
    assert {each for each in OPEN if f" {BANKS}/{{bank}}" in each} <= allowed(gateway)


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("way", WAYS)
def test_every_tool(gateway, ids, alice, bob, strangers, relay, server, way, era):
    path, headers, named = naming(way, ids["bank"])
    absent = ONLY_ACROSS_BANKS if way == "path" else set()
    steps = [step for step in TOUR if step.tool and step.tool not in absent]

    async def try_as_others(step, arguments, his):
        relay.reset()
        for who in strangers:
            answer = raw_call(who, path, step.tool, arguments, headers, era)
            assert reason_in(answer) == refusal_for(step, is_grantee=False), (step, answer)
        if expected := refusal_for(step, is_grantee=True):
            with pytest.raises(MCPError) as raised:
                await his.call_tool(step.tool, arguments)
            assert raised.value.error.data["reason"] == expected, step
        assert not relay.heard_of("tools/call"), step
        if not expected:
            assert not value_of(await his.call_tool(step.tool, arguments)).get("error"), step

    async def tour():
        async with (
            connected(gateway.url + path, alice.headers | headers, era) as hers,
            connected(gateway.url + path, bob.headers | headers, era) as his,
        ):
            listed = {tool.name for tool in (await hers.list_tools()).tools}
            assert listed - {"list_banks"} == {step.tool for step in steps}
            if way == "path":
                listed = {tool.name for tool in (await his.list_tools()).tools}
                assert listed == {step.tool for step in steps if step.needs == SHARED}
            for step in steps:
                arguments = step.tool_arguments(ids) | named
                await try_as_others(step, arguments, his)
                if step.route.startswith("DELETE"):
                    server.settle(ids["bank"])
                value = value_of(await hers.call_tool(step.tool, arguments))
                assert bool(value.get("error")) == bool(step.status), (step, value)
                assert value.get("status") != "error", (step, value)
                if step.tool == "recall":
                    assert ids["marker"] in json.dumps(value)

    asyncio.run(tour())
    assert server.at("GET", ids["bank"], "/config").status_code == 404
    untried = {each.removeprefix("TOOL ") for each in OPEN - allowed(gateway) if "TOOL " in each}
    assert untried == absent | {"list_banks"}


def test_a_grantee_sees_no_secret_and_changes_nothing(gateway, ids, alice, bob, server, relay):
    bank, steps = ids["bank"], [step for step in TOUR if step.needs == SHARED]
    export = alice.export(bank).split("/")[-2]
    before = snapshot(server, bank)
    relay.reset()
    seen = [bob.at(*step.request(ids)).text for step in steps]
    for step in filter(lambda step: step.tool, steps):
        answer = raw_call(bob, "/mcp/", step.tool, step.tool_arguments(ids) | {"bank_id": bank})
        seen.append(json.dumps(answer["result"]))
    assert ids["marker"] in "".join(seen)
    for secret in (WEBHOOK_SECRET, server.url, "the-servers-own-key", export):
        assert secret not in "".join(seen)
    assert snapshot(server, bank) == before
    assert not relay.heard_of("refresh=")

    unshare(gateway, "alice", "bank", bank)
    assert {refusal(bob.at(*step.request(ids))) for step in steps} == {(404, "NOT_FOUND")}


@pytest.mark.parametrize("has_namesakes", [False, True])
def test_anothers_ids_are_of_no_use_under_ones_own_bank(ids, bob, server, has_namesakes):
    """The gateway judges only the bank, and relies on the server for this."""
    his = bob.bank("Bob rows")
    if has_namesakes:
        assert bob.retain(his, "Bob swims", ids["document_id"]).is_success
        bob.post(his, "/mental-models", QUESTION | {"id": ids["mental_model_id"]})
        server.settle(his)
    before, borrowed = snapshot(server, ids["bank"]), ids | {"bank": his}
    steps = [
        step for step in TOUR if "$" in f"{step.route}{step.body}" and "$bank" not in step.route
    ]
    seen = [bob.at(*step.request(borrowed)).text for step in steps]
    for step in filter(lambda step: step.tool, steps):
        answer = raw_call(bob, f"/mcp/{his}/", step.tool, step.tool_arguments(borrowed))
        seen.append(json.dumps(answer["result"]))
    for route in ("/graph?chunk_id={chunk_id}", "/memories/list?entity_id={entity_id}"):
        seen.append(bob.at("GET", his, route.format(**ids)).text)
    assert len(seen) > 40
    assert [text for text in seen if ids["marker"] in text] == []
    assert snapshot(server, ids["bank"]) == before
