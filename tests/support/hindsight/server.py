"""A real Hindsight on loopback, with its own mock model, mock embeddings and no telemetry."""

import os
import signal
import socket
import subprocess
import zlib
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.postgres import postgres
from tests.support.servers import eventually, reply, tapped

PROGRAM = Path(__file__).parents[3] / ".hindsight/server/bin/hindsight-api"
DIMENSIONS = 1536
SETTINGS = {
    "LLM_PROVIDER": "mock",
    "LLM_API_KEY": "the-servers-own-key",
    "EMBEDDINGS_PROVIDER": "openai",
    "EMBEDDINGS_OPENAI_API_KEY": "the-servers-own-key",
    "RERANKER_PROVIDER": "rrf",
    "RETAIN_EXTRACTION_MODE": "chunks",
    "AUDIT_LOG_ENABLED": "true",
    "OTEL_TRACES_ENABLED": "false",
    "WORKER_POLL_INTERVAL_MS": "200",
    "WEBHOOK_ALLOWED_HOSTS": "127.0.0.1",
    "LLM_VISION": "true",
    "LOG_LEVEL": "warning",
}


@contextmanager
def hindsight_server(folder, program=PROGRAM):
    assert program.exists(), "Hindsight is not installed; `make test-hindsight` installs it"
    with postgres() as database, tapped() as embedder:
        embedder.script("/v1/embeddings", _embed)
        settings = SETTINGS | {
            "DATABASE_URL": database.new_database(),
            "EMBEDDINGS_OPENAI_BASE_URL": f"{embedder.url}/v1",
        }
        environment = {f"HINDSIGHT_API_{name}": value for name, value in settings.items()} | {
            "FASTMCP_CHECK_FOR_UPDATES": "off",
            "LITELLM_LOCAL_MODEL_COST_MAP": "true",
            "HF_HUB_OFFLINE": "1",
            "HOME": str(folder),
            "PATH": os.defpath,
        }
        with _running(program, folder, environment) as url:
            yield url


@contextmanager
def _running(program, folder, environment):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [program, "--host", "127.0.0.1", "--port", str(port)]
    url, log = f"http://127.0.0.1:{port}", folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output, process_group=0
        )

    def is_up():
        assert process.poll() is None, log.read_text()
        try:
            return http.get(f"{url}/health").status_code == 200
        except httpx.TransportError:
            return False

    try:
        with httpx.Client(trust_env=False) as http:
            eventually(is_up, timeout=600)
        yield url
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


async def _embed(exchange):
    texts = exchange.seen.body["input"]
    data = [
        {"object": "embedding", "index": index, "embedding": _bag_of_words(text)}
        for index, text in enumerate([texts] if isinstance(texts, str) else texts)
    ]
    usage = {"prompt_tokens": 1, "total_tokens": 1}
    return reply(
        {"object": "list", "model": "mock", "data": data, "usage": usage},
        headers={"content-type": "application/json"},
    )


def _bag_of_words(text):
    vector = [1.0] + [0.0] * (DIMENSIONS - 1)
    for word in text.lower().split():
        vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return vector
