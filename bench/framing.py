"""Just enough HTTP/1.1 for the stub kernel and the load generator to stay out of the way."""

import asyncio
import re

_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


def frame(start_line: str, body: bytes, *headers: str) -> bytes:
    lines = [start_line, *headers, "content-type: application/json", f"content-length: {len(body)}"]
    return "\r\n".join([*lines, "", ""]).encode() + body


async def read_frame(reader: asyncio.StreamReader) -> tuple[bytes, bytes]:
    """The head and the body of one request or reply."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = _CONTENT_LENGTH.search(head)
    return head, await reader.readexactly(int(length[1])) if length else b""
