"""The command line, as a real process or in this one."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

from typer.testing import CliRunner

from memwarden.cli.main import app

COMMAND = [sys.executable, "-m", "memwarden"]


@contextmanager
def started(*arguments, command=COMMAND):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    env = os.environ | {"COLUMNS": "80"}
    with subprocess.Popen([*command, *arguments], env=env, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def announced_url(process):
    return next(
        found[0] for line in process.stderr if (found := re.search(r"(https?://|unix:)\S+", line))
    )


def output_until(process, words):
    lines = []
    while not lines or words not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], process.stderr.read()
    return lines


def memwarden(*arguments, env=None):
    return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)
