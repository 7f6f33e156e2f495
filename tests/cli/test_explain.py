import json

import pytest

from tests.support.commands import memwarden
from tests.support.gateway import refusal
from tests.support.notes_server import PROFILE
from tests.support.settings import PEPPER, merged, minimal, write_toml


@pytest.fixture
def explain(tmp_path):
    def explain(*arguments, body=None, env=None):
        data = [] if body is None else ["-d", json.dumps(body)]
        result = memwarden(
            "explain", *arguments, *data, "-c", tmp_path / "gateway.toml", "--json", env=env
        )
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    return explain


@pytest.mark.parametrize("user", ["alice", "bob", "dave"])
@pytest.mark.parametrize("route", ["/v3/core/read", "/v3/core/write", "/v3/seed"])
def test_it_gives_the_decision_that_is_enforced_and_sends_nothing(
    gateway, office, kernel, explain, user, route
):
    body = office.handbook.ids | {"content": "new", "user_id": "mallory"}
    foreseen = explain("POST", route, "--user", user, body=body)
    assert kernel.forwarded == []

    gateway.post(user, route, body)
    enforced = gateway.audit()[-1]
    for key in ("decision", "reason", "route", "action", "resource", "tenant"):
        assert foreseen.get(key) == (enforced[key] or None)
    sent = [each.raw.decode() for each in kernel.forwarded]
    assert sent == ([foreseen["rewritten"]["body"]] if "rewritten" in foreseen else [])


def test_it_shows_the_facts_that_a_refusal_rests_on(gateway, office, explain):
    (fact,) = explain("POST", "/v3/core/read", "--user", "dave", body=office.handbook.ids)["facts"]
    assert (fact["owner"], fact["visibility"], fact["member"]) == ("alice", "team", False)


def test_a_token_shows_its_rung_and_its_limits(deploy, office, explain):
    gateway = deploy(auth={"token_pepper": PEPPER})
    gateway.add_user("alice")
    token = gateway.root("users/alice/tokens", label="reader", read_only=True)["token"]
    shown = explain("POST", "/v3/core/write", body=office.diary.ids, env={"MEMWARDEN_TOKEN": token})
    assert (shown["rung"], shown["token"], shown["reason"]) == ("token", "reader", "READ_ONLY")
    assert token not in json.dumps(shown)


def test_a_tool_call_is_explained_too(tmp_path, mock, explain):
    (tmp_path / "notes.toml").write_text(PROFILE)
    own = {
        "upstreams": {"n": {"profile": "notes.toml", "url": mock.url}},
        "tenants": {"acme": {"upstream": "n"}},
    }
    write_toml(tmp_path / "gateway.toml", minimal() | own)
    shown = explain(
        "POST", "/mcp", "--user", "bob", "--tool", "add_note", body={"text": "a", "user": "alice"}
    )
    assert json.loads(shown["rewritten"]["body"]) == {"text": "a", "user": "mw--acme--main--bob"}
    assert explain("POST", "/mcp", "--user", "bob", "--tool", "wipe")["reason"] == "TOOL_CLOSED"
    assert (mock.seen, list(tmp_path.glob("*.db"))) == ([], [])


def test_a_request_id_gives_the_recorded_decision(gateway, office, explain, tmp_path):
    response = gateway.post("bob", "core/read", office.diary.ids)
    shown = explain(response.headers["x-request-id"])
    assert (shown["status"], shown["reason"], shown["user"]) == (*refusal(response), "bob")
    unknown = memwarden("explain", "0123", "-c", tmp_path / "gateway.toml")
    assert (unknown.exit_code, "no such request id" in unknown.stderr) == (1, True)


def test_a_callers_text_cannot_move_the_cursor(gateway, office, tmp_path):
    body = json.dumps(office.diary.ids | {"content": "\x9b2J\u202e"})
    result = memwarden(
        "explain",
        "post",
        "/v3/core/write",
        "--user",
        "alice",
        "-d",
        body,
        "-c",
        tmp_path / "gateway.toml",
    )
    assert "decision    allow" in result.stdout
    assert result.stdout.replace("\n", "").isprintable()


def test_a_key_in_the_body_is_not_shown(gateway, office, explain):
    shown = explain("POST", "/v3/meta/auth/verify", "--user", "bob", body={"user_key": "his-key"})
    assert json.loads(shown["rewritten"]["body"]) == {"user_key": "***"}


def test_a_public_page_is_said_to_be_one(settings, explain, tmp_path):
    panel = {"profile": "tencentdb-panel", "fronts": "core", "url": "http://127.0.0.1:1"}
    write_toml(tmp_path / "gateway.toml", merged(settings, {"upstreams": {"panel": panel}}))
    assert explain("GET", "/", "--user", "bob")["reason"] == "PUBLIC"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["GET", "/memwarden/preferences", "--user", "bob"], "answers that path itself"),
        (["GET", "/readyz", "--user", "bob"], "answers that path itself"),
        (["POST", "/v3/core/read", "--user", "b\udcff"], "printable"),
        (["POST", "/v3/core/read", "--user", "bob", "--tool", "t"], "path of an MCP endpoint"),
        (["POST", "/v3/core/read"], "shared bearer is not judged"),
    ],
)
def test_it_says_what_it_cannot_explain(settings, tmp_path, arguments, cause):
    old = {"shared_bearer": {"token": "the-old-shared-bearer", "until": "2999-01-01"}}
    file = write_toml(tmp_path / "gateway.toml", merged(settings, {"auth": old}))
    env = {"MEMWARDEN_TOKEN": "the-old-shared-bearer"}
    result = memwarden("explain", *arguments, "-c", file, env=env)
    assert (result.exit_code, cause in result.stderr) == (1, True), result.output


def test_it_mints_no_key_unless_it_may(gateway, office, kernel, explain, tmp_path):
    memory = office.new_memory("alice", visibility="restricted")
    asked = ["POST", "/v3/core/read", "--user", "bob", "-d", json.dumps(memory.ids)]
    result = memwarden("explain", *asked, "-c", tmp_path / "gateway.toml")
    assert (result.exit_code, "--mint-keys" in result.stderr) == (1, True)
    assert kernel.sent("/v3/meta/user-key/create") == []

    assert explain(*asked, "--mint-keys")["facts"][0]["grantee"] is False
    assert [len(kernel.sent(f"/v3/meta/user-key/{each}")) for each in ("create", "revoke")] == [
        1,
        1,
    ]


def test_a_request_id_is_looked_for_in_the_files_that_are_named(gateway, office, tmp_path):
    id = gateway.post("bob", "core/read", office.diary.ids).headers["x-request-id"]
    shown = memwarden("explain", id, "--log", gateway.audit_file, "-c", tmp_path / "absent.toml")
    assert "decision    deny" in shown.stdout
