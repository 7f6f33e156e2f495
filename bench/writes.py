"""`python -m bench.writes`: what does redaction add to a write, and does a large one stall others?

Two gateways stand before a stub of each kernel, one in mode `redact` and one in mode `off`. They
are loaded at the same time, so both meet the same changes in the machine's pace. The tables are
those of docs/redaction.md.
"""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import median, quantiles
from time import perf_counter
from typing import NamedTuple

import uvloop

from bench import report, workload
from bench.failure import Failure, run
from bench.framing import read_frame
from bench.issuer import Issuer
from bench.kernel import JWKS_PATH
from bench.load import Load, request
from bench.redaction.corpus import generate
from bench.redaction.texts import CHAT, ordinary, repeated
from bench.servers import Launcher, Server, launching
from bench.workload import AUDIENCE, ISSUER, LOOKUP_KEY, LOOPBACK, OWNER, TENANT

GOAL, ROUNDS, SECONDS, CONNECTIONS = 1.25, 7, 0.5, 8
SIZE, MESSAGES = 8192, 10
SETTINGS = """
auth.default_tenant = "{tenant}"
auth.jwt = [{{ issuer = "{issuer}", audience = "{audience}", jwks_url = "{url}{keys}" }}]
limits.body_bytes = 10_000_000
upstreams.core = {{ profile = "{profile}", url = "{url}", redaction = "{mode}" }}
tenants.{tenant} = {{ upstream = "core", {credentials} }}
"""


class Write(NamedTuple):
    name: str
    profile: str
    credentials: str
    path: str
    body: Callable[[str], dict]
    reply: bytes


def conversation(text: str) -> dict:
    step = len(text) // MESSAGES + 1
    messages = [
        {"role": "assistant" if number % 2 else "user", "content": text[number * step :][:step]}
        for number in range(MESSAGES)
    ]
    return workload.addition() | {"messages": messages}


def memory(text: str) -> dict:
    return {"content": text, "path": "notes/today", "metadata": {"topic": "planning"}}


TENCENTDB = Write(
    "TencentDB",
    "tencentdb",
    f'service_id = "{TENANT}", lookup_key = "{LOOKUP_KEY}"',
    workload.ADD_PATH,
    conversation,
    workload.ADDED,
)
XMEMO = Write(
    "XMemo",
    "xmemo",
    f'people.{OWNER}.token = "theirs"',
    workload.REMEMBER_PATH,
    memory,
    workload.REMEMBERED,
)


def main() -> None:
    issuer, texts = Issuer(), ordinary(SIZE)
    token = issuer.token(OWNER)
    with launching() as launcher:
        kernel, rows = launcher.kernel(1, issuer.jwks()), []
        for write in (TENCENTDB, XMEMO):
            off, on = (gateway(launcher, kernel, write, mode) for mode in ("off", "redact"))
            for name, each in texts.items():
                print(f"{write.name}: {name}", file=sys.stderr)
                requests = [request(write.path, write.body(text), token) for text in each]
                rows.append([write.name, name, *costs(requests, write.reply, off, on)])
        headings = ("Kernel", "An 8 KB write of", "CPU, `off`", "Added", "Ratio (quartiles)")
        print(report.table(headings, rows, words=(0, 1)))
        print(f"\nThe goal is a ratio of at most {GOAL}.\n")
        headings = ("Beside a write of", "It takes", "Median wait", "Longest", "Longest, `off`")
        print(report.table(headings, stalls(off, on, token)))
    print(f"\n{report.environment()}")


def gateway(launcher: Launcher, kernel: Server, write: Write, mode: str) -> Server:
    names = {"tenant": TENANT, "issuer": ISSUER, "audience": AUDIENCE, "keys": JWKS_PATH}
    settings = SETTINGS.format(**names, **write._asdict(), url=kernel.url, mode=mode)
    return launcher.with_settings(mode, settings)


def costs(requests: list[bytes], reply: bytes, off: Server, on: Server) -> list[str]:
    async def one_round() -> list[float]:
        loads = (Load(requests, reply, CONNECTIONS).measure(each, SECONDS) for each in (off, on))
        return [sample.cpu_us for sample in await asyncio.gather(*loads)]

    # RE2 builds its automata as it meets new text, which a worker does once.
    uvloop.run(Load(requests, reply, CONNECTIONS).send(on, len(requests)))
    rounds = [uvloop.run(one_round()) for _ in range(ROUNDS)]
    low, middle, high = quantiles(redacting / plain for plain, redacting in rounds)
    return [
        f"{median(plain for plain, _ in rounds):,.0f} µs",
        f"{median(redacting - plain for plain, redacting in rounds):,.0f} µs",
        f"{middle:.2f} ({low:.2f} to {high:.2f})",
    ]


def stalls(off: Server, on: Server, token: str) -> Iterator[list[str]]:
    small = request(XMEMO.path, memory(CHAT), token)
    for name, text in large_writes().items():
        large = request(XMEMO.path, memory(text), token)
        (_, plain), (took, waits) = (uvloop.run(beside(each, large, small)) for each in (off, on))
        times = (took, median(waits), max(waits), max(plain))
        yield [name, *(f"{seconds * 1e3:,.0f} ms" for seconds in times)]


def large_writes() -> dict[str, str]:
    return {
        "8 MB of chat": repeated(CHAT, 8_000_000),
        "100 KB full of secrets": repeated("\n\n".join(each.text for each in generate(0)), 100_000),
        '24 KB of `pwd:"`, which is refused': repeated('pwd:"', 24_000),
    }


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
