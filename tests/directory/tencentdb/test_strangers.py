"""Every case of every open route, aimed at Alice's private things by everyone else."""

import json

import pytest
from msgspec.structs import replace

from memwarden.profiles.reply import items_of
from memwarden.profiles.route import Route
from memwarden.wire.fields import Field
from tests.directory.tencentdb.generate import ROUTES, build
from tests.directory.tencentdb.stage import WRITES, staged
from tests.directory.tencentdb.support import CORE
from tests.support.gateway import signed_in
from tests.support.settings import write_toml

MEMBERS = ("teammate", "team admin")
OPEN_TO = {
    ("team", "read"): MEMBERS,
    ("team", "create"): MEMBERS,
    ("team", "administer"): ("team admin",),
    ("agent", "read"): MEMBERS,
    ("task", "read"): MEMBERS,
}
# The gateway calls these itself, to find out who owns what.
LOOKUPS = {
    *(f"/v3/meta/{kind}/get" for kind in ("agent", "asset", "task", "team")),
    *("/v3/skill/versions", "/v3/knowledge/get", "/v3/memory-prompt/get", "/v3/meta/team/list"),
}
# In these a teammate may mention an agent that the team can see.
TEAMS_TABLES = ("links", "participations")


def hers(stage, rows):
    names = {*stage.estate.secrets, stage.estate.diary.agent}
    return [
        (table, row)
        for table, listed in rows[stage.service].items()
        for row in listed
        if table not in TEAMS_TABLES and any(map(json.dumps(row).__contains__, names))
    ]


def attempts(stage, route, role):
    """In her name, in their own, and from their own agent; and whether each has to be refused."""
    (user, _, home), rule, estate = stage.strangers[role], route.rule, stage.estate
    barred = bool(rule.resource) and role not in OPEN_TO.get((rule.resource.kind, route.action), ())
    tried = []
    for request, must_fail in (
        (build(route, estate), barred or (bool(rule.yourself) and user != "alice")),
        (build(route, estate, user), barred),
        (build(route, estate, user, home), False),
    ):
        if request[3] not in tried:
            tried.append(request[3])
            yield request, must_fail


def breaches(stage, route):
    estate = stage.estate
    for role, (_, credential, _) in stage.strangers.items():
        secrets = estate.secrets | (set() if role in MEMBERS else estate.team_secrets)
        for request, must_fail in attempts(stage, route, role):
            response, reached = stage.send(credential, request)
            refused = "x-memwarden-reason" in response.headers
            shown = f"{response.headers} {response.text}"
            if any(secret in shown and secret not in str(request) for secret in secrets):
                yield role, "read a secret", response.text
            if response.status_code >= 500:
                yield role, "met a failure", response.text
            if must_fail and (not refused or request[1] in reached - LOOKUPS):
                yield role, "was let through", response.text
            if refused and reached & WRITES:
                yield role, "wrote though refused", reached
            if (rows := stage.rows()) != stage.at_first:
                if hers(stage, rows) != hers(stage, stage.at_first):
                    yield role, "changed her data", request
                stage.rewind()


def succeed_as_owner(stage, route):
    response, reached = stage.send(signed_in("alice"), build(route, stage.estate))
    envelope = response.json()
    assert (response.status_code, envelope["code"]) == (200, 0), response.text
    assert route.action.changes_nothing or reached & WRITES
    # A request that found nothing would prove nothing about the strangers.
    lists = [items_of(rule, {"body": envelope}) for rule in route.rule.filter]
    assert any(lists) or not lists, response.text
    assert (envelope.get("data") or {}).get("total") != 0


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.name)
def test_strangers_get_nothing_and_the_owner_succeeds(stage, route):
    if route.rule.cache:
        succeed_as_owner(stage, route)
    assert list(breaches(stage, route)) == []
    succeed_as_owner(stage, route)


def test_a_field_without_a_value_fails_the_route(stage):
    known = ROUTES[0]
    rule = replace(known.rule, accept=(Field("body.novelty"),))
    with pytest.raises(AssertionError, match=r"give body\.novelty a value"):
        build(Route(known.pattern, known.action, rule, CORE.document), stage.estate)


# For each route, the fields that are passed on unjudged, and what must then be noticed.
WEAKENED = {
    "POST /v3/skill/list": ("read", ["team_id"], {"read a secret"}),
    "POST /v3/core/count": ("read", ["team_id", "agent_id"], {"was let through"}),
    "POST /v3/knowledge/update": (
        "write",
        ["knowledge_id", "name"],
        {"read a secret", "was let through", "changed her data"},
    ),
}


def test_a_weakened_profile_is_caught(http, tmp_path):
    routes = [
        {
            "match": [name],
            "use": ["tenant", "whole"],
            "action": action,
            "anyone": True,
            "pin": {"header.x-ignored": "actor.user"},
            "accept": [f"body.{field}" for field in fields],
        }
        for name, (action, fields, _) in WEAKENED.items()
    ]
    profile = {"format": 1, "extends": "tencentdb", "without": list(WEAKENED), "route": routes}
    write_toml(tmp_path / "weak.toml", profile)
    with staged(http, tmp_path, "weak.toml") as stage:
        found = {
            route.name: {what for role, what, _ in breaches(stage, route) if role == "teammate"}
            for route in ROUTES
            if route.name in WEAKENED
        }
    assert found == {name: expected for name, (*_, expected) in WEAKENED.items()}
