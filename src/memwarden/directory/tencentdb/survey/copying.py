"""Copies one writer's messages from a shared space into a personal one."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from memwarden.directory.tencentdb.api import PAGE_SIZE, Api
from memwarden.directory.tencentdb.records import NOBODY, adopted_session_owner, instant
from memwarden.directory.tencentdb.survey.spaces import ids_of
from memwarden.policy.model import Shelf
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json

_MAX_UNITS = 8192  # of UTF-16, in one message
_BATCH_BYTES = 256 * 1024
_TICK = timedelta(milliseconds=1)


class _Message(Struct, frozen=True):
    id: str
    role: str
    content: str
    timestamp: Annotated[datetime, Meta(tz=True)]  # when it was recorded
    session_id: str | None = None
    task_id: str | None = None


class _Page(Struct):
    messages: list[_Message]
    total: int


async def copy_messages(
    api: Api, source: Shelf, target: Shelf, *, mark_sessions: bool, dry_run: bool
) -> int:
    """A copy has a new id, so it is known by all else about it."""
    suffix = f"@{target.agent}" if mark_sessions else ""
    adopted, registered = f"@{adopted_session_owner(source.team, source.agent)}", f"@{source.agent}"
    present = Counter(replace(each, id="") for each in await _oldest_first(api, target))
    missing = defaultdict(list)
    said = datetime.min.replace(tzinfo=UTC)
    for message in await _oldest_first(api, source):
        marked = message.session_id or NOBODY
        session = marked.removesuffix(adopted if marked.endswith(adopted) else registered) + suffix
        for text in _pieces(message.content):
            # The kernel orders by the sender's time, and never gives that back.
            said = max(said + _TICK, message.timestamp)
            copy = replace(message, id="", content=text, session_id=session)
            if present[copy]:
                present[copy] -= 1
                continue
            times = {"recorded_at": instant(message.timestamp), "timestamp": instant(said)}
            missing[session, copy.task_id].append({"role": copy.role, "content": text} | times)
    for (session, task), messages in missing.items() if not dry_run else ():
        place = ids_of(target) | {"session_id": session} | ({"task_id": task} if task else {})
        for batch in _batches(messages):
            await api.call("/v3/conversation/add", object, **place, messages=batch)
    return sum(map(len, missing.values()))


async def _oldest_first(api: Api, shelf: Shelf) -> list[_Message]:
    found: dict[str, _Message] = {}
    while True:
        offset = len(found)
        page = await api.call(
            "/v3/conversation/query", _Page, **ids_of(shelf), limit=PAGE_SIZE, offset=offset
        )
        found |= {each.id: replace(each, task_id=each.task_id or None) for each in page.messages}
        if len(found) != offset + len(page.messages) or (offset < page.total and not page.messages):
            detail = "messages were written or deleted while they were read; run it again"
            raise Refusal(Reason.LOOKUP_FAILED, detail)
        if len(found) >= page.total:
            return list(reversed(found.values()))


def _pieces(text: str) -> list[str]:
    """The oldest routes stored longer messages than the kernel now accepts."""
    fits = len(text.encode("utf-16-le", "surrogatepass")) <= 2 * _MAX_UNITS
    size = _MAX_UNITS if fits else _MAX_UNITS // 2
    return [text[start : start + size] for start in range(0, len(text), size)]


def _batches(messages: list[dict[str, str]]) -> Iterator[list[dict[str, str]]]:
    batch, size = list[dict[str, str]](), 0
    for message in messages:
        if len(batch) == PAGE_SIZE or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(message)
        size += len(strict_json.encode(message))
    yield batch
