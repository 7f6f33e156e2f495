"""Server-sent events, read as a browser reads them and written in one canonical form."""

from codecs import BOM_UTF8
from collections.abc import Iterator

from msgspec import Struct

from memwarden.refusal import Reason, Refusal

MEDIA_TYPE = "text/event-stream"
HEARTBEAT = b":\n\n"
_KEPT = (b"event", b"id", b"retry")


class Event(Struct):
    event: bytes | None = None
    data: bytes | None = None
    id: bytes | None = None
    retry: bytes | None = None

    def encode(self) -> bytes:
        """Comments are not kept, so an event that held nothing else becomes a heartbeat."""
        data = self.data and self.data.replace(b"\n", b"\ndata: ")
        fields = [(b"event", self.event), (b"data", data), (b"id", self.id), (b"retry", self.retry)]
        lines = [b"%b: %b\n" % (name, value) for name, value in fields if value is not None]
        return b"".join(lines) + b"\n" if lines else HEARTBEAT


class EventReader:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._line = bytearray()
        self._data = bytearray()  # each line with its end
        self._fields: dict[bytes, bytes] = {}
        self._size = 0  # of the event's lines, without their ends
        self._after_cr = False
        self._mark = BOM_UTF8  # ignored at the very start

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """The events that this chunk completes."""
        if chunk:
            is_split_crlf = self._after_cr and chunk.startswith(b"\n")
            self._after_cr, chunk = chunk.endswith(b"\r"), chunk[is_split_crlf:]
        for piece in chunk.splitlines(keepends=True):
            text = piece.rstrip(b"\r\n")
            self._size += len(text)
            if self._size > self._max_bytes:
                detail = f"an event is over limits.reply_bytes ({self._max_bytes})"
                raise Refusal(Reason.REPLY_TOO_LARGE, detail)
            self._line += text
            if len(text) == len(piece):
                break
            line, self._mark = bytes(self._line).removeprefix(self._mark), b""
            self._size -= len(self._line) - len(line)
            self._line.clear()
            if line:
                self._read(line)
            elif self._size:
                yield self._finish()

    def _read(self, line: bytes) -> None:
        name, _, value = line.partition(b":")
        if name == b"data":
            self._data += value.removeprefix(b" ") + b"\n"
        elif name in _KEPT:
            self._fields[name] = value.removeprefix(b" ")

    def _finish(self) -> Event:
        fields, data = self._fields, bytes(self._data[:-1]) if self._data else None
        self._fields, self._data, self._size = {}, bytearray(), 0
        return Event(fields.get(b"event"), data, fields.get(b"id"), fields.get(b"retry"))
