"""Data from before the gateway came, and the commands that deal with it."""

import json
import secrets
from dataclasses import replace

from typer.testing import CliRunner

from memwarden.cli.main import app
from tests.support.office import Memory

_READS = ("list", "list-accessible", "list-by-instance", "get", "count", "versions", "verify")


class Operator:
    """Runs commands with the settings that the fixture `start` has written."""

    def __init__(self, folder):
        self.config, self.file = folder / "gateway.toml", folder / "owners.csv"

    def run(self, *arguments):
        arguments = [*map(str, arguments), "--config", str(self.config)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    def json(self, *arguments):
        result = self.run(*arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def load(self, text, *flags):
        self.file.write_bytes(text.encode())
        return self.run("adopt", self.file, *flags)


def old_space(office, *writers, agent=None):
    """A team and an agent that the metadata has never heard of."""
    unique = secrets.token_hex(6)
    space = Memory(writers[0], f"team{unique}", agent or f"agent{unique}", f"marker{unique}")
    for writer in writers:
        office.say(replace(space, owner=writer), f"{space.marker} from {writer}")
    office.call("core/write", **space.ids, content=space.marker)
    return space


def add_skill(office, memory, **fields):
    text = f"---\nname: jam\ndescription: plums\n---\n{memory.marker}"
    return office.call("skill/create", **memory.ids | fields, name="jam", content=text)["skill_id"]


def add_knowledge(office, id="wiki-1"):
    fields = {"type": "wiki", "service_url": "http://wiki.example", "name": "n"}
    office.call("knowledge/create", knowledge_id=id, team_id=office.team, **fields)
    return id


def add_prompt(office):
    made = office.call("memory-prompt/create", name="p", layer="l1", prompt="be brief")
    return made["memory_prompt_id"]


def writes(kernel):
    """The paths of all calls that could change something or bring back a memory's content."""
    harmless = (*(f"/{verb}" for verb in _READS), "/summary-by-agents")
    paths = [each.path for each in kernel.seen]
    return [path for path in paths if not path.endswith(harmless) or path == "/v3/skill/get"]
