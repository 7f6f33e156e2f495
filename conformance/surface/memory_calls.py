"""The routes of L0 to L3, under /v3 and /v2."""

from dataclasses import replace

from conformance.surface.call import Call, Kind, under
from conformance.world import SCENARIO, said

SCOPE = {"team_id": "$team", "agent_id": "$agent", "user_id": "$user"}
read, write = under("/v3/", Kind.PRIVATE, **SCOPE), under("/v3/", Kind.WRITE, **SCOPE)


def _writes(version: str) -> list[Call]:
    calls = [
        write("conversation/add", session_id="more", messages=[said(version, "assistant")]),
        write("atomic/update", id="$fact", content=f"corrected by {version}"),
        write("scenario/write", path=SCENARIO, content=f"Rewritten by {version}", summary="new"),
        write("core/write", content=f"Rewritten by {version}"),
        write("conversation/delete", message_ids=["$message"]),
        write("atomic/delete", ids=["$fact"]),
        write("scenario/rm", path=f"{version}.md"),
    ]
    return [replace(call, path=call.path.replace("v3", version)) for call in calls]


READS = [
    read("conversation/query"),
    read("conversation/search", query="locker"),
    read("atomic/query"),
    read("atomic/search", query="locker"),
    read("scenario/ls"),
    read("scenario/read", path=SCENARIO),
    read("core/read"),
]

LAYERS = [
    *READS,
    *(replace(call, path=call.path.replace("v3", "v2")) for call in READS),
    *(read(f"{layer}/count") for layer in ("conversation", "atomic", "scenario", "core")),
    *_writes("v3"),
    *_writes("v2"),
]
CALLS = [*LAYERS, Call(Kind.WRITE, "/v3/chat-memory/clear", {"memory_ids": ["$memory"]})]
