import pytest

from tests.support.gateway import signed_in
from tests.support.mcp_client import ERAS, MODERN, call_tool, message, messages_in
from tests.support.notes_server import PROFILE
from tests.support.servers import eventually, reply
from tests.support.settings import minimal


@pytest.fixture
def with_profiles(beside, tmp_path):
    def with_profiles(server, enforced, candidate):
        (tmp_path / "now.toml").write_text(enforced)
        (tmp_path / "next.toml").write_text(candidate)
        settings = {
            "auth": minimal()["auth"],
            "upstreams": {"own": {"profile": "now.toml", "url": server.url}},
            "tenants": {"acme": {"upstream": "own"}},
        }
        return beside(settings, upstreams={"own": {"profile": "next.toml"}})

    return with_profiles


def ask(gateway, method, **params):
    body, headers = message(method, params, MODERN)
    return gateway.post("alice", "/mcp", body, headers | {"Content-Type": "application/json"})


@pytest.mark.parametrize("era", ERAS)
def test_a_whole_session_is_the_same_under_a_copy(with_profiles, notes, era):
    gateway = with_profiles(notes, PROFILE, PROFILE)
    result = call_tool(f"{gateway.url}/mcp", signed_in("alice"), era, "add_note", text="milk")

    def comparisons():
        # The client may hang up on its standing GET before that has been answered.
        found = [
            line for line in gateway.audit() if "shadow" in line and line["route"] != "GET /mcp"
        ]
        return any(line.get("route") == "TOOL add_note" for line in found) and found

    assert not result.is_error
    assert {line["shadow"] for line in eventually(comparisons)} == {"same"}
    assert (len(notes.calls()), len(notes.notes)) == (1, 1)


def test_a_tools_arguments_and_items(with_profiles, notes, compared):
    unfiltered = PROFILE.replace(
        'match = { user = "actor.user" }\nid', 'match = { by = "actor.user" }\nownerless = true\nid'
    )
    candidate = unfiltered.replace('["body.text"]', '["body.text", "body.as_admin"]')
    gateway = with_profiles(notes, PROFILE, candidate)
    notes.notes.append({"id": "bobs", "user": "bob", "text": "his secret"})
    listed = ask(gateway, "tools/call", name="list_notes")
    added = ask(gateway, "tools/call", name="add_note", arguments={"text": "a", "as_admin": True})

    assert "his secret" not in listed.text + gateway.audit_file.read_text()
    assert compared(gateway, listed) == {
        "shadow": "different",
        "reply_fields": ["body.notes[]", "body.total"],
        "shown": [{"id": "bobs", "owner": "bob", "visibility": None}],
    }
    assert compared(gateway, added)["request_fields"] == ["body.as_admin"]
    assert [set(each.body["params"]["arguments"]) for each in notes.calls()] == [
        {"user"},
        {"user", "text"},
    ]


def test_a_tool_that_would_be_closed_even_one_that_reports_progress(with_profiles, notes, compared):
    gateway = with_profiles(notes, PROFILE, PROFILE.replace(', "TOOL slowly"', ""))
    notes.go_on.set()
    listed = compared(gateway, ask(gateway, "tools/list"))
    slow = ask(gateway, "tools/call", name="slowly", _meta={"progressToken": 1})

    assert [each["id"] for each in listed["withheld"]] == ["slowly"]
    assert listed["unknown"] == ["PROTOCOL"]
    assert len(messages_in(slow)) == 2
    assert compared(gateway, slow)["changes"]["reason"] == ["OWNER", "TOOL_CLOSED"]


def test_a_streams_request_is_compared_and_its_content_is_not(with_profiles, mock, compared):
    profile = """
        format = 1
        [[route]]
        match = ["POST /feed"]
        action = "read"
        pin."body.user" = "actor.user"
        stream = "events"
        opaque = true
    """
    mock.script("/feed", reply(b"data: {}\n\n", headers={"content-type": "text/event-stream"}))
    gateway = with_profiles(mock, profile, profile + 'accept = ["body.topic"]')
    plain, on_a_topic = (gateway.post("alice", "/feed", body) for body in ({}, {"topic": "t"}))

    assert plain.text == "data: {}\n\n"
    assert compared(gateway, plain) == {"shadow": "unknown", "unknown": ["STREAM"]}
    assert compared(gateway, on_a_topic)["request_fields"] == ["body.topic"]
    assert len(mock.seen) == 2
