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

pytestmark = pytest.mark.slow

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


def route(match, *lines):
    return "\n".join(["", "[[route]]", f'match = ["{match}"]', *lines, ""])


READ = "GET /notes/{id}"
VERSION = "GET /notes/{id}/versions/{version}"  # Jotter answers 404, whoever asks


def test_a_route_whose_thing_cannot_be_made_is_proved_by_refusals(verify, settings_for, jotter):
    guarded = route(VERSION, 'use = ["note"]\naction = "read"\naccept = ["path.version"]')
    settings = settings_for(jotter, JOTTER + guarded)
    result = verify(settings, routes=[READ])
    assert (result.exit_code, result.refusals_only, result.unproved) == (0, [VERSION], {})
    outcomes = result.outcomes(VERSION)
    assert (outcomes["owner"], outcomes["outsider"]) == ("let in", "refused")
    assert verify(settings, "--strict", routes=[READ]).exit_code == 3


@pytest.mark.parametrize("version", ["", ', "path.version" = "1"'], ids=["invented", "given"])
def test_an_unguarded_route_does_not_pass_because_it_fails_for_the_owner_too(
    verify, settings_for, jotter, version
):
    unguarded = route(
        VERSION,
        'action = "read"\nanyone = true\nopaque = true\naccept = ["path.id", "path.version"]',
        f'verify.sample = {{ "path.id" = "{{note}}"{version} }}',
    )
    result = verify(settings_for(jotter, JOTTER + unguarded), routes=[READ])
    assert (result.exit_code, result.outcomes(VERSION)["outsider"]) == (3, "unknown")
    assert f"{VERSION}: strangers are not refused" in result.why_unverified


def test_a_list_that_shows_real_data_and_no_marker_does_not_pass(verify, settings_for, jotter):
    """As when older data fills its first page."""
    old, new, _ = WEAKENED["TOOL search_notes"]
    sample = f'\naccept = ["body.q"]\nverify.sample."body.q" = "{SOMEBODYS["text"]}"'
    settings = settings_for(jotter, changed(JOTTER, old, new + sample))
    result = verify(settings, routes=[READ, "search_notes"])
    assert result.exit_code == 3
    assert "TOOL search_notes: a new user is shown records" in result.why_unverified
    assert SOMEBODYS["text"] not in str(result.tenant)


@pytest.mark.parametrize(("skip", "exit_code"), [("", 3), ('verify.skip = "not here"', 0)])
def test_it_does_not_pass_on_a_few_routes_of_many(verify, settings_for, jotter, skip, exit_code):
    rule = 'action = "read"\npin."query.author" = "actor.user"\nopaque = true'
    absent = "".join(route(f"GET /absent/{n}", rule, skip) for n in range(4))
    result = verify(settings_for(jotter, JOTTER + absent), routes=[READ, "/absent/"])
    assert (result.exit_code, len(result.unproved)) == (exit_code, 4)
    assert ("only 1 of 5 routes" in result.why_unverified) == bool(exit_code)


def test_it_does_not_pass_where_everybody_is_one_user(verify, settings_for, jotter):
    settings = settings_for(jotter, JOTTER) | {"auth": {"allow_anonymous": True}}
    result = verify(settings, routes=[READ])
    assert (result.exit_code, result.failures) == (3, {})
    assert "auth.allow_anonymous" in result.why_unverified


@pytest.mark.parametrize("allowance", ["", 'verify.sample."body.author" = "{user}"'])
def test_a_write_that_could_replace_common_data_is_sent_only_if_allowed(
    verify, settings_for, jotter, allowance
):
    rule = 'action = "write"\nstored = ["body.text"]\npin."body.author" = "actor.user"'
    profile = JOTTER + route("PUT /banner", rule, "opaque = true", allowance)
    result = verify(settings_for(jotter, profile), routes=[READ, "/banner"])
    assert bool(result.outcomes("PUT /banner")) == bool(allowance)
    assert ("could replace common data" in result.unproved["PUT /banner"]) != bool(allowance)


def test_a_write_whose_reply_is_withheld_is_reported_as_left_behind(verify, settings_for, http):
    profile = changed(JOTTER, 'returns = ["body.id"]', 'returns = ["body.id", "body.absent"]')
    with serving(jotter_app.create_app(), listen("127.0.0.1", 0)) as url:
        result = verify(settings_for(url, profile))
        stored = http.get(f"{url}/export").json()
    counts = [int(each.split()[1]) for each in result.tenant["left_behind"]]
    assert (result.exit_code, sum(counts)) == (3, len(stored))
    assert {note["text"][:3] for note in stored} == {"mwv"}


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


def test_a_kernel_is_reached_by_its_socket(verify, settings_for):
    with TemporaryDirectory() as folder:  # pytest's own paths are too long for a socket
        socket = Path(folder, "kernel")
        settings = settings_for("http://127.0.0.1", JOTTER)
        settings = merged(settings, {"upstreams": {"core": {"socket": str(socket)}}})
        with serving(jotter_app.create_app(), listen_at(socket)):
            result = verify(settings, "--bare", routes=["GET /notes/{id}"])
    assert result.failures["GET /notes/{id}"]["outsider"] == "LEAKED"
