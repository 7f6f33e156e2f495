"""What `memwarden connect` prints is parsed or run, and reaches the gateway as its user."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from memwarden.cli.connect.clients import CLIENTS
from memwarden.cli.main import app
from memwarden.cli.server import listen, serving
from tests.clients.typescript import PACKAGE
from tests.support.mcp_client import MODERN, call_tool
from tests.support.notes_server import PROFILE, NotesServer
from tests.support.settings import PEPPER, merged, minimal, write_toml

URL = "https://memory.example"
AWKWARD = """a'b"c\\d $(e) `f` $HOME"""
# Where each client keeps its servers, and how it names a variable.
JSON_CLIENTS = {
    "claude-code": ("mcpServers", r"\$\{(\w+)\}"),
    "cursor": ("mcpServers", r"\$\{env:(\w+)\}"),
    "vscode": ("servers", r"\$\{env:(\w+)\}"),
}
MCP_CLIENTS = [*JSON_CLIENTS, "codex"]
with_and_without_token = pytest.mark.parametrize("flags", [[], ["--with-token"]])


@pytest.fixture(autouse=True)
def _surroundings(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith(("MEMWARDEN_", "OPENAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def run(*arguments):
    return CliRunner().invoke(app, ["connect", *map(str, arguments)], catch_exceptions=False)


def lines(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.stderr
    if token := os.environ.get("MEMWARDEN_TOKEN"):
        assert token not in result.stderr
        assert ("MEMWARDEN_TOKEN" in result.stdout) != ("--with-token" in arguments)
        assert "--with-token" in arguments or token not in result.stdout
    return result.stdout


def server_in(client, *arguments):
    """The URL and the headers, as that client would read them."""
    text = lines(client, *arguments)
    if client == "codex":
        server = tomllib.loads(text)["mcp_servers"]["memwarden"]
        variable = server.get("bearer_token_env_var")
        bearer = {"Authorization": f"Bearer {os.environ.get(variable)}"} if variable else {}
        return server["url"], bearer | server.get("http_headers", {})
    section, variable = JSON_CLIENTS[client]
    server = json.loads(text)[section]["memwarden"]
    assert server.get("type") == (None if client == "cursor" else "http")
    return server["url"], {
        key: re.sub(variable, lambda found: os.environ.get(found[1], ""), value)
        for key, value in server["headers"].items()
    }


def client_from(*arguments):
    exec(lines(*arguments), names := {})
    return names["client"]


@pytest.fixture
def sign_in(monkeypatch):
    def sign_in(gateway, user="alice"):
        token = gateway.root("users", username=user, tenant="acme")["token"]
        monkeypatch.setenv("MEMWARDEN_TOKEN", token)
        monkeypatch.setenv("MEMWARDEN_URL", gateway.url)

    return sign_in


def test_each_mcp_client_reaches_the_users_own_notes(start, sign_in, tmp_path):
    (tmp_path / "notes.toml").write_text(PROFILE)
    with serving(notes := NotesServer(), listen("127.0.0.1", 0), interface="asgi3") as kernel:
        settings = {
            "auth": minimal()["auth"] | {"token_pepper": PEPPER},
            "upstreams": {"notes": {"profile": "notes.toml", "url": kernel}},
            "tenants": {"acme": {"upstream": "notes"}, "globex": {"upstream": "notes"}},
        }
        sign_in(gateway := start(settings))
        gateway.root("users/alice/memberships/globex", "PUT", active=True)
        for client in MCP_CLIENTS:
            url, headers = server_in(client, "--tenant", "globex")
            call_tool(url, headers, MODERN, "add_note", text=client)
    written = [(note["user"], note["text"]) for note in notes.notes]
    assert written == [("mw--globex--main--alice", client) for client in MCP_CLIENTS]


@pytest.mark.parametrize("client", MCP_CLIENTS)
@with_and_without_token
def test_awkward_values_stay_text_for_an_mcp_client(client, flags, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_TOKEN", f"token {AWKWARD}")
    options = [
        "--url",
        f"{URL}/${{x}}/",
        "--bank",
        'é "${y}?',
        "--tenant",
        AWKWARD,
    ]
    url, headers = server_in(client, *options, *flags)
    assert url == f"{URL}/$%7Bx%7D/mcp/%C3%A9%20%22%24%7By%7D%3F/"
    assert headers == {"Authorization": f"Bearer token {AWKWARD}", "X-Memory-Tenant": AWKWARD}


@with_and_without_token
def test_ai_memorys_installer_gets_the_url_and_the_token(flags, monkeypatch):
    monkeypatch.setenv("MEMWARDEN_TOKEN", f"token {AWKWARD}")
    script = lines("ai-memory", "--url", f"{URL}/it's;$a", "--agent", AWKWARD, *flags)
    show = (
        'ai-memory() { printenv AI_MEMORY_SERVER_URL AI_MEMORY_AUTH_TOKEN; printf "%s\\n" "$@"; }'
    )
    shown = subprocess.check_output(["bash", "-c", f"{show}\n{script}"], text=True).splitlines()
    assert shown[:2] == [f"{URL}/it's;$a", f"token {AWKWARD}"]
    assert shown[2:] == ["install-hooks", "--apply", f"--agent={AWKWARD}"]


def test_langgraphs_sdk_connects(studio, sign_in):
    sign_in(studio.gateway)
    with client_from("langgraph", "--tenant", "acme") as client:
        thread = client.threads.create()["thread_id"]
    assert studio.person("alice").threads() == {thread}
    assert studio.person("bob").threads() == set()


@with_and_without_token
def test_openais_sdk_connects(start, openai_api, sign_in, flags):
    sign_in(gateway := start(openai_api.settings()))
    with client_from("openai", "--tenant", "acme", *flags) as client:
        made = client.conversations.create()
    owned = gateway.http.get(f"{gateway.url}/memwarden/resources", headers=client.auth_headers)
    assert made.id in owned.text


@pytest.mark.parametrize(
    ("arguments", "module", "name", "expected"),
    [
        (["hindsight"], "hindsight_client", "Hindsight", {"base_url": URL}),
        (
            ["tencentdb-python", "--team", "茶🍵", "--agent", AWKWARD],
            "tencentdb_agent_memory.v3",
            "MemoryClient",
            {"endpoint": URL, "team_id": "茶🍵", "agent_id": AWKWARD},
        ),
    ],
)
@with_and_without_token
def test_awkward_values_stay_text_in_python(monkeypatch, arguments, module, name, expected, flags):
    monkeypatch.setenv("MEMWARDEN_TOKEN", f"token {AWKWARD}")
    monkeypatch.setitem(sys.modules, module, SimpleNamespace(**{name: dict}))
    given = client_from(*arguments, "--url", URL, *flags)
    assert given.items() >= (expected | {"api_key": f"token {AWKWARD}"}).items()


@pytest.mark.programs
@with_and_without_token
def test_tencentdbs_typescript_client_connects(deploy, office, sign_in, tmp_path, flags):
    sign_in(deploy(auth={"token_pepper": PEPPER}))
    diary = office.diary
    script = lines("tencentdb-typescript", "--team", diary.team, "--agent", diary.agent, *flags)
    (tmp_path / "node_modules").symlink_to(PACKAGE.parents[1])
    script += 'await client.writeCore({ content: "a gardener" });'
    subprocess.run(["node", "--input-type=module", "--eval", script], check=True, timeout=60)
    assert office.call("core/read", **diary.ids)["content"] == "a gardener"


@pytest.fixture
def operators_settings(tmp_path):
    def write(*paths, **server):
        endpoints = [
            {"match": [f"POST {path}"], "mcp": True, "action": "read"}
            | {"accept": ["path.id"] * ("{id}" in path)}
            for path in paths
        ]
        write_toml(tmp_path / "own.toml", {"format": 1, "route": endpoints})
        own = {"upstreams": {"core": {"profile": "own.toml"}}}
        own["tenants"] = {"acme": {"service_id": None, "lookup_key": None}}
        settings = merged(minimal() | {"server": server}, own if paths else {})
        return write_toml(tmp_path / "gateway.toml", settings)

    return write


def test_an_operators_settings_give_the_url_and_the_path(operators_settings, monkeypatch):
    file = operators_settings("/rpc", "/banks/{id}/rpc", public_url=f"{URL}/team/")
    assert server_in("cursor")[0] == f"{URL}/team/rpc"
    monkeypatch.setenv("MEMWARDEN_URL", "https://usual.example")
    assert server_in("cursor")[0] == "https://usual.example/mcp"
    assert server_in("cursor", "-c", file, "--bank", "b")[0] == f"{URL}/team/banks/b/rpc"
    assert server_in("cursor", "-c", file, "--url", "http://[::1]:1")[0] == "http://[::1]:1/rpc"
    assert server_in("cursor", "-c", file, "--mcp-path", "/a b")[0] == f"{URL}/team/a%20b"
    file = operators_settings("/rpc", listen="[::1]:8701")
    assert server_in("cursor", "-c", file)[0] == "http://[::1]:8701/rpc"


@pytest.mark.parametrize(
    ("paths", "server", "flags", "cause"),
    [
        ([], {}, [], "no profile with an MCP endpoint"),
        (["/mcp/{id}"], {}, [], "give --bank, or use --mcp-path: /mcp/{id}"),
        (["/mcp"], {}, ["--bank", "b"], "leave out --bank"),
        (["/a", "/b"], {}, [], "choose among the MCP endpoints"),
        (["/mcp"], {}, ["--tenant", "acne"], "--tenant must be one of: acme"),
        (["/mcp"], {"listen": "0.0.0.0:8700"}, [], "server.public_url: is required"),
    ],
)
def test_settings_that_give_no_one_address(operators_settings, paths, server, flags, cause):
    result = run("codex", "--config", operators_settings(*paths, **server), *flags)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["codex"], "give the gateway's address in --url or MEMWARDEN_URL"),
        (["emacs"], "CLIENT must be one of: claude-code, codex"),
        (["codex", "--url", "memory.example"], "starts with http://"),
        (["codex", "--url", "https://me:pw@memory.example"], "no user, password"),
        (["codex", "--url", f"{URL}?a=1"], "no query"),
        (["cursor", "--url", "https://${x}"], "malformed host"),
        (["codex", "--url", URL, "--with-token"], "put your token in MEMWARDEN_TOKEN"),
        (["codex", "--url", URL, "--bank", ".."], "no bank can be spelt that way"),
        (["codex", "--url", URL, "--mcp-path", "/mcp/{bank}/"], "no {variable}"),
        (["codex", "--mcp-path", "/mcp", "--bank", "b"], "not both"),
        (["codex", "--tenant", "a\nb"], "must be printable"),
        (["codex", "--tenant", "é"], "must be ASCII"),
        (["vscode", "--url", URL, "--tenant", "${env:HOME}"], "as a variable"),
        (["hindsight", "--tenant", "acme"], "use a token that was issued for that tenant"),
        (["tencentdb-python", "--team", "t"], "needs --team and --agent"),
    ],
)
def test_bad_input_prints_no_lines(arguments, cause):
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_plain_http_is_warned_of_unless_on_loopback():
    assert "warning: over plain http" in run("codex", "--url", "http://memory.example").stderr
    assert "warning" not in run("codex", "--url", "http://127.0.0.1:8700").stderr


def test_the_manual_has_every_client_and_its_examples_are_current():
    page = (Path(__file__).parents[2] / "docs/clients.md").read_text(encoding="utf-8")
    assert set(CLIENTS) <= set(re.findall(r"^\| `([\w-]+)`", page, re.MULTILINE))
    examples = re.findall(r"^\$ memwarden connect (.+?)\n(.+?)(?=^\$ |^```)", page, re.M | re.S)
    assert examples
    for command, shown in examples:
        assert run(*command.split()).output == shown
