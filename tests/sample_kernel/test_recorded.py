"""Replays exchanges recorded from the real MemoryCore and MemoryPanel (97f9465, on SQLite).

In exchanges.jsonl, headers are given as changes to `HEADERS`, an error message is cut down to its
machine-readable start, and memory text is cut down to the stated fact. Two kinds of line differ:

- `setup` lines were not recorded. They stand in for calls that the recording left out.
- `shape_only` replies hold text that is not reproduced: a language model's, the real kernel's
  own prose, or a log of its background work. Or their order or ids cannot be matched.
"""

import gzip
import json
import re
from pathlib import Path

import pytest

from memwarden.sample_kernel.routes import MEMORY, METADATA
from tests.sample_kernel.harness import serve, serve_app
from tests.support.panel import create_panel
from tests.support.panel.app import ROUTES

LINES = Path(__file__).with_name("exchanges.jsonl").read_text().splitlines()
STEPS = [json.loads(line) for line in LINES]
RECORDED = {step["name"]: step for step in STEPS if "setup" not in step}

API_KEY = "replay-key"
HEADERS = {"authorization": "Bearer <KERNEL_API_KEY>", "x-tdai-service-id": "default"}
KNOWN_NAMES = {
    "<KERNEL_API_KEY>": API_KEY,
    "<USER_KEY:frank>": "a-key-that-frank-chose",
    "alice-grows.md": "notes.md",
    "guest-bob.md": "notes.md",
}

# Each of these is generated once, and has to be the same wherever it appears again.
GENERATED = [
    *(rf"{kind}-[a-z0-9]{{10}}" for kind in ("usr", "uky", "team", "agt", "task")),
    r"msg-[0-9a-f]{12}",
    r"m_\d{13}_[0-9a-f]{8}",
    r"req-[0-9a-f]{16}",
    r"mem-[a-z0-9]{12}",
    r"imported-[a-z0-9]{8}",
    r"skl-[A-Za-z0-9]{12}",
    r"skill-extract-task-[0-9a-f]{8}",
    r"mgl_l[123]_\w+",
    r"mg_[0-9a-f]{32}",
    r"mps:a:[0-9a-f]{32}:l[123]",
    r"(mp-|mpsl-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"<USER_KEY:[\w-]+>|sk-mem-[\w-]{32}",
]
# Only the form of these is comparable.
VOLATILE = [
    r"skill_buffer/.+/data-\d{13}\.jsonl",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z",
    r"<USER_KEY_MASKED>|sk-mem-\*{4}.{4}",
]
# These depend on the search engine or the compressor. Fields that end in _ms vary too.
UNSTABLE = ("score", "snippet", "zip_base64", "total_bytes")


class Replay:
    def __init__(self, kernel, panel):
        self.kernel, self.panel = kernel, panel
        self.names = dict(KNOWN_NAMES)

    def send(self, path, step):
        headers = (HEADERS | step.get("headers", {})).items()
        headers = {name: self.translate(value) for name, value in headers if value is not None}
        request = step["request"]
        body = self.translate(request if isinstance(request, str) else json.dumps(request)).encode()
        if headers.get("content-encoding") == "gzip":
            body = gzip.compress(body)
        client = self.panel if path.startswith("/api/") else self.kernel
        return client.send(self.translate(path), body, headers, step.get("method", "POST"))

    def translate(self, text):
        for recorded, ours in self.names.items():
            text = text.replace(recorded, ours)
        return text

    def expect(self, recorded, actual, field=""):
        """`recorded`, with this run's values wherever the two are allowed to differ."""
        match recorded, actual:
            case dict(), dict():
                return {key: self.expect(recorded[key], actual.get(key), key) for key in recorded}
            case list(), list() if len(recorded) == len(actual):
                return [self.expect(*pair) for pair in zip(recorded, actual, strict=True)]
            case _ if field in UNSTABLE or field.endswith("_ms"):
                return actual if type(actual) is type(recorded) else recorded
            case str(), str() if field in ("message", "error") and actual.startswith(recorded):
                return actual
            case str(), str() if same_form(GENERATED, recorded, actual):
                return self.names.setdefault(recorded, actual)
            case str(), str():
                return actual if same_form(VOLATILE, recorded, actual) else self.translate(recorded)
        return recorded


def same_form(patterns, *texts):
    return any(all(re.fullmatch(pattern, text) for text in texts) for pattern in patterns)


def shape(value):
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shape(item) for item in value[:1]]
    return type(value)


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    """For each exchange's name: our status, our reply and the reply to expect."""
    found = {}
    with (
        serve(tmp_path_factory.mktemp("replay"), API_KEY) as kernel,
        serve_app(create_panel(kernel.url, API_KEY)) as panel,
    ):
        replay = Replay(kernel, panel)
        for step in STEPS:
            status, reply = replay.send(step.get("setup") or step["path"], step)
            if "setup" in step:
                assert status == 200, (step, reply)
                for field, recorded_id in step.get("creates", {}).items():
                    replay.names[recorded_id] = reply["data"][field]
            else:
                found[step["name"]] = status, reply, replay.expect(step["response"], reply)
    return found


@pytest.mark.parametrize("name", RECORDED)
def test_answers_as_the_real_kernel_did(name, replies):
    status, reply, expected = replies[name]
    assert status == RECORDED[name]["status"]
    assert shape(reply) == shape(expected)
    if not RECORDED[name].get("shape_only"):
        assert reply == expected


def test_every_route_has_a_recorded_exchange():
    panel = [f"/api/v1/{route}" for route in ROUTES if route.startswith("chat-memory/")]
    recorded = {step["path"].partition("?")[0] for step in RECORDED.values()}
    assert {*MEMORY, *METADATA, *panel} <= recorded
