"""Every command is listed, and each that a page shows exists with the flags shown."""

import re
from functools import cache

import pytest
import typer

from memwarden.cli.main import app
from tests.docs.pages import PAGES, blocks, listed, page, prose, sections, spans

ROOT_COMMAND = typer.main.get_command(app)


@cache
def children(command):
    if not hasattr(command, "list_commands"):
        return {}
    context = typer.Context(command)
    return {name: command.get_command(context, name) for name in command.list_commands(context)}


def leaves(command, words=()):
    for name, child in children(command).items():
        yield from leaves(child, (*words, name))
    if not children(command):
        yield " ".join(words), command


def flags_of(command):
    return {"--help"} | {
        flag for each in command.params for flag in each.opts + each.secondary_opts
    }


COMMANDS = dict(leaves(ROOT_COMMAND))


def test_every_command_is_listed():
    general = listed(sections(page("commands"))["Commands"])
    general.remove("user")
    on_users = [f"user {name}" for name in listed(sections(page("users"))["Commands"])]
    assert sorted(general + on_users) == sorted(COMMANDS)


def shown_in(text):
    lines = spans(prose(text).replace("\n", " "))
    for language, block in blocks(text):
        for line in block.replace("\\\n", "").splitlines():
            if language == "sh" or line.startswith("$ "):
                lines.append(line)
    for line in lines:
        yield from re.findall(r"(?:^|\$ |\$\()memwarden ([a-z][^|)#>&]*)", line)


def exists(line):
    command = ROOT_COMMAND
    for word in line.split():
        if not children(command):
            break
        if word not in children(command):
            return word == "COMMAND"
        command = children(command)[word]
    return set(re.findall(r"(?<!\S)--[\w-]+", line)) <= flags_of(command)


def test_a_wrong_command_or_flag_is_noticed():
    text = """Run `memwarden user list --json` or `memwarden user lst`.
```console
$ TOKEN=$(memwarden user add alice \\
    --tenat acme)
```"""
    assert [exists(line) for line in shown_in(text)] == [True, False, False]


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_the_commands_shown_exist(file):
    assert [line for line in shown_in(file.read_text(encoding="utf-8")) if not exists(line)] == []


def test_the_flags_that_the_manual_mentions_exist():
    known = {flag for command in COMMANDS.values() for flag in flags_of(command)}
    for name in ("clients", "commands", "moving-in", "sharing", "users"):
        mentioned = set(re.findall(r"`(--[\w-]+)", page(name)))
        assert mentioned
        assert mentioned - known == set(), name
