from itertools import combinations, product

import pytest
from msgspec.structs import replace

from memwarden.policy.digest import digest, permission_hash
from memwarden.policy.model import Action, Actor, Facts, Relation, Resource
from memwarden.policy.rules import Policy

ALICE, BOB = Actor("acme", "alice"), Actor("acme", "bob")
DIARY = Resource("acme", "memory", "diary", owner="alice", team="red")
VISIBILITIES = ("private", "team", "agent", "restricted", "task", "unheard of")
EVERY = frozenset(Relation)
SUBSETS = [frozenset(each) for size in range(6) for each in combinations(Relation, size)]


def allowed_to_bob(policy):
    """For each action and visibility that can be allowed, the relations that it takes."""
    needed = {}
    for action, visibility in product(Action, VISIBILITIES):
        diary = replace(DIARY, visibility=visibility)
        enough = [
            each for each in SUBSETS if policy.decide(BOB, action, diary, Facts(0, each)).allowed
        ]
        if enough:
            # The gateway looks relations up one by one, which is right only for such a rule.
            assert enough == [each for each in SUBSETS if each >= enough[0]]
            needed[action.value, visibility] = " ".join(sorted(enough[0]))
    return needed


def test_this_is_all_that_anyone_but_the_owner_may_do():
    assert allowed_to_bob(Policy()) == {
        ("read", "team"): "member",
        ("read", "agent"): "borrower member",
        ("read", "restricted"): "grantee member",
        ("read", "task"): "member participant",
        ("copy", "team"): "member",
        ("copy", "agent"): "borrower member",
        ("copy", "restricted"): "grantee member",
        ("copy", "task"): "member participant",
        ("bind", "team"): "member",
        ("bind", "agent"): "member",
        **{("create", visibility): "member" for visibility in VISIBILITIES},
        **{("administer", visibility): "admin member" for visibility in VISIBILITIES},
    }


def test_a_surviving_loan_adds_one_case():
    loose = allowed_to_bob(Policy(borrow_survives_private=True))
    assert loose == allowed_to_bob(Policy()) | {
        (action, "private"): "borrower member" for action in ("read", "copy")
    }


@pytest.mark.parametrize("action", Action)
def test_the_owner_needs_no_facts_and_another_tenants_resource_does_not_exist(action):
    expired = replace(DIARY, shared_until=0)
    assert Policy().decide(ALICE, action, expired, Facts(now=1)).allowed
    namesake = Policy().decide(Actor("globex", "alice"), action, DIARY, Facts(0, EVERY))
    assert (namesake.allowed, namesake.reason) == (False, "NOT_FOUND")


@pytest.mark.parametrize(("now", "allowed"), [(99, True), (100, False)])
def test_sharing_ends_at_its_expiry(now, allowed):
    shared = replace(DIARY, visibility="team", shared_until=100)
    assert Policy().decide(BOB, Action.READ, shared, Facts(now, EVERY)).allowed is allowed


def test_no_two_inputs_share_a_digest():
    inputs = [
        ("a:b", "c"),
        ("a", "b:c"),
        ("a:b:c",),
        (1,),
        (True,),
        (1.0,),
        ("1",),
        (b"1",),
        ([1],),
    ]
    assert len({digest(*parts) for parts in inputs}) == len(inputs)


def test_the_permission_hash_follows_everything_that_it_covers():
    hashes = [
        permission_hash("v1", [DIARY], None),
        permission_hash("v2", [DIARY], None),
        permission_hash("v1", [replace(DIARY, owner="bob")], None),
        permission_hash("v1", [replace(DIARY, visibility="team")], None),
        permission_hash("v1", [DIARY], ALICE),
        permission_hash("v1", [DIARY], BOB),
    ]
    assert len(set(hashes)) == len(hashes)
