import pytest

from memwarden.identity.kernel_ids import of_group
from tests.support.gateway import refusal
from tests.support.langgraph.clients import id_of, new_id, status_of

pytestmark = pytest.mark.programs


def test_a_graph_and_a_client_see_the_same_items(alice, bob, client, seat, background):
    seat("alice", "bob")
    in_ops = client("alice", channel="ops")
    alice.note("from her client"), in_ops.note("from the group's client")
    alone = background(alice.run, None, input={"remember": "from her graph"})
    together = bob.run(in_ops.thread(), input={"remember": "from the group's graph"})
    assert alone.result()["memories"] == alice.notes() == ["from her client", "from her graph"]
    assert together["memories"] == in_ops.notes() == client("bob", channel="ops").notes()
    assert together["memories"] == ["from the group's client", "from the group's graph"]
    assert together["user"] == of_group("acme", "ops")
    assert bob.notes() == []


def test_no_name_or_prefix_reaches_anothers_items(gateway, client, relay):
    top, names = new_id(), ["alice", "alice2", "alice@acme.example", "*", "a%", "Älice"]
    people = {name: client(gateway.add_user(name)) for name in names}
    people["namesake"] = client("alice", "globex")
    for name, me in people.items():
        me.note(name, [top], "same key")
    for name, me in people.items():
        assert me.notes() == me.notes(top) == [name]
        assert me.store.get_item([top], "same key")["value"] == {"text": name}
        assert me.store.list_namespaces(["*"], suffix=[top])["namespaces"] == [[top]]
    other = people["alice2"]
    assert other.notes("memories", id_of("alice")) == other.notes("*") == []
    assert other.store.get_item(["memories", id_of("alice"), top], "same key") is None
    other.store.delete_item([top], "same key")
    assert (people["alice"].notes(), other.notes()) == (["alice"], [])
    (deletion,) = relay.sent("DELETE", "/store/items")
    assert deletion.body["namespace"] == ["memories", id_of("alice2"), top]


def test_a_label_that_the_server_would_split_is_refused(alice, relay):
    for namespace in (["a.b"], [""], "a", [1]):
        item = {"namespace": namespace, "key": "k", "value": {}}
        assert refusal(alice.raw.put("/store/items", json=item)) == (400, "BAD_FIELD")
    assert refusal(alice.raw.get("/store/items?namespace=..a&key=k")) == (400, "BAD_FIELD")
    assert relay.seen == []


def test_the_tenants_scope_is_read_by_all_and_written_by_its_admins(gateway, client, relay):
    admin = client(gateway.add_user("ada", roles=["admin"]), scope="tenant")
    admin.note("handbook")
    member = client("bob", scope="tenant")
    assert member.notes() == ["handbook"]
    assert client("bob").notes() == client("bob", "globex", scope="tenant").notes() == []
    assert status_of(member.note, "graffiti") == 403
    assert status_of(member.store.delete_item, ["notes"], "handbook") == 403
    assert [each.body["namespace"] for each in relay.writes] == [[of_group("acme"), "notes"]]
    assert [each for each in relay.seen if each.header("x-memory-scope")] == []


def test_personal_items_stay_out_of_a_channel(alice, client, seat, relay):
    seat("alice", "bob")
    alice.note("secret")
    relay.reset()
    in_ops = client("alice", channel="ops", scope="personal")
    assert status_of(in_ops.notes) == status_of(in_ops.note, "said in ops") == 403
    assert status_of(client("carol", channel="ops").notes) == 403
    for scope in ("channel", "everyone"):
        assert status_of(client("alice", scope=scope).notes) == 400
    assert relay.seen == []


@pytest.mark.parametrize(
    ("templates", "expected"),
    [
        (None, [[id_of("alice")], [of_group("acme", "ops")], [of_group("acme")]]),
        (
            {
                "personal": ["{user}", "m"],
                "channel": ["c", "{channel}"],
                "tenant": ["t", "{tenant}"],
            },
            [[id_of("alice"), "m"], ["c", of_group("acme", "ops")], ["t", of_group("acme")]],
        ),
    ],
)
def test_templates_say_where_items_lie(templates, expected, deploy, client, relay):
    gateway = deploy(upstreams={"core": {"namespaces": templates}})
    token = gateway.add_user("alice", roles=["admin"])
    gateway.root("tenants/acme/channels/ops", "PUT", members=["alice"])
    for where in ({}, {"channel": "ops"}, {"scope": "tenant"}):
        me = client(token, **where)
        me.note(str(where))
        assert me.notes() == [str(where)]
    assert [each.body["namespace"][:-1] for each in relay.writes] == expected
