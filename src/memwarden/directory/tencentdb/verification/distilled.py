"""Facts (L1) and scenario files (L2), which only the kernel's model can make."""

import json
import time
from collections.abc import Iterable

from memwarden.directory.tencentdb.verification.kernel import Caller
from memwarden.directory.verification import Ids, Tester, new_word

Scope = dict[str, str]

_WAIT = 60


def distil(call: Caller, scope: Scope, marker: str, *, with_log: bool = False) -> dict[str, str]:
    """The ids of a message with the marker, and of what the kernel has made of it in time."""
    messages = [{"role": "user", "content": f"Remember that my locker code is {marker}"}]
    said = call("conversation/add", **scope, session_id=new_word(), messages=messages)
    ids = {"message": said["accepted_ids"][0]}
    wanted = {"fact", "file", "log"} if with_log else {"fact", "file"}
    give_up_at = time.monotonic() + _WAIT
    while not wanted <= ids.keys() and time.monotonic() < give_up_at:
        time.sleep(0.1)
        for fact in call("atomic/query", **scope)["items"][:1]:
            ids["fact"], made = fact["id"], {"memory_id": fact["id"], "layer": "l1"}
            if with_log and (log := call.attempt("memory-generation-log/get", **made)):
                ids["log"] = log["log_id"]
        for entry in call("scenario/ls", **scope)["entries"][:1]:
            ids["file"] = entry["path"]
    return ids


def upper_layers(call: Caller, scope: Scope, ids: Ids, testers: Iterable[Tester]) -> list[bool]:
    """Whether the fact and the file are there, and who has written in each.

    Their text is not compared, since the kernel goes on rewriting it.
    """
    facts = json.dumps(call.attempt("atomic/query", **scope))
    file = call.attempt("scenario/read", **scope, path=ids.get("file", "none")) or {}
    signed = (each.signature in text for each in testers for text in (facts, str(file)))
    return [ids.get("fact", "") in facts, bool(file.get("content")), *signed]
