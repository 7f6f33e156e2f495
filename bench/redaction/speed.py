"""CPU time by size and kind of text, the cost of a clean write, and how long the GIL is held."""

import json
import random
import sysconfig
import threading
import time
from pathlib import Path

from bench.redaction.corpus import Draw, generate
from memwarden import sanitize
from memwarden.redaction import Redactor, redact_json

SIZES = {"1 KB": 1 << 10, "64 KB": 1 << 16, "1 MB": 1 << 20, "8 MB": 1 << 23}
CHAT = (
    "We agreed to move the export job to Tuesday at 14:30, since the report needs 3 more days. "
    "Dana prefers short answers, and wants the summary in a table. Can you check why the build "
    "on main took 12 minutes? 下周一之前把方案发给大家。The retry logic is in worker.py, I think. "
)
TALK = "The key point is that the token expired, so I reset my password and tried again. "


def texts():
    draw = Draw(0)
    return {
        "chat": CHAT,
        "the corpus, joined": "\n\n".join(sample.text for sample in generate(0)),
        "a .env file, all secrets": "".join(f"APP_{n}_TOKEN={draw.id()}\n" for n in range(2000)),
        "a log, a label on each line": "".join(
            f"10:00:00 INFO token refreshed for user u{n} request={draw.uuid()}\n"
            for n in range(2000)
        ),
        "base64": draw.base64(1 << 16),
        "`password` repeated": "password ",
        "`token=` repeated": "token=",
        '`pwd:"` repeated': 'pwd:"',
        "`key is a1` repeated": "key is a1 ",
        "`密码是` repeated": "密码是",
        "key headers": draw.begin() + "\n",
        "`eyJ` repeated": "eyJ",
        "`://a:` repeated": "://a:",
        "`curl -u` repeated": "curl -u ",
        "table headings": "|password|\n",
        "labels spaced to use up the allowance": "password is a1 b2 c3 d4 ",
    }


def by_size(largest):
    sizes = {name: size for name, size in SIZES.items() if size <= largest}
    print(f"| CPU, µs per KB | {' | '.join(sizes)} |\n|---|{'--:|' * len(sizes)}")
    for name, unit in texts().items():
        costs = [
            _cpu(sanitize, repeated(unit, size), rounds=max(1, (1 << 15) // size)) * 1024 / size
            for size in sizes.values()
        ]
        print(f"| {name} | {' | '.join(f'{cost:,.0f}' for cost in costs)} |", flush=True)


def clean_write():
    redactor = Redactor()
    for name, unit in (("chat", CHAT), ("chat that mentions passwords", TALK + CHAT * 3)):
        body = {"messages": [{"role": "user", "content": repeated(unit, 820)} for _ in range(10)]}
        cost = _cpu(lambda value: redact_json(redactor, value), body, rounds=2000)
        print(f"8 KB of {name}, in ten messages: {cost:.0f} µs of CPU")


def warming():
    """Varied text that is on every machine: the source of Python's own library."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = "".join(file.read_text(encoding="utf-8") for file in files)
    writes = [text[at : at + 8192] for at in range(0, len(text), 8192)]
    random.Random(0).shuffle(writes)
    redactor = Redactor()

    def redact_all(some):
        return [redact_json(redactor, each) for each in some]

    parts = [writes[at : at + 100] for at in range(0, len(writes) - 99, 100)]
    costs = [_cpu(redact_all, part, rounds=1) / 100 for part in (*parts, parts[0])]
    *first, again = (f"{cost:,.0f}" for cost in costs)
    print(f"8 KB of unseen source code, µs by hundreds: {', '.join(first)}; seen before: {again}")


def longest_hold(size):
    """An upper bound: the most CPU that the redacting thread used between two turns of another."""
    redactor = Redactor()
    bodies = {
        "chat": repeated(CHAT, size),
        "chat with secrets": repeated(CHAT * 20 + f"token={Draw(0).token()} ", size),
        "JSON in a string": json.dumps([{"note": CHAT, "token": None}] * (size // 340)),
    }
    for name, body in bodies.items():
        print(f"GIL held at once, {name}: at most {_hold(redactor, body) * 1e3:.0f} ms")


def _hold(redactor, body):
    done, measured = threading.Event(), threading.Event()

    def work():
        try:
            redact_json(redactor, body)
        finally:
            done.set()
            measured.wait()

    thread = threading.Thread(target=work)
    longest = last = 0
    thread.start()
    clock = time.pthread_getcpuclockid(thread.ident)
    while not done.wait(0.001):
        now = time.clock_gettime(clock)
        longest, last = max(longest, now - last), now
    longest = max(longest, time.clock_gettime(clock) - last)
    measured.set()
    thread.join()
    return longest


def repeated(unit, size):
    data = unit.encode()
    return (data * (size // len(data) + 1))[:size].decode(errors="ignore")


def _cpu(function, value, rounds):
    if rounds > 1:
        function(value)
    start = time.process_time()
    for _ in range(rounds):
        function(value)
    return (time.process_time() - start) / rounds * 1e6
