"""The profile and its adapter before a scripted server, so that `make test` covers them."""

import json

import pytest

from memwarden.profiles.load import SHIPPED, load_profile
from tests.support.gateway import refusal
from tests.support.hindsight.banks import BANKS
from tests.support.hindsight.tools import WAYS, naming, raw_call, reason_in
from tests.support.hindsight.tour import SHARED, TOUR
from tests.support.ledger import set_members, share
from tests.support.mcp_client import LEGACY
from tests.support.secrets import TOKEN, TOKEN_GONE
from tests.support.servers import reply

TABLE = load_profile(SHIPPED / "hindsight.toml").table
IN_A_BANK = [each.pattern for each in TABLE.open if each.pattern.text.count(f"{BANKS}/{{bank}}")]
TOOLS = [each.pattern.segments[0] for each in TABLE.open if not each.pattern.is_http]
DOWNLOAD = "/v1/default/files/download"
DONE = {"status": "done", "results": []}


async def obliging(exchange):
    """One answer, fit for any route and any tool."""
    if not exchange.seen.path.startswith("/mcp"):
        return reply(DONE)
    result = {"content": [], "structuredContent": DONE}
    return reply({"jsonrpc": "2.0", "id": exchange.seen.body["id"], "result": result})


@pytest.fixture
def relay(mock):
    """In the real server's place."""
    return mock


@pytest.fixture
def claim(mock):
    def claim(who, bank, path=None):
        path = f"{BANKS}/{path or bank}"
        mock.script(f"{path}/aliases", reply({"detail": f"Bank '{bank}' not found"}, 404))
        mock.script(path, obliging)
        who.bank(name=bank)
        mock.seen.clear()

    return claim


@pytest.fixture
def shared(gateway, alice, claim):
    claim(alice, "hers")
    share(gateway, "alice", "bank", "hers", user="bob")


@pytest.mark.usefixtures("shared")
def test_no_route_lets_a_stranger_in(alice, strangers, mock):
    mock.script(f"{BANKS}/new/aliases", reply({"detail": "Bank 'new' not found"}, 404))
    assert len(IN_A_BANK) > 70
    for pattern in IN_A_BANK:
        path = pattern.target(dict.fromkeys(pattern.variables.values(), "x") | {"bank": "hers"})
        request = (pattern.method, f"{path}?target_bank_id=new")
        mock.script(path, obliging)
        mock.seen.clear()
        for who in strangers:
            assert refusal(who.ask(*request)) in [(404, "NOT_FOUND"), (409, "ID_RESERVED")], path
        assert mock.seen == []
        assert alice.ask(*request).json() == DONE, pattern.text
        assert mock.seen[-1].path == path


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("way", WAYS)
def test_no_tool_lets_a_stranger_in_or_a_grantee_write(alice, bob, strangers, mock, way):
    path, headers, named = naming(way, "hers")
    mock.script(path, obliging)
    reads = {step.tool for step in TOUR if step.needs == SHARED}
    for tool in sorted(set(TOOLS) - {"list_banks"}, key="delete_bank".__eq__):
        mock.seen.clear()
        reasons = [
            reason_in(raw_call(who, path, tool, named, headers, LEGACY))
            for who in (*strangers, bob, alice)
        ]
        assert set(reasons[:2]) <= {"NOT_FOUND", "ID_RESERVED"}, tool
        assert reasons[2:] == [None if tool in reads else "NOT_OWNER", None], tool
        assert len(mock.seen) == reasons.count(None)
        if way != "path":
            assert mock.seen[-1].body["params"]["arguments"] == {"bank_id": "hers"}
            assert mock.seen[-1].header("x-bank-id") == ["hers"]


@pytest.mark.usefixtures("shared")
def test_a_failed_deletion_ends_no_share(alice, bob, mock):
    result = {"content": [], "structuredContent": {"error": "the database is away"}}
    mock.script("/mcp/hers/", reply({"jsonrpc": "2.0", "id": 1, "result": result}))
    mock.script(f"{BANKS}/hers/tags", obliging)
    assert reason_in(raw_call(alice, "/mcp/hers/", "delete_bank", {}, era=LEGACY)) == "BAD_REPLY"
    assert bob.at("GET", "hers", "/tags").is_success


def test_a_deleted_banks_name_passes_to_nobody_else(alice, strangers, claim, mock):
    claim(alice, "hers")
    alice.ok("DELETE", "hers")
    mock.seen.clear()
    assert {refusal(who.at("PUT", "hers", "", {})) for who in strangers} == {(409, "ID_RESERVED")}
    assert mock.seen == []
    alice.bank(name="hers")


@pytest.mark.parametrize(
    ("probed", "reason"),
    [
        (reply({"bank_id": "other", "aliases": []}), "ID_RESERVED"),
        (reply({"detail": "Not Found"}, 404), "LOOKUP_FAILED"),
        (reply({"detail": "Bank 'other' not found"}, 404), "LOOKUP_FAILED"),
        (reply(b"<html>", 404), "LOOKUP_FAILED"),
        (reply({"detail": "Bank 'new' not found"}, 500), "LOOKUP_FAILED"),
    ],
)
def test_a_name_is_free_only_if_the_server_says_so(alice, mock, probed, reason):
    mock.script(f"{BANKS}/new/aliases", probed)
    assert refusal(alice.retain("new", "plum jam"))[1] == reason
    assert [each.method for each in mock.seen] == ["GET"]


@pytest.mark.parametrize("name", ["a/b", "..", "a\\b", " hers"])
def test_a_tool_cannot_make_a_bank_that_a_path_or_header_would_misname(alice, mock, name):
    answer = raw_call(alice, "/mcp", "create_bank", {"bank_id": name}, era=LEGACY)
    assert (reason_in(answer), mock.seen) == ("BAD_FIELD", [])


@pytest.mark.parametrize(
    ("folder", "owner"),
    [
        ("banks/a.b", "alice"),
        ("banks/a%252Eb", "bob"),
        ("tenants/public/banks/a%252Eb", "alice"),
        ("tenants/public/banks/a%25252Eb", "bob"),
        ("tenants/banks/banks/a.b", "alice"),
        ("banks/a.b/banks/a%252Eb", None),
        ("other/a.b", None),
    ],
)
def test_an_exports_key_is_read_as_the_server_reads_it(person, claim, mock, folder, owner):
    claim(person("alice"), "a.b")
    claim(person("bob"), "a%2Eb", "a%252Eb")
    mock.script(path := f"{DOWNLOAD}/{folder}/exports/1/transfer.zip", reply(b"PK"))
    for name in ("alice", "bob"):
        response = person(name).ask("GET", path)
        assert refusal(response) == ((200, None) if name == owner else (404, "NOT_FOUND"))
    assert len(mock.seen) == (owner is not None)


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize(
    ("updates", "reason"),
    [
        ({"recall_max_tokens": 5, "reflect_use_decision_model": True}, None),
        ({"llm_base_url": "x"}, "FORBIDDEN_FIELD"),
        ({"HINDSIGHT_API_RETAIN_LLM_API_KEY": "x"}, "FORBIDDEN_FIELD"),
        ({"embeddings_provider": "x"}, "FORBIDDEN_FIELD"),
        ('{"llm_base_url": "x"}', "BAD_FIELD"),
    ],
)
def test_settings_that_lead_elsewhere_are_refused(alice, mock, updates, reason):
    for path in (f"{BANKS}/hers/config", f"{BANKS}/hers/import", "/mcp/hers"):
        mock.script(path, obliging)
    mock.seen.clear()
    reasons = [
        refusal(alice.at("PATCH", "hers", "/config", {"updates": updates}))[1],
        refusal(alice.at("POST", "hers", "/import", {"bank": updates}))[1],
        reason_in(
            raw_call(alice, "/mcp/hers", "update_bank", {"config_updates": updates}, era=LEGACY)
        ),
    ]
    assert reasons == [reason] * 3
    assert len(mock.seen) == (0 if reason else 3)


SAID = f"use {TOKEN}"
QUESTION = {"name": SAID, "source_query": SAID}
RULE = {"name": SAID, "content": SAID}
MISSIONS = dict.fromkeys(["mission", "background", "reflect_mission", "retain_mission"], SAID)
MEMORY = {"content": SAID, "context": SAID, "metadata": {"from": SAID}, "document_id": "d"}
EDIT = {"text": SAID, "context": SAID, "entities": [SAID]}
BLOCKS = {"content": [{"type": "text", "text": SAID}], "entities": [{"text": SAID}]}
WRITES = {
    "POST /memories": {"items": [MEMORY, BLOCKS]},
    "PATCH /memories/m": EDIT | {"reason": SAID},
    "PUT ": MISSIONS | {"retain_custom_instructions": SAID, "observations_mission": SAID},
    "PATCH ": MISSIONS | {"name": SAID},
    "PATCH /config": {"updates": {"retain_mission": SAID}},
    "POST /import": {"bank": MISSIONS, "mental_models": [QUESTION], "directives": [RULE]},
    "POST /mental-models": QUESTION,
    "PATCH /mental-models/m": QUESTION,
    "POST /knowledge-base/folders": {"name": SAID},
    "POST /knowledge-base/pages": QUESTION,
    "PATCH /knowledge-base/nodes/n": QUESTION,
    "POST /directives": RULE,
    "PATCH /directives/d": RULE,
    "TOOL retain": MEMORY,
    "TOOL sync_retain": MEMORY,
    "TOOL update_memory": EDIT,
    "TOOL invalidate_memory": {"reason": SAID},
    "TOOL create_bank": {"name": SAID, "mission": SAID},
    "TOOL update_bank": {"mission": SAID, "config_updates": {"retain_mission": SAID}},
    "TOOL create_mental_model": QUESTION,
    "TOOL update_mental_model": QUESTION,
    "TOOL create_knowledge_folder": {"name": SAID},
    "TOOL create_knowledge_page": QUESTION,
    "TOOL update_knowledge_node": QUESTION,
    "TOOL create_directive": RULE,
}


@pytest.mark.usefixtures("shared")
def test_no_write_brings_a_secret_to_the_server(alice, mock):
    mock.script("/mcp/hers", obliging)
    for name, body in WRITES.items():
        method, target = name.split(" ")
        if method == "TOOL":
            assert reason_in(raw_call(alice, "/mcp/hers", target, body, era=LEGACY)) is None
            sent = mock.seen[-1].body["params"]["arguments"]
        else:
            mock.script(f"{BANKS}/hers{target}", obliging)
            alice.ok(method, "hers", target, body)
            sent = mock.seen[-1].body
        assert sent == json.loads(json.dumps(body).replace(TOKEN, TOKEN_GONE)), name


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize(
    "envelope", [{"security_mode": "vault"}, {"retrieval_visibility": "not_retrievable"}]
)
def test_what_asks_not_to_be_recalled_is_neither_stored_nor_recalled(alice, mock, envelope):
    ordinary, withheld = {"content": "plum"}, {"content": "pear", "metadata": envelope}
    refused = alice.at("POST", "hers", "/memories", {"items": [ordinary, withheld]})
    by_tool = raw_call(alice, "/mcp/hers", "retain", withheld, era=LEGACY)
    assert (refusal(refused)[1], reason_in(by_tool), mock.seen) == (*["WOULD_BE_INDEXED"] * 2, [])

    found = {"results": [{"id": "1", "metadata": envelope}, {"id": "2"}], "entities": {"Ada": {}}}
    kept = found | {"results": [{"id": "2"}]}
    mock.script(f"{BANKS}/hers/memories/recall", reply(found))
    result = {"content": [], "structuredContent": found}
    mock.script("/mcp/hers", reply({"jsonrpc": "2.0", "id": 1, "result": result}))
    by_tool = raw_call(alice, "/mcp/hers", "recall", {"query": "p"}, era=LEGACY)["result"]
    assert alice.post("hers", "/memories/recall", {"query": "p"}) == kept
    assert by_tool["structuredContent"] == kept


def test_a_private_bank_is_not_cloned_into_a_name_that_a_channel_holds(
    gateway, alice, person, claim, mock
):
    """A first write that the server refuses leaves a name claimed, and free in the server."""
    set_members(gateway, "ops", "alice", "bob")
    claim(alice, "hers")
    claim(person("bob", channel="ops"), "backup")
    mock.script(f"{BANKS}/hers/clone", obliging)
    mock.script(f"{BANKS}/new/aliases", reply({"detail": "Bank 'new' not found"}, 404))
    promoting = person("alice", channel="ops")
    promoting.headers["X-Memory-Promote"] = "true"
    for who in (alice, promoting):
        cloned = who.at("POST", "hers", "/clone?target_bank_id=backup")
        assert refusal(cloned) == (403, "WRONG_CHANNEL")
    assert mock.seen == []
    assert alice.post("hers", "/clone?target_bank_id=new") == DONE
