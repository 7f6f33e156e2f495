"""`python -m bench.writes`: what does redaction add to a write, and does a large one stall others?

The gateway stands before a stub of XMemo, once in mode `redact` and once in mode `off`. There a
write touches no database, whose cost would hide that of redaction.
"""

import asyncio
import random
import re
from contextlib import closing
from itertools import cycle
from pathlib import Path
from statistics import median
from time import perf_counter

import uvloop

from bench import report, workload
from bench.failure import Failure, run
from bench.framing import frame, read_frame
from bench.issuer import Issuer
from bench.kernel import JWKS_PATH
from bench.load import Load
from bench.redaction.corpus import generate
from bench.redaction.speed import CHAT, TALK
from bench.servers import Server, launching
from bench.workload import AUDIENCE, ISSUER, LOOPBACK, OWNER, REMEMBER_PATH, TENANT

GOAL, ROUNDS, SECONDS, CONNECTIONS = 1.25, 5, 2, 8
SIZE, WARM_UP_WRITES, VARIED_WRITES = 8192, 1000, 500
SETTINGS = """
auth.default_tenant = "{tenant}"
auth.jwt = [{{ issuer = "{issuer}", audience = "{audience}", jwks_url = "{url}{keys}" }}]
limits.body_bytes = 10_000_000
upstreams.core = {{ profile = "xmemo", url = "{url}", redaction = "{mode}" }}
tenants.{tenant} = {{ upstream = "core", people.{user}.token = "theirs" }}
"""


def main() -> None:
    issuer = Issuer()
    token = issuer.token(OWNER)
    with launching() as launcher:
        kernel = launcher.kernel(1, issuer.jwks())
        names = {"tenant": TENANT, "issuer": ISSUER, "audience": AUDIENCE, "user": OWNER}
        names |= {"url": kernel.url, "keys": JWKS_PATH}
        off, on = (
            launcher.with_settings(mode, SETTINGS.format(mode=mode, **names))
            for mode in ("off", "redact")
        )
        print("| An 8 KB write of | CPU, `off` | CPU, `redact` | Ratio |\n|---|--:|--:|--:|")
        for name, writes in usual_writes().items():
            requests = [request(token, text) for text in writes]
            # RE2 builds its automaton as it meets new text, which a worker does once.
            uvloop.run(send_each(on, requests[:WARM_UP_WRITES]))
            load = requests[-VARIED_WRITES:]
            rounds = [uvloop.run(side_by_side(load, off, on)) for _ in range(ROUNDS)]
            costs = " | ".join(f"{median(each):,.0f} µs" for each in zip(*rounds, strict=True))
            ratios = sorted(redacting / plain for plain, redacting in rounds)
            spread = f"{median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            print(f"| {name} | {costs} | {spread} |", flush=True)
        print(f"\nGoal, for a write without a secret: at most {GOAL}.\n")

        print("| Beside a write of | It takes | Small writes meanwhile | The slowest |")
        print("|---|--:|--:|--:|")
        small = request(token, CHAT)
        alone = [uvloop.run(timed(on, small)) for _ in range(100)]
        print(f"| Nothing | | {len(alone)} | {max(alone) * 1e3:,.0f} ms |")
        for name, text in large_writes().items():
            took, waits = uvloop.run(beside(on, request(token, text), small))
            row = f"{took * 1e3:,.0f} ms | {len(waits):,} | {max(waits) * 1e3:,.0f} ms"
            print(f"| {name} | {row} |", flush=True)
    print(f"\n{report.environment()}")


def usual_writes() -> dict[str, list[str]]:
    draw = random.Random(0)
    # The words of the sample kernel's source, so that no two writes are alike.
    source = sorted((Path(__file__).parents[1] / "src/memwarden/sample_kernel").glob("*.py"))
    words = [word for file in source for word in re.findall("[a-z]{2,}", file.read_text())]
    words = [word for word in words if not re.search("key|token|secret|pass|auth|bearer", word)]
    varied = (
        " ".join(draw.choices(words, k=SIZE // 3)) for _ in range(WARM_UP_WRITES + VARIED_WRITES)
    )
    return {
        "chat": [cut(CHAT, SIZE)],
        "varied words": [cut(text, SIZE) for text in varied],
        "chat that mentions passwords": [cut(TALK + CHAT * 3, SIZE)],
        "chat with one secret": [f"Use token={draw.randbytes(9).hex()} {cut(CHAT, SIZE)}"],
    }


def large_writes() -> dict[str, str]:
    return {
        "8 MB of chat": cut(CHAT, 8_000_000),
        "100 KB full of secrets": cut("\n\n".join(each.text for each in generate(0)), 100_000),
        '24 KB of `pwd:"`': cut('pwd:"', 24_000),
    }


def cut(unit: str, size: int) -> str:
    data = unit.encode()
    return (data * (size // len(data) + 1))[:size].decode(errors="ignore")


def request(token: str, text: str) -> bytes:
    body = {"content": text, "path": "notes/today", "metadata": {"topic": "planning"}}
    headers = (f"host: {LOOPBACK}", f"authorization: Bearer {token}")
    return frame(f"POST {REMEMBER_PATH} HTTP/1.1", workload.to_json(body), *headers)


class Writes(Load):
    def __init__(self, requests: list[bytes]) -> None:
        self._connections, self._expected = CONNECTIONS, workload.REMEMBERED
        self._requests = cycle(requests)


async def side_by_side(requests: list[bytes], *servers: Server) -> list[float]:
    """The CPU that each takes for a write. Both meet the same changes in the machine's pace."""
    samples = await asyncio.gather(*(Writes(requests).measure(each, SECONDS) for each in servers))
    return [sample.cpu_us for sample in samples]


async def send_each(server: Server, requests: list[bytes]) -> None:
    for start in range(0, len(requests), CONNECTIONS):
        await asyncio.gather(*(timed(server, each) for each in requests[start:][:CONNECTIONS]))


async def beside(server: Server, large: bytes, small: bytes) -> tuple[float, list[float]]:
    """How long the large write takes, and each of the small ones that are sent meanwhile."""
    running, waits = asyncio.create_task(timed(server, large)), []
    while not running.done():
        waits.append(await timed(server, small))
    return running.result(), waits


async def timed(server: Server, sent: bytes) -> float:
    started = perf_counter()
    reader, writer = await asyncio.open_connection(LOOPBACK, server.port)
    with closing(writer):
        writer.write(sent)
        head, body = await read_frame(reader)
    if not (head.startswith(b"HTTP/1.1 200 ") or b"TOO_DENSE" in head):  # a flood is refused
        raise Failure(f"a write failed: {body[:200]!r}")
    return perf_counter() - started


if __name__ == "__main__":
    run(main)
