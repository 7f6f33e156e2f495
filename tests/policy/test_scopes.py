"""The rules for shares, channels and the tenant's scope, over every action."""

import pytest
from msgspec.structs import replace

from memwarden.policy.model import Action, Actor, Facts, Home, Resource, Share
from memwarden.policy.rules import Policy, decide_personal

ALICE = Actor("acme", "alice", channels=("red", "blue"))
BOB = Actor("acme", "bob", roles=("legal",), channels=("red",))
THREAD = Resource("acme", "thread", "t", owner="alice")
GROUPS = replace(THREAD, channel="red")
TENANTS = Resource("acme", "store", "s", "acme", home=Home.TENANT, shares=(Share("tenant"),))
SHOWING = {"read", "copy", "use", "list_grants", "list_bindings"}
EVERY = {action.value for action in Action}


def actions(actor, resource, reason=None, now=0):
    """Those that are allowed, or else those that are refused for `reason`."""
    decided = {each.value: Policy().decide(actor, each, resource, Facts(now)) for each in Action}
    return {name for name, d in decided.items() if (d.reason == reason if reason else d.allowed)}


@pytest.mark.parametrize("grantee", ["user:bob", "role:legal", "channel:red", "tenant"])
def test_a_share_allows_reading_and_copying_in_the_tenant_until_its_end(grantee):
    shared = replace(THREAD, shares=(Share(grantee, until=10),))
    assert actions(BOB, shared, now=9.9) == {"read", "copy"}
    assert actions(BOB, shared, now=10) == actions(replace(BOB, tenant="globex"), shared) == set()


@pytest.mark.parametrize("grantee", ["user:legal", "role:bob", "role:red", "channel:blue", "bob"])
def test_names_of_different_sorts_never_meet(grantee):
    assert actions(BOB, replace(THREAD, shares=(Share(grantee),))) == set()


def test_a_channels_thing_is_for_its_members_and_in_no_other_channel():
    assert actions(BOB, GROUPS) == {"read", "write", "copy", "use"}
    assert actions(replace(ALICE, channel="red"), GROUPS) == EVERY - {"share"}
    assert actions(replace(ALICE, channel="blue"), GROUPS) == set()
    assert actions(replace(ALICE, channels=()), replace(GROUPS, shares=(Share("tenant"),))) == set()


def test_from_a_channel_every_change_to_ones_own_is_a_promotion_and_to_anothers_none_is():
    in_red = replace(ALICE, channel="red")
    assert actions(in_red, THREAD, "PROMOTION_REQUIRED") == EVERY - SHOWING
    assert not any(decide_personal(in_red, action).allowed for action in Action)
    shared = replace(THREAD, shares=(Share("tenant"),))
    assert actions(replace(BOB, channel="red"), shared, "PROMOTION_REQUIRED") == set()


def test_only_a_writer_outside_a_channel_changes_the_tenants_scope():
    admin = replace(BOB, roles=("admin",))
    assert actions(admin, TENANTS) == {"read", "copy", "write", "delete"}
    assert actions(admin, THREAD) == set()
    for actor in (BOB, replace(admin, channel="red")):
        assert actions(actor, TENANTS) == {"read", "copy"}
        assert actions(actor, TENANTS, "PROMOTION_REQUIRED") == {"write", "delete"}
