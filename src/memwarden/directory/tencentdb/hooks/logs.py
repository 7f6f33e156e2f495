"""Generation logs are listed for the whole kernel, by cursor, and name no owner."""

from base64 import urlsafe_b64encode
from typing import Annotated, Any

from msgspec import Meta, Struct, json

from memwarden.directory.interface import HookCall
from memwarden.directory.tencentdb.api import PAGE_SIZE, convert
from memwarden.directory.tencentdb.directory import KernelDirectory
from memwarden.directory.tencentdb.hooks.envelope import answer, body_as, data_of
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed

_MAX_PAGES = 10  # each entry costs a look-up, so the client is left to ask for more


class _Request(Struct):
    limit: Annotated[int, Meta(ge=1, le=PAGE_SIZE)] = 20


class _Entry(Struct):
    log_id: str
    finished_at_ms: int


async def list_logs(directory: KernelDirectory, call: HookCall) -> Parsed:
    """Fills a page. The kernel's cursors hold the id of a log, which may be another's."""
    limit = body_as(call, _Request).limit
    call.body["limit"] = PAGE_SIZE
    items: list[Any] = []
    resume_at = None
    for _ in range(_MAX_PAGES):
        page = await call.send()
        if not page.succeeded:
            return page
        for item in data_of(page)["items"]:
            entry = convert("a list of logs", item, _Entry)
            log = await directory.find(Ref("log", entry.log_id))
            if (await call.decide(Action.READ, log)).allowed:
                if len(items) == limit:
                    return answer(call, items=items, next_cursor=_after(items[-1]))
                items.append(item)
            resume_at = entry.finished_at_ms
        if not (cursor := data_of(page).get("next_cursor")):
            return answer(call, items=items)
        call.body["cursor"] = cursor
    if items and items[-1]["finished_at_ms"] == resume_at:
        return answer(call, items=items, next_cursor=_after(items[-1]))
    return answer(
        call, items=items, next_cursor=_after({"finished_at_ms": resume_at, "log_id": ""})
    )


def _after(item: dict[str, Any]) -> str:
    position = {"beforeMs": item["finished_at_ms"], "afterLogId": item["log_id"]}
    return urlsafe_b64encode(json.encode(position)).decode().rstrip("=")
