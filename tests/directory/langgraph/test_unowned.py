"""`policy.unowned = "shared"`."""

import pytest

from memwarden.config.document import ConfigError
from tests.support.langgraph.clients import ids, status_of

pytestmark = pytest.mark.programs

SHARED = {"policy": {"unowned": "shared"}, "tenants": {"globex": None}}


@pytest.fixture
def gateway(deploy):
    return deploy(**SHARED)


def test_old_data_is_readable_and_never_writable(alice, bob, old, relay):
    hers = alice.thread()
    assert bob.log(old.thread) == ["old secret"]
    assert (ids(bob.threads.search()), bob.threads.count()) == ({old.thread}, 1)
    assert ids(alice.threads.search(select=["status"])) == {old.thread, hers}
    assert ids(bob.crons.search(), "cron") == {old.cron}
    relay.reset()
    assert status_of(bob.threads.update_state, old.thread, {"log": ["x"]}) == 403
    assert status_of(bob.threads.delete, old.thread) == 403
    assert status_of(bob.run, old.thread) == status_of(bob.run, None, old.assistant) == 403
    assert status_of(bob.run, old.thread, if_not_exists="create") == 409
    assert status_of(bob.threads.create, thread_id=old.thread, if_exists="do_nothing") == 409
    assert status_of(bob.crons.delete, old.cron) == 403
    assert relay.writes == []
    assert bob.notes() == []


def test_newer_and_deleted_ids_are_not_shared_even_after_a_restart(alice, bob, bare, deploy, old):
    deleted = alice.thread()
    alice.threads.delete(deleted)
    bare.thread(thread_id=deleted)
    newer = bare.thread()
    deploy(**SHARED)
    assert status_of(bob.threads.get, deleted) == status_of(bob.threads.get, newer) == 404
    assert ids(bob.threads.search()) == {old.thread}


def test_releasing_the_first_claim_does_not_make_its_thread_old(alice, bob, deploy, operator, old):
    thread = alice.thread("secret")
    assert operator.load(f"kind,id\nthread,{thread}\n", "--release").exit_code == 0
    deploy(**SHARED)
    assert ids(bob.threads.search()) == {old.thread}


def test_two_tenants_cannot_share_old_data(deploy):
    with pytest.raises(ConfigError, match="acme and globex share a kernel"):
        deploy(policy={"unowned": "shared"})
