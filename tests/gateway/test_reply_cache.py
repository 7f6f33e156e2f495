"""The caches save calls to the kernel, and never change who gets what."""

import time

import pytest

from tests.support.gateway import refusal, signed_in
from tests.support.office import Office
from tests.support.servers import eventually, ok, reply
from tests.support.settings import write_toml

READ, WRITE = "/v3/core/read", "/v3/core/write"
UPDATE, SET = "/v3/meta/asset/update", "/v3/meta/agent-fixed-asset/set"


def read(gateway, user, memory):
    response = gateway.post(user, READ, memory.ids)
    return response.headers["x-memwarden-cache"], response.json()["data"]["content"]


def write(gateway, memory, content):
    return gateway.post(memory.owner, WRITE, memory.ids | {"content": content})


def test_a_repeated_read_costs_the_kernel_nothing(gateway, office, kernel):
    diary = office.diary
    assert read(gateway, "alice", diary) == ("miss", diary.marker)
    kernel.reset()
    assert read(gateway, "alice", diary) == ("hit", diary.marker)
    assert kernel.seen == []


def test_a_hit_is_authorized_like_a_miss(gateway, office):
    read(gateway, "alice", office.diary)
    assert refusal(gateway.post("bob", READ, office.diary.ids)) == (403, "ASSET_NOT_ACCESSIBLE")


def test_teammates_share_one_entry(gateway, office, kernel):
    office.share(office.diary, "team")
    outcomes = [read(gateway, user, office.diary)[0] for user in ("alice", "bob", "carol")]
    assert outcomes == ["miss", "hit", "hit"]
    assert len(kernel.sent(READ)) == 1


def test_but_not_where_each_ones_own_key_stands_in_for_the_owners(deploy, office, kernel, tmp_path):
    route = {"match": ["POST /v3/own"], "use": ["read", "whole"], "credential": "owner"}
    write_toml(tmp_path / "own.toml", {"format": 1, "extends": "tencentdb", "route": [route]})
    gateway = deploy(
        auth={"kernel_key": {}},
        upstreams={"core": {"profile": "own.toml"}},
        tenants={"acme": {"admin_key": None}},
    )
    office.share(office.diary, "team")
    for user in ("alice", "bob"):
        kernel.script("/v3/own", ok({"for": user}))
        key = {"x-tdai-user-key": office.keys[user], "x-tdai-service-id": office.service}
        assert gateway.call(key, "own", office.diary.ids) == {"for": user}
    keys = [each.header("x-tdai-user-key") for each in kernel.sent("/v3/own")]
    assert keys == [[office.keys["alice"]], [office.keys["bob"]]]


def test_tenants_share_nothing_even_where_every_id_is_equal(deploy, http, office, kernel):
    async def as_if_acme(exchange):
        headers = dict(exchange.scope["headers"])
        headers[b"x-tdai-service-id"] = office.service.encode()
        headers[b"x-tdai-user-key"] = office.keys["lookup"].encode()
        exchange.scope["headers"] = list(headers.items())
        return await exchange.real()

    gateway = deploy(tenants={"globex": Office(http, kernel.url).as_tenant()})
    kernel.script("/v3/meta/agent/get", as_if_acme)
    kernel.script("/v3/meta/asset/get", as_if_acme)

    for tenant, expected in (("acme", 1), ("globex", 0), ("acme", 1), ("globex", 0)):
        data = gateway.call(signed_in("alice", tenant), "conversation/count", office.diary.ids)
        assert data["total"] == expected
    assert len(kernel.sent("/v3/meta/agent/get")) == 2


def test_requests_that_differ_at_all_are_kept_apart(gateway, office):
    def outcome(route="conversation/query", headers=None, **fields):
        response = gateway.post("alice", route, office.diary.ids | fields, headers=headers)
        return response.headers["x-memwarden-cache"]

    assert outcome(limit=1) == "miss"
    assert outcome(limit=True) == outcome(limit=2) == "miss"
    assert outcome("atomic/query", limit=1) == "miss"
    assert outcome(headers={"x-tdai-task-id": "t"}, limit=1) == "miss"
    assert outcome(limit=1) == "hit"


def test_only_successes_are_kept(gateway, office, kernel):
    kernel.script(READ, reply({"code": 4291, "message": "quota"}))
    assert gateway.post("alice", READ, office.diary.ids).json()["code"] == 4291
    kernel.reset()
    assert read(gateway, "alice", office.diary) == ("miss", office.diary.marker)


def test_a_ttl_of_zero_turns_it_off(deploy, office):
    gateway = deploy(cache={"ttl": 0})
    assert [read(gateway, "alice", office.diary)[0] for _ in range(2)] == ["miss", "miss"]


def test_the_cache_is_bounded_in_bytes(deploy, office):
    gateway = deploy(cache={"max_bytes": 30_000})
    first, second, huge = (office.new_agent("alice") for _ in range(3))
    for memory, size in ((first, 20_000), (second, 20_000), (huge, 40_000)):
        write(gateway, memory, "x" * size)

    order = (first, first, second, first, huge, huge, first)
    outcomes = [read(gateway, "alice", memory)[0] for memory in order]
    assert outcomes == ["miss", "hit", "miss", "miss", "miss", "miss", "hit"]


def test_a_write_retires_its_own_memory_and_no_other(gateway, office):
    diary, other = office.diary, office.new_memory("alice")
    office.share(diary, "team")
    read(gateway, "bob", diary)
    read(gateway, "alice", other)

    write(gateway, diary, "new")

    assert read(gateway, "bob", diary) == ("miss", "new")
    assert read(gateway, "alice", other) == ("hit", other.marker)
    gateway.call("alice", "chat-memory/clear", {"memory_ids": [f" {diary.id}"]})
    assert read(gateway, "bob", diary) == ("miss", None)


def test_unsharing_and_unbinding_hold_on_the_next_request(gateway, office):
    diary, agent = office.diary, office.new_agent("bob")

    def bob_reads():
        return diary.marker in gateway.post("bob", READ, diary.ids).text

    def share(visibility):
        gateway.call("alice", UPDATE, {"asset_id": diary.id, "visibility": visibility})

    def bind(*lent):
        gateway.call("bob", SET, {"agent_id": agent.agent, "bindings": [m.binding for m in lent]})

    steps = [
        (lambda: None, False),
        (lambda: share("team"), True),
        (lambda: share("agent"), False),
        (lambda: bind(diary), True),
        (lambda: bind(), False),
        (lambda: bind(diary), True),
        (lambda: share("private"), False),
    ]
    for step, may_read in steps:
        step()
        assert (bob_reads(), bob_reads()) == (may_read, may_read)


def test_changes_behind_the_gateway_show_when_the_ttl_is_up_however_often_one_asks(deploy, office):
    gateway, diary = deploy(cache={"ttl": 0.2, "facts_ttl": 0.2}), office.diary
    office.share(diary, "team")
    read(gateway, "bob", diary)

    office.call("core/write", **diary.ids, content="new")
    assert eventually(lambda: read(gateway, "bob", diary)[1] == "new")
    office.dismiss("bob")
    assert eventually(lambda: gateway.post("bob", READ, diary.ids).status_code == 403)


def test_an_answers_age_counts_from_when_it_was_asked_for(deploy, office, kernel, gate, background):
    gateway = deploy(cache={"ttl": 0.2})
    gate.act_first = True
    kernel.script(READ, gate)
    slow = background(read, gateway, "alice", office.diary)
    eventually(lambda: gate.arrived)
    office.call("core/write", **office.diary.ids, content="new")
    time.sleep(0.25)

    late = background(read, gateway, "alice", office.diary)
    eventually(lambda: gate.arrived == 2)
    gate.open()

    assert (slow.result()[1], late.result()[1]) == (office.diary.marker, "new")
    assert read(gateway, "alice", office.diary)[1] == "new"


def test_concurrent_misses_make_one_call(gateway, office, kernel, gate, background):
    kernel.script(READ, gate)
    reads = [background(read, gateway, "alice", office.diary) for _ in range(20)]
    eventually(lambda: gate.arrived)
    time.sleep(0.1)
    gate.open()

    assert {each.result()[1] for each in reads} == {office.diary.marker}
    assert [each.path for each in kernel.seen] == ["/v3/meta/agent/get", "/v3/meta/asset/get", READ]


def test_a_read_in_flight_during_a_write_is_not_reused(gateway, office, kernel, gate, background):
    gate.act_first = True
    kernel.script(READ, gate)
    old = background(read, gateway, "alice", office.diary)
    eventually(lambda: gate.arrived)

    write(gateway, office.diary, "new")
    during = background(read, gateway, "alice", office.diary)
    eventually(lambda: gate.arrived == 2)
    gate.open()

    assert (old.result()[1], during.result()[1]) == (office.diary.marker, "new")
    assert read(gateway, "alice", office.diary)[1] == "new"


def test_a_look_up_in_flight_during_an_unshare_is_not_reused(
    gateway, office, kernel, gate, background
):
    office.share(office.diary, "team")
    gate.act_first = True
    kernel.script("/v3/meta/asset/get", gate)
    early = background(gateway.post, "bob", READ, office.diary.ids)
    eventually(lambda: gate.arrived)
    kernel.reset()

    gateway.call("alice", UPDATE, {"asset_id": office.diary.id, "visibility": "private"})
    gate.open()

    assert early.result().is_success
    assert gateway.post("bob", READ, office.diary.ids).status_code == 403


@pytest.mark.parametrize("act_first", [False, True])
def test_nothing_is_cached_while_a_write_is_under_way(
    gateway, office, kernel, gate, background, act_first
):
    read(gateway, "alice", office.diary)
    gate.act_first = act_first
    kernel.script(WRITE, gate)
    writing = background(write, gateway, office.diary, "new")
    eventually(lambda: gate.arrived)

    assert [read(gateway, "alice", office.diary)[0] for _ in range(2)] == ["miss", "miss"]
    gate.open()
    writing.result()
    assert [read(gateway, "alice", office.diary) for _ in range(2)] == [
        ("miss", "new"),
        ("hit", "new"),
    ]


def test_nothing_is_cached_while_a_writes_outcome_is_unknown(
    deploy, office, kernel, gate, deadline
):
    gateway, diary = deploy(upstreams={"core": {"timeout": deadline.seconds}}), office.diary
    kernel.script(WRITE, gate)
    late = deadline.passing_at(gate, write, gateway, diary, "late")
    assert refusal(late) == (504, "UPSTREAM_TIMEOUT")
    assert read(gateway, "alice", diary) == ("miss", diary.marker)

    office.call("core/write", **diary.ids, content="late")
    assert read(gateway, "alice", diary) == ("miss", "late")


def test_an_unshare_that_lands_after_its_timeout_holds_at_once(
    deploy, office, kernel, gate, deadline
):
    gateway, diary = deploy(upstreams={"core": {"timeout": deadline.seconds}}), office.diary
    office.share(diary, "team")
    kernel.script(UPDATE, gate)
    unshare = {"asset_id": diary.id, "visibility": "private"}
    assert deadline.passing_at(gate, gateway.post, "alice", UPDATE, unshare).status_code == 504
    assert gateway.post("bob", READ, diary.ids).is_success

    office.share(diary, "private")
    assert gateway.post("bob", READ, diary.ids).status_code == 403


def test_an_entry_is_not_shared_where_the_filter_looks_at_who_asks(
    deploy, office, kernel, tmp_path
):
    route = {
        "match": ["POST /v3/drafts"],
        "use": ["read"],
        "filter": [{"items": "body.data[]", "match": {"author": "actor.user"}}],
    }
    write_toml(tmp_path / "mine.toml", {"format": 1, "extends": "tencentdb", "route": [route]})
    gateway = deploy(upstreams={"core": {"profile": "mine.toml"}})
    office.share(office.diary, "team")
    kernel.script("/v3/drafts", ok([{"author": "alice"}, {"author": "bob"}]))

    for user in ("alice", "bob") * 2:
        assert gateway.call(user, "drafts", office.diary.ids) == [{"author": user}]
    assert len(kernel.forwarded) == 2
