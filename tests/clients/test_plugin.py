"""The OpenClaw plugin's traffic, through the profile `tencentdb-personal`.

plugin.jsonl was recorded between the npm plugin, 1.0.0-beta.1, and a real kernel.
"""

import json
from pathlib import Path

import pytest

from memwarden.directory.tencentdb.personal import personal_shelf
from memwarden.policy.model import Shelf
from tests.support.gateway import refusal
from tests.support.office import Office
from tests.support.settings import PEPPER

LINES = Path(__file__).with_name("plugin.jsonl").read_text(encoding="utf-8").splitlines()
RECORDED = {each["path"]: each for each in map(json.loads, LINES)}
STORAGE_SECRET = RECORDED.pop("/v2/cos/secret")
IDS = {"team_id": "t-p", "agent_id": "a-p", "user_id": "u-p"}
READS = {
    "conversation/query": {"session_id": "s"},
    "conversation/search": {"query": "fruit"},
    "atomic/query": {},
    "atomic/search": {"query": "fruit"},
    "scenario/read": {"path": "notes.md"},
    "core/read": {},
}
COUNTS = ("conversation/count", "atomic/count", "scenario/count", "scenario/ls", "core/count")


class Plugin:
    """Whoever runs it, it sends the recorded ids."""

    def __init__(self, gateway, service, user, tenant="acme"):
        token = gateway.add_user(f"{user}.{tenant}", tenant=tenant)
        gateway.root(f"users/{user}.{tenant}/link", kernel_user=user)
        self.gateway, self.headers = gateway, token | {"x-tdai-service-id": "default"}
        self.service, self.user = service, user

    def call(self, route, **body):
        return self.gateway.call(self.headers, route, IDS | body)

    def post(self, route, body):
        return self.gateway.post(self.headers, route, body)

    def remember(self, word):
        """Puts the word on all four layers, and gives the ids of the message and the fact."""
        message = {"role": "user", "content": f"my fruit is {word}"}
        added = self.call("conversation/add", session_id="s", messages=[message])
        self.call("core/write", content=word)
        return added["accepted_ids"][0], self.call("atomic/query")["items"][0]["id"]

    def layers(self):
        return [json.dumps(self.call(route, **body)) for route, body in READS.items()]

    def counts(self):
        return {self.call(route)["total"] for route in COUNTS}

    def stored(self, team="t-p", agent="a-p"):
        shelf = personal_shelf(self.service, self.user, team, agent)
        return {"team_id": shelf.team, "agent_id": shelf.agent, "user_id": self.user}


@pytest.fixture
def globex(http, kernel):
    return Office(http, kernel.url)


@pytest.fixture
def gateway(deploy, globex, tmp_path):
    return deploy(
        state={"url": f"sqlite:///{tmp_path / 'state.db'}"},
        auth={"token_pepper": PEPPER},
        upstreams={"core": {"profile": "tencentdb-personal"}},
        tenants={"globex": globex.as_tenant()},
    )


@pytest.fixture
def alice(gateway, office):
    return Plugin(gateway, office.service, "alice")


@pytest.fixture(params=["a colleague", "her namesake in another tenant"])
def other(request, gateway, office, globex):
    if request.param == "a colleague":
        return Plugin(gateway, office.service, "bob")
    return Plugin(gateway, globex.service, "alice", "globex")


def shape(value):
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return [shape(each) for each in value] if isinstance(value, list) else type(value)


def assert_all_went_to(plugin, kernel, **place):
    assert kernel.seen
    for seen in kernel.seen:
        assert {key: seen.body[key] for key in IDS} == plugin.stored(**place)
        assert seen.header("x-tdai-service-id") == [plugin.service]


def test_the_recording_gets_replies_of_the_recorded_shape(alice, other, kernel):
    for plugin in (alice, other):
        kernel.reset()
        for path, recorded in RECORDED.items():
            response = plugin.post(path, recorded["request"])
            assert response.status_code == recorded["status"]
            assert shape(response.json()) == shape(recorded["response"])
        assert [seen.path for seen in kernel.seen] == list(RECORDED)
        assert_all_went_to(plugin, kernel)


def test_the_storage_secret_is_as_absent_as_it_was(alice, kernel):
    response = alice.post(STORAGE_SECRET["path"], STORAGE_SECRET["request"])
    assert refusal(response) == (STORAGE_SECRET["status"], "ROUTE_CLOSED")
    assert kernel.seen == []


def test_replies_name_the_team_agent_and_session_that_the_client_sent(alice):
    alice.remember("plum")
    (message,) = alice.call("conversation/query")["messages"]
    assert message["session_id"] == "s"
    for item in (
        message,
        *alice.call("atomic/query")["items"],
        *alice.call("atomic/search", query="plum")["items"],
        *alice.call("scenario/ls")["entries"],
        alice.call("scenario/read", path="notes.md"),
        alice.call("scenario/write", path="notes.md", content="pear"),
        alice.call("core/read"),
        alice.call("core/write", content="pear"),
    ):
        assert (item["team_id"], item["agent_id"]) == ("t-p", "a-p")
        assert "personal-" not in json.dumps(item)


def test_people_who_send_the_same_ids_see_only_their_own(alice, other, kernel):
    alice.remember("plum")
    assert all("plum" in layer for layer in alice.layers())
    assert_all_went_to(alice, kernel)
    (hers,) = kernel.sent("/v3/conversation/add")

    kernel.reset()
    assert other.counts() == {0}
    assert not any("plum" in layer for layer in other.layers())
    other.remember("quince")
    assert all("quince" in layer and "plum" not in layer for layer in other.layers())
    assert_all_went_to(other, kernel)
    (theirs,) = kernel.sent("/v3/conversation/add")

    assert all(hers.body[key] != theirs.body[key] for key in ("team_id", "agent_id", "session_id"))
    assert all("plum" in layer and "quince" not in layer for layer in alice.layers())
    assert alice.counts() == other.counts() == {1}


def test_the_ids_that_another_is_stored_under_lead_to_ones_own_space(alice, other, kernel):
    alice.remember("plum")
    hers = alice.stored()
    kernel.reset()
    for route, body in READS.items():
        assert "plum" not in json.dumps(other.call(route, **hers, **body))
    assert_all_went_to(other, kernel, team=hers["team_id"], agent=hers["agent_id"])


@pytest.mark.parametrize("key", ["team_id", "agent_id"])
def test_each_team_and_agent_is_a_space_of_its_own(alice, key):
    alice.remember("plum")
    for route, body in READS.items():
        assert "plum" not in json.dumps(alice.call(route, **body, **{key: "another"}))


def test_deletes_stay_in_ones_own_space(alice, other, kernel):
    (message, fact), (_, own_fact) = alice.remember("plum"), other.remember("quince")
    kernel.reset()
    assert other.call("conversation/delete", message_ids=[message])["deleted_count"] == 0
    assert other.call("conversation/delete", session_ids=["s"])["deleted_count"] == 1
    assert other.call("atomic/delete", ids=[fact, own_fact])["deleted_count"] == 1
    other.call("scenario/rm", path="notes.md")
    other.call("core/write", content="blank")
    assert_all_went_to(other, kernel)
    assert not any("quince" in layer for layer in other.layers())
    assert all("plum" in layer for layer in alice.layers())
    assert alice.call("conversation/delete", message_ids=[message])["deleted_count"] == 1


def test_only_its_owner_updates_a_fact(deploy, kernel, office):
    # The kernel checks the owner of its stalest fact instead, so Bob's is made the stalest.
    office.call("chat-memory/clear", memory_ids=[office.diary.id])
    gateway = deploy(upstreams={"core": {"profile": "tencentdb-personal"}})
    facts = {}
    for user in ("bob", "alice"):
        messages = [{"role": "user", "content": f"said by {user}"}]
        gateway.call(user, "conversation/add", IDS | {"messages": messages})
        (facts[user],) = gateway.call(user, "atomic/query", IDS)["items"]

    response = gateway.post(
        "bob", "atomic/update", IDS | {"id": facts["alice"]["id"], "content": "x"}
    )
    assert refusal(response) == (404, "RECORD_NOT_FOUND")
    assert kernel.sent("/v3/atomic/update") == []

    gateway.call("bob", "atomic/update", IDS | {"id": facts["bob"]["id"], "content": "edited"})
    assert gateway.call("bob", "atomic/query", IDS)["items"][0]["content"] == "edited"
    assert gateway.call("alice", "atomic/query", IDS)["items"] == [facts["alice"]]


@pytest.mark.parametrize("ids", [{}, dict.fromkeys(IDS, ""), dict.fromkeys(IDS)])
def test_missing_ids_mean_ones_own_default_space(alice, other, kernel, ids):
    assert alice.post("core/write", ids | {"content": "plum"}).status_code == 200
    assert alice.call("core/read", team_id="default", agent_id="default")["content"] == "plum"
    assert_all_went_to(alice, kernel, team="default", agent="default")
    kernel.reset()
    assert other.post("core/read", ids).json()["data"]["content"] is None
    assert_all_went_to(other, kernel, team="default", agent="default")


def test_ids_may_come_in_headers(gateway, alice):
    alice.remember("plum")
    headers = alice.headers | {"x-tdai-team-id": "t-p", "x-tdai-agent-id": "a-p"}
    assert gateway.call(headers, "core/read", {})["content"] == "plum"


@pytest.mark.parametrize("value", [0, False, ["t-p"], {}])
def test_an_id_that_is_not_text_is_refused(alice, kernel, value):
    assert refusal(alice.post("core/read", IDS | {"team_id": value})) == (400, "BAD_FIELD")
    assert kernel.seen == []


def test_routes_that_need_metadata_are_closed(gateway, kernel, office):
    body = office.diary.ids | {"asset_id": office.diary.id, "memory_ids": [office.diary.id]}
    for route in (
        *("meta/asset/get", "meta/agent/create", "meta/team/list", "meta/auth/verify"),
        *("chat-memory/clear", "skill/list", "knowledge/list"),
        *("memory-prompt/get", "memory-generation-log/list"),
    ):
        assert refusal(gateway.post("alice", route, body)) == (404, "ROUTE_CLOSED")
    assert kernel.seen == []


@pytest.mark.parametrize(
    ("parts", "team", "agent"),
    [
        (
            ("default", "alice", "t-p", "a-p"),
            "8d4a07246c638315db0a9a672afa3c76",
            "276ffe8681e35162369e96633220bd1b",
        ),
        (
            ("acme", "usr-4f7k", "default", "default"),
            "c1fc8cc9957189514520cd30896a132f",
            "f31f49864977ce5de97383b904b80a50",
        ),
        (
            ("a", "bc", "d", "e"),
            "04a73f2888f7e7b2fe62d82f182a9f6f",
            "8f6c61d55a70c153169993a29a14f0c6",
        ),
        (
            ("ab", "c", "d", "e"),
            "dfdf9b4ed1400f517624433d3e0ab1df",
            "be744a4da73c63cee6f09d296dc12e69",
        ),
        (
            ("", "zoë", '团队 "1"', "a/\\🙂"),
            "edd8aacd46aeaeac0128b8306a17d091",
            "38491dfbf2a872c9c3c91e95f89e6feb",
        ),
    ],
)
def test_stored_ids_never_change(parts, team, agent):
    """If this fails, fix the code: memories that are already stored would be lost."""
    assert personal_shelf(*parts) == Shelf(f"personal-{team}", f"personal-{agent}", parts[1])
