"""The ways into a bank that do not start with its own path."""

from urllib.parse import quote

import pytest

from tests.support.gateway import refusal
from tests.support.hindsight.banks import BANKS, new_name
from tests.support.hindsight.tools import raw_call, reason_in, value_of
from tests.support.ledger import share
from tests.support.mcp_client import ERAS, LEGACY, call_tool, message

pytestmark = pytest.mark.hindsight

NOT_FOUND, RESERVED = (404, "NOT_FOUND"), (409, "ID_RESERVED")


def test_a_guessed_chunk_looks_like_one_that_is_not_there(gateway, alice, bob, strangers, old):
    bank = alice.bank("plum jam")
    share(gateway, "alice", "bank", bank, user="bob")
    for who in (alice, bob):
        assert (
            who.ask("GET", f"/v1/default/chunks/{bank}_notes_0").json()["chunk_text"] == "plum jam"
        )
    for who in strangers:
        guesses = (f"{bank}_notes_0", f"{bank}_notes_1", f"{old}_notes_0", "nothing")
        answers = [who.ask("GET", f"/v1/default/chunks/{guess}") for guess in guesses]
        assert set(map(refusal, answers)) == {NOT_FOUND}
        assert len({answer.json()["detail"] for answer in answers}) == 1


def test_no_alias_can_be_made_and_an_old_one_catches_no_write(alice, bob, server, relay):
    his, wanted, alias = bob.bank(), new_name(), new_name()
    assert refusal(bob.at("POST", his, "/aliases", {"alias": wanted})) == (404, "ROUTE_CLOSED")
    assert server.get(alice.bank("plum jam", wanted), "/aliases")["bank_id"] == wanted

    server.post(his, "/aliases", {"alias": alias})
    relay.reset()
    assert refusal(alice.retain(alias, "plum jam")) == RESERVED
    assert (
        reason_in(raw_call(alice, f"/mcp/{alias}/", "sync_retain", {"content": "plum jam"}))
        == "ID_RESERVED"
    )
    assert refusal(alice.at("POST", wanted, f"/clone?target_bank_id={alias}")) == RESERVED
    assert {each.method for each in relay.seen} == {"GET"}
    assert server.get(his, "/memories/list")["total"] == 0


def test_a_clone_claims_its_target(alice, bob, server, relay, old):
    hers, his, target = alice.bank("plum jam"), bob.bank(), new_name()
    for taken in (his, old):
        assert refusal(alice.at("POST", hers, f"/clone?target_bank_id={taken}")) == RESERVED
    for query in (f"target_bank_id={target}&target_bank_id={his}", "target_bank_id=a/b", ""):
        assert refusal(alice.at("POST", hers, f"/clone?{query}")) == (400, "BAD_FIELD")
    assert not relay.heard_of("/clone")

    alice.post(hers, f"/clone?target_bank_id={target}")
    assert refusal(bob.retain(target, "mine")) == RESERVED
    server.settle(hers)
    assert "plum jam" in str(alice.get(target, "/memories/list"))
    assert refusal(bob.at("GET", target, "/memories/list")) == NOT_FOUND


@pytest.mark.parametrize("route", ["/transfer/export", "/document-transfer/export"])
def test_an_export_is_for_its_owner_alone(gateway, alice, bob, strangers, relay, route):
    bank = alice.bank("plum jam", new_name("a.b"))
    share(gateway, "alice", "bank", bank, user="bob")
    strangers[0].bank(name=bank.replace(".", "%2E"))  # as one kind of key spells hers
    path = alice.export(bank, route)
    relay.reset()
    assert [refusal(who.ask("GET", path)) for who in strangers] == [NOT_FOUND] * 2
    assert refusal(bob.ask("GET", path)) == (403, "NOT_OWNER")
    assert relay.seen == []
    assert alice.ask("GET", path).content.startswith(b"PK")


@pytest.mark.parametrize("era", ERAS)
def test_the_list_has_full_pages_and_a_true_total(gateway, alice, bob, strangers, old, era):
    hers = []
    for _ in range(3):
        hers.append(alice.bank())
        his = bob.bank()
    strangers[1].bank()
    share(gateway, "bob", "bank", his, user="alice")

    def over_rest(offset):
        return alice.ask("GET", f"{BANKS}?limit=3&offset={offset}").json()

    def over_mcp(offset):
        url = f"{gateway.url}/mcp"
        return value_of(call_tool(url, alice.headers, era, "list_banks", limit=3, offset=offset))

    for page_at in (over_rest, over_mcp):
        pages = [page_at(0), page_at(3)]
        assert [(len(each["banks"]), each["total"], each["offset"]) for each in pages] == [
            (3, 4, 0),
            (1, 4, 3),
        ]
        assert {bank["bank_id"] for each in pages for bank in each["banks"]} == {*hers, his}
    assert alice.ask("GET", f"{BANKS}?q={old}").json()["total"] == 0


def test_the_bank_is_judged_as_the_server_reads_it(alice, bob, relay):
    hers, his = alice.bank("plum jam"), bob.bank("oat cake")

    def listed(path, header=None, **arguments):
        answer = raw_call(bob, path, "list_memories", arguments, header and {"X-Bank-Id": header})
        return reason_in(answer) or {word for word in ("plum", "oat") if word in str(answer)}

    relay.reset()
    assert listed("/mcp/", his, bank_id=hers) == "NOT_FOUND"
    assert listed("/mcp/", hers, bank_id=None) == "NOT_FOUND"
    assert listed("/mcp/") == listed("/mcp/", his, bank_id="") == "BAD_FIELD"
    assert listed("/mcp/", bank_id=[his]) == "BAD_FIELD"
    assert relay.seen == []
    assert listed("/mcp/", hers, bank_id=his) == {"oat"}
    assert listed("/mcp/", his, bank_id=None) == {"oat"}
    assert listed(f"/mcp/{his}", hers, bank_id=hers) == {"oat"}
    assert not relay.heard_of(hers)
    assert not any(hers in each.header("x-bank-id") for each in relay.seen)


def test_the_default_banks_owner_cannot_switch_off_others_tools(gateway, alice, server):
    hers = alice.bank("plum jam")
    server.ok(
        "PATCH", server.bank(name="default"), "/config", {"updates": {"mcp_enabled_tools": []}}
    )
    try:
        for tool, arguments in (("list_banks", {}), ("get_bank", {"bank_id": hers})):
            assert hers in str(
                value_of(call_tool(f"{gateway.url}/mcp", alice.headers, LEGACY, tool, **arguments))
            )
    finally:
        server.ok("DELETE", "default")


def test_a_session_is_its_users(gateway, alice, bob):
    hers, his = alice.bank(), bob.bank()
    client = {"name": "test", "version": "1"}
    greeting = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client}
    body, headers = message("initialize", greeting)
    welcome = gateway.http.post(
        f"{gateway.url}/mcp/{hers}/", json=body, headers=headers | alice.headers
    )
    session = {"Mcp-Session-Id": welcome.headers["mcp-session-id"]}
    ended = gateway.http.delete(f"{gateway.url}/mcp/{his}/", headers=bob.headers | session)
    assert refusal(ended) == (404, "NO_SUCH_SESSION")
    assert hers in str(raw_call(alice, f"/mcp/{hers}/", "get_bank", {}, session, LEGACY)["result"])


def test_a_documents_id_may_hold_slashes_and_a_banks_may_not(alice, bob, relay):
    hers, his = alice.bank(), bob.bank()
    alice.retain(hers, "plum jam", "a/b/c")
    for id in ("a/b/c", "a%2Fb%2Fc"):
        assert alice.get(hers, f"/documents/{id}")["original_text"] == "plum jam"
        assert alice.get(hers, f"/documents/{id}/chunks")["total"] == 1
    relay.reset()
    climb = quote(f"../../{hers}/documents/a/b/c", safe="")
    assert refusal(bob.at("GET", his, f"/documents/{climb}")) == (400, "BAD_PATH")
    assert refusal(bob.at("GET", f"{hers}/documents", "/tags")) == (400, "BAD_PATH")
    assert refusal(alice.at("GET", hers, "/documents/")) == (404, "ROUTE_CLOSED")
    assert relay.seen == []


def test_no_setting_of_a_banks_leads_elsewhere(alice, server, relay):
    bank, elsewhere = alice.bank(), {"llm_base_url": server.url}
    assert refusal(alice.at("PATCH", bank, "/config", {"updates": elsewhere})) == (
        400,
        "FORBIDDEN_FIELD",
    )
    assert not relay.heard_of("llm_base_url")
    assert server.at("PATCH", bank, "/config", {"updates": elsewhere}).status_code == 400
    # The guard lets through all that this version has.
    settings = alice.get(bank, "/config")["config"]
    assert len(settings) == 60
    alice.ok("PATCH", bank, "/config", {"updates": settings})
