"""What an owner asks for. A call is made by every client that has its method and arguments."""

from collections.abc import Callable
from typing import Any

from conformance.world import SCENARIO, Memory, said

UNICODE = "寿司 café שלום 🍣"


def day(number: int) -> str:
    return f"2020-01-{number:02}T00:00:00.000Z"


def on_day(number: int, text: str, role: str = "assistant") -> dict[str, str]:
    return said(text, role, timestamp=day(number), recorded_at=day(number))


# On top of what `fill` stores, so that each optional argument has something to narrow.
HISTORY = [
    {
        "session_id": "dinner",
        "task_id": "menu",
        "messages": [
            said(f"food: my table, I prefer {UNICODE}"),
            said("work/plan: my launch is in May"),
        ],
    },
    {"session_id": "old", "messages": [on_day(n, f"my note {n}") for n in range(1, 6)]},
    *({"session_id": name, "messages": [on_day(9, name)]} for name in ("spare", "extra")),
]

PERIOD = {"time_start": day(2), "time_end": day(4)}
PAST, FUTURE = {"time_end": day(1)}, {"time_start": "2999-01-01T00:00:00.000Z"}
SESSION, TASK, TYPE = {"session_id": "dinner"}, {"task_id": "menu"}, {"type": "persona"}
PAGE, ONE, FOLDER = {"limit": 2, "offset": 1}, {"limit": 1}, {"path_prefix": "work/"}
MY = {"query": "my"}

# Each method's required arguments, then the optional ones to try with them.
READS: dict[str, tuple[dict, list[dict]]] = {
    "query_conversation": ({}, [SESSION, TASK, PAGE, PERIOD]),
    "search_conversation": (MY, [SESSION, TASK, ONE, PERIOD, {"query": "寿司"}]),
    "count_conversation": ({}, [SESSION, TASK, PERIOD]),
    "query_atomic": ({}, [SESSION, TASK, TYPE, PAGE, PAST, FUTURE]),
    "search_atomic": (MY, [SESSION, TASK, TYPE, ONE, PERIOD, {"query": "寿司"}]),
    "count_atomic": ({}, [SESSION, TASK, TYPE, PAST, FUTURE]),
    "list_scenarios": ({}, [TASK, FOLDER, {"path_prefix": ""}, {"path_prefix": "/"}]),
    "read_scenario": ({"path": SCENARIO}, [TASK, {"path": "work/plan.md"}, {"path": "无.md"}]),
    "count_scenario": ({}, [TASK, FOLDER]),
    "read_core": ({}, [TASK]),
    "count_core": ({}, [TASK]),
}

# In order, since each works on what the others left. A function stands for a memory's own ids.
WRITES: list[tuple[str, dict[str, Any | Callable[[Memory], Any]]]] = [
    ("add_conversation", {"session_id": "会话", "messages": [said(UNICODE, "assistant")]}),
    ("add_conversation", {"session_id": "new", "messages": [on_day(7, "x" * 8192)], **TASK}),
    ("update_atomic", {"id": Memory.fact_id, "content": "a correction"}),
    ("update_atomic", {"id": Memory.fact_id, "content": UNICODE, "background": "背景", **TASK}),
    ("update_atomic", {"id": Memory.fact_id, "content": "another", **SESSION}),
    ("write_scenario", {"path": SCENARIO, "content": "Rewritten"}),
    ("write_scenario", {"path": "food.md", "content": UNICODE, "summary": "摘要", **TASK}),
    ("write_core", {"content": "Rewritten"}),
    ("write_core", {"content": UNICODE, **TASK}),
    ("delete_conversation", {"message_ids": lambda memory: [memory.message_id()]}),
    ("delete_conversation", {"session_id": "old"}),
    ("delete_conversation", {"session_ids": ["spare", "extra"]}),
    ("delete_conversation", {"session_id": "new", **TASK}),
    ("delete_atomic", {"ids": lambda memory: [memory.fact_id()]}),
    ("delete_atomic", {"ids": lambda memory: [memory.fact_id()], **SESSION}),
    ("rm_scenario", {"path": "food.md"}),
    ("rm_scenario", {"path": "work/", **TASK}),
    ("clear_chat_memory", {"memory_ids": lambda memory: [memory.id]}),
]

ASSET_UPDATES = [
    {"visibility": "team"},
    {"name": UNICODE, "description": "说明"},
    {"status": "approved", "expires_at": "2999-01-01T00:00:00.000Z"},
    {"version": 7, "confidence": 0.25},
    {"content_ref": "content", "source_ref": "source", "metadata_json": '{"键": 1}'},
    {"visibility": "private"},
]

# These belong to routes that the gateway keeps closed, or to no route.
NOT_COMPARED = {
    *("offload_ingest", "offload_compact", "offload_query_mmd", "read_file"),
    *("with_isolation", "close"),
}
