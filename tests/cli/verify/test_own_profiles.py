"""`memwarden verify` on operators' own profiles: in the ledger and pinned, over REST and MCP."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from memwarden.cli.server import listen, listen_at, serving
from tests.support import jotter as jotter_app
from tests.support.notes_server import PROFILE as PINNED
from tests.support.notes_server import NotesServer
from tests.support.settings import merged

GUIDE = (Path(__file__).parents[3] / "docs/writing-a-profile.md").read_text(encoding="utf-8")
JOTTER = "\n".join(re.findall(r"```toml\n(.+?)```", GUIDE, re.DOTALL))
SOMEBODYS = {"id": "n1", "text": "not the run's", "author": "somebody"}


@pytest.fixture
def settings_for(one_tenant, tmp_path):
    def settings_for(url, profile):
        (tmp_path / "own.toml").write_text(profile)
        return one_tenant("own.toml", url)

    return settings_for


@pytest.fixture
def jotter(http):
    """Every test must leave it as it found it."""
    with serving(jotter_app.create_app(), listen("127.0.0.1", 0)) as url:
        http.post(f"{url}/notes", json=SOMEBODYS)
        yield url
        assert http.get(f"{url}/export").json() == [SOMEBODYS]


@pytest.fixture
def notes():
    server = NotesServer()
    server.go_on.set()
    with serving(server, listen("127.0.0.1", 0), interface="asgi3") as server.url:
        yield server


def changed(profile, old, new):
    assert old in profile
    return profile.replace(old, new)


def test_the_guides_profile_holds_on_every_route_and_tool(verify, settings_for, jotter):
    result = verify(settings_for(jotter, JOTTER), "--strict")
    assert (result.exit_code, result.unproved, result.tenant["left_behind"]) == (0, {}, [])
    assert result.outcomes("TOOL search_notes") == {
        **dict.fromkeys(("owner", "teammate", "borrower"), "read"),
        **dict.fromkeys(("outsider", "other tenant"), "nothing"),
    }


@pytest.mark.slow
def test_without_the_gateway_it_leaks_and_is_destroyed(verify, settings_for, jotter):
    result = verify(settings_for(jotter, JOTTER), "--bare", routes=["/notes/{id}"])
    assert result.exit_code == 1
    assert result.failures["GET /notes/{id}"]["outsider"] == "LEAKED"
    assert result.failures["DELETE /notes/{id}"] == {"other tenant": "CHANGED"}


# For each route, a change to the guide's profile, and what somebody must then achieve.
WEAKENED = {
    "TOOL search_notes": (  # a pin that the kernel ignores, in place of the filter
        'use = ["search"]\naccept = ["body.q"]',
        'action = "read"\npin."body.author" = "actor.user"\nunfiltered = ["body.notes"]',
        "LEAKED",
    ),
    "GET /count": (  # the client chooses whose notes are counted
        'pin."query.author" = "actor.user"',
        'anyone = true\naccept = ["query.author"]',
        "LEAKED",
    ),
    "POST /notes": (  # an id that replaces a note
        'match = ["POST /notes"]',
        'match = ["POST /notes"]\naccept = ["body.id"]',
        "CHANGED",
    ),
    "DELETE /notes/{id}": (  # a deletion that those who may read are let make
        'action = "delete"\nreleases = true',
        'action = "copy"',
        "CHANGED",
    ),
}


def test_each_weakened_route_fails_and_no_other(verify, settings_for, jotter):
    profile = changed(JOTTER, '"GET /export", ', "") + '\n[[public]]\nmatch = ["GET /export"]'
    for old, new, _ in WEAKENED.values():
        profile = changed(profile, old, new)
    result = verify(settings_for(jotter, profile))
    assert result.exit_code == 1
    assert {route: set(found.values()) for route, found in result.failures.items()} == {
        route: {outcome} for route, (*_, outcome) in WEAKENED.items()
    }
    assert result.tenant["failures"] == ["GET /export shows anybody a private note"]


@pytest.mark.slow
def test_a_pinned_profile_holds_and_says_what_it_could_not_remove(verify, settings_for, notes):
    result = verify(settings_for(notes.url, PINNED))
    assert (result.exit_code, list(result.unproved)) == (0, ["TOOL slowly"])  # it shows no note
    assert result.outcomes("TOOL summarize")["owner"] == "read"
    assert result.tenant["left_behind"] == [
        f"what {len(notes.notes)} write(s) stored as a note, which no route of the profile deleted"
    ]


def test_a_write_that_could_reach_further_is_never_sent(verify, settings_for, notes):
    wipe = '[[route]]\nmatch = ["TOOL wipe"]\nuse = ["own"]\naction = "clear"\nopaque = true'
    profile = changed(PINNED, PINNED[PINNED.index("[[closed]]") :], wipe)
    profile = changed(profile, "cache = true", "verify.spends = true")
    result = verify(settings_for(notes.url, profile), "--bare", "--strict")
    assert list(result.unproved) == ["TOOL list_notes", "TOOL slowly", "TOOL wipe"]
    called = {each.body["params"]["name"] for each in notes.calls()}
    assert called == {"add_note", "summarize", "slowly"}


@pytest.mark.slow
def test_a_profile_that_can_store_no_marker_is_not_verified(verify, settings_for, notes):
    profile = changed(PINNED, 'accept = ["body.text"]', 'verify.skip = "no"')
    result = verify(settings_for(notes.url, profile))
    assert (result.exit_code, notes.calls()) == (3, [])


def test_a_filter_that_strips_the_owners_own_fails(verify, settings_for, notes):
    """Although another route shows her the same marker."""
    profile = changed(
        PINNED, 'match = { user = "actor.user" }\n', 'match = { id = "actor.user" }\n'
    )
    result = verify(settings_for(notes.url, profile), routes=["list_notes", "summarize"])
    assert (result.exit_code, result.failures) == (1, {"TOOL list_notes": {"owner": "BLOCKED"}})


@pytest.mark.slow
def test_a_kernel_is_reached_by_its_socket(verify, settings_for):
    with TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket
        socket = Path(folder, "kernel")
        settings = settings_for("http://127.0.0.1", JOTTER)
        settings = merged(settings, {"upstreams": {"core": {"socket": str(socket)}}})
        with serving(jotter_app.create_app(), listen_at(socket)):
            result = verify(settings, "--bare", routes=["GET /notes/{id}"])
    assert result.failures["GET /notes/{id}"]["outsider"] == "LEAKED"
