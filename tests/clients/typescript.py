"""TencentDB's TypeScript client, in a Node process, called as if it were Python."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PACKAGE = HERE.parents[1] / ".clients/node_modules/@tencentdb-agent-memory/memory-sdk-ts-v2"
PRIVATE = {"constructor", "ids", "requestGet"}


class TDAMError(Exception):
    """The client's exception of the same name. Any other fails the test."""

    def __init__(self, code, message, request_id, details):
        super().__init__(message)
        self.code, self.request_id, self.details = code, request_id, details


class Node:
    def __init__(self, process):
        self._process = process
        self.methods = {name: set(found) - PRIVATE for name, found in self._read().items()}

    def ask(self, **request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        outcome = self._read()
        assert "crash" not in outcome, outcome["crash"]
        if "error" in outcome:
            raise TDAMError(*outcome["error"])
        return outcome["value"]

    def _read(self):
        return json.loads(self._process.stdout.readline() or pytest.fail("Node has stopped"))


@contextmanager
def running_node():
    """The environment is not inherited, so no proxy or setting of the developer's applies."""
    if not ((node := shutil.which("node")) and PACKAGE.is_dir()):
        pytest.fail("Node.js or the client is missing. Run `make test-all`.", pytrace=False)
    command = [node, HERE / "driver.mjs", (PACKAGE / "dist/index.js").as_uri()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env={}, **pipes) as process:
        try:
            yield Node(process)
        finally:
            process.kill()


@dataclass(frozen=True)
class Client:
    """`client.get(id=1)` is `client.get({id: 1})`. `tried` collects the methods' names."""

    node: Node
    name: str
    config: dict
    own_transport: bool = False
    chain: tuple = ()
    tried: set = field(default_factory=set)

    def __getattr__(self, method):
        def call(*args, **fields):
            self.tried.add(method)
            calls = (*self.chain, (method, [*args, fields] if fields else args))
            if method.startswith("with"):
                return replace(self, chain=calls)
            return self.node.ask(
                name=self.name, config=self.config, ownTransport=self.own_transport, calls=calls
            )

        return call
