"""Two tenants, two users who are in both, and in each two private threads and a group's."""

from itertools import product

import httpx
import pytest

from memwarden.identity.kernel_ids import of_group
from tests.support.gateway import refusal
from tests.support.langgraph.clients import id_of, ids
from tests.support.servers import eventually

pytestmark = pytest.mark.programs

TENANTS, USERS = ("acme", "globex"), ("alice", "bob")


class World:
    """Each user has one token, and switches tenant with a header."""

    def __init__(self, gateway, client, relay, background):
        self.relay, self.background = relay, background
        tokens = {user: gateway.add_user(user) for user in USERS}
        self.members = {tenant: set(USERS) for tenant in TENANTS}
        self.alone, self.in_ops, self.threads = {}, {}, {}
        for user in USERS:
            gateway.root(f"users/{user}/memberships/globex", "PUT", active=True)
        for tenant, user in product(TENANTS, USERS):
            gateway.root(f"tenants/{tenant}/channels/ops", "PUT", members=[*USERS, "carol"])
            headers = tokens[user] | {"x-memory-tenant": tenant}
            self.alone[tenant, user] = me = client(headers)
            self.in_ops[tenant, user] = client(headers, channel="ops")
            self.threads[tenant, user] = me.thread(f"{tenant} {user}")
            me.note(f"{tenant} {user}")
        for tenant in TENANTS:
            self.threads[tenant, "ops"] = self.in_ops[tenant, "alice"].thread(f"{tenant} ops")
            self.in_ops[tenant, "alice"].note(f"{tenant} ops")

    def may_see(self, tenant, user, *, in_ops):
        group = {(tenant, "ops")} if user in self.members[tenant] else set()
        return group if in_ops else group | {(tenant, user)}

    def check(self):
        """Everyone asks for every thread at once, alone and in the channel."""
        self.relay.reset()
        asked, allowed = [], []
        for (who, in_ops), whose in product(product(self.alone, (False, True)), self.threads):
            me = (self.in_ops if in_ops else self.alone)[who]
            path = f"/threads/{self.threads[whose]}/state"
            is_allowed = whose in self.may_see(*who, in_ops=in_ops)
            asked.append((whose, is_allowed, self.background(me.raw.get, path)))
            allowed += [path] * is_allowed
        for whose, is_allowed, pending in asked:
            response = pending.result()
            assert response.status_code in ((200,) if is_allowed else (403, 404))
            assert (" ".join(whose) in response.text) == is_allowed
        assert sorted(each.path for each in self.relay.seen) == sorted(allowed)

        for who, me in self.alone.items():
            visible = {self.threads[each] for each in self.may_see(*who, in_ops=False)}
            assert ids(me.threads.search()) == visible == set(self.relay.seen[-1].body["ids"])
            assert me.notes() == [" ".join(who)]
            for group in self.may_see(*who, in_ops=True):
                assert ids(self.in_ops[who].threads.search()) == {self.threads[group]}
                assert self.in_ops[who].notes() == [" ".join(group)]


def test_the_matrix(gateway, deploy, client, relay, background, bare):
    world = World(gateway, client, relay, background)
    world.check()
    world.check()  # with every cache warm

    runs = {
        (tenant, user, whose): background(
            me.run, world.threads[tenant, whose], input={"log": [user]}
        )
        for (tenant, user), me in world.alone.items()
        for whose in (user, "ops")
    }
    for (tenant, user, whose), run in runs.items():
        expected = of_group(tenant, "ops") if whose == "ops" else id_of(user, tenant)
        assert (run.result()["user"], run.result()["memories"]) == (expected, [f"{tenant} {whose}"])
    for tenant in TENANTS:
        group = world.threads[tenant, "ops"]
        assert [user for user in USERS if user in bare.log(group)] == list(USERS)
        authors = {run["metadata"]["memwarden_author"] for run in bare.runs.list(group)}
        assert authors == {id_of(user, tenant) for user in USERS}

    bob, path = world.alone["acme", "bob"], f"/threads/{world.threads['acme', 'ops']}/runs/wait"
    run = {"assistant_id": "agent", "input": {"log": ["once"], "gate": "slow"}}
    request = {"json": run, "headers": {"idempotency-key": "k"}}
    relay.reset()
    with pytest.raises(httpx.TimeoutException):
        bob.raw.post(path, timeout=httpx.Timeout(60, read=0.3), **request)
    eventually(lambda: relay.sent("POST", path))
    bare.open_gate("slow")
    retried = bob.raw.post(path, **request)
    assert (retried.json()["log"].count("once"), len(relay.writes)) == (1, 1)
    assert refusal(world.alone["globex", "bob"].raw.post(path, **request)) == (404, "NOT_FOUND")

    gateway = deploy()
    assert bob.raw.post(path, **request).content == retried.content
    assert len(relay.writes) == 1
    world.check()

    gateway.root("tenants/acme/channels/ops", "PUT", members=["alice", "carol"])
    world.members["acme"].remove("bob")
    assert refusal(bob.raw.post(path, **request)) == (404, "NOT_FOUND")
    world.check()
