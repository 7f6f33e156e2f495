"""Each cell of the tables in rules.md is what the rules decide."""

import re

import pytest

from memwarden.policy.model import Action, Actor, Facts, Relation, Resource, Share
from memwarden.policy.rules import BORROW_LIMIT, Policy
from tests.docs.pages import listed, page, rows, sections, spans, tables

RULES = sections(page("rules"))
HERS = {"tenant": "acme", "kind": "memory", "id": "m1", "owner": "alice"}


def decide(action, *relations, user="bob", tenant="acme", within=None, **thing):
    actor = Actor(tenant, user, channels=("design", "ops"), channel=within)
    facts = Facts(0, frozenset(relations))
    return Policy().decide(actor, Action(action), Resource(**HERS, **thing), facts)


def cells(section):
    ((header, *body),) = tables(RULES[section])
    return [
        pytest.param(name, column, cell, id=f"{name}-{column}")
        for row in body
        for name in spans(row[0])
        for column, cell in zip(header[1:], row[1:], strict=True)
        if column != "Means"
    ]


CALLERS = {
    "Owner": lambda action: decide(action, user="alice"),
    "Someone it is shared with": lambda action: decide(action, shares=(Share("user:bob"),)),
    "Team member": lambda action: decide(action, Relation.MEMBER),
    "Team admin": lambda action: decide(action, Relation.MEMBER, Relation.ADMIN),
    "Member of its channel": lambda action: decide(action, channel="design"),
}
READERS = {
    "Any member": (Action.READ, Relation.MEMBER),
    "A borrower": (Action.READ, Relation.MEMBER, Relation.BORROWER),
    "A grantee": (Action.READ, Relation.MEMBER, Relation.GRANTEE),
    "A task participant": (Action.READ, Relation.MEMBER, Relation.PARTICIPANT),
    "Members may borrow it": (Action.BIND, Relation.MEMBER),
}


def answer(decision):
    return "Yes" if decision.allowed else "No"


def test_every_action_has_a_row():
    assert sorted(listed(RULES["Who may do what"])) == sorted(Action)


@pytest.mark.parametrize(("action", "caller", "cell"), cells("Who may do what"))
def test_who_may_do_what(action, caller, cell):
    assert answer(CALLERS[caller](action)) == cell


@pytest.mark.parametrize(("visibility", "reader", "cell"), cells("Visibilities"))
def test_visibilities(visibility, reader, cell):
    assert answer(decide(*READERS[reader], visibility=visibility)) == cell


def test_no_visibility_reaches_outside_the_team_or_the_tenant():
    all_but_membership = set(Relation) - {Relation.MEMBER}
    for visibility in listed(RULES["Visibilities"]):
        for action in Action:
            assert not decide(action, *all_but_membership, visibility=visibility).allowed
            abroad = decide(action, *Relation, user="alice", tenant="globex", visibility=visibility)
            assert abroad.reason == "NOT_FOUND"


def test_the_borrowing_limit():
    assert re.findall(r"up to (\d+) memories", RULES["Borrowing"]) == [str(BORROW_LIMIT)]


def test_what_the_rules_refuse_in_a_channel():
    gets = dict(rows(RULES["Channels"]))
    own = decide("write", user="alice", within="design")
    elsewhere = decide("read", channel="ops", within="design")
    assert own.reason in gets["Writes to what is the caller's own"]
    assert elsewhere.reason in gets["Names a thread of another channel that the caller is in"]
