"""The HTTP edge: credentials, dispatch and envelopes."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Router, request_response
from starlette.types import ASGIApp

from .access import user_with_key
from .call import Call, Handler
from .failure import Failure
from .routes import GETTABLE, INTERNAL, KEYLESS, MEMORY, METADATA
from .store import Row, Store
from .wire import read_json, resolve_path

HEALTH = {"status": "ok", "version": "sample", "stores": {"embeddingService": False}}


def create_kernel(data: Path, api_key: str | None = None) -> ASGIApp:
    """A kernel that keeps its state in the folder `data`.

    Without `api_key`, memory routes take any bearer and the other routes need none.
    """
    kernel = Kernel(Store(data), api_key)
    return Router(default=request_response(kernel.respond), lifespan=kernel.lifespan)


class Kernel:
    def __init__(self, store: Store, api_key: str | None) -> None:
        self._store = store
        self._api_key = api_key

    @asynccontextmanager
    async def lifespan(self, _app: object) -> AsyncIterator[None]:
        with closing(self._store.db):
            yield

    async def respond(self, request: Request) -> Response:
        method, path = request.method, resolve_path(request.scope["raw_path"])
        if method == "OPTIONS":
            return Response(status_code=204)
        if (method, path) == ("GET", "/health"):
            return _reply(200, HEALTH)
        known = path in MEMORY or path in METADATA or path.startswith(INTERNAL)
        if not ((method == "POST" and known) or (method == "GET" and path in GETTABLE)):
            return _reply(404, {"error": f"no route for {method} {path}"})

        echoed_id = None if path in MEMORY else request.headers.get("x-request-id")
        envelope: Row = {"request_id": echoed_id or f"req-{secrets.token_hex(8)}"}
        try:
            if self._api_key and _bearer(request) != self._api_key:
                raise Failure(401, "the bearer token is not this kernel's API key")
            if path in MEMORY:
                data = await self._memory(request, MEMORY[path])
            else:
                data = await self._metadata(request, path)
        except Failure as failure:
            return _reply(failure.status, failure.envelope | envelope)
        finally:
            # Never rolled back: the file has to match the rows in memory.
            self._store.db.commit()
        if data is not None:
            envelope["data"] = data
        return _reply(200, {"code": 0, "message": "ok"} | envelope)

    async def _memory(self, request: Request, handler: Handler) -> Row | None:
        service = request.headers.get("x-tdai-service-id")
        if not _bearer(request) or not service:
            raise Failure(401, "send a bearer token and x-tdai-service-id")
        # Fault: of a repeated query parameter the last one wins.
        body = dict(request.query_params) if request.method == "GET" else await read_json(request)
        # Fault: the user key is never read, so nothing ties the ids in a request to its sender.
        return Call(self._store.instance(service), request.headers, body, caller={}).run(handler)

    async def _metadata(self, request: Request, path: str) -> Row | None:
        if path not in METADATA:
            raise Failure(404, "not_found")
        service = request.headers.get("x-tdai-service-id")
        internal = path.startswith(INTERNAL)
        body = await _metadata_body(request) if internal else None
        if not service and isinstance(body, dict) and isinstance(body.get("instance_id"), str):
            service = body["instance_id"].strip()
        if not service:
            raise Failure(400, "missing_instance_id: send x-tdai-service-id")
        db = self._store.instance(service)
        caller: Row | None = {}
        if path not in KEYLESS:
            if not (key := request.headers.get("x-tdai-user-key")):
                raise Failure(401, "unauthorized: missing_user_key")
            caller = user_with_key(db, key)
        if caller is None:
            raise Failure(401, "unauthorized: invalid_user_key")
        if not internal:
            body = await _metadata_body(request)
        return Call(db, request.headers, body, caller).run(METADATA[path])


async def _metadata_body(request: Request) -> object:
    try:
        return await read_json(request)
    except Failure as unreadable:
        # Fault: here a bad body is reported as a crash.
        raise Failure(500, "internal_error") from unreadable


def _bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme == "Bearer" else ""


def _reply(status: int, body: object) -> Response:
    # JSONResponse would write UTF-8, which cannot carry a lone surrogate; escapes can.
    return Response(json.dumps(body), status, media_type="application/json")
