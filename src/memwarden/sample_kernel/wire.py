"""Reading a request's path and body as leniently as the real kernel's Node server does."""

import json
import re
import zlib
from typing import Any, NoReturn
from uuid import uuid4

from starlette.requests import Request

from .failure import Failure

MAX_BODY_BYTES = 1024 * 1024
WINDOW_BITS = {"gzip": 16 + zlib.MAX_WBITS, "deflate": zlib.MAX_WBITS}


def resolve_path(raw_path: bytes) -> str:
    # Fault: the target is resolved like a browser's URL, so many spellings reach one route.
    path = raw_path.decode("latin-1").partition("#")[0].replace("\\", "/")
    path = re.sub(r"^//+[^/]*", "", path)
    resolved: list[str] = []
    dots = ""
    for segment in path.split("/")[1:]:
        dots = segment.lower().replace("%2e", ".")
        if dots == "..":
            del resolved[-1:]
        elif dots != ".":
            resolved.append(segment)
    if dots in (".", ".."):
        resolved.append("")
    return "/" + "/".join(resolved)


async def read_json(request: Request) -> Any:
    body = b""
    async for chunk in request.stream():
        body = _within_limit(body + chunk)
    encoding = request.headers.get("content-encoding", "").lower()
    try:
        if encoding in WINDOW_BITS:
            inflater = zlib.decompressobj(WINDOW_BITS[encoding])
            body = _within_limit(inflater.decompress(body, MAX_BODY_BYTES + 1))
        elif encoding not in ("", "identity"):
            raise _unreadable(415, f"cannot decode a body sent as {encoding}")
        # Fault: of duplicate keys the last one wins, and Content-Type is not looked at.
        return json.loads(body.decode(errors="replace"), parse_constant=_not_json)
    except (ValueError, RecursionError, zlib.error) as error:
        raise _unreadable(400, "the body is not JSON") from error


def _within_limit(body: bytes) -> bytes:
    if len(body) > MAX_BODY_BYTES:
        raise _unreadable(413, f"a body may hold at most {MAX_BODY_BYTES} bytes")
    return body


def _not_json(constant: str) -> NoReturn:
    raise ValueError(constant)


def _unreadable(code: int, message: str) -> Failure:
    return Failure(code, message, trace_id=str(uuid4()), retryable=False)
