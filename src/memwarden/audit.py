"""One line of JSON for each request: ids and reasons, never content or a credential."""

import errno
import json
import logging
import os
import select
import stat
from datetime import UTC, datetime
from pathlib import Path
from time import monotonic

import msgspec

from memwarden import metrics
from memwarden.config import settings
from memwarden.policy.model import Action
from memwarden.profiles.items import Item, Tally
from memwarden.refusal import Reason, Refusal

log = logging.getLogger(__name__)

_STDOUT = 1
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_CREAT
_PATIENCE_MS = 1000


class Record(msgspec.Struct, kw_only=True):
    """Filled in as a request goes along. What was never established stays null."""

    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    request_id: str
    tenant: str | None = None
    user: str | None = None
    realm: str | None = None
    subject: str | None = None
    rung: str | None = None
    token: str | None = None
    agent: str | None = None
    channel: str | None = None
    thread: str | None = None
    message_id: str | None = None
    route: str | None = None
    action: Action | None = None
    resource: list[str] = []
    decision: str = "deny"
    reason: str | None = None
    detail: str | None = None
    would_refuse: str | None = None
    cache: str | None = None
    status: int = 0
    returned: list[Item] = []
    returned_more: int = 0
    stripped: list[Item] = []
    stripped_more: int = 0
    redaction: str | None = None
    redacted: dict[str, int] = {}
    skipped: int = 0
    redacted_in_reply: dict[str, int] = {}

    def note(self, refusal: Refusal) -> None:
        """A call that was allowed and then failed, or was abandoned, was allowed all the same."""
        self.reason, self.detail, self.status = refusal.code, refusal.detail, refusal.reason.status
        if self.status < Reason.CLIENT_LEFT.status:
            self.decision = "deny"


class AuditLog:
    def __init__(self, config: settings.Audit) -> None:
        self.failing = False
        self._mid_line = False  # a failed write left half a record behind
        self._path = config.path
        self._max_items = config.max_items
        self._descriptor: int | None = None
        self._is_file = False
        self._looked_at = 0.0

    def succeed(self, earlier: "AuditLog") -> None:
        """A reload does not mend a log."""
        if self._path == earlier._path:
            self.failing, self._mid_line = earlier.failing, earlier._mid_line

    def list_items(self, record: Record, tally: Tally) -> None:
        returned, stripped = tally.returned, tally.stripped
        record.redacted_in_reply = tally.redacted
        record.returned = returned[: self._max_items]
        record.stripped = stripped[: self._max_items]
        record.returned_more = len(returned) - len(record.returned)
        record.stripped_more = len(stripped) - len(record.stripped)

    def write(self, record: msgspec.Struct) -> bool:
        """Whether the record was written. To a file it is one append, so workers can share."""
        line = msgspec.json.encode(record)
        if not line.isascii():
            # No terminal or line splitter can mistake an escape for a control or a line break.
            line = json.dumps(json.loads(line), separators=(",", ":")).encode()
        line = b"\n" * self._mid_line + line + b"\n"
        try:
            while line:
                written = self._write_some(line)
                self._mid_line, line = not line[:written].endswith(b"\n"), line[written:]
        except OSError as error:
            metrics.AUDIT_FAILURES.inc()
            if not self.failing:
                log.error("the audit log cannot be written: %s", error.strerror)
            self.failing = True
        else:
            self.failing = False
        return not self.failing

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _was_rotated(self, path: Path) -> bool:
        try:
            return self._descriptor is not None and not os.path.samestat(
                os.fstat(self._descriptor), path.stat()
            )
        except FileNotFoundError:
            return True

    def _write_some(self, data: bytes) -> int:
        if self._path and self._is_file and (now := monotonic()) > self._looked_at + 1:
            self._looked_at = now
            if self._was_rotated(self._path):
                self.close()
        if self._descriptor is None:
            self._descriptor = _opened(self._path) if self._path else os.dup(_STDOUT)
            self._is_file = stat.S_ISREG(os.fstat(self._descriptor).st_mode)
        if self._is_file:
            return os.write(self._descriptor, data)
        # A pipe whose reader has stalled would block the event loop, and so every request.
        room = select.poll()
        room.register(self._descriptor, select.POLLOUT)
        if not room.poll(0 if self.failing else _PATIENCE_MS):
            raise BlockingIOError(errno.EAGAIN, "its reader has stalled")
        return os.write(self._descriptor, data[: select.PIPE_BUF])


def _opened(path: Path) -> int:
    """Fails on a named pipe that has no reader, where it would otherwise wait for one."""
    descriptor = os.open(path, _APPEND | os.O_NONBLOCK, 0o600)
    os.set_blocking(descriptor, True)
    return descriptor
