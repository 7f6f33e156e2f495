"""A warm read costs one call, and a hit none."""

import pytest


@pytest.mark.parametrize("kind", ["memory", "block", "skill"])
@pytest.mark.parametrize(("ttl", "calls"), [(0, 1), (600, 0)], ids=["warm", "hit"])
def test_a_second_read(deploy, office, kernel, panel, kind, ttl, calls):
    helper, shared = office.new_agent("bob"), {}
    task = office.new_task("alice", helper)
    for visibility in ("team", "agent", "restricted", "task"):
        thing = shared[visibility] = office.new_thing(kind, office.new_memory("alice"))
        change = {"asset_id": thing.id, "visibility": visibility, "source_ref": task}
        office.call("meta/asset/update", "alice", **change)
    office.grant(shared["restricted"], "team_role", "member")
    office.bind(helper, shared["agent"])
    gateway = deploy(cache={"ttl": ttl})
    for visibility, thing in shared.items():
        for user in ("alice", "bob"):
            gateway.call(user, thing.route, thing.body)
            kernel.reset()
            panel.reset()
            assert thing.marker in gateway.post(user, thing.route, thing.body).text
            sent = [seen.path for seen in kernel.seen + panel.seen]
            assert sent == [thing.kernel_path] * calls, (visibility, user)
