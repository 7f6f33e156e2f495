"""The commands in the topic pages' `console` blocks print what the pages show."""

import re
import shlex

import pytest

from tests.docs.pages import blocks, page, sections
from tests.support.commands import memwarden


@pytest.fixture
def replay(studio, tmp_path, monkeypatch):
    """Takes a page's section, and the test's own values for the words that differ by run."""
    monkeypatch.chdir(tmp_path)

    def replay(name, heading, *, env=None, **own):
        text = "".join(text for kind, text in section(name, heading) if kind == "console")
        for word, value in own.items():
            text = text.replace(f"${word}", value)
        examples = re.findall(r"^\$ memwarden (.+)\n((?:[^$].*\n)*)", text, re.MULTILINE)
        assert examples
        for command, shown in examples:
            assert comparable(memwarden(*shlex.split(command), env=env).output) == comparable(shown)

    return replay


def section(name, heading):
    return blocks(sections(page(name))[heading])


def comparable(output):
    return re.sub(r"mwu_\S+|[0-9a-f-]{36}|─+", "*", output).split()


@pytest.fixture
def studio(open_studio):
    return open_studio(auth={"default_tenant": "acme"})


def test_adding_a_user(replay):
    replay("users", "Users and tokens")


def test_importing_users(replay, tmp_path):
    (tmp_path / "people.csv").write_text(dict(section("users", "Importing users"))["csv"])
    replay("users", "Importing users")


def test_sharing_a_channel_and_a_leaver(replay, studio):
    alice, _ = studio.hire("alice"), studio.hire("bob")
    token = alice.headers["Authorization"].removeprefix("Bearer ")
    env = {"MEMWARDEN_URL": studio.gateway.url, "MEMWARDEN_TOKEN": token, "COLUMNS": "120"}
    replay("sharing", "Sharing", env=env, THREAD=alice.new_thread())
    replay("sharing", "Channels")
    assert memwarden("user", "suspend", "alice").exit_code == 0
    replay("sharing", "Leavers")


def test_a_mistake_in_the_settings(replay, tmp_path):
    (tmp_path / "gateway.toml").write_text("\n" * 16 + "[cache]\ntll = 5\n")
    replay("configuration", "Configuration")
