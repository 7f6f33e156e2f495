"""A mistake in a profile is found at load, with its file, key and cause."""

import pytest

from memwarden import ConfigError
from memwarden.gateway.deployment import load_deployment
from tests.support.settings import merged, minimal, write_toml

ROUTE = {"match": ["POST /v3/new"], "use": ["memory"], "action": "read"}
AGENTS = {"use": ["tenant"], "resource": {"kind": "agent", "id": "body.ids[]"}}
FILTER = {"items": "body.items[]", "match": {"user_id": "resource.owner"}}
CHECKED = {"items": "body.items[]", "id": "id", "check": {"kind": "asset", "keep": []}}

PAGING = {"limit": "body.limit", "default": 20, "max": 100}


@pytest.fixture
def load(tmp_path):
    def load(**profile):
        write_toml(tmp_path / "mine.toml", merged({"format": 1, "extends": "tencentdb"}, profile))
        settings = merged(minimal(), {"upstreams": {"core": {"profile": "mine.toml"}}})
        return load_deployment(write_toml(tmp_path / "gateway.toml", settings)).profiles["core"]

    return load


@pytest.fixture
def mistake(load, tmp_path):
    def mistake(**profile):
        with pytest.raises(ConfigError) as caught:
            load(**profile)
        assert caught.value.file == tmp_path / "mine.toml"
        return f"{caught.value.key}: {caught.value.cause}"

    return mistake


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"acept": []}, "route[0].acept: unknown key; did you mean accept?"),
        ({"match": None}, "route[0].match: is required"),
        ({"action": None}, "route[0].action: is required"),
        ({"action": "peek"}, "'peek'; choose from read, create"),
        ({"match": ["/v3/new"]}, "is not a method and a path"),
        ({"match": ["POST /v3/*"]}, "a variable is a whole segment"),
        ({"match": ["POST /v3/:id"]}, "a variable is a whole segment"),
        ({"pin": {"body": {"user": "actor.user"}}}, "needs quotes"),
        ({"match": ["POST /v3/../new"]}, "a segment that no request may have"),
        ({"match": ["GET /a/{x}/{x}"]}, "names one variable twice"),
        ({"match": ["GET /admin/users"]}, "belongs to the gateway itself"),
        ({"match": ["POST /v3/core/read"]}, "overlaps POST /v3/core/read; to replace an"),
        ({"match": ["POST /v3/core/{verb}"], "accept": ["path.verb"]}, "overlaps POST /v3/core/"),
        ({"match": ["GET /notes/{id}"]}, "path.id must be judged, pinned or accepted"),
        ({"accept": ["path.id"]}, "has no variable {id}"),
        ({"use": ["memroy"]}, "route[0].use: there is no [common.memroy]"),
        ({"use": ["tenant"]}, "nothing confines this route to its caller"),
        ({"use": [], "pin": {"body.u": "resource.owner"}}, "route[0].resource: is required"),
        ({"accept": ["user_id"]}, "route[0].accept[0]: 'user_id' is not a field"),
        ({"accept": ["header.authorization"]}, "header.authorization is the gateway's own"),
        ({"pin": {"header.Content-Length": {"value": 0}}}, "is the gateway's own"),
        ({"pin": {"user_id": "actor.user"}}, "'user_id' is not a field"),
        ({"pin": {"body.x": "body.y"}}, "one of actor.user"),
        ({"pin": {"body.x[]": "actor.user"}}, "must end in a key"),
        ({"pin": {"body.team_id": "actor.user"}}, "would replace an id after it was judged"),
        (AGENTS | {"pin": {"body.u": "resource.owner"}}, "no single value in a batch"),
        ({"use": [], "resource": {"kind": "agent"}}, "needs an id, or a team and an agent"),
        ({"resource": {"kind": "memory", "team": "body.t[]"}}, "only id may go through a list"),
        ({"resource": {"kind": "memory", "trim": True}}, "applies to an id or a list of ids"),
        ({"resource": {"kind": "thread"}}, "cannot find 'thread' that way; it finds memory by"),
        ({"sessions": [{"field": "body.s"}]}, "route[0].session_owner: is required"),
        ({"action": "write", "cache": True}, "a write cannot be cached"),
        ({"cache": True, "filter": [CHECKED]}, "paging or a hook cannot be cached"),
        (
            {"filter": [{"items": "body.items[]"}]},
            "route[0].filter[0]: needs match, check or security",
        ),
        ({"filter": [FILTER | {"items": "body.a[].b[]"}]}, "only the last step may be []"),
        ({"filter": [FILTER | {"total": "header.x-total"}]}, "is not in the reply's body"),
        ({"filter": [FILTER | {"items": "body.a", "total": "body.n"}]}, "beside a list of items"),
        ({"filter": [merged(CHECKED, {"id": None})]}, "check: needs the items' id"),
        ({"cache": True, "hook": "count_own_agents"}, "may depend on who asks"),
        ({"hook": "nope"}, "the directory has no hook named 'nope'"),
        ({"paging": PAGING}, "route[0].paging: needs a read with one filter"),
        ({"changes_facts": True}, "a read changes nothing"),
        ({"case": [{"case": [{}]}]}, "route[0].case[0].case: a case has no cases"),
        ({"case": [{}, {"accept": ["path.id"]}]}, "has no variable {id} (in route[0].case[1]"),
        ({"yourself": ["body.users[].id"]}, "may not go through a list"),
        (AGENTS | {"credential": "owner"}, "need a single resource"),
        ({"use": ["tenant"], "anyone": True, "action": "write"}, "nothing confines this route"),
        ({"use": ["tenant"], "filter": [CHECKED], "action": "write"}, "nothing confines this"),
        ({"returns": ["body.items[].text"]}, "may not go through a list"),
    ],
)
def test_a_wrong_route(mistake, changes, expected):
    assert expected in mistake(route=[merged(ROUTE, changes)])


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        ({"format": 2}, "format: must be 1"),
        ({"format": "1"}, "format: expected an integer, got a string"),
        ({"format": None}, "format: must be 1"),
        ({"extends": "mine.toml"}, "extends: the profile extends itself"),
        ({"extends": "nope"}, "extends: no shipped profile is named 'nope'"),
        ({"extends": None}, "route: the profile opens no route"),
        ({"directory": "ldap"}, "directory: is not one of: ledger"),
        ({"closed": [{"reason": "r"}]}, "closed[0].match: is required"),
        ({"closed": [{"reason": "r", "under": ["/v9"]}]}, "no inherited route is open under /v9"),
        ({"closed": [{"reason": "r", "match": ["POST /v3/core/read"]}]}, "overlaps POST /v3/core"),
        ({"public": [{"match": ["POST /page"]}]}, "only a GET can be public"),
        ({"without": ["POST /v3/new"]}, "is not a route of the extended profile"),
        ({"codes": {"memory": {"NOPE": "X"}}}, "codes.memory.NOPE: the gateway has no such reason"),
        ({"common": {"a": {"use": ["a"]}}, "route": [ROUTE | {"use": ["a"]}]}, "uses itself"),
        (
            {"extends": None, "route": [ROUTE | AGENTS | {"use": []}]},
            "need the profile's directory",
        ),
    ],
)
def test_a_wrong_profile(mistake, profile, expected):
    assert expected in mistake(**profile)


def test_both_paths_of_one_route_may_be_listed_in_without(load):
    one, both = (
        {route.pattern.text for route in load(without=paths).table.routes}
        for paths in (["POST /v3/core/read"], ["POST /v3/core/read", "POST /v2/core/read"])
    )
    assert one == both
    assert "POST /v2/core/read" not in both


def test_a_profile_adds_closes_and_replaces_routes(load):
    shipped = load()
    mine = load(
        without=["POST /v3/chat-memory/clear", "POST /v3/core/read"],
        route=[ROUTE | {"match": ["POST /v3/new", "POST /v3/core/read"]}],
    )

    def opened(profile):
        return {route.pattern.text for route in profile.table.routes}

    assert opened(mine) - opened(shipped) == {"POST /v3/new"}
    assert opened(shipped) - opened(mine) == {"POST /v3/chat-memory/clear", "POST /v2/core/read"}
    assert not mine.table.find("POST", ("v3", "core", "read"))[0].cases[0].rule.cache
    assert mine.version != shipped.version
