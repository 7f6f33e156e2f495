"""Each memory route: the owner succeeds, others are refused, and the kernel gets only its due."""

import pytest

from memwarden.profiles.load import SHIPPED, load_profile
from tests.support.gateway import refusal, signed_in
from tests.support.office import KERNEL_KEY, Office

READS = {
    "conversation/query": {"session_id": "default", "limit": 5, "offset": 0},
    "conversation/search": {"query": "MARKER", "limit": 5},
    "conversation/count": {"time_start": "2020-01-01T00:00:00.000Z"},
    "atomic/query": {"type": "episodic", "limit": 5},
    "atomic/search": {"query": "MARKER"},
    "atomic/count": {},
    "scenario/ls": {"path_prefix": ""},
    "scenario/read": {"path": "notes.md"},
    "scenario/count": {},
    "core/read": {},
    "core/count": {},
}
WRITES = {
    "conversation/add": {"session_id": "s", "messages": [{"role": "user", "content": "你好 🍑"}]},
    "conversation/delete": {"session_ids": ["default"]},
    "atomic/update": {"id": "RECORD", "content": "edited", "background": "b"},
    "atomic/delete": {"ids": ["RECORD"]},
    "scenario/write": {"path": "notes.md", "content": "edited", "summary": "s"},
    "scenario/rm": {"path": "notes.md"},
    "core/write": {"content": "edited"},
}


def paths(routes):
    return [
        f"/{version}/{route}"
        for route in routes
        for version in (("v3",) if route.endswith("/count") else ("v3", "v2"))
    ]


def body_for(path, office):
    record = office.call("atomic/query", **office.diary.ids)["items"][0]["id"]

    def fill(value):
        if isinstance(value, list):
            return [fill(each) for each in value]
        if isinstance(value, str):
            return {"MARKER": office.diary.marker, "RECORD": record}.get(value, value)
        return value

    fields = (READS | WRITES)[path[len("/v3/") :]]
    return office.diary.ids | {name: fill(value) for name, value in fields.items()}


def test_these_are_all_of_the_routes_to_a_memorys_content():
    routes = load_profile(SHIPPED / "tencentdb.toml").table.routes
    opened = {route.pattern.text for route in routes if "memory" in route.rule.use}
    assert opened == {f"POST {path}" for path in paths(READS | WRITES)}


@pytest.mark.parametrize("path", paths(READS))
def test_a_private_memory_is_read_by_its_owner_alone(gateway, office, kernel, path):
    body = body_for(path, office)
    bare = office.call(path[len("/v3/") :], **body)
    assert office.diary.marker in str(bare) or bare["total"] == 1

    assert gateway.call("alice", path, body) == bare
    for other in ("bob", "carol", "dave", "admin", "lookup", "nobody"):
        for claimed in ("alice", other):
            response = gateway.post(other, path, body | {"user_id": claimed})
            assert refusal(response) == (403, "ASSET_NOT_ACCESSIBLE")
    assert [(each.path, each.body) for each in kernel.forwarded] == [(path, body)]


@pytest.mark.parametrize("path", paths(READS))
def test_a_teammate_reads_the_owners_rows_of_a_shared_memory(deploy, office, kernel, path):
    gateway, body = deploy(cache={"ttl": 0}), body_for(path, office)
    office.share(office.diary, "team")

    data = gateway.call("bob", path, body | {"user_id": "bob"})

    assert data == office.call(path[len("/v3/") :], **body)
    assert refusal(gateway.post("dave", path, body)) == (403, "ASSET_NOT_ACCESSIBLE")
    assert [each.body for each in kernel.forwarded] == [body]


@pytest.mark.parametrize("path", paths(WRITES))
def test_even_a_shared_memory_is_changed_by_its_owner_alone(gateway, office, kernel, path):
    office.share(office.diary, "team")
    office.bind(office.new_agent("bob"), office.diary)
    body, before = body_for(path, office), office.contents(office.diary)

    for other in ("bob", "carol", "dave", "admin"):
        for claimed in ("alice", other):
            response = gateway.post(other, path, body | {"user_id": claimed})
            assert refusal(response) == (403, "NOT_ASSET_OWNER")
    assert kernel.forwarded == []
    assert office.contents(office.diary) == before

    gateway.call("alice", path, body)
    assert [each.body for each in kernel.sent(path)] == [body]
    assert office.contents(office.diary) != before


@pytest.mark.parametrize("path", paths(READS | WRITES))
def test_a_namesake_in_another_tenant_finds_nothing(deploy, http, office, kernel, path):
    globex = Office(http, kernel.url)
    gateway, body = deploy(tenants={"globex": globex.as_tenant()}), body_for(path, office)
    gateway.call("alice", path, body)
    kernel.reset()

    claim = {"x-tdai-service-id": office.service}
    response = gateway.post(signed_in("alice", "globex"), path, body, headers=claim)

    assert refusal(response) == (404, "BLOCK_NOT_FOUND")
    assert kernel.forwarded == []
    assert {tuple(each.header("x-tdai-service-id")) for each in kernel.seen} == {(globex.service,)}


def test_the_kernel_gets_the_gateways_headers_and_none_of_the_clients(gateway, office, kernel):
    theirs = {
        "x-tdai-service-id": "..",
        "x-tdai-user-key": office.keys["bob"],
        "x-tdai-user-id": "bob",
        "x-tdai-task-id": "task-1",
        "X_Memory_Actor_User": "bob",
        "X-Forwarded-For": "10.0.0.1",
        "Cookie": "session=1",
        "Connection": "x-tdai-service-id, authorization",
    }
    assert gateway.post("alice", "core/read", office.diary.ids, headers=theirs).is_success

    (sent,) = kernel.forwarded
    assert sorted(sent.headers) == [
        ("accept", "application/json"),
        ("accept-encoding", "identity"),
        ("authorization", f"Bearer {KERNEL_KEY}"),
        ("content-length", str(len(sent.raw))),
        ("content-type", "application/json"),
        ("host", kernel.url.removeprefix("http://")),
        ("user-agent", "memwarden"),
        ("x-tdai-service-id", office.service),
        ("x-tdai-task-id", "task-1"),
    ]


def test_a_kernel_with_no_api_key_still_gets_a_bearer(deploy, office, kernel):
    deploy(upstreams={"core": {"token": None}}).post("alice", "core/read", office.diary.ids)
    assert kernel.seen[0].header("authorization") == ["Bearer memwarden"]


@pytest.mark.parametrize("in_body", [{}, {"team_id": None, "agent_id": None}, None])
def test_ids_may_come_in_headers(gateway, office, kernel, in_body):
    diary = office.diary
    headers = {"x-tdai-team-id": diary.team, "x-tdai-agent-id": diary.agent}

    assert diary.marker in gateway.post("alice", "core/read", in_body, headers=headers).text
    assert gateway.post("bob", "core/read", in_body, headers=headers).status_code == 403
    assert [each.body for each in kernel.forwarded] == [diary.ids]


def test_the_body_beats_the_header_as_it_does_in_the_kernel(gateway, office, kernel):
    bobs, diary = office.new_memory("bob"), office.diary

    def read(in_header, in_body):
        headers = {"x-tdai-team-id": in_header.team, "x-tdai-agent-id": in_header.agent}
        return gateway.post("bob", "core/read", in_body.ids, headers=headers)

    assert read(in_header=bobs, in_body=diary).status_code == 403
    assert bobs.marker in read(in_header=diary, in_body=bobs).text
    assert diary.agent not in str(kernel.forwarded)


@pytest.mark.parametrize("field", ["team_id", "agent_id"])
@pytest.mark.parametrize("value", ["", 0, False, ["x"], {"$ne": ""}, "a\nb", "\ud83d", "x" * 513])
def test_an_unusable_id_is_refused_whatever_the_header_says(gateway, office, kernel, field, value):
    diary = office.diary
    headers = {"x-tdai-team-id": diary.team, "x-tdai-agent-id": diary.agent}

    response = gateway.post("alice", "core/read", diary.ids | {field: value}, headers=headers)

    assert refusal(response) == (400, "BAD_FIELD")
    assert field in response.json()["message"]
    assert kernel.seen == []


@pytest.mark.parametrize("field", ["team_id", "agent_id"])
def test_no_id_has_a_default(gateway, office, kernel, field):
    body = {name: value for name, value in office.diary.ids.items() if name != field}
    assert refusal(gateway.post("alice", "conversation/query", body)) == (400, "BAD_FIELD")
    assert kernel.seen == []


@pytest.mark.parametrize("claimed", ["bob", "", None, "*", ["bob"], {"$ne": ""}])
def test_the_clients_user_id_is_replaced(gateway, office, kernel, claimed):
    body = office.diary.ids | {"user_id": claimed}
    response = gateway.post("alice", "conversation/query?user_id=bob", body)

    assert office.diary.marker in response.text
    assert [(each.query, each.body) for each in kernel.forwarded] == [("", office.diary.ids)]


def test_a_field_that_the_route_does_not_accept_stays_behind(gateway, office, kernel):
    extra = {"metadata": {"user_id": "bob"}, "instance_id": "other", "content": "mine"}
    gateway.call("alice", "core/write", office.diary.ids | extra)
    assert [each.body for each in kernel.forwarded] == [office.diary.ids | {"content": "mine"}]


@pytest.mark.parametrize("padded", ["{} ", " {}", "{}/"])
def test_an_id_is_compared_exactly(gateway, office, kernel, padded):
    for field, value in (("team_id", office.diary.team), ("agent_id", office.diary.agent)):
        response = gateway.post(
            "alice", "core/read", office.diary.ids | {field: padded.format(value)}
        )
        assert refusal(response) == (404, "BLOCK_NOT_FOUND")
    assert kernel.forwarded == []


def test_ones_own_agent_opens_no_other_team(gateway, office, kernel):
    daves = office.new_memory("dave", office.other_team)
    assert daves.marker in gateway.post("dave", "core/read", daves.ids).text

    response = gateway.post("dave", "core/read", daves.ids | {"team_id": office.team})

    assert refusal(response) == (404, "BLOCK_NOT_FOUND")
    assert [each.body for each in kernel.forwarded] == [daves.ids]


@pytest.mark.parametrize("path", ["../persona.md", "a/../../b", "..", "/../x", "a\\b", "a\0", 7])
@pytest.mark.parametrize(
    ("route", "field"),
    [(f"scenario/{verb}", "path") for verb in ("read", "write", "rm")]
    + [(f"scenario/{verb}", "path_prefix") for verb in ("ls", "count")],
)
def test_a_scenario_path_stays_in_its_folder(gateway, office, kernel, route, field, path):
    response = gateway.post("alice", route, office.diary.ids | {field: path, "content": "x"})
    assert refusal(response) == (400, "BAD_FIELD")
    assert kernel.seen == []


@pytest.mark.parametrize("path", ["a..b.md", "笔记/两个 words.md", "./notes.md"])
def test_an_unusual_scenario_path_gets_through(gateway, office, kernel, path):
    gateway.call("alice", "scenario/read", office.diary.ids | {"path": path})
    assert kernel.forwarded[0].body["path"] == path


def test_only_a_prefix_may_start_with_a_slash(gateway, office, kernel):
    body = office.diary.ids | {"path": "/etc/x", "path_prefix": "/"}
    assert refusal(gateway.post("alice", "scenario/read", body)) == (400, "BAD_FIELD")
    gateway.call("alice", "scenario/ls", body)
    assert [each.body["path_prefix"] for each in kernel.forwarded] == ["/"]


def test_text_survives_the_round_trip(gateway, office):
    text = 'quotes " \\ \n \u2028 nul \0 你好 🍑 half an emoji \ud83d'
    gateway.call("alice", "core/write", office.diary.ids | {"content": text})
    assert gateway.call("alice", "core/read", office.diary.ids)["content"] == text


def test_the_kernels_own_error_reaches_the_owner(gateway, office):
    response = gateway.post("alice", "atomic/query", office.diary.ids | {"limit": 101})
    assert refusal(response) == (400, None)
    assert response.json()["message"].startswith("limit:")


class TestAtomicUpdate:
    """The kernel lets the owner of its oldest record overwrite and take any other."""

    def test_another_persons_record_cannot_be_taken(self, gateway, office, kernel):
        bobs = office.new_memory("bob", visibility="team")
        record = office.call("atomic/query", **bobs.ids)["items"][0]["id"]
        theft = office.diary.ids | {"id": record, "content": "mine now"}

        assert refusal(gateway.post("alice", "atomic/update", theft)) == (404, "RECORD_NOT_FOUND")
        assert kernel.sent("/v3/atomic/update") == []
        assert office.call("atomic/count", **bobs.ids)["total"] == 1

        office.call("atomic/update", **theft)
        assert office.call("atomic/count", **bobs.ids)["total"] == 0, "the fault is real"

    def test_a_record_is_not_proved_by_a_kernel_that_ignores_the_scope(
        self, gateway, office, kernel
    ):
        bobs = office.new_memory("bob")
        record = office.call("atomic/query", **bobs.ids)["items"][0]["id"]
        kernel.script("/v3/atomic/query", lambda exchange: exchange.real(bobs.ids))

        body = office.diary.ids | {"id": record, "content": "x"}
        assert refusal(gateway.post("alice", "atomic/update", body)) == (404, "RECORD_NOT_FOUND")
        assert kernel.sent("/v3/atomic/update") == []

    def test_a_record_on_a_late_page_is_found(self, gateway, office):
        oldest = office.call("atomic/query", **office.diary.ids)["items"][0]["id"]
        for _ in range(2):
            office.say(office.diary, *map(str, range(100)))

        body = office.diary.ids | {"id": oldest, "content": "edited"}
        assert gateway.call("alice", "atomic/update", body)["id"] == oldest


@pytest.mark.parametrize(
    "path",
    [
        "/search/conversations",
        "/capture",
        "/seed",
        "/health",
        "/v2/conversation/count",
        "/v2/chat-memory/clear",
        "/v3/instance/destroy",
        "/v3/internal/meta/user/init-admin",
        "/v3/meta/user-key/create",
    ],
)
def test_every_other_route_is_closed(gateway, office, kernel, path):
    assert refusal(gateway.post("alice", path, office.diary.ids)) == (404, "ROUTE_CLOSED")
    assert kernel.seen == []
