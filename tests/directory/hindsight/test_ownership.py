"""How a bank comes to be somebody's, and stops."""

import pytest

from tests.support.gateway import refusal
from tests.support.hindsight.banks import new_name
from tests.support.hindsight.tools import WAYS, naming, raw_call, reason_in, value_of
from tests.support.ledger import set_members, share
from tests.support.mcp_client import ERAS, call_tool
from tests.support.moving import Operator
from tests.support.servers import eventually

pytestmark = pytest.mark.hindsight

NOT_FOUND, RESERVED = (404, "NOT_FOUND"), (409, "ID_RESERVED")


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("way", WAYS)
def test_a_tools_first_write_claims_the_bank(gateway, alice, bob, server, way, era):
    path, headers, named = naming(way, bank := new_name("é 日_a.b"))

    def call(who, tool, **arguments):
        return call_tool(gateway.url + path, who.headers | headers, era, tool, **arguments | named)

    assert call(bob, "recall", query="jam").data["reason"] == "NOT_FOUND"
    assert server.at("GET", bank, "/config").status_code == 404
    value_of(call(alice, "sync_retain", content="plum jam"))
    assert "plum jam" in str(alice.get(bank, "/memories/list"))
    assert refusal(bob.retain(bank, "mine")) == RESERVED


def test_of_racing_first_writes_one_wins(person, server, background):
    bank, names = new_name(), [f"user{number}" for number in range(6)]
    writes = {name: background(person(name).retain, bank, f"by {name}", name) for name in names}
    statuses = {name: write.result().status_code for name, write in writes.items()}
    assert sorted(statuses.values()) == [200] + [409] * 5
    assert [statuses[each["id"]] for each in server.get(bank, "/documents")["items"]] == [200]


def test_an_old_bank_is_nobodys_until_it_is_adopted(gateway, alice, bob, server, relay, tmp_path):
    bank, alias, operator = server.bank("an old secret"), new_name(), Operator(tmp_path)
    server.post(bank, "/aliases", {"alias": alias})
    gateway.add_user("alice")
    assert refusal(alice.retain(bank, "mine")) == RESERVED
    assert refusal(alice.at("GET", bank, "/memories/list")) == NOT_FOUND
    assert reason_in(raw_call(alice, f"/mcp/{bank}/", "list_memories", {})) == "NOT_FOUND"
    assert alice.names() == set()
    assert not relay.heard_of("memories")
    report = operator.json("check", "--upstream")
    assert bank in str(report)
    assert report["upstreams"]["core"]["undecided"] == []

    for name, cause in ((alias, "it is an alias"), (new_name(), "no such bank")):
        result = operator.load(f"kind,id,owner\nbank,{name},alice\n", "--tenant", "acme")
        assert result.exit_code != 0
        assert cause in " ".join(result.output.split())
    result = operator.load(f"kind,id,owner\nbank,{bank},alice\n", "--tenant", "acme")
    assert result.exit_code == 0, result.output
    assert "an old secret" in str(alice.get(bank, "/memories/list"))
    assert refusal(bob.at("GET", bank, "/memories/list")) == NOT_FOUND


def test_a_deleted_banks_shares_end_and_its_name_stays_its_owners(gateway, alice, bob, server):
    bank = alice.bank("plum jam")
    share(gateway, "alice", "bank", bank, user="bob")
    server.settle(bank)
    alice.ok("DELETE", bank)
    assert refusal(bob.retain(bank, "mine")) == RESERVED
    alice.bank(name=bank)
    assert refusal(bob.at("GET", bank, "/memories/list")) == NOT_FOUND
    # This is what a new owner would have been shown.
    assert "retain" in {each["action"] for each in alice.get(bank, "/audit-logs")["items"]}


def test_a_channels_bank_is_its_members(gateway, person, alice, bob, strangers):
    set_members(gateway, "ops", "alice", "bob")
    in_ops, private = person("alice", channel="ops"), alice.bank("plum jam")
    bank = in_ops.bank("the pager is Bob's")
    assert bob.retain(bank, "until Friday", "more").is_success
    assert "Friday" in str(raw_call(in_ops, f"/mcp/{bank}/", "list_memories", {})["result"])
    assert bob.get(bank, "/operations")["bank_id"] == bank
    assert refusal(bob.at("DELETE", bank)) == (403, "NOT_OWNER")
    assert refusal(strangers[0].at("GET", bank, "/tags")) == NOT_FOUND

    assert in_ops.names() == {bank}
    assert refusal(in_ops.at("GET", private, "/tags")) == (403, "NOT_SHOWABLE")
    assert refusal(in_ops.ask("GET", f"/v1/default/chunks/{private}_notes_0")) == NOT_FOUND
    assert reason_in(raw_call(in_ops, "/mcp/", "list_tags", {"bank_id": private})) == "NOT_SHOWABLE"
    assert refusal(in_ops.retain(private, "more")) == (403, "PROMOTION_REQUIRED")

    bob.post(bank, f"/clone?target_bank_id={bank}-copy")
    alice.settle(bank)
    assert alice.names() == {bank, f"{bank}-copy", private}
    set_members(gateway, "ops", "alice")
    assert bob.names() == set()
    assert refusal(bob.at("GET", bank, "/tags")) == NOT_FOUND


def test_erasing_a_leaver_deletes_their_banks(gateway, alice, bob, server):
    gateway.add_user("alice")
    hers, his = alice.bank(), bob.bank()
    gateway.root("users/alice/suspend")
    gateway.root("users/alice/erase", tenant="acme")
    eventually(lambda: server.at("GET", hers, "/config").status_code == 404, 120)
    assert bob.names() == {his}
    assert refusal(bob.retain(hers, "mine")) == RESERVED
