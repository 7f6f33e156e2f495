"""Walks the whole tree of commands, with the mistakes that people make."""

import gc
import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest
import typer

from memwarden.cli.main import app
from tests.support.commands import COMMAND, memwarden, started
from tests.support.settings import PEPPER, ROOT_TOKEN, merged, write_toml
from tests.support.studio import studio_settings

pytestmark = pytest.mark.slow

ROOT = typer.main.get_command(app)
TOP = {name: ROOT.get_command(None, name) for name in ROOT.list_commands(None)}
COMMANDS = {
    f"{name} {sub}".strip(): command
    for name, top in TOP.items()
    for sub, command in getattr(top, "commands", {"": top}).items()
}

# Servers, and those whose output is a file in somebody else's format.
WITHOUT_JSON = {"demo", "serve", "sample-kernel", "init", "connect"}
# What each parameter is given when another is the wrong one.
RIGHT = {
    "username": "alice", "to": "alice", "users": "alice", "label": "default", "tenant": "acme",
    "channel": "red", "kind": "thread", "id": "t", "client": "codex", "method": "GET",
    "target": "/threads/t", "file": "people.csv", "data": "kernel",
}  # fmt: skip
# A shell has its background jobs, and so perhaps these tests, ignore SIGINT.
HEEDING_CTRL_C = [
    sys.executable,
    "-c",
    "import runpy, signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "runpy.run_module('memwarden', run_name='__main__')",
]
ODD_TEXT = "é \udcff\u202e\x1b[2J\n[/b]{x}%s"


def having(*flags):
    return [name for name, each in COMMANDS.items() if {*flags} <= {p.name for p in each.params}]


@pytest.fixture(scope="module")
def down():
    """An address that is ours, and at which nobody listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def configure(tmp_path, monkeypatch, migrated, mock, down):
    """The kernel is down and the port is busy, so no command gets far, or goes on running."""

    def configure(**changes):
        usual = studio_settings(f"http://{down}", "sqlite:///state.db")
        usual |= {"server": {"listen": mock.url.removeprefix("http://")}}
        usual["auth"] = {"root_token": ROOT_TOKEN, "token_pepper": PEPPER, "default_tenant": "acme"}
        write_toml(tmp_path / "gateway.toml", merged(usual, changes))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(type(ROOT), "get_command", lambda _, __, name: TOP[name])  # built once
    monkeypatch.setenv("MEMWARDEN_TOKEN", "a-token")
    monkeypatch.setenv("MEMWARDEN_URL", f"http://{down}")
    shutil.copy(migrated, "state.db")
    (tmp_path / "people.csv").write_text("username\nbob\n")
    (tmp_path / "binary").write_bytes(bytes(range(256)) * 20)
    (tmp_path / "folder").mkdir()
    configure()
    return configure


@pytest.fixture
def run(configure, mock, down):
    """Runs a command with what it needs, and these values in place of the right ones."""
    busy, whom = {"port": mock.url.rpartition(":")[2]}, {"user": "alice"}
    needs = {
        "demo": busy,
        "sample-kernel": busy,
        "init": {"config": "new.toml", "kernel_url": f"http://{down}"},
        "adopt": {"all_to": "alice"},
        "channel set": {"users": "alice"},
        "user link": {"subject": "s"},
        "user unlink": {"subject": "s"},
        "explain": whom | {"target": RIGHT["target"]},
        **dict.fromkeys(("share", "unshare", "tenant unshare"), whom),
    }

    def run(name, /, **wrong):
        flags, arguments, given = [], [], needs.get(name, {}) | wrong
        for each in COMMANDS[name].params:
            value = given.get(each.name, RIGHT.get(each.name) if each.required else None)
            if value is not None and each.opts[0].startswith("-"):
                flags.append(f"{each.opts[0]}={value}")
            elif value is not None:
                arguments.append(value)
        return memwarden(*name.split(), *flags, "--", *arguments)

    return run


def error_of(result):
    """It must be the last line, and the only one of its kind."""
    *before, last = result.stderr.splitlines() or [""]
    assert (result.exit_code, last[:7]) == (1, "error: "), result.output
    assert not any(line.startswith("error") for line in before)
    return last


def test_each_command_and_parameter_says_what_it_is_for():
    for name, command in COMMANDS.items():
        assert command.help.strip().endswith("."), name
        assert [each.name for each in command.params if not each.help] == [], name
    assert {*COMMANDS} - {*having("as_json")} == WITHOUT_JSON


@pytest.mark.parametrize("name", ["user", "adopt", "user add-token"])
def test_help_needs_no_settings(name):
    result = memwarden(*name.split(), "-h")
    assert result.exit_code == 0
    assert f"{name} [OPTIONS]" in result.stdout
    assert "[[" not in result.stdout


@pytest.mark.parametrize("lifetime", ["0s", "90", "999999999d"])
def test_a_wrong_lifetime_is_told_the_form(run, lifetime):
    result = run("user add-token", lifetime=lifetime)
    assert (result.exit_code, "'--lifetime': expected a number" in result.stderr) == (2, True)


def test_a_misspelt_command_gets_a_suggestion():
    result = memwarden("serv")
    assert (result.exit_code, "Did you mean 'serve'" in result.stderr) == (2, True)


def test_the_list_of_commands_imports_none_of_them():
    script = (
        "import sys; from memwarden.cli.main import app; app(['--help'], standalone_mode=False); "
        "print(*(name for name in sys.modules if 'memwarden' in name), file=sys.stderr)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert {*result.stderr.split()} == {"memwarden", "memwarden.cli", "memwarden.cli.main"}
    assert [name for name in TOP if f" {name} " not in result.stdout] == []


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("missing", "No such file"),
        ("folder", "Is a directory"),
        ("binary", "not UTF-8"),
    ],
)
def test_settings_that_cannot_be_read_are_named(run, file, cause):
    for name in {*having("config")} - {"init"}:
        error = error_of(run(name, config=file))
        assert (f" {file}: " in error, cause in error) == (True, True), (name, error)


@pytest.mark.parametrize("file", ["no/such", "folder", "x" * 300], ids=lambda file: file[:7])
def test_a_file_that_cannot_be_used_is_named(run, file):
    for name, parameter in ((n, each) for each in ("file", "files") for n in having(each)):
        assert file in error_of(run(name, **{parameter: file, "all_to": None})), name


@pytest.mark.parametrize(
    ("url", "cause"),
    [("sqlite:///binary", "not a database"), ("postgresql://u:hunter2@{down}/d", "refused")],
    ids=["damaged", "down"],
)
def test_a_database_that_cannot_be_used_is_named(run, configure, migrated, down, url, cause):
    configure(state={"url": url.format(down=down)}, server={"listen": "127.0.0.1:0"})
    files = {"state backup": "new.db", "state restore": migrated, "user import": "people.csv"}
    # These read the settings, and leave the state alone.
    stateless = {"init", "connect", "routes", "redact", "audit", "verify"}
    for name in {*having("config")} - stateless:
        error = error_of(run(name, file=files.get(name)))
        assert (cause in error, "hunter2" in error) == (True, False), (name, error)


def test_a_gateway_that_is_down_is_named(run, down):
    one_a_module = {COMMANDS[name].callback.__module__: name for name in having("url")}
    for name in {*one_a_module.values()} - {"connect", "verify"}:
        error = error_of(run(name, url=f"http://{down}", tenant="acme"))
        assert f"http://{down} did not answer" in error, name


@pytest.mark.parametrize("url", ["", "gateway:8700", "http://a..b", "http://a/?b", ODD_TEXT])
def test_a_malformed_url_is_refused_and_never_taken_for_the_local_state(run, url):
    for name in ("user add", "verify", "connect", "share"):
        assert "--url" in error_of(run(name, url=url)), name
    assert json.loads(memwarden("user", "list", "--json").stdout) == {"users": []}


def test_an_empty_tenant_is_not_the_default_one(run):
    assert run("user add", username="alice").exit_code == 0
    for name in ("user add", "user erase", "user transfer", "adopt"):
        assert "tenant must be one of" in error_of(run(name, tenant="")), name
    assert "tenant must be" in error_of(run("user link", tenant="", kernel_user="k"))


@pytest.mark.parametrize("name", ["demo", "serve", "sample-kernel"])
def test_a_busy_port_is_named(run, mock, name):
    result = run(name)
    assert error_of(result).endswith(f"{mock.url.removeprefix('http://')}: Address already in use")


def test_serve_does_not_say_that_it_listens_and_then_fail(run, configure, mock):
    busy = mock.url.removeprefix("http://")
    configure(server={"listen": "127.0.0.1:0"}, metrics={"listen": busy})
    result = run("serve")
    assert "metrics.listen: cannot listen" in error_of(result)
    assert "is listening" not in result.stderr


@pytest.mark.filterwarnings("ignore:unclosed database")  # a real process would have ended
def test_the_sample_kernels_damaged_data_is_named(run, tmp_path):
    (tmp_path / "binary").rename(tmp_path / "folder" / "kernel.sqlite")
    error = error_of(run("sample-kernel", data="folder", port=0))
    assert error == "error: --data: folder cannot be used: file is not a database"
    gc.collect()


def test_odd_text_neither_crashes_a_command_nor_reaches_the_terminal(run):
    run("user add")
    # Commands that one module defines treat a parameter of one name alike.
    cases = {
        (command.callback.__module__, each.name): name
        for name, command in COMMANDS.items()
        for each in command.params
        if not getattr(each, "is_flag", False) and each.name not in ("config", "url")
    }
    for (_, parameter), name in cases.items():
        output = run(name, **{parameter: ODD_TEXT}).output
        assert not {*output} & {"\x1b", "\u202e"}, (name, parameter)


def test_check_and_forget_tokens_print_json(configure):
    configure(auth={"root_token": "short"})
    checked = json.loads(memwarden("check", "--json").stdout)
    assert (checked["ok"], "state: state.db, up to date" in checked["summary"]) == (True, True)
    assert checked["warnings"] == ["auth.root_token has under 16 characters, and could be guessed"]

    memwarden("user", "add", "alice")
    configure(auth={"token_pepper": "another-pepper-altogether"})
    assert json.loads(memwarden("user", "forget-tokens", "--json").stdout) == {"dropped": 1}


def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        result = subprocess.run(
            [*COMMAND, "redact"], input=b"text", stdout=pipe, stderr=subprocess.PIPE, timeout=60
        )
    assert (result.returncode, result.stderr) == (1, b"")


def test_ctrl_c_ends_a_command_quietly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    # Opening a pipe waits for its other end, so by then the command is running.
    with started("redact", pipe, command=HEEDING_CTRL_C) as process, pipe.open("w"):
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60), process.returncode) == (("", ""), 130)
