"""Just enough HTTP/1.1 for the stub kernel and the load generator to stay out of the way."""

import asyncio
import re

_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_CHUNKED = re.compile(rb"\r\ntransfer-encoding: *chunked", re.IGNORECASE)


def frame(start_line: str, body: bytes, *headers: str) -> bytes:
    lines = [start_line, *headers, "content-type: application/json", f"content-length: {len(body)}"]
    return "\r\n".join([*lines, "", ""]).encode() + body


def frame_events(events: list[bytes], *, ends: bool = True) -> bytes:
    """A reply with one chunk for each event."""
    head = (
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
    )
    chunks = [*events, b""] if ends else events
    return head + b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)


async def read_frame(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """The head and the body of one request or reply."""
    head = await reader.readuntil(b"\r\n\r\n")
    if length := _CONTENT_LENGTH.search(head):
        return head, await reader.readexactly(int(length[1]))
    chunks = []
    if _CHUNKED.search(head):
        while size := int(await reader.readuntil(b"\r\n"), 16):
            chunks.append((await reader.readexactly(size + 2))[:size])
        await reader.readexactly(2)
    return head, b"".join(chunks)
