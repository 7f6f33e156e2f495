"""The profile in docs/writing-a-profile.md, taken from the page and run against its kernel."""

import re
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from memwarden.cli.main import app
from memwarden.cli.server import listen, serving
from memwarden.gateway.deployment import load_usable_profile
from tests.support.gateway import refusal
from tests.support.jotter import create_app
from tests.support.mcp_client import ERAS, call_tool, with_client
from tests.support.secrets import TOKEN, TOKEN_GONE
from tests.support.servers import UNWATCHED, Tap
from tests.support.settings import PEPPER, merged
from tests.support.studio import Person, done

PAGE = (Path(__file__).parents[2] / "docs/writing-a-profile.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.+?)```", PAGE, re.DOTALL)


STEPS = blocks("toml")
PROFILE = "\n".join(STEPS)
MISSING = (404, "NOT_FOUND")


class Watched(Tap):
    """Only records, so that streams and the app's start-up pass as they are."""

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http" and UNWATCHED.encode() not in dict(scope["headers"]):
            self.seen.append((scope["method"], scope["path"]))
        await self.app(scope, receive, send)


@pytest.fixture
def jotter():
    server = Watched(create_app())
    with serving(server, listen("127.0.0.1", 0), interface="asgi3") as server.url:
        yield server


@pytest.fixture
def gateway(start, jotter, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_PEPPER", PEPPER)
    (tmp_path / "jotter.toml").write_text(PROFILE)
    (settings,) = map(tomllib.loads, blocks("ini"))
    changes = {"upstreams": {"jotter": {"url": jotter.url}}}
    return start(merged(settings, changes))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command: CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture
def people(gateway, run):
    added = [run(f"user add {name} --tenant acme --json").stdout for name in ("alice", "bob")]
    tokens = [re.search(r'"token": ?"(.+?)"', each)[1] for each in added]
    return [Person(gateway, {"Authorization": f"Bearer {token}"}) for token in tokens]


@pytest.fixture
def stored(http, jotter):
    def stored():
        notes = http.get(f"{jotter.url}/export", headers={UNWATCHED: "1"}).json()
        return {note["text"]: note["author"].rpartition("--")[2] for note in notes}

    return stored


def texts(found):
    assert found["total"] == len(found["notes"])
    return [note["text"] for note in found["notes"]]


def test_the_profile_loads_after_each_step(tmp_path):
    opened = []
    for count in range(2, len(STEPS) + 1):
        (tmp_path / "jotter.toml").write_text("\n".join(STEPS[:count]))
        opened.append(len(load_usable_profile(tmp_path / "jotter.toml").table.open))
    assert opened == [1, 2, 5, 10, 10]


def test_the_commands_print_what_the_page_shows(gateway, run, tmp_path):
    mistaken = PROFILE.replace('claim = [{ kind = "note"', 'claim = [{ kind = "notes"')
    profiles = ["\n".join(STEPS[:-1]), PROFILE, mistaken]
    for profile, block in zip(profiles, blocks("console"), strict=True):
        (tmp_path / "jotter.toml").write_text(profile)
        command, shown = block.removeprefix("$ memwarden ").split("\n", 1)
        result = run(command)
        assert result.output.endswith(shown)
        assert result.exit_code == shown.startswith("error")
    (tmp_path / "jotter.toml").write_text(PROFILE)
    assert run("check --upstream").stdout.endswith("6 route(s) and 3 tool(s) listed, all decided\n")


def test_over_rest_a_note_is_its_owners_until_shared(people, jotter, stored):
    alice, bob = people
    made = done(alice.call("POST", "/notes", {"text": "my diagnosis"}))
    note = f"/notes/{made['id']}"
    assert done(alice.call("GET", note))["text"] == "my diagnosis"

    jotter.reset()
    assert refusal(bob.call("GET", note)) == refusal(bob.call("DELETE", note)) == MISSING
    assert refusal(bob.call("GET", "/export"))[1] == "ROUTE_CLOSED"
    assert jotter.seen == []
    assert done(bob.call("GET", f"/count?author={made['author']}")) == {"count": 0}
    assert done(alice.call("GET", "/count")) == {"count": 1}
    done(bob.call("POST", "/notes", made | {"text": "lunch"}))
    assert stored() == {"my diagnosis": "alice", "lunch": "bob"}
    assert texts(done(bob.call("GET", "/notes"))) == ["lunch"]

    done(alice.own(f"resources/note/{made['id']}/share", {"user": "bob"}))
    assert texts(done(bob.call("GET", "/notes?q=diag"))) == ["my diagnosis"]
    assert bob.call("DELETE", note).status_code == 403
    done(alice.call("DELETE", note))
    assert stored() == {"lunch": "bob"}


@pytest.mark.parametrize("era", ERAS)
def test_the_tools_keep_to_the_same_owners(people, gateway, stored, era):
    (alice, bob), url = people, f"{gateway.url}/mcp"

    def call(person, tool, **arguments):
        return call_tool(url, person.headers, era, tool, **arguments)

    made = call(alice, "add_note", text="my diagnosis").structured_content
    call(bob, "add_note", text="lunch", author=made["author"])
    assert stored() == {"my diagnosis": "alice", "lunch": "bob"}
    assert texts(call(alice, "search_notes", q="diag").structured_content) == ["my diagnosis"]
    assert done(alice.call("GET", f"/notes/{made['id']}"))["text"] == "my diagnosis"

    found = call(bob, "search_notes")
    assert texts(found.structured_content) == ["lunch"]
    assert "diagnosis" not in found.model_dump_json()
    assert refusal(bob.call("GET", f"/notes/{made['id']}")) == MISSING
    assert "everybody's notes" in call(bob, "summarize").message
    listed = with_client(url, bob.headers, era, lambda client: client.list_tools())
    arguments = {tool.name: list(tool.input_schema["properties"]) for tool in listed.tools}
    assert arguments == {"add_note": ["text"], "search_notes": ["q"]}


def test_a_notes_secret_is_removed(people, stored):
    done(people[0].call("POST", "/notes", {"text": f"use {TOKEN}"}))
    assert list(stored()) == [f"use {TOKEN_GONE}"]
