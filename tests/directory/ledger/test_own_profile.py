"""An operator's own profile, with no Python, for a kernel that records no owners."""

import json
from itertools import count

import pytest
from starlette.requests import Request

from memwarden import ConfigError
from memwarden.gateway.deployment import load_deployment
from tests.support.gateway import refusal
from tests.support.servers import eventually, reply, tapped
from tests.support.settings import merged, write_toml
from tests.support.studio import PROMOTE, Studio, done, studio_settings

PROFILE = """
format = 1
directory = "ledger"
kinds.note = { path = "/notes/{id}" }

[common.note]
resource = { kind = "note", id = "path.id" }
returns = ["body.id", "body.text"]

[[route]]
match = ["PUT /notes/{id}"]
action = "write"
resource = { kind = "note", id = "path.id", creates = true }
accept = ["body.text"]
returns = ["body.id"]

[[route]]
match = ["GET /notes/{id}"]
use = ["note"]
action = "read"
cache = true

[[route]]
match = ["POST /notes/{id}/copy"]
use = ["note"]
action = "copy"
claim = [{ kind = "note", id = "body.id" }]

[[route]]
match = ["DELETE /notes/{id}"]
use = ["note"]
action = "delete"
releases = true

[[route]]
match = ["GET /notes"]
action = "read"
filter = [{ items = "body.notes[]", id = "id", check = { kind = "note" } }]
"""
MISSING = (404, "NOT_FOUND")


class Notes:
    def __init__(self):
        self.texts, self._serial = {"old": "from before the gateway"}, count()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            body = await Request(scope, receive).body()
            await self._answer(scope["method"], scope["path"].split("/")[2:], body)(
                scope, receive, send
            )

    def _answer(self, method, path, body):
        if not path:
            return reply({"notes": [{"id": id, "text": text} for id, text in self.texts.items()]})
        id = path[0]
        if method == "PUT":
            self.texts[id] = json.loads(body)["text"]
        elif id not in self.texts:
            return reply({"error": "no such note"}, 404)
        elif method == "POST":
            id, original = f"copy-{next(self._serial)}", id
            self.texts[id] = self.texts[original]
        text = self.texts.pop(id) if method == "DELETE" else self.texts[id]
        return reply({"id": id, "text": text})


@pytest.fixture
def studio(start, tmp_path):
    (tmp_path / "notes.toml").write_text(PROFILE)
    with tapped(Notes()) as tap:
        own = {"upstreams": {"graph": {"profile": "notes.toml"}}}
        yield Studio(start(merged(studio_settings(tap.url, "sqlite:///state.db"), own)), tap)


def write(person, id, text="secret"):
    return person.call("PUT", f"/notes/{id}", {"text": text})


def read(person, id):
    return person.call("GET", f"/notes/{id}")


def listed(person):
    return {each["id"] for each in done(person.call("GET", "/notes"))["notes"]}


def test_a_note_is_its_makers_until_shared_and_a_warm_cache_changes_nothing(studio):
    alice, bob = studio.people("alice", "bob")
    done(write(alice, "plan"))
    assert [read(alice, "plan").headers["x-memwarden-cache"] for _ in range(2)] == ["miss", "hit"]

    studio.kernel.reset()
    for other in (bob, studio.person("alice", "globex")):
        assert refusal(read(other, "plan")) == refusal(read(other, "old")) == MISSING
        for id in ("plan", "old"):
            assert refusal(write(other, id, "mine")) == (409, "ID_RESERVED")
        assert listed(other) == set()
    assert studio.writes == []

    done(alice.own("resources/note/plan/share", {"user": "bob"}))
    assert (done(read(bob, "plan"))["text"], listed(bob)) == ("secret", {"plan"})
    copy = done(bob.call("POST", "/notes/plan/copy"))["id"]
    done(alice.own("resources/note/plan/unshare", {}))
    assert (refusal(read(bob, "plan")), listed(bob), listed(alice)) == (MISSING, {copy}, {"plan"})


def test_channels_promotion_and_erasing_need_nothing_more_in_the_profile(studio):
    alice, texts = studio.hire("alice"), studio.kernel.app.texts
    studio.channel("red", "alice", "bob")
    group = alice.sending(channel="red")
    done(write(alice, "plan"))
    done(write(group, "minutes"))
    done(read(alice, "plan"))

    assert refusal(read(group, "plan")) == (403, "NOT_SHOWABLE")
    assert listed(group) == listed(studio.person("bob")) == {"minutes"}
    held = write(group.sending(**PROMOTE), "plan", "promoted")
    assert (held.status_code, texts["plan"]) == (202, "secret")
    done(alice.decide(held.json()["id"]))
    assert done(read(alice, "plan"))["text"] == "promoted"

    studio.gateway.root("users/alice/suspend")
    studio.gateway.root("users/alice/erase", tenant="acme")
    eventually(lambda: set(texts) == {"old", "minutes"})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"url": "http://notes.example"}, {"url": "HTTP://Notes.example:80/"}),
        ({"url": "http://localhost:81"}, {"url": "http://127.0.0.1:81"}),
        ({"url": "http://a", "socket": "n.sock"}, {"url": "http://b", "socket": "x/../n.sock"}),
    ],
)
def test_one_server_cannot_have_two_ledgers(tmp_path, first, second):
    """Alice would delete a note, Erin make one with its id, and both own it."""

    def load(second):
        upstreams = {"graph": first, "other": second}
        changes = {
            "upstreams": {name: each | {"profile": "n.toml"} for name, each in upstreams.items()},
            "tenants": {"globex": {"upstream": "other"}},
        }
        whole = merged(studio_settings("", "sqlite:///state.db"), changes)
        return load_deployment(write_toml(tmp_path / "gateway.toml", whole))

    (tmp_path / "n.toml").write_text(PROFILE)
    assert load({"url": first["url"], "socket": "another.sock"}).is_in_ledger("globex")
    with pytest.raises(ConfigError, match="url: is also the address of graph"):
        load(second)
