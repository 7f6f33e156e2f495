"""A real LangGraph server on loopback, with its telemetry off."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.servers import eventually

PROGRAM = Path(__file__).parents[3] / ".langgraph/bin/langgraph"
GRAPHS = {"agent": "./graph.py:graph", "nested": "./graph.py:nested"}
ENVIRONMENT = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LOG_LEVEL": "WARNING",
    "CRON_SCHEDULER_SLEEP_TIME": "1",
}


@contextmanager
def langgraph_server(folder):
    assert PROGRAM.exists(), "LangGraph's server is not installed; `make test-all` installs it"
    shutil.copy(Path(__file__).with_name("graph.py"), folder)
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": GRAPHS}))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [PROGRAM, "dev", "--host", "127.0.0.1", "--port", str(port), "--no-browser"]
    command += ["--no-reload", "--allow-blocking", "--n-jobs-per-worker", "20"]
    environment = ENVIRONMENT | {"HOME": str(folder), "PATH": os.defpath}
    url, log = f"http://127.0.0.1:{port}", folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, process_group=0
        )

    def is_up():
        assert process.poll() is None, log.read_text()
        try:
            return http.post(f"{url}/assistants/count", json={}).text == str(len(GRAPHS))
        except httpx.TransportError:
            return False

    try:
        with httpx.Client(trust_env=False) as http:
            eventually(is_up, timeout=180)
        yield url
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
