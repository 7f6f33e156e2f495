"""Server-sent events, read as a browser reads them and written in one canonical form."""

from collections.abc import Iterator

from msgspec import Struct

from memwarden.refusal import Reason, Refusal

MEDIA_TYPE = "text/event-stream"
HEARTBEAT = b":\n\n"


class Event(Struct):
    event: bytes | None = None
    data: bytes | None = None
    id: bytes | None = None
    retry: bytes | None = None

    def encode(self) -> bytes:
        """Comments are not kept, so an event that held nothing else becomes a heartbeat."""
        data = [] if self.data is None else self.data.split(b"\n")
        fields = [(b"event", self.event), *((b"data", line) for line in data)]
        fields += [(b"id", self.id), (b"retry", self.retry)]
        lines = [b"%b: %b\n" % (name, value) for name, value in fields if value is not None]
        return b"".join(lines) + b"\n" if lines else HEARTBEAT


class EventReader:
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._line = bytearray()
        self._lines: list[bytes] = []
        self._size = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """The events that this chunk completes."""
        if chunk:
            is_split_crlf = self._after_cr and chunk.startswith(b"\n")
            self._after_cr, chunk = chunk.endswith(b"\r"), chunk[is_split_crlf:]
        for piece in chunk.splitlines(keepends=True):
            self._size += len(piece)
            if self._size > self._max_bytes:
                detail = f"an event is over limits.reply_bytes ({self._max_bytes})"
                raise Refusal(Reason.REPLY_TOO_LARGE, detail)
            self._line += piece.rstrip(b"\r\n")
            if not piece.endswith((b"\r", b"\n")):
                break
            if self._line:
                self._lines.append(bytes(self._line))
                self._line.clear()
            else:
                lines, self._lines, self._size = self._lines, [], 0
                if lines:
                    yield _event(lines)


def _event(lines: list[bytes]) -> Event:
    fields, data = {}, []
    for line in lines:
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value.removeprefix(b" "))
        else:
            fields[name] = value.removeprefix(b" ")
    joined = b"\n".join(data) if data else None
    return Event(fields.get(b"event"), joined, fields.get(b"id"), fields.get(b"retry"))
